"""What a training is given and would not use, said before the work begins."""

import copy
from collections.abc import Collection

from scratchnet.config.effects import idle_keys
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.dataset import Dataset
from scratchnet.messages import ScratchnetError, some, warn

MANY_CLAIMS = 20_000


def usable_data(config: Config, data: Dataset) -> Dataset:
    """Without the further data that this config can't learn from, so that no manifest lists it."""
    usable = copy.copy(data)
    if not config.model.is_network:
        usable.also = ()
    if not _reads_further_text(config):
        usable.unlabelled = ()
    return usable


def check_further_data(configs: Collection[Config], data: Dataset) -> None:
    """Refuse data that none of the configs would learn from."""
    if faults := _unused_data(configs, data):
        raise ScratchnetError(faults[0])


def warn_of_waste(configs: Collection[Config], data: Dataset, own: Collection[OwnParts]) -> None:
    """Warn of data and keys that none of the configs would use, and of a slow choice."""
    for fault in _unused_data(configs, data):
        warn(fault)
    has_own_model = any(parts.model or parts.encoder or parts.head for parts in own)
    first, *others = (idle_keys(config, has_own_model=has_own_model) for config in configs)
    by_reason: dict[str, list[str]] = {}
    for key, reason in first.items():
        if all(key in other for other in others):
            by_reason.setdefault(reason, []).append(key)
    for reason, keys in by_reason.items():
        warn(f"{some(keys)} will have no effect, because {reason}.")
    count = len(data.split("train"))
    if any(c.is_stacked and min(c.data.train_size or count, count) > MANY_CLAIMS for c in configs):
        warn(
            f"A learned combination is meant for a few thousand claims, and {count:,} "
            "will take long. For so many, use the preset `reader` on given pairs, and "
            "`reader-open` where the evidence must be found."
        )


def _unused_data(configs: Collection[Config], data: Dataset) -> list[str]:
    faults = []
    if data.also and not any(config.model.is_network for config in configs):
        faults.append("Only a network learns from --also. Leave it out.")
    if data.unlabelled and not any(map(_reads_further_text, configs)):
        faults.append(
            "Nothing learns from --unlabelled. Set referee.contrasts or training.masked_tokens."
        )
    return faults


def _reads_further_text(config: Config) -> bool:
    if config.ranker.network_names and config.ranker.masked_tokens:
        return True
    generates = config.has_referee or config.verdict.contrasts > 0
    return config.model.is_network and (generates or config.training.masked_tokens > 0)
