"""What several commands share."""

import atexit
import contextlib
import gc
import types
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tyro

from scratchnet.checker import FactChecker
from scratchnet.config.data import DataConfig
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.data.files.columns import MissingColumnError
from scratchnet.data.loading import load_corpus
from scratchnet.importing import imported_part
from scratchnet.messages import ScratchnetError, warn
from scratchnet.progress import Callback, log
from scratchnet.store.run import load_run

T = TypeVar("T")
# The `--section.key VALUE` arguments, which `main` collects.
Changes = Annotated[Mapping[str, str], tyro.conf.Suppress]
Repeated = Annotated[tuple[T, ...], tyro.conf.UseAppendAction]
EvidenceFlag = Literal["retrieved", "given"] | None
NO_CHANGES: Mapping[str, str] = types.MappingProxyType({})


@dataclass(frozen=True)
class PartFlags:
    """Parts of your own, each as MODULE:NAME. In a study, VARIANT=MODULE:NAME is for one variant.

    Args:
        model: A Flax module class, from a claim and a passage to logits.
        encoder: A Flax module class, from tokens to states.
        head: A Flax module class, from the pooled states to logits.
        loss: A function of logits and labels.
        optimizer: A function of the learning rate, such as optax:lion.
        features: A function that gives the ranker further features.
        ranker: A function that scores passages; or another system's predictions or TREC run.
    """

    model: Repeated[str] = ()
    encoder: Repeated[str] = ()
    head: Repeated[str] = ()
    loss: Repeated[str] = ()
    optimizer: Repeated[str] = ()
    features: Repeated[str] = ()
    ranker: Repeated[str] = ()

    def for_one_run(self) -> OwnParts:
        for name, values in vars(self).items():
            if len(values) > 1:
                raise ScratchnetError(f"--{name} is repeated. Give it once.")
        return OwnParts.of(
            {name: imported_part(name, values[0]) for name, values in vars(self).items() if values}
        )

    def by_variant(self) -> dict[str, dict[str, Any]]:
        parts: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, values in vars(self).items():
            for value in values:
                variant, _, source = value.rpartition("=")
                if name in (of_variant := parts[variant or "*"]):
                    raise ScratchnetError(f"--{name} is repeated. Give it once for each variant.")
                of_variant[name] = imported_part(name, source)
        return parts


Parts = Annotated[PartFlags, tyro.conf.OmitArgPrefixes]
NO_FLAGS = PartFlags()


def changed(config: Config, changes: Changes, *sections: str) -> Config:
    """Apply the changes, which this command allows only in some sections."""
    for key in changes:
        if key.split(".")[0] not in sections:
            allowed = " or ".join(f"--{section}.KEY" for section in sections)
            raise ScratchnetError(f"--{key} has no effect here. See --help; {allowed} also work.")
    return config.override(changes)


def preset_for(data: str) -> str:
    return "demo" if data == SYNTHETIC else "default"


def note_synthetic(source: str) -> None:
    if source == SYNTHETIC:
        log.info("The data is synthetic: its scores say nothing about real claims")


def start_jax(*configs: Config) -> None:
    """Set the process up for these models, if any of them is a network."""
    if networks := [config for config in configs if config.has_network]:
        start_devices(max(config.training.devices for config in networks))


def start_devices(count: int) -> None:
    from scratchnet import devices

    devices.prepare_devices(count)
    devices.tune_process()


@contextlib.contextmanager
def measures_to(folder: Path | None) -> Iterator[Callback | None]:
    """A callback that writes TensorBoard's files, if there is a folder for them."""
    if folder is None:
        yield None
        return
    try:
        from tensorboardX import SummaryWriter
    except ModuleNotFoundError:
        raise ScratchnetError(
            '--tensorboard needs tensorboardX. In a clone: pip install ".[tensorboard]"'
        ) from None

    def write(measures: dict[str, Any]) -> None:
        for name in measures.keys() - {"network", "event", "step", "epoch"}:
            tag = f"{measures['network']}/{measures['event']}/{name}"
            writer.add_scalar(tag, measures[name], measures["step"])

    # As an absolute path, so that a name such as `s3:` is never taken for a remote store.
    with SummaryWriter(str(folder.resolve()), flush_secs=10) as writer:
        yield write


def load_checker(
    folder: Path, corpus: Path | Corpus | None, parts: PartFlags, encoding: str = ""
) -> FactChecker:
    run = load_run(folder)
    if encoding and isinstance(corpus, Path):
        corpus = load_corpus(corpus, run.config.data.override({"encoding": encoding}))
    note_synthetic(run.manifest.data.source)
    atexit.register(gc.freeze)  # so that the last collection, at exit, has nothing to visit
    start_jax(run.config.override({"training.devices": 0}))
    return FactChecker.load(folder, corpus=corpus, **parts.for_one_run().given)


def with_columns(read: Callable[[DataConfig], T], trained: Config, changes: Changes) -> T:
    """Read with the column names that the run was trained with, or else with the usual ones.

    A column's number fits any file, rightly or not, so there the usual names come first.
    """
    usual, as_trained = changed(Config(), changes, "data").data, trained.override(changes).data
    inherited = [value for key, value in asdict(as_trained).items() if value != getattr(usual, key)]
    if any(isinstance(value, str) and value.isdecimal() for value in inherited):
        try:
            found = read(usual)
        except MissingColumnError:
            warn("The file is read by the column numbers that the run was trained with.")
            return read(as_trained)
        warn("The run was trained with column numbers, but this file is read by its names.")
        return found
    if inherited:
        with contextlib.suppress(MissingColumnError):
            return read(as_trained)
    return read(usual)
