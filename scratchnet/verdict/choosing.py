"""The preset for a training that names none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from scratchnet.config.effects import unread_keys
from scratchnet.config.presets import Config, preset
from scratchnet.config.section import flatten
from scratchnet.data.dataset import SYNTHETIC, Dataset
from scratchnet.data.labels import REFUTES, STANCES, SUPPORTS
from scratchnet.data.records import are_pairs
from scratchnet.messages import ScratchnetError
from scratchnet.verdict.advice import MANY_CLAIMS, check_further_data

FEW_PAIRS = 5000
_LEAST_HELD_OUT = 100  # claims, on which a second opinion can be weighed


class Choice(NamedTuple):
    preset: str
    reason: str


def choose_preset(data: Dataset, changes: Mapping[str, Any], *, has_own_parts: bool) -> Choice:
    """By the data's size and kind. Flags that are meant for `default` keep it."""
    if data.source == SYNTHETIC:
        return Choice("demo", "the data is synthetic")
    claims = data.split("train")
    count = min(len(claims), preset("default").override(changes).data.train_size or len(claims))
    if not count:
        return Choice("default", "there are no training claims")
    # The readers start from the referee's weights, which know only these labels.
    has_stances = {SUPPORTS, REFUTES} <= {claim.label for claim in claims} <= {*STANCES, None}
    if are_pairs(claims) and (has_stances or count > MANY_CLAIMS):
        name = "reader" if count > FEW_PAIRS else "reader-small"
        choice = Choice(name, f"there are {count:,} training claims that bring their evidence")
    elif count <= MANY_CLAIMS:
        return Choice("default", f"{count:,} training claims are too few for a larger network")
    else:
        choice = Choice("reader-open", f"evidence must be found for {count:,} training claims")
    if has_own_parts:
        return Choice("default", "parts of your own are given")
    try:
        config = preset(choice.preset).override(changes)
        check_further_data([config], data)
    except ScratchnetError:
        return Choice("default", f"the flags don't suit {choice.preset}")
    if key := _key_for_default(config, preset(choice.preset), changes, count):
        return Choice("default", f"--{key} does not suit {choice.preset}")
    return choice


def _key_for_default(
    config: Config, usual: Config, changes: Mapping[str, Any], count: int
) -> str | None:
    if not config.model.is_network:
        return "model.kind"
    if config.is_stacked != usual.is_stacked:
        return "verdict.combine"
    if config.verdict.second_opinion and config.training.held_out * count < _LEAST_HELD_OUT:
        return "training.held_out"
    unread = unread_keys(config)
    return next((key for key in flatten(changes) if key in unread), None)
