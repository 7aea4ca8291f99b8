"""A run that starts from another: its settings, whether the two fit, and its ancestors' record."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.config.networks import MODEL_SHAPE
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.streams import RandomConfig
from scratchnet.data.files.manifests import MANIFEST, file_hash
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError, some
from scratchnet.store.manifest import Ancestor
from scratchnet.store.migrations import inheritable
from scratchnet.store.run import Run, load_run
from scratchnet.verdict.referee import REFEREE

# Small steps, and few of them, so that a hundred rows don't undo what the networks know.
_GENTLE = {
    "seed": 0,
    "training.learning_rate": 3e-4,
    "training.epochs": 3,
    "training.batch_size": 16,
    "training.held_out": 0.1,
    "training.buckets": 2,
    "training.masked_tokens": 0,
    "training.devices": 0,
    "verdict.contrasts": 0,
    "referee.learning_rate": 5e-4,
    "referee.masked_tokens": 0,
}
_MOST_CONTRASTS = 60_000  # of the new corpus, for a referee that has learned to read already
_SHAPE = """text.stemmer text.language verdict.pair verdict.flags verdict.words
verdict.second_opinion verdict.third_opinion"""
_SHAPE_OF_REFEREE = "referee.width referee.layers"


def starting_config(folder: str | os.PathLike[str], changes: Mapping[str, Any]) -> Config:
    """The run's config with a gentle schedule, without what it says about that run's data."""
    run = _with_networks(Path(folder))
    config = replace(run.config, data=DataConfig(), random=RandomConfig()).override(_GENTLE)
    if not config.is_stacked:
        config = config.override({"training.select_by": "last"})
    if first_weights(run).part(REFEREE).weights:
        contrasts = min(config.referee.contrasts, _MOST_CONTRASTS)
        config = config.override({"referee.contrasts": contrasts})
    return config.override({**changes, "training.start_from": str(Path(folder).resolve())})


def ancestor_of(config: Config, own: OwnParts) -> Run | None:
    """The run that `config` starts from, if it fits."""
    if not config.training.start_from:
        return None
    folder = Path(config.training.start_from)
    run = _with_networks(folder)
    keys = [*(f"model.{key}" for key in MODEL_SHAPE), *_SHAPE.split()]
    theirs, ours = run.config.flat(), config.flat()
    if first_weights(run).part(REFEREE).weights:
        keys += _SHAPE_OF_REFEREE.split()
    if run.config.is_stacked != config.is_stacked:
        keys.append("verdict.combine")
    differences = [
        f"{key} is {theirs[key]} there and {ours[key]} here"
        for key in keys
        if theirs[key] != ours[key]
    ]
    if (encoder := run.manifest.own_parts.get("encoder")) != own.names.get("encoder"):
        differences.append(f"its encoder is {encoder or 'built in'}")
    if own.head or "head" in run.manifest.own_parts:
        differences.append("a head of your own can't be fitted to other labels")
    if "model" in run.manifest.own_parts:
        differences.append("it has a model of your own, which can't be fitted to other stems")
    if differences:
        raise ScratchnetError(
            f"This training can't start from {folder}, because {some(differences)}. "
            "Name no preset and leave those keys alone, and that run's settings are taken."
        )
    return run


def first_weights(ancestor: Run | None) -> Learned:
    """What its verdict learned."""
    if ancestor is None:
        return Learned()
    return inheritable(ancestor.learned["verdict"], ancestor.config, ancestor.manifest)


def _with_networks(folder: Path) -> Run:
    run = load_run(folder)
    if not run.config.model.is_network:
        raise ScratchnetError(
            f"{folder} is a {run.config.model.kind} model, and has no network to start from."
        )
    return run


def ancestor_hash(config: Config) -> str | None:
    """Its manifest holds the hash of every weight."""
    manifest = Path(config.training.start_from, MANIFEST)
    return file_hash(manifest) if config.training.start_from and manifest.is_file() else None


def lineage(config: Config, ancestor: Run | None) -> list[Ancestor]:
    """For the manifest: what each ancestor learned from, the nearest first."""
    if ancestor is None:
        return []
    name, theirs = Path(config.training.start_from).resolve().name, ancestor.manifest
    keys = ancestor.config.data.flat()
    parent = Ancestor(name, ancestor_hash(config), keys, theirs.data, theirs.own_parts)
    return [parent, *theirs.ancestors]
