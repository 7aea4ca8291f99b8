"""What several commands share."""

import atexit
import contextlib
import gc
import types
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import tyro

from scratchnet.checker import FactChecker
from scratchnet.config.parts import DataConfig
from scratchnet.config.presets import Config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.files.tables import MissingColumnError
from scratchnet.messages import ScratchnetError, log, warn
from scratchnet.runs.store import load_run

T = TypeVar("T")
# The `--section.key VALUE` arguments, which `main` collects.
Changes = Annotated[Mapping[str, str], tyro.conf.Suppress]
Repeated = Annotated[tuple[T, ...], tyro.conf.UseAppendAction]
EvidenceFlag = Literal["retrieved", "given"] | None
NO_CHANGES: Mapping[str, str] = types.MappingProxyType({})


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
    from scratchnet.training import devices

    devices.prepare_devices(count)
    devices.tune_process()


def load_checker(folder: Path, corpus: Path | Corpus | None) -> FactChecker:
    run = load_run(folder)
    note_synthetic(run.facts["data"]["source"])
    atexit.register(gc.freeze)  # so that the last collection, at exit, has nothing to visit
    gc.disable()  # importing JAX and Flax makes many objects, and hardly any garbage
    try:
        start_jax(run.config.override({"training.devices": 0}))
        return FactChecker.load(folder, corpus=corpus)
    finally:
        gc.enable()


def with_columns(read: Callable[[DataConfig], T], trained: Config, changes: Changes) -> T:
    """Read with the column names that the run was trained with, or else with the usual ones.

    A column's number fits any file, rightly or not, so there the usual names come first.
    """
    usual, own = changed(Config(), changes, "data").data, trained.override(changes).data
    inherited = [value for key, value in asdict(own).items() if value != getattr(usual, key)]
    if any(isinstance(value, str) and value.isdecimal() for value in inherited):
        try:
            found = read(usual)
        except MissingColumnError:
            warn("The file is read by the column numbers that the run was trained with.")
            return read(own)
        warn("The run was trained with column numbers, but this file is read by its names.")
        return found
    if inherited:
        with contextlib.suppress(MissingColumnError):
            return read(own)
    return read(usual)
