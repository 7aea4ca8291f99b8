"""Networks that read a claim with a passage and give its stance; and one of them as a verdict."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from scratchnet.config.own import NO_PARTS, OwnParts
from scratchnet.config.parts import ModelConfig, TrainingConfig
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.layers import Dropout
from scratchnet.models.learned import History, Learned, Outcome
from scratchnet.models.linear import class_weights, probabilities_of
from scratchnet.text.layout import PAD, Layout, Texts, Vocabulary
from scratchnet.training.batches import Examples, Weights, pad_rows
from scratchnet.training.cross_fit import Positions
from scratchnet.training.networks import Blueprint, ClassLoss, infer, learned_by, member_seeds
from scratchnet.verdict.cases import (
    Case,
    Fitted,
    Material,
    SeedGroup,
    Stances,
    Temperature,
    Verdicts,
    by_fixed_rule,
    labels_of,
)


class AttentionMap(NamedTuple):
    """One input of the network. Each query's weights over the keys sum to 1."""

    stems: list[str]
    weights: Float[np.ndarray, "layers heads query key"]


class Encoded(NamedTuple):
    """The inputs of some cases: one for each passage, or one for all."""

    examples: Examples  # each distinct input once
    rows: list[list[int]]  # for each case, its inputs among those

    def take(self, positions: Positions) -> "Encoded":
        wanted = sorted({row for position in positions for row in self.rows[position]})
        new = {row: number for number, row in enumerate(wanted)}
        examples = {name: rows[wanted] for name, rows in self.examples.items()}
        return Encoded(examples, [[new[row] for row in self.rows[at]] for at in positions])


class StanceNetworks:
    """Networks of one shape. Their classes are the run's labels, then any that only pairs have."""

    blueprint: Blueprint
    members: list[PooledEncoder]

    def __init__(
        self,
        layout: Layout,
        model: ModelConfig,
        labels: Sequence[str],
        own: OwnParts = NO_PARTS,
        name: str = "verdict",
    ) -> None:
        self.layout, self.model, self.own, self.name = layout, model, own, name
        self.labels, self.classes = list(labels), list(labels)

    def prepare(self, material: Material, taught: Sequence[Case], training: TrainingConfig) -> None:
        """Settle the classes and the vocabulary, from what some member will learn."""
        further = {label for pair in material.pairs for label in pair.among} - set(self.labels)
        self.classes = [*self.labels, *sorted(further)]
        texts = [text for pair in material.pairs for text in (pair.claim, *pair.passages)]
        for case in taught:
            texts += [case.claim, *case.taught().texts, *dict(case.stances)]
        self._set_vocabulary(
            material.unlabelled.vocabulary(self.layout, texts, self.model, training)
        )

    def fit(
        self,
        material: Material,
        allowed: Bool[np.ndarray, "members cases"],
        training: TrainingConfig,
        seed: int,
        validate: Callable[[list[PooledEncoder]], dict[str, float]] | None,
    ) -> History:
        """Train a member for each row of `allowed`, on those cases and on all the pairs."""
        from scratchnet.training.loop import Team, fit_teams  # prediction does without Optax

        def team(seed: int) -> Team:
            seeds = [seed] if len(allowed) == 1 else member_seeds(seed, len(allowed))
            start = material.unlabelled.first_networks(self.blueprint, training, seeds, seed)
            return Team(start, seeds)

        def train(seeds: Sequence[int]) -> list[Outcome]:
            examples, weights = self._lessons(material, allowed, training.weighting)
            teams, file = list(map(team, seeds)), material.checkpoint
            if file and material.group:  # which may have to train in several parts
                file = file.with_stem(f"{file.stem}-{seeds[0]}-{seeds[-1]}")
            loss = ClassLoss(training.label_smoothing, training.focal, self.own.loss)
            options = {"name": self.name, "optimizer": self.own.optimizer, "validate": validate}
            return fit_teams(teams, loss, examples, weights, training, checkpoint=file, **options)

        self.members, history = (material.group or SeedGroup([seed])).networks(seed, train)
        return history

    def encode(self, cases: Sequence[Case]) -> Encoded:
        distinct: dict[Texts, int] = {}
        by_case = (self.layout.texts(case.claim, case.texts) for case in cases)
        rows = [[distinct.setdefault(one, len(distinct)) for one in own] for own in by_case]
        return Encoded(self._examples(list(distinct)), rows)

    def stances(self, member: PooledEncoder, encoded: Encoded) -> list[Stances]:
        probabilities = probabilities_of(infer(member, encoded.examples)[:, : len(self.labels)])
        return [probabilities[own] for own in encoded.rows]

    def named(self, stances: Sequence[Stances]) -> list[list[str]] | None:
        if self.layout.config.passages == "joined":
            return None
        return [[self.labels[label] for label in own.argmax(axis=1)] for own in stances]

    def attention(self, case: Case) -> list[AttentionMap]:
        """Of the first member."""
        if not hasattr(encoder := self.members[0].encoder, "attend"):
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

    def _examples(self, inputs: Sequence[Texts]) -> Examples:
        ids, length = (
            self.layout.ids(inputs, self.blueprint.vocabulary),
            self.layout.config.max_length,
        )
        return {
            "tokens": pad_rows([own.tokens for own in ids], length),
            "segments": pad_rows([own.segments for own in ids], length),
        }

    def _lessons(
        self, material: Material, allowed: Bool[np.ndarray, "members cases"], weighting: str
    ) -> tuple[Examples, Weights]:
        """A claim weighs the same however many passages it has. Labels are balanced within each
        source, and a source's examples choose only among its own labels."""
        lessons = [self._labelled_inputs(case) for case in material.cases]
        sources = [tuple(self.labels)] * len(lessons)
        for pair in material.pairs:
            label = self.classes.index(pair.label)
            lessons.append([(one, label) for one in self.layout.texts(pair.claim, pair.passages)])
            sources.append(pair.among)
        counts = np.array([len(own) for own in lessons])
        examples = self._examples([one for own in lessons for one, _ in own])
        labels = np.array([label for own in lessons for _, label in own], np.int32)
        allowed = np.pad(allowed, ((0, 0), (0, len(material.pairs))), constant_values=True)
        weights = np.repeat(allowed / counts, counts, axis=1)
        choices = np.zeros((len(labels), len(self.classes)), bool)
        for among in dict.fromkeys(sources):
            rows = np.repeat([source == among for source in sources], counts)
            choices[rows] = np.isin(self.classes, among)
            for own in weights:
                if own[rows].any():
                    by_label = class_weights(labels[rows], len(self.classes), weighting, own[rows])
                    own[rows] *= by_label[labels[rows]]
        return examples | {"labels": labels, "allowed": choices}, weights

    def _labelled_inputs(self, case: Case) -> list[tuple[Texts, int]]:
        """A passage without a label of its own takes the claim's."""
        inputs = self.layout.texts
        if case.stances:
            return [(inputs(case.claim, [text])[0], label) for text, label in case.stances]
        return [(one, case.label) for one in inputs(case.claim, case.taught().texts)]


class NetworkClassifier:
    """One network, whose stances make a verdict by a fixed rule."""

    def __init__(
        self, networks: StanceNetworks, rule: str, training: TrainingConfig, seed: int
    ) -> None:
        self.networks, self.rule, self.training, self.seed = networks, rule, training, seed
        self.temperature = Temperature()

    def fit(self, material: Material) -> Fitted:
        """Of the two held-out folds, one chooses the epoch, and so only the other can score it."""
        scores_it, chooses_it = material.folds
        held_out = scores_it | chooses_it
        if self.training.select_by == "last":
            scores_it = chooses_it = held_out
        self.networks.prepare(
            material, list(itertools.compress(material.cases, ~held_out)), self.training
        )
        choosing = list(itertools.compress(material.cases, chooses_it))
        encoded = self.networks.encode(choosing)

        def validate(members: list[PooledEncoder]) -> dict[str, float]:
            verdicts = by_fixed_rule(self.networks.stances(members[0], encoded), self.rule)
            return classification_scores(labels_of(choosing), verdicts)

        history = self.networks.fit(
            material, ~held_out[None], self.training, self.seed, validate if choosing else None
        )
        if not held_out.any():
            return Fitted(history, [], np.empty((0, len(self.networks.labels))))
        unseen = list(itertools.compress(material.cases, held_out))
        raw = self.judge(unseen).probabilities
        self.temperature = Temperature.fit(raw, labels_of(unseen))
        scored = list(itertools.compress(material.cases, scores_it))
        return Fitted(history, scored, self.temperature(raw[scores_it[held_out]]))

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        stances = self.networks.stances(self.networks.members[0], self.networks.encode(cases))
        return Verdicts(
            self.temperature(by_fixed_rule(stances, self.rule)), self.networks.named(stances)
        )

    def learned(self) -> Learned:
        return self.networks.learned() | self.temperature.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.restore(learned)
        self.temperature = Temperature.restore(learned)
