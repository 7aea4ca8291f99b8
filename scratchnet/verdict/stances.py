"""Networks that read a claim with a passage and give its stance; and one of them as a verdict."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.config.parts import ModelConfig, TrainingConfig
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.encoders import EncoderClass
from scratchnet.models.layers import Dropout
from scratchnet.models.learned import History, Learned, Outcome
from scratchnet.models.linear import class_weights, probabilities_of
from scratchnet.text.layout import PAD, Input, Layout, Vocabulary
from scratchnet.training.batches import Examples, Weights
from scratchnet.training.cross_fit import Positions
from scratchnet.training.networks import Blueprint, cross_entropy, infer, learned_by, member_seeds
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

    examples: Examples
    ends: Int[np.ndarray, " cases"]  # of each case's inputs

    def take(self, positions: Positions) -> "Encoded":
        counts = np.diff(self.ends, prepend=0)
        is_wanted = np.repeat(np.isin(np.arange(len(counts)), positions), counts)
        examples = {name: rows[is_wanted] for name, rows in self.examples.items()}
        return Encoded(examples, np.cumsum(counts[positions]))


class StanceNetworks:
    """Networks of one shape. Their classes are the run's labels, then any that only pairs have."""

    blueprint: Blueprint
    members: list[PooledEncoder]

    def __init__(
        self,
        layout: Layout,
        model: ModelConfig,
        labels: Sequence[str],
        encoder: EncoderClass | None = None,
    ) -> None:
        self.layout, self.model, self.labels, self.encoder = layout, model, list(labels), encoder
        self.classes = list(labels)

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
            return fit_teams(teams, cross_entropy, examples, weights, training, validate, file)

        self.members, history = (material.group or SeedGroup([seed])).networks(seed, train)
        return history

    def encode(self, cases: Sequence[Case]) -> Encoded:
        by_case = [self.layout.inputs(case.claim, case.texts) for case in cases]
        examples = self.blueprint.encode([one for own in by_case for one in own])
        return Encoded(examples, np.cumsum([len(own) for own in by_case], dtype=int))

    def stances(self, member: PooledEncoder, encoded: Encoded) -> list[Stances]:
        logits = infer(member, encoded.examples)[:, : len(self.labels)]
        return np.split(probabilities_of(logits), encoded.ends[:-1])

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
            self.layout, self.model, vocabulary, len(self.classes), self.encoder
        )

    def _lessons(
        self, material: Material, allowed: Bool[np.ndarray, "members cases"], weighting: str
    ) -> tuple[Examples, Weights]:
        """A claim weighs the same however many passages it has. Labels are balanced within each
        source, and a source's examples choose only among its own labels."""
        lessons = [self._labelled_inputs(case) for case in material.cases]
        sources = [tuple(self.labels)] * len(lessons)
        for pair in material.pairs:
            label = self.classes.index(pair.label)
            lessons.append([(one, label) for one in self.layout.inputs(pair.claim, pair.passages)])
            sources.append(pair.among)
        counts = np.array([len(own) for own in lessons])
        examples = self.blueprint.encode([one for own in lessons for one, _ in own])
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

    def _labelled_inputs(self, case: Case) -> list[tuple[Input, int]]:
        """A passage without a label of its own takes the claim's."""
        inputs = self.layout.inputs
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
