"""The override: a verdict follows the referee where it finds that a passage settles the claim."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from scratchnet.config.parts import RefereeConfig
from scratchnet.config.presets import Config
from scratchnet.data.labels import NOT_ENOUGH_INFO, SUPPORTS, overall
from scratchnet.learned import Learned
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Fitted, Verdicts
from scratchnet.verdict.examples import cases_of
from scratchnet.verdict.learner import Probabilities
from scratchnet.verdict.referee import Reading, Referee
from scratchnet.verdict.rules import Rules

_PARTS = 5
_STORED = ("threshold", "given_threshold", "trust")
_NEVER = 2.0  # a threshold that no probability reaches
_LEAST_TRUST = 0.55  # above a half, or the verdict would not follow
_LEAST_ACCURACY = 0.75  # of the held-out claims that are settled
_FEWEST = 4  # settled claims, from which that accuracy counts
_LEAST_CHANCE = 0.4  # of being gold, for a retrieved passage to settle a claim
_FLOORS = (0, 0.5, 0.9, 0.96, 0.97, 0.98, 0.99, 0.995, 0.999)  # of the thresholds, tried in turn
_PRIOR = (1.4, 2)  # as if the referee were right on so many, of so many further claims


class Trial(NamedTuple):
    """A held-out claim's reading and label, and whether the ensemble alone got it right."""

    reading: Reading
    gold: str
    was_right: bool


@dataclass(frozen=True)
class OverrideRule:
    """When a verdict follows the referee, and the probability that its answer then gets.

    Few retrieved passages settle their claim, and each is a chance to be wrong, so the referee must
    be very sure of one. A passage that somebody chose for the claim most likely does settle it.
    """

    threshold: float
    given_threshold: float
    trust: float = _LEAST_TRUST
    rules: Rules = field(default_factory=Rules)

    @classmethod
    def fit(cls, trials: Sequence[Trial], labels: Sequence[str], config: RefereeConfig) -> Self:
        """The config's thresholds, or higher ones if held-out claims are judged badly for them."""
        any_given = any(trial.reading.is_given for trial in trials)
        for floor in _FLOORS:
            given_floor = floor if any_given else 0  # claims can only speak for their own kind
            rule = cls(max(config.threshold, floor), max(config.given_threshold, given_floor))
            settled, right, mended, spoiled = rule.tally(trials, labels)
            does_harm = spoiled - mended > np.sqrt(spoiled + mended)  # by over a standard error
            errs_often = settled >= _FEWEST and right < _LEAST_ACCURACY * settled
            if not (does_harm or errs_often):
                share = (right + _PRIOR[0]) / (settled + _PRIOR[1])
                return replace(rule, trust=max(share, _LEAST_TRUST))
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
        if reading.is_given:
            takes_side = reading.sureness >= self.given_threshold
        else:
            takes_side = (reading.sureness >= self.threshold) & (
                reading.met >= self.rules.least_met
            )
        return [
            side if is_taken else NOT_ENOUGH_INFO
            for side, is_taken in zip(reading.sides, takes_side, strict=True)
        ]

    def answer(self, reading: Reading, labels: Sequence[str]) -> str | None:
        """The side that the passages take. If they take both: DISPUTED, or else the surer one's."""
        answer = overall(self.stances(reading))
        if answer == NOT_ENOUGH_INFO:
            return None
        return answer if answer in labels else reading.sides[reading.sureness.argmax()]

    def settles(self, reading: Reading, labels: Sequence[str]) -> bool:
        is_followed = self.answer(reading, labels) is not None
        return is_followed and (
            not reading.is_given or reading.sureness[0] >= self.rules.least_sureness
        )

    def __call__(
        self, readings: Sequence[Reading], of_ensemble: Probabilities, labels: Sequence[str]
    ) -> Probabilities:
        probabilities = of_ensemble.copy()
        for row, reading in zip(probabilities, readings, strict=True):
            if answer := self.answer(reading, labels):
                trust = self.trust if self.settles(reading, labels) else _LEAST_TRUST
                self._follow(row, labels.index(answer), trust)
        return probabilities

    def _follow(self, row: Float[np.ndarray, " labels"], answer: int, trust: float) -> None:
        row += 1e-12
        row[answer] *= self.rules.adds_own_share
        row *= (1 - trust) / row.sum()
        row[answer] += trust


class Override:
    """The referee has learned already, so that the folds of a study can share it."""

    def __init__(
        self, referee: Referee, labels: Sequence[str], of_run: Config, rules: Rules
    ) -> None:
        self.referee, self.labels, self.config = referee, labels, of_run.referee
        self.rules = rules
        self._scores_are_chances = of_run.ranker.kind == "features"

    @property
    def is_active(self) -> bool:
        """False if the held-out claims showed that the referee is never worth rule."""
        return self.rule.given_threshold != _NEVER

    def fit(self, fitted: Fitted) -> Fitted:
        """Choose the thresholds on the ensemble's held-out verdicts, and override those."""
        labels, of_ensemble = self.labels, fitted.probabilities
        readings = self._read(cases_of(fitted.scored))
        trials = [
            Trial(reading, labels[example.label], bool(row.argmax() == example.label))
            for reading, example, row in zip(readings, fitted.scored, of_ensemble, strict=True)
        ]
        self.rule = OverrideRule.fit(trials, labels, self.config)
        if not trials:
            return fitted
        log.info(
            "The referee settles %d held-out claims, %d of them rightly: it mends %d and spoils %d",
            *self.rule.tally(trials, labels),
        )
        overridden, settled = of_ensemble.copy(), []
        for part in range(_PARTS):  # no claim is scored by thresholds that it helped to choose
            others = [trial for n, trial in enumerate(trials) if n % _PARTS != part]
            rule = OverrideRule.fit(others, labels, self.config)
            these = slice(part, None, _PARTS)
            overridden[these] = rule(readings[these], of_ensemble[these], labels)
            settled.append(rule.tally(trials[these], labels)[:2])
        log.info(
            "By thresholds that the other claims chose: %d, %d rightly", *np.sum(settled, axis=0)
        )
        return fitted._replace(probabilities=overridden)

    def __call__(self, cases: Sequence[Case], of_ensemble: Verdicts) -> Verdicts:
        if not self.is_active:
            return of_ensemble
        readings = self._read(cases)
        probabilities = self.rule(readings, of_ensemble.probabilities, self.labels)
        has_ground = [bool(self.rule.settles(reading, self.labels)) for reading in readings]
        stances = [
            self.rule.stances(reading) if settles else [NOT_ENOUGH_INFO] * len(reading.sides)
            for reading, settles in zip(readings, has_ground, strict=True)
        ]
        return Verdicts(probabilities, stances, has_ground)

    def _read(self, cases: Sequence[Case]) -> list[Reading]:
        """Few claims have a passage that could settle them, and the network reads only those."""
        shares = [self._shares_met(case) for case in cases]
        readings = [Reading(np.zeros(len(met)), [SUPPORTS] * len(met), met=met) for met in shares]
        worth_reading = [
            number
            for number, case in enumerate(cases)
            if case.is_given or (shares[number] >= self.rules.least_met).any()
        ]
        read = self.referee.read([cases[number] for number in worth_reading])
        for number, reading in zip(worth_reading, read, strict=True):
            readings[number] = reading._replace(met=shares[number])
        return readings

    def _shares_met(self, case: Case) -> Float[np.ndarray, " passages"]:
        """A passage that the ranker thinks unlikely to be evidence counts as meeting no keyword."""
        shares = np.zeros(len(case.evidence))
        for number, passage in enumerate(case.evidence):
            chance = passage.score if self._scores_are_chances else None
            if chance is None or chance >= _LEAST_CHANCE:
                shares[number] = self.referee.share_met(case.claim, passage.text)
        return shares

    def learned(self) -> Learned:
        return Learned({name: np.array([getattr(self.rule, name)]) for name in _STORED})

    def restore(self, learned: Learned) -> None:
        threshold, given, trust = (float(learned.weights[name][0]) for name in _STORED)
        self.rule = OverrideRule(threshold, given, trust, self.rules)
