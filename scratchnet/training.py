"""Train the pipeline's networks with `nn`, as a config says, and show the progress."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from scratchnet.config.networks import ModelConfig, TrainingConfig
from scratchnet.learned import Outcome
from scratchnet.messages import ScratchnetError
from scratchnet.nn.batches import Weights
from scratchnet.nn.epochs import Ensemble, Settings, Validate, train
from scratchnet.nn.losses import Objective
from scratchnet.nn.parameters import Module
from scratchnet.nn.vocabulary import Inputs
from scratchnet.progress import tell, track


def settings_of(training: TrainingConfig, model: ModelConfig, optimizer: Any = None) -> Settings:
    shared = {one.name for one in fields(Settings)} & vars(training).keys()
    values = {name: getattr(training, name) for name in shared}
    values["optimizer"] = optimizer or training.optimizer
    return Settings(**values, precision=model.precision)


def train_ensembles(
    ensembles: Sequence[Ensemble],
    objective: Objective,
    examples: Inputs,
    weights: Weights,
    settings: Settings,
    *,
    name: str,
    validate: Validate | None = None,
    checkpoint: Path | None = None,
) -> list[Outcome]:
    """`nn.epochs.train`, with a progress bar. A user's callback knows the networks by `name`."""
    return train(
        ensembles,
        objective,
        examples,
        weights,
        settings,
        validate=validate,
        callback=lambda measures: tell({"network": name, **measures}),
        checkpoint=checkpoint,
        progress_bar=track,
    )


def train_members(
    members: Sequence[Module],
    objective: Objective,
    examples: Inputs,
    weights: Weights,
    settings: Settings,
    *,
    seeds: Sequence[int],
    name: str,
    checkpoint: Path | None = None,
) -> list[Module]:
    """Train one ensemble to its last epoch."""
    ensemble = Ensemble(members, seeds, seeds)
    [outcome] = train_ensembles(
        [ensemble], objective, examples, weights, settings, name=name, checkpoint=checkpoint
    )
    if isinstance(outcome, ScratchnetError):
        raise outcome
    return outcome[0]
