"""The referee: a network that learns from the corpus alone whether one passage settles a claim.

It is the whole model where there are no labels, the first weights of a network of its shape, and
the only ground for calling a verdict settled.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from scratchnet.config.networks import MODEL_SHAPE, LayoutConfig, ModelConfig, TrainingConfig
from scratchnet.config.presets import Config
from scratchnet.config.verdict import RefereeConfig
from scratchnet.data.labels import REFUTES, STANCES, SUPPORTS
from scratchnet.progress import log
from scratchnet.text.marks import Marker
from scratchnet.verdict.cases import Case
from scratchnet.verdict.stance_training import StanceTrainer

if TYPE_CHECKING:
    from scratchnet.networks import Architecture
    from scratchnet.verdict.stances import StanceNetworks

_SIDES = (SUPPORTS, REFUTES)
_LEAST_FOR_MASKING = 2_000_000  # tokens; fewer say too little about what words mean
REFEREE = "referee"  # for a callback, and as the prefix of its weights
# A denial or a question shows in the small words.
REFEREE_INPUTS = LayoutConfig(passages="joined", words="all", max_length=64, vocabulary_size=3000)


class Reading(NamedTuple):
    """For each passage of a claim: the side that it would take, and the chance that it does."""

    sureness: Float[np.ndarray, " passages"]
    sides: list[str]


def referee_model(config: RefereeConfig) -> ModelConfig:
    return ModelConfig(
        kind="modern",
        width=config.width,
        layers=config.layers,
        heads=4,
        feed_forward=2 * config.width,
        marks=True,
        twins=True,
        hashed_stems=512,
        pooling="sides",
        dropout=0.0,
        stem_dropout=0.0,
        embeddings="random",
    )


def fits_referee(config: Config) -> bool:
    """Whether the verdict's network has the referee's shape, and so can start from its weights."""
    ours, theirs = config.model, referee_model(config.referee)
    return all(getattr(ours, key) == getattr(theirs, key) for key in MODEL_SHAPE)


def referee_networks(of_run: Config, architecture: "Architecture") -> "StanceNetworks":
    from scratchnet.verdict.stances import StanceNetworks  # only this needs JAX

    config = of_run.referee
    training = TrainingConfig(
        epochs=1,
        batch_size=64,
        optimizer="muon",  # with AdamW it needs twice as many contrasts
        learning_rate=config.learning_rate,
        masked_tokens=config.masked_tokens,
        class_weights="inverse",
        buckets=4,
        devices=of_run.training.devices,
    )
    return StanceNetworks(REFEREE, architecture, training, STANCES)


def _masked_budget(wanted: int, available: int) -> int:
    """One pass over the text at most, so that a small corpus takes little time."""
    if wanted and available < _LEAST_FOR_MASKING:
        log.info("There is too little text for masked stems. --unlabelled can add more")
        return 0
    return min(wanted, available)


class Referee:
    def __init__(self, networks: "StanceNetworks") -> None:
        self.networks, self._marker = networks, Marker(networks.architecture.layout.tokenizer)

    def fit(self, trainer: StanceTrainer) -> Self:
        """Learn from the trainer's pairs alone. Without any, it keeps its first weights."""
        log.info("Referee: %s pairs", f"{len(trainer.pairs):,}")
        training = self.networks.training
        masked = _masked_budget(training.masked_tokens, trainer.unlabelled.token_count)
        self.networks.training = replace(training, masked_tokens=masked)
        trainer.prepare(self.networks, [])
        if trainer.pairs:
            trainer.fit(self.networks, [], np.ones((1, 0), bool))
        else:
            self.networks.members = trainer.first_members(self.networks, [0], 0)
        return self

    def read(self, cases: Sequence[Case]) -> list[Reading]:
        one_each = [Case(case.claim, (passage,)) for case in cases for passage in case.evidence]
        stances = iter(self.networks.read(one_each))
        readings = []
        for case in cases:
            chances = np.empty((len(case.evidence), len(_SIDES)))
            for of_passage in chances:
                of_passage[:] = next(stances)[0, : len(_SIDES)]
            sides = [_SIDES[side] for side in chances.argmax(axis=1)]
            readings.append(Reading(chances.max(axis=1), sides))
        return readings

    def share_met(self, claim: str, passage: str) -> float:
        return self._marker.share_met(claim, passage)
