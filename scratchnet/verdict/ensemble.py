"""An ensemble: any base learners with any combiner, fitted, asked, stored and restored as one."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from scratchnet.data.splits import Folds
from scratchnet.learned import History, Learned
from scratchnet.nn.metrics import classification_scores
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import Combiner, Temperature
from scratchnet.verdict.examples import Example, labels_of
from scratchnet.verdict.learner import (
    AttentionMap,
    BaseLearner,
    Outputs,
    Probabilities,
    are_seen,
    in_any,
    where,
)

T = TypeVar("T")


class Named(NamedTuple, Generic[T]):
    """A part of an ensemble, and the prefix under which a run stores what it learned."""

    part: T
    prefix: str = ""


class Fitted(NamedTuple):
    """How training went, and the verdicts on examples that neither taught nor chose the model."""

    history: History
    scored: Sequence[Example]
    probabilities: Probabilities


class Verdicts(NamedTuple):
    probabilities: Probabilities
    stances: Sequence[Sequence[str | None]] = ()  # of each case's passages
    settled: Sequence[bool] | None = None  # None without a referee, which alone can tell


class Ensemble:
    """The first learner leads: the history and the passages' stances are its own."""

    def __init__(
        self,
        labels: Sequence[str],
        learners: Sequence[Named[BaseLearner]],
        combiner: Named[Combiner],
        *,
        calibrate: bool = True,
    ) -> None:
        self.labels, self.learners, self.combiner = labels, learners, combiner
        self._parts: list[Named[Any]] = [*learners, combiner]
        self.temperature = Temperature() if calibrate else None

    def fit(self, examples: Sequence[Example], folds: Folds) -> Fitted:
        trained = [learner.fit(examples, folds) for learner, _ in self.learners]
        held_out, is_seen = in_any(folds), are_seen(examples)
        unseen = where(examples, held_out)
        probabilities = np.empty((0, len(self.labels)))
        if unseen:
            outputs = [one.outputs for one in trained]
            folds = folds[:, held_out]
            probabilities = self.combiner.part.fit(unseen, outputs, folds)
            if self.temperature:
                is_new = ~is_seen[held_out]
                self.temperature = Temperature.fit(probabilities[is_new], where(unseen, is_new))
                probabilities = self.temperature(probabilities)

        can_score = held_out & ~is_seen
        for one in trained:
            if one.chose_epoch is not None:
                can_score &= ~one.chose_epoch
        scored, probabilities = where(examples, can_score), probabilities[can_score[held_out]]
        scores = classification_scores(labels_of(scored), probabilities)
        history = trained[0].history or [{"epoch": 1, **scores, "chosen": True}]
        return Fitted(history, scored, probabilities)

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        outputs = [learner.outputs(cases) for learner, _ in self.learners]
        probabilities = self.combiner.part(cases, outputs)
        if self.temperature:
            probabilities = self.temperature(probabilities)
        stances = [self._stances(outputs[0], number, case) for number, case in enumerate(cases)]
        return Verdicts(probabilities, stances)

    def _stances(self, lead: Outputs, number: int, case: Case) -> list[str | None]:
        """Passages that are read together have none."""
        if lead.is_by_passage and case.evidence:
            return [self.labels[label] for label in lead.stances[number].argmax(axis=1)]
        return [None] * len(case.evidence)

    def attention(self, case: Case) -> list[AttentionMap]:
        return [one for learner, _ in self.learners for one in learner.attention(case)]

    def learned(self) -> Learned:
        learned = self.temperature.learned() if self.temperature else Learned()
        for part, prefix in self._parts:
            learned |= part.learned().under(prefix)
        return learned

    def restore(self, learned: Learned) -> None:
        for part, prefix in self._parts:
            part.restore(learned.part(prefix))
        if self.temperature:
            self.temperature = Temperature.restore(learned)
