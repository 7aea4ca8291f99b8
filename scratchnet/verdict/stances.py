"""Networks that read a claim with a passage, or with several, and give their stance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool

from scratchnet.config.own import NO_PARTS, OwnParts
from scratchnet.config.parts import ModelConfig, TrainingConfig
from scratchnet.config.streams import Streams
from scratchnet.data.cross_fit import Positions
from scratchnet.data.labels import NOT_ENOUGH_INFO
from scratchnet.learned import History, Learned, Outcome
from scratchnet.linear import probabilities_of
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.layers import Dropout
from scratchnet.networks import Blueprint, ClassLoss, infer, learned_by
from scratchnet.text.layout import PAD, Layout, Texts, Vocabulary
from scratchnet.training.batches import Examples, pad_rows
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example
from scratchnet.verdict.groups import SeedGroup, member_streams
from scratchnet.verdict.learner import AttentionMap, Material, Stances
from scratchnet.verdict.training_rows import Lessons
from scratchnet.verdict.warm_start import heirs


class Encoded(NamedTuple):
    """The inputs of some cases: one for each passage, or one for all."""

    inputs: Examples  # each distinct input once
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
    layout: Layout
    model: ModelConfig
    training: TrainingConfig
    labels: Sequence[str]
    own: OwnParts = NO_PARTS
    reseed: bool = False  # so that it makes other mistakes than a network of the same shape
    # Real pairs then teach that they are not beside the point, as others teach what is.
    learns_doubts: bool = False
    members: list[PooledEncoder] = field(default_factory=list, init=False)

    @property
    def reads_singly(self) -> bool:
        return self.layout.config.passages == "separate"

    def prepare(self, material: Material, taught: Sequence[Example]) -> None:
        """Settle the classes and the vocabulary, from what some member will learn."""
        further = {label for pair in material.pairs for label in pair.among} - set(self.labels)
        self.classes = [*self.labels, *sorted(further)]
        texts = [text for pair in material.pairs for text in (pair.claim, *pair.passages)]
        for example in taught:
            texts += [example.lesson.claim, *example.lesson.texts, *dict(example.stances)]
        if stems := material.inherited.vocabulary.get("stems"):
            keys, counts = self.layout.config, self.layout.count_stems(texts)
            size = len(stems) + keys.vocabulary_size
            vocabulary = Vocabulary(stems).extended(counts, min_count=keys.min_count, size=size)
        else:
            vocabulary = material.unlabelled.vocabulary(
                self.layout, texts, self.model, self.training
            )
        self._set_vocabulary(vocabulary)

    def first_networks(
        self, material: Material, seeds: Sequence[int], seed: int
    ) -> list[PooledEncoder]:
        blueprint, training, unlabelled = self.blueprint, self.training, material.unlabelled
        if "stems" not in material.inherited.vocabulary:
            return unlabelled.first_networks(blueprint, training, seeds, seed)
        networks = heirs(material.inherited, blueprint, self.classes, seeds)
        if not training.masked_budget:
            return networks
        from scratchnet.unlabelled.masked import train_masked

        return [
            train_masked(one, blueprint, unlabelled.indexes, training, seed) for one in networks
        ]

    def fit(
        self,
        material: Material,
        allowed: Bool[np.ndarray, "members examples"],
        validate: Callable[[list[PooledEncoder]], dict[str, float]] | None,
    ) -> History:
        """Train a member for each row of `allowed`, on those examples and on all the pairs."""
        from scratchnet.training.loop import Team, fit_teams  # prediction does without Optax

        training, group = self.training, material.group or SeedGroup([material.streams])

        def team(streams: Streams) -> Team:
            if self.reseed:
                [streams] = member_streams(streams, 1)
            members = member_streams(streams, len(allowed)) if len(allowed) > 1 else [streams]
            seeds = [member.init for member in members]
            start = self.first_networks(material, seeds, streams.init)
            return Team(start, [one.order for one in members], [one.dropout for one in members])

        def train(runs: Sequence[Streams]) -> list[Outcome]:
            lessons = Lessons.of(material, self.layout, self.labels, self.classes)
            return fit_teams(
                [team(streams) for streams in runs],
                ClassLoss(training.label_smoothing, training.focal, self.own.loss),
                self._arrays(lessons.inputs)
                | lessons.targets([NOT_ENOUGH_INFO] if self.learns_doubts else []),
                lessons.weights(allowed, training.weighting),
                training,
                name=self.name,
                optimizer=self.own.optimizer,
                validate=validate,
                checkpoint=group.checkpoint(material.checkpoints, self.name, runs),
            )

        self.members, history = group.networks(self.name, material.streams, train)
        return history

    def read(self, cases: Sequence[Case], among: Sequence[str] = ()) -> list[Stances]:
        """Each case's stances, as a mean over the members. By default they are among the labels."""
        if not cases:
            return []
        encoded = self.encode(cases)
        by_member = [self.stances(member, encoded, among) for member in self.members]
        return [np.mean(of_case, axis=0) for of_case in zip(*by_member, strict=True)]

    def encode(self, cases: Sequence[Case]) -> Encoded:
        distinct: dict[Texts, int] = {}
        rows = []
        for case in cases:
            inputs = self.layout.texts(case.claim, case.texts)
            rows.append([distinct.setdefault(one, len(distinct)) for one in inputs])
        return Encoded(self._arrays(list(distinct)), rows)

    def stances(
        self, member: PooledEncoder, encoded: Encoded, among: Sequence[str] = ()
    ) -> list[Stances]:
        columns = [self.classes.index(name) for name in among or self.labels]
        probabilities = probabilities_of(infer(member, encoded.inputs).take(columns, axis=1))
        return [probabilities[of_case] for of_case in encoded.rows]

    def attention(self, case: Case) -> list[AttentionMap]:
        """Of the first member."""
        encoder = self.members[0].encoder
        if self.own.encoder or not hasattr(encoder, "attend"):
            raise ScratchnetError(f"{type(encoder).__name__} has no attention weights.")
        inputs = self.layout.inputs(case.claim, case.texts)
        tokens, segments = self.blueprint.encode(inputs).values()
        with jax.default_matmul_precision(self.model.precision):
            _, layers = encoder.attend(tokens, segments, tokens != PAD, Dropout())
        maps = []
        for (stems, _), weights in zip(inputs, np.stack(layers, axis=1), strict=True):
            require_finite(weights, "The attention weights")
            maps.append(AttentionMap(stems, weights[..., : len(stems), : len(stems)]))
        return maps

    def learned(self) -> Learned:
        networks = {f"network{n}": learned_by(member) for n, member in enumerate(self.members, 1)}
        names = {"stems": self.blueprint.vocabulary.stems, "classes": self.classes}
        return Learned.of(networks) | Learned({}, names)

    def restore(self, learned: Learned) -> None:
        self.classes = learned.vocabulary["classes"]
        self._set_vocabulary(Vocabulary(learned.vocabulary["stems"]))
        self.members = self.blueprint.restore(learned.numbered("network"))

    def _set_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.blueprint = Blueprint(
            self.layout, self.model, vocabulary, len(self.classes), self.own.encoder, self.own.head
        )

    def _arrays(self, inputs: Sequence[Texts]) -> Examples:
        ids = self.layout.ids(inputs, self.blueprint.vocabulary)
        length = self.layout.config.max_length
        return {
            "tokens": pad_rows([one.tokens for one in ids], length),
            "segments": pad_rows([one.segments for one in ids], length),
        }
