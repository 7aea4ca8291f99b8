"""A panel: any opinions with any combiner, fitted, asked, stored and restored as one."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from scratchnet.data.labels import NOT_ENOUGH_INFO
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.learned import History, Learned
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import Combiner, Temperature
from scratchnet.verdict.examples import Example, cases_of, labels_of
from scratchnet.verdict.learner import AttentionMap, Material, Opinion, Probabilities, View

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
    stances: Sequence[Sequence[str | None]] = ()  # of each case's passages
    # Whether a passage bears on each case; None if no part was taught to tell.
    has_ground: list[bool] | None = None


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
        trained = [
            opinion.fit(material._replace(inherited=material.inherited.part(prefix)))
            for opinion, prefix in self.opinions
        ]
        held_out = material.held_out
        unseen = material.where(held_out)
        probabilities = np.empty((0, len(self.labels)))
        if unseen:
            views, labels = [one.view for one in trained], labels_of(unseen)
            folds = material.folds[:, held_out]
            probabilities = self.combiner.part.fit(cases_of(unseen), views, labels, folds)
            if self.temperature:
                is_new = ~material.is_seen[held_out]
                self.temperature = Temperature.fit(probabilities[is_new], labels[is_new])
                probabilities = self.temperature(probabilities)

        can_score = held_out & ~material.is_seen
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
        has_ground = None if lead.aside is None else [not rows.all() for rows in lead.aside]
        stances = [self._stances(lead, number, case) for number, case in enumerate(cases)]
        return Verdicts(probabilities, stances, has_ground)

    def _stances(self, lead: View, number: int, case: Case) -> list[str | None]:
        """Passages that are read together have no stances, unless they are beside the point."""
        sides: list[str | None] = [None] * len(case.evidence)
        if lead.is_by_passage and case.evidence:
            sides = [self.labels[label] for label in lead.stances[number].argmax(axis=1)]
        if lead.aside is None or not case.evidence:
            return sides
        is_aside = np.broadcast_to(lead.aside[number], len(sides))
        return [
            NOT_ENOUGH_INFO if aside else side for side, aside in zip(sides, is_aside, strict=True)
        ]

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
