"""The classifiers that a network has to beat: a linear model and a constant."""

import itertools
from collections.abc import Sequence

import numpy as np

from scratchnet.evaluation.metrics import classification_scores
from scratchnet.text.layout import Layout
from scratchnet.text.tfidf import Document, Tfidf
from scratchnet.training.config import TrainingConfig
from scratchnet.training.learned import Learned
from scratchnet.training.logistic import Logistic, fit_logistic
from scratchnet.training.weights import class_weights
from scratchnet.verdict.base import Case, Fitted, Verdicts, hold_out, labels_of
from scratchnet.verdict.calibration import Temperature, calibrate
from scratchnet.verdict.config import VerdictConfig


class _Baseline:
    """Has no epoch to choose, so it learns from the held-out claims too once they are scored."""

    def fit(self, cases: Sequence[Case], *_: object) -> Fitted:
        scores, (rest, held_out) = {}, hold_out(cases)
        if held_out:
            self._fit([case.taught() for case in rest])
            self._calibrate(held_out)
            scores = classification_scores(labels_of(held_out), self.judge(held_out).probabilities)
        self._fit([case.taught() for case in (*rest, *held_out)])
        return Fitted([{"epoch": 1, **scores, "chosen": True}], {"claims": len(held_out), **scores})

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        raise NotImplementedError

    def _fit(self, cases: Sequence[Case]) -> None:
        raise NotImplementedError

    def _calibrate(self, held_out: Sequence[Case]) -> None:
        """The labels' shares need none."""


class MajorityClassifier(_Baseline):
    def __init__(self, classes: int) -> None:
        self.classes = classes

    def _fit(self, cases: Sequence[Case]) -> None:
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

    def _fit(self, cases: Sequence[Case]) -> None:
        documents, labels = list(map(self._document, cases)), labels_of(cases)
        self.tfidf = Tfidf.fit(documents)
        weights = class_weights(labels, self.classes, self.training.weighting)[labels]
        self.model = fit_logistic(
            self.tfidf(documents), labels, self.classes, c=self.config.linear_c, weights=weights
        )

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        raw = self.model(self.tfidf(list(map(self._document, cases))))
        return Verdicts(self.temperature(raw))

    def _calibrate(self, held_out: Sequence[Case]) -> None:
        self.temperature, _ = calibrate(self.judge(held_out).probabilities, held_out)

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
