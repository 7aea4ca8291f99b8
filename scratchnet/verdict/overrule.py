"""The overrule: a verdict follows the referee where it finds that a passage settles the claim."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet.config.parts import RefereeConfig
from scratchnet.data.labels import NOT_ENOUGH_INFO, overall
from scratchnet.models.learned import Learned
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import cases_of
from scratchnet.verdict.opinion import Probabilities
from scratchnet.verdict.panel import Fitted, Verdicts
from scratchnet.verdict.referee import Reading, Referee

_PARTS = 5
_NEVER = 2.0  # a threshold that no probability reaches
_LEAST_TRUST = 0.55  # above a half, or the verdict would not follow


class Trial(NamedTuple):
    """A held-out claim's reading and label, and whether the panel alone got it right."""

    reading: Reading
    gold: str
    was_right: bool


class Following(NamedTuple):
    """When a verdict follows the referee, and how much of the probability its answer then gets.

    Few retrieved passages settle their claim, and each is a chance to be wrong, so the referee must
    be very sure of one. A passage that somebody chose for the claim most likely does settle it.
    """

    threshold: float
    given_threshold: float
    trust: float = _LEAST_TRUST

    @classmethod
    def fit(
        cls, trials: Sequence[Trial], labels: Sequence[str], config: RefereeConfig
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
        """How many claims the referee settles, and of those gets right, mends and spoils."""
        settled = right = mended = spoiled = 0
        for reading, gold, was_right in trials:
            if answer := self.answer(reading, labels):
                settled += 1
                right += answer == gold
                mended += answer == gold and not was_right
                spoiled += answer != gold and was_right
        return settled, right, mended, spoiled

    def stances(self, reading: Reading) -> list[str]:
        threshold = self.given_threshold if reading.is_given else self.threshold
        return [
            side if sureness >= threshold else NOT_ENOUGH_INFO
            for side, sureness in zip(reading.sides, reading.sureness, strict=True)
        ]

    def answer(self, reading: Reading, labels: Sequence[str]) -> str | None:
        """The side that the passages take. If they take both: DISPUTED, or else the surer one's."""
        answer = overall(self.stances(reading))
        if answer == NOT_ENOUGH_INFO:
            return None
        return answer if answer in labels else reading.sides[reading.sureness.argmax()]

    def __call__(
        self, readings: Sequence[Reading], of_panel: Probabilities, labels: Sequence[str]
    ) -> Probabilities:
        probabilities = of_panel.copy()
        for row, reading in zip(probabilities, readings, strict=True):
            if answer := self.answer(reading, labels):
                row *= 1 - self.trust
                row[labels.index(answer)] += self.trust
        return probabilities


class Overrule:
    """The referee has learned already, so that the folds of a study can share it."""

    def __init__(self, referee: Referee, labels: Sequence[str], config: RefereeConfig) -> None:
        self.referee, self.labels, self.config = referee, labels, config

    @property
    def is_active(self) -> bool:
        """False if the held-out claims showed that the referee is never worth following."""
        return self.following.given_threshold != _NEVER

    def fit(self, fitted: Fitted) -> Fitted:
        """Choose the thresholds on the panel's held-out verdicts, and overrule those."""
        labels, of_panel = self.labels, fitted.probabilities
        readings = self.referee.read(cases_of(fitted.scored))
        trials = [
            Trial(reading, labels[example.label], bool(row.argmax() == example.label))
            for reading, example, row in zip(readings, fitted.scored, of_panel, strict=True)
        ]
        self.following = Following.fit(trials, labels, self.config)
        log.info(
            "The referee settles %d held-out claims, %d of them rightly: it mends %d and spoils %d",
            *self.following.tally(trials, labels),
        )
        overruled = of_panel.copy()
        for part in range(_PARTS):  # no claim is scored by thresholds that it helped to choose
            others = [trial for n, trial in enumerate(trials) if n % _PARTS != part]
            following = Following.fit(others, labels, self.config)
            these = slice(part, None, _PARTS)
            overruled[these] = following(readings[these], of_panel[these], labels)
        return fitted._replace(probabilities=overruled)

    def __call__(self, cases: Sequence[Case], of_panel: Verdicts) -> Verdicts:
        if not self.is_active:
            return of_panel
        readings = self.referee.read(cases)
        probabilities = self.following(readings, of_panel.probabilities, self.labels)
        return Verdicts(probabilities, [self.following.stances(reading) for reading in readings])

    def learned(self) -> Learned:
        numbers = self.following._asdict()
        return Learned({name: np.array([value]) for name, value in numbers.items()})

    def restore(self, learned: Learned) -> None:
        numbers = {name: float(learned.weights[name][0]) for name in Following._fields}
        self.following = Following(**numbers)
