"""The reader: a network that sees whether one passage settles a claim, and overrules if it does.

Networks that learn from a thousand claims judge wording, because few retrieved passages settle
anything. The reader never sees those claims' labels. It learns from generated contrasts and from
further pairs, where the passage decides, and it stays silent about loosely related evidence.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from scratchnet.config.parts import LayoutConfig, ModelConfig, ReaderConfig, TrainingConfig
from scratchnet.data.labels import NOT_ENOUGH_INFO, REFUTES, SUPPORTS, overall
from scratchnet.data.records import Pair
from scratchnet.models.learned import Learned
from scratchnet.progress import log
from scratchnet.text.layout import Layout
from scratchnet.text.stems import Analyzer
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.verdict.cases import Case, Fitted, Material, Probabilities, Verdicts
from scratchnet.verdict.stacking import StackedClassifier
from scratchnet.verdict.stances import StanceNetworks

_CLASSES = (SUPPORTS, REFUTES, NOT_ENOUGH_INFO)
_LAYOUT = LayoutConfig(passages="joined", words="linked", max_length=56, vocabulary_size=2000)
_PARTS = 5
_NEVER = 2.0  # a threshold that no probability reaches
_LEAST_TRUST = 0.55  # above a half, or the verdict would not follow


class Reading(NamedTuple):
    """For each passage of a claim: the side that it would take, and the chance that it does."""

    sureness: Float[np.ndarray, " passages"]
    sides: list[str]
    is_given: bool = False  # one passage that somebody chose, and not the best of a search


class Trial(NamedTuple):
    """A held-out claim's reading and label, and whether the networks alone got it right."""

    reading: Reading
    gold: str
    was_right: bool


class Reader:
    def __init__(self, analyzer: Analyzer, config: ReaderConfig) -> None:
        self.config = config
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
        self.networks = StanceNetworks(
            Layout(analyzer, _LAYOUT, marks=True), model, _CLASSES, name="reader"
        )

    def fit(
        self,
        pairs: Sequence[Pair],
        unlabelled: Unlabelled,
        *,
        seed: int,
        devices: int,
        checkpoint: Path | None,
    ) -> Self:
        log.info("Reader: %s pairs", f"{len(pairs):,}")
        training = TrainingConfig(
            epochs=1,
            batch_size=64,
            learning_rate=self.config.learning_rate,
            masked_tokens=self.config.masked_tokens,
            class_weights="inverse",
            buckets=4,
            devices=devices,
        )
        material = Material([], np.zeros((1, 0), bool), unlabelled, pairs, checkpoint)
        self.networks.prepare(material, [], training)
        self.networks.fit(material, ~material.folds, training, seed, validate=None)
        return self

    def read(self, cases: Sequence[Case]) -> list[Reading]:
        one_each = [Case(case.claim, (passage,)) for case in cases for passage in case.evidence]
        [network] = self.networks.members
        stances = iter(
            self.networks.stances(network, self.networks.encode(one_each)) if one_each else ()
        )
        readings = []
        for case in cases:
            own = np.array([next(stances)[0, :2] for _ in case.evidence]).reshape(-1, 2)
            sides = [_CLASSES[side] for side in own.argmax(axis=1)]
            is_given = len(case.evidence) == 1 and case.evidence[0].score is None
            readings.append(Reading(own.max(axis=1), sides, is_given))
        return readings


class Following(NamedTuple):
    """When a verdict follows the reader, and how much of the probability its answer then gets.

    Few retrieved passages settle their claim, and each is a chance to be wrong, so the reader must
    be very sure of one. A passage that somebody chose for the claim most likely does settle it.
    """

    threshold: float
    given_threshold: float
    trust: float = _LEAST_TRUST

    @classmethod
    def fit(
        cls, trials: Sequence[Trial], labels: Sequence[str], config: ReaderConfig
    ) -> "Following":
        """The config's thresholds, or higher ones if held-out claims are judged worse for them."""
        any_given = any(trial.reading.is_given for trial in trials)
        for floor in (0, 0.5, 0.9, 0.97, 0.99, 0.999):
            given_floor = floor if any_given else 0  # claims can only speak for their own kind
            following = cls(max(config.threshold, floor), max(config.given_threshold, given_floor))
            settled, right, mended, spoiled = following.tally(trials, labels)
            if spoiled - mended <= np.sqrt(spoiled + mended):  # one standard error
                share = (right + 4) / (settled + 5)  # as if right on 4 of 5 more
                return following._replace(trust=max(share, _LEAST_TRUST))
        return cls(_NEVER, _NEVER if any_given else config.given_threshold)

    def tally(self, trials: Sequence[Trial], labels: Sequence[str]) -> tuple[int, int, int, int]:
        """How many claims the reader settles, and of those gets right, mends and spoils."""
        settled = right = mended = spoiled = 0
        for reading, gold, was_right in trials:
            if answer := self.answer(reading, labels):
                settled += 1
                right += answer == gold
                mended += answer == gold and not was_right
                spoiled += answer != gold and was_right
        return settled, right, mended, spoiled

    def stances(self, reading: Reading) -> list[str]:
        settles = reading.sureness >= (self.given_threshold if reading.is_given else self.threshold)
        return [
            side if own else NOT_ENOUGH_INFO
            for side, own in zip(reading.sides, settles, strict=True)
        ]

    def answer(self, reading: Reading, labels: Sequence[str]) -> str | None:
        """The side that the passages take. If they take both: DISPUTED, or else the surer one's."""
        answer = overall(self.stances(reading))
        if answer == NOT_ENOUGH_INFO:
            return None
        return answer if answer in labels else reading.sides[reading.sureness.argmax()]

    def __call__(
        self, readings: Sequence[Reading], weighed: Probabilities, labels: Sequence[str]
    ) -> Probabilities:
        probabilities = weighed.copy()
        for row, reading in zip(probabilities, readings, strict=True):
            if answer := self.answer(reading, labels):
                row *= 1 - self.trust
                row[labels.index(answer)] += self.trust
        return probabilities


class ReadingClassifier:
    """A classifier that weighs loose evidence, under a reader that overrules it."""

    def __init__(self, weighing: StackedClassifier, reader: Reader, labels: Sequence[str]) -> None:
        self.weighing, self.reader, self.labels = weighing, reader, list(labels)
        self.networks = weighing.networks

    def fit(self, material: Material) -> Fitted:
        """The reader has learned already, so that the folds of a study can share it."""
        fitted, labels, config = self.weighing.fit(material), self.labels, self.reader.config
        readings, weighed = self.reader.read(fitted.scored), fitted.probabilities
        trials = [
            Trial(reading, labels[case.label], bool(row.argmax() == case.label))
            for reading, case, row in zip(readings, fitted.scored, weighed, strict=True)
        ]
        self.following = Following.fit(trials, labels, config)
        log.info(
            "The reader settles %d held-out claims, %d of them rightly: it mends %d and spoils %d",
            *self.following.tally(trials, labels),
        )
        held_out = weighed.copy()
        for part in range(_PARTS):  # no claim is scored by thresholds that it helped to choose
            others = [trial for n, trial in enumerate(trials) if n % _PARTS != part]
            following, own = Following.fit(others, labels, config), slice(part, None, _PARTS)
            held_out[own] = following(readings[own], weighed[own], labels)
        return fitted._replace(probabilities=held_out)

    @property
    def follows_reader(self) -> bool:
        return self.following.given_threshold != _NEVER

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        weighed = self.weighing.judge(cases)
        if not self.follows_reader:
            return weighed
        readings = self.reader.read(cases)
        stances = list(map(self.following.stances, readings))
        return Verdicts(self.following(readings, weighed.probabilities, self.labels), stances)

    def learned(self) -> Learned:
        numbers = {name: np.array([value]) for name, value in self.following._asdict().items()}
        own = {"reader": self.reader.networks.learned(), "following": Learned(numbers)}
        return self.weighing.learned() | Learned.of(own)

    def restore(self, learned: Learned) -> None:
        self.weighing.restore(learned)
        self.reader.networks.restore(learned.part("reader"))
        numbers = learned.part("following").weights
        self.following = Following(*(float(numbers[name][0]) for name in Following._fields))
