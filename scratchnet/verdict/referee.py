"""The referee: a network that sees whether one passage settles a claim.

Networks that learn from a thousand claims judge wording, because few retrieved passages settle
anything. The referee never sees those claims' labels. It learns from generated contrasts and from
further pairs, where the passage decides, and it stays silent about loosely related evidence.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from scratchnet.config.parts import LayoutConfig, ModelConfig, TrainingConfig
from scratchnet.config.presets import Config
from scratchnet.data.labels import REFUTES, STANCES, SUPPORTS
from scratchnet.progress import log
from scratchnet.text.marks import Marker
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.cases import Case
from scratchnet.verdict.rules import Rules
from scratchnet.verdict.stance_training import StanceTrainer

if TYPE_CHECKING:
    from scratchnet.verdict.stances import StanceNetworks

_SIDES = (SUPPORTS, REFUTES)
REFEREE = "referee"  # for a callback, and as the prefix of its weights


class Reading(NamedTuple):
    """For each passage of a claim: the side that it would take, and the chance that it does."""

    sureness: Float[np.ndarray, " passages"]
    sides: list[str]
    is_given: bool = False
    met: Float[np.ndarray, " passages"] | float = 1.0  # the share of the claim's keywords


def usual_networks(of_run: Config, tokenizer: Tokenizer, rules: Rules) -> "StanceNetworks":
    from scratchnet.networks import Architecture  # only these need JAX
    from scratchnet.verdict.stances import StanceNetworks

    config = of_run.referee
    model = ModelConfig(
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
    training = TrainingConfig(
        epochs=1,
        batch_size=64,
        learning_rate=config.learning_rate,
        masked_tokens=config.masked_tokens,
        class_weights="inverse",
        buckets=4,
        devices=of_run.training.devices,
    )
    inputs = LayoutConfig(
        passages="joined",
        words=rules.referee_words,
        max_length=rules.referee_length,
        vocabulary_size=3000,
    )
    return StanceNetworks(REFEREE, Architecture.of(model, inputs, tokenizer), training, STANCES)


class Referee:
    def __init__(self, networks: "StanceNetworks") -> None:
        self.networks, self._marker = networks, Marker(networks.architecture.layout.tokenizer)

    def fit(self, trainer: StanceTrainer) -> Self:
        """Learn from the trainer's pairs alone. Without any, it keeps its first weights."""
        log.info("Referee: %s pairs", f"{len(trainer.pairs):,}")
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
            readings.append(Reading(chances.max(axis=1), sides, case.is_given))
        return readings

    def share_met(self, claim: str, passage: str) -> float:
        return self._marker.share_met(claim, passage)
