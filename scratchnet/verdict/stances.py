"""Networks that read a claim with a passage, or with several, and give their stance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from scratchnet.config.networks import TrainingConfig
from scratchnet.data.cross_fit import Positions
from scratchnet.inputs import Texts, encode, texts_of
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.networks import Architecture, Network
from scratchnet.nn.metrics import softmax
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.vocabulary import PAD, Inputs
from scratchnet.verdict.cases import Case
from scratchnet.verdict.learner import AttentionMap, Stances


class Encoded(NamedTuple):
    """The inputs of some cases: one for each passage, or one for all."""

    inputs: Inputs  # each distinct input once
    rows: list[list[int]]  # for each case, its inputs among those

    def take(self, positions: Positions) -> "Encoded":
        wanted = sorted({row for position in positions for row in self.rows[position]})
        new = {row: number for number, row in enumerate(wanted)}
        inputs = {name: rows[wanted] for name, rows in self.inputs.items()}
        return Encoded(inputs, [[new[row] for row in self.rows[at]] for at in positions])


@dataclass
class StanceNetworks:
    """Networks of one shape. Their classes are the labels, then any that only pairs have."""

    name: str  # for a callback, and of the checkpoint
    architecture: Architecture
    training: TrainingConfig
    labels: Sequence[str]
    reseed: bool = False  # so that it makes other mistakes than a network of the same shape
    classes: list[str] = field(default_factory=list, init=False)
    members: list[Network] = field(default_factory=list, init=False)

    @property
    def reads_singly(self) -> bool:
        return self.architecture.inputs.passages == "separate"

    def read(self, cases: Sequence[Case]) -> list[Stances]:
        """Each case's stances, as a mean over the members."""
        if not cases:
            return []
        encoded = self.encode(cases)
        by_member = [self.stances(member, encoded) for member in self.members]
        return [np.mean(of_case, axis=0) for of_case in zip(*by_member, strict=True)]

    def encode(self, cases: Sequence[Case]) -> Encoded:
        distinct: dict[Texts, int] = {}
        rows = []
        for case in cases:
            inputs = texts_of(case.claim, case.texts, separate=self.reads_singly)
            rows.append([distinct.setdefault(one, len(distinct)) for one in inputs])
        return Encoded(encode(list(distinct), self.architecture.vocabulary), rows)

    def stances(self, member: Network, encoded: Encoded) -> list[Stances]:
        logits = self.architecture.outputs(member, encoded.inputs)
        probabilities = self.among_labels(logits)
        return [probabilities[of_case] for of_case in encoded.rows]

    def among_labels(self, logits: Float[np.ndarray, "inputs classes"]) -> Stances:
        return softmax(logits[:, : len(self.labels)])

    def attention(self, case: Case) -> list[AttentionMap]:
        """Of the first member."""
        architecture, own = self.architecture, self.architecture.own
        encoder = None if own.encoder or own.model else self.members[0].encoder  # type: ignore[union-attr]
        if encoder is None or not hasattr(encoder, "attend"):
            raise ScratchnetError(
                "This network has no attention weights. Our Transformers have.",
            )
        texts = texts_of(case.claim, case.texts, separate=self.reads_singly)
        inputs = [architecture.layout.input(*one) for one in texts]
        tokens, segments = architecture.vocabulary.arrays(inputs).values()
        with jax.default_matmul_precision(architecture.model.precision):
            _, layers = encoder.attend(tokens, segments, tokens != PAD)
        maps = []
        for (stems, _), weights in zip(inputs, np.stack(layers, axis=1), strict=True):
            require_finite(weights, "The attention weights")
            maps.append(AttentionMap(stems, weights[..., : len(stems), : len(stems)]))
        return maps

    def learned(self) -> Learned:
        networks = {
            f"network{n}": Learned(weights_of(member)) for n, member in enumerate(self.members, 1)
        }
        names = {"stems": self.architecture.vocabulary.stems, "classes": self.classes}
        return Learned.of(networks) | Learned({}, names)

    def restore(self, learned: Learned) -> None:
        self.classes = learned.vocabulary["classes"]
        with_stems = self.architecture.with_stems(learned.vocabulary["stems"])
        self.architecture = replace(with_stems, classes=len(self.classes))
        self.members = self.architecture.restore(learned.numbered("network"))
