"""A learned combination: logistic regression on stances, the evidence's strength and n-grams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import sparse

from scratchnet.text.stems import Analyzer
from scratchnet.text.stop_words import NEGATIONS
from scratchnet.text.tfidf import Document, Tfidf, character_ngrams
from scratchnet.text.tokens import tokenize
from scratchnet.training.learned import Learned
from scratchnet.training.logistic import Logistic, fit_logistic, fit_scaler, scaled
from scratchnet.training.weights import class_weights
from scratchnet.verdict.base import Case, Probabilities, Stances, labels_of
from scratchnet.verdict.combine import combine
from scratchnet.verdict.config import VerdictConfig

_C = 0.5
_NUMBERS_SCALE = 1 / 3  # a dozen standard scores then weigh about as much as the n-grams
# The plain mean of the stances keeps a share, since it errs on other claims than the regression.
_MEAN_SHARE = 1 / 3


class Combination:
    def __init__(self, analyzer: Analyzer, config: VerdictConfig) -> None:
        self.analyzer, self.config = analyzer, config

    def fit(
        self, cases: Sequence[Case], stances: Sequence[Stances], weighting: str
    ) -> Probabilities:
        """Learn from out-of-fold stances. Returns each case's verdict when its fold is left out."""
        documents, numbers = list(map(self._document, cases)), self._numbers(cases, stances)
        self.tfidf, self.scaler = Tfidf.fit(documents, min_count=2), fit_scaler(numbers)
        features, labels = self._features(documents, numbers), labels_of(cases)
        folds, classes = np.array([case.fold for case in cases]), stances[0].shape[1]

        def without(fold: int) -> Logistic:
            own = labels[folds != fold]
            weights = class_weights(own, classes, weighting)[own]
            return fit_logistic(features[folds != fold], own, classes, c=_C, weights=weights)

        self.model, regressed = without(-1), np.zeros((len(cases), classes))
        for fold in np.unique(folds):
            regressed[folds == fold] = without(fold)(features[folds == fold])
        return _blend(regressed, stances)

    def __call__(self, cases: Sequence[Case], stances: Sequence[Stances]) -> Probabilities:
        documents, numbers = list(map(self._document, cases)), self._numbers(cases, stances)
        return _blend(self.model(self._features(documents, numbers)), stances)

    def learned(self) -> Learned:
        weights = {"idf": self.tfidf.idf, "scaler": self.scaler, **self.model._asdict()}
        return Learned(weights, {"terms": list(self.tfidf.columns)})

    def restore(self, learned: Learned) -> None:
        weights = learned.weights
        self.tfidf = Tfidf(learned.vocabulary["terms"], weights["idf"])
        self.scaler, self.model = weights["scaler"], Logistic(weights["kernel"], weights["bias"])

    def _features(
        self, documents: Sequence[Document], numbers: Float[np.ndarray, "cases n"]
    ) -> Any:
        dense = sparse.csr_matrix(scaled(numbers, self.scaler) * _NUMBERS_SCALE)
        return sparse.hstack([dense, self.tfidf(documents)], format="csr")

    def _numbers(
        self, cases: Sequence[Case], stances: Sequence[Stances]
    ) -> Float[np.ndarray, "cases n"]:
        """Each label's strongest stance stands beside its mean, so that strong support together
        with strong refutation can mean a third label, which no vote or mean can express."""
        rows = [[*own.mean(axis=0), *own.max(axis=0)] for own in stances]
        if self.config.features:
            rows = [row + self._strength(case) for row, case in zip(rows, cases, strict=True)]
        return np.array(rows)

    def _strength(self, case: Case) -> list[float]:
        """NaN where there are no passages, or where they were given and have no scores."""
        words, keywords = tokenize(case.claim), set(self.analyzer.keywords(case.claim))
        shared = [keywords.intersection(self.analyzer.keywords(text)) for text in case.texts]
        overlaps = [len(own) / max(len(keywords), 1) for own in shared] or [np.nan]
        negated = [float(not NEGATIONS.isdisjoint(tokenize(text))) for text in case.texts]
        scores = [np.log(max(p.score, 1e-3)) for p in case.evidence if p.score is not None]
        return [
            max(scores or [np.nan]),
            float(np.mean(scores or [np.nan])),
            max(overlaps),
            float(np.mean(overlaps)),
            float(np.mean(negated or [np.nan])),
            not NEGATIONS.isdisjoint(words),
            any(word[:1].isdigit() for word in words),
            np.log1p(len(words)),
        ]

    def _document(self, case: Case) -> Document:
        if not self.config.ngrams:
            return []
        stems = self.analyzer.stems
        return [
            ([f"claim:{stem}" for stem in stems(case.claim, "all")], 1),
            (character_ngrams(tokenize(case.claim), range(2, 6)), 1),
            ([f"passage:{stem}" for text in case.texts for stem in stems(text, "content")], 0.5),
        ]


def _blend(regressed: Probabilities, stances: Sequence[Stances]) -> Probabilities:
    return (1 - _MEAN_SHARE) * regressed + _MEAN_SHARE * combine(stances, "probabilities")
