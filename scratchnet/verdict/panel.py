"""A panel: any opinions with any combiner, fitted, asked, stored and restored as one."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from scratchnet.evaluation.metrics import classification_scores
from scratchnet.models.learned import History, Learned
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import Combiner, Temperature
from scratchnet.verdict.examples import Example, cases_of, labels_of
from scratchnet.verdict.opinion import AttentionMap, Material, Opinion, Probabilities

T = TypeVar("T")


class Seat(NamedTuple, Generic[T]):
    """A part of a panel, and the prefix under which a run stores what it learned."""

    part: T
    prefix: str = ""


class Fitted(NamedTuple):
    """How training went, and the verdicts on examples that neither taught nor chose the model."""

    history: History
    scored: Sequence[Example]
    probabilities: Probabilities


class Verdicts(NamedTuple):
    probabilities: Probabilities
    stances: list[list[str]] | None = None  # of each case's passages, where they are read singly


class Panel:
    """The first opinion leads: the history and the passages' stances are its own."""

    def __init__(
        self,
        labels: Sequence[str],
        opinions: Sequence[Seat[Opinion]],
        combiner: Seat[Combiner],
        *,
        calibrate: bool = True,
    ) -> None:
        self.labels, self.opinions, self.combiner = labels, opinions, combiner
        self._seats: list[Seat[Any]] = [*opinions, combiner]
        self.temperature = Temperature() if calibrate else None

    def fit(self, material: Material) -> Fitted:
        trained = [opinion.fit(material) for opinion, _ in self.opinions]
        held_out = material.held_out
        unseen = material.where(held_out)
        probabilities = np.empty((0, len(self.labels)))
        if unseen:
            views, labels = [one.view for one in trained], labels_of(unseen)
            folds = material.folds[:, held_out]
            probabilities = self.combiner.part.fit(cases_of(unseen), views, labels, folds)
            if self.temperature:
                self.temperature = Temperature.fit(probabilities, labels)
                probabilities = self.temperature(probabilities)

        can_score = held_out.copy()
        for one in trained:
            if one.chose_epoch is not None:
                can_score &= ~one.chose_epoch
        scored, probabilities = material.where(can_score), probabilities[can_score[held_out]]
        scores = classification_scores(labels_of(scored), probabilities)
        history = trained[0].history or [{"epoch": 1, **scores, "chosen": True}]
        return Fitted(history, scored, probabilities)

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        views = [opinion.view(cases) for opinion, _ in self.opinions]
        probabilities = self.combiner.part(cases, views)
        if self.temperature:
            probabilities = self.temperature(probabilities)
        lead = views[0]
        if not lead.is_by_passage:
            return Verdicts(probabilities)
        stances = [[self.labels[n] for n in of_case.argmax(axis=1)] for of_case in lead.stances]
        return Verdicts(probabilities, stances)

    def attention(self, case: Case) -> list[AttentionMap]:
        return [one for opinion, _ in self.opinions for one in opinion.attention(case)]

    def learned(self) -> Learned:
        learned = self.temperature.learned() if self.temperature else Learned()
        for part, prefix in self._seats:
            learned |= part.learned().under(prefix)
        return learned

    def restore(self, learned: Learned) -> None:
        for part, prefix in self._seats:
            part.restore(learned.part(prefix))
        if self.temperature:
            self.temperature = Temperature.restore(learned)
