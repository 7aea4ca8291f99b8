"""The classifiers that a network has to beat: a linear model and a constant."""

import copy
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from scratchnet.config.parts import TrainingConfig, VerdictConfig
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.models.learned import Learned
from scratchnet.models.linear import Logistic, class_weights, fit_logistic
from scratchnet.text.layout import Layout
from scratchnet.text.tfidf import Document, Tfidf
from scratchnet.training.cross_fit import Positions, cross_fit, one_by_one, pick
from scratchnet.verdict.cases import (
    Case,
    Fitted,
    Material,
    Probabilities,
    Temperature,
    Verdicts,
    labels_of,
)


class _Baseline:
    """Has no epoch to choose, so it learns from the held-out claims too once they are scored."""

    classes: int

    def fit(self, material: Material) -> Fitted:
        cases, held_out = material.cases, material.folds.max(axis=0)[None]

        def learn(positions: Positions) -> _Baseline:
            member = copy.copy(self)
            member._learn([case.taught() for case in pick(cases, positions)])
            return member

        def predict(member: _Baseline, positions: Positions) -> Probabilities:
            return member.judge(pick(cases, positions)).probabilities

        raw = cross_fit(one_by_one(learn), predict, held_out).only_outputs()
        scored = list(itertools.compress(cases, held_out[0]))
        probabilities = self._calibrate(np.reshape(raw, (-1, self.classes)), labels_of(scored))
        self._learn([case.taught() for case in cases])
        scores = classification_scores(labels_of(scored), probabilities)
        return Fitted([{"epoch": 1, **scores, "chosen": True}], scored, probabilities)

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        raise NotImplementedError

    def _learn(self, cases: Sequence[Case]) -> None:
        raise NotImplementedError

    def _calibrate(self, raw: Probabilities, labels: Int[np.ndarray, " cases"]) -> Probabilities:
        return raw  # the labels' shares need none


class MajorityClassifier(_Baseline):
    def __init__(self, classes: int) -> None:
        self.classes = classes

    def _learn(self, cases: Sequence[Case]) -> None:
        self.shares = np.bincount(labels_of(cases), minlength=self.classes) / len(cases)

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        return Verdicts(np.tile(self.shares, (len(cases), 1)))

    def learned(self) -> Learned:
        return Learned({"shares": self.shares})

    def restore(self, learned: Learned) -> None:
        self.shares = learned.weights["shares"]


class LinearClassifier(_Baseline):
    """Logistic regression on TF-IDF of the claim's stems and bigrams and the passages' stems."""

    def __init__(
        self, layout: Layout, classes: int, config: VerdictConfig, training: TrainingConfig
    ) -> None:
        self.layout, self.classes, self.config, self.training = layout, classes, config, training
        self.temperature = Temperature()

    def _learn(self, cases: Sequence[Case]) -> None:
        documents, labels = list(map(self._document, cases)), labels_of(cases)
        self.tfidf = Tfidf.fit(documents)
        weights = class_weights(labels, self.classes, self.training.weighting)[labels]
        self.model = fit_logistic(
            self.tfidf(documents), labels, self.classes, c=self.config.linear_c, weights=weights
        )

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        raw = self.model(self.tfidf(list(map(self._document, cases))))
        return Verdicts(self.temperature(raw))

    def _calibrate(self, raw: Probabilities, labels: Int[np.ndarray, " cases"]) -> Probabilities:
        self.temperature = Temperature.fit(raw, labels)
        return self.temperature(raw)

    def learned(self) -> Learned:
        weights = {"idf": self.tfidf.idf, **self.model._asdict()}
        return Learned(weights, {"terms": list(self.tfidf.columns)}) | self.temperature.learned()

    def restore(self, learned: Learned) -> None:
        self.tfidf = Tfidf(learned.vocabulary["terms"], learned.weights["idf"])
        self.model = Logistic(learned.weights["kernel"], learned.weights["bias"])
        self.temperature = Temperature.restore(learned)

    def _document(self, case: Case) -> Document:
        claim, scale = self.layout.stems(case.claim) or ["<empty>"], self.config.linear_passages
        read = case.texts if scale else ()
        return [
            ([*claim, *map(" ".join, itertools.pairwise(claim))], 1),
            ([f"passage:{stem}" for text in read for stem in self.layout.stems(text)], scale),
        ]
