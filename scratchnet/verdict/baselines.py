"""The classifiers that a network has to beat: a linear model and a constant."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from scratchnet.evaluation.metrics import classification_scores
from scratchnet.training.config import TrainingConfig
from scratchnet.training.weights import class_weights
from scratchnet.verdict.base import Case, Learned, Probabilities, labels_of
from scratchnet.verdict.combine import softmax
from scratchnet.verdict.inputs import Layout


class _Baseline:
    """Has no epoch to choose, so it learns from the held-out claims too once they are scored."""

    def fit(self, cases: Sequence[Case], held_out: Sequence[Case]) -> list[dict[str, float]]:
        scores = {}
        if held_out:
            self._fit(cases)
            scores = classification_scores(labels_of(held_out), self.probabilities(held_out))
        self._fit([*cases, *held_out])
        return [{"epoch": 1, **scores, "chosen": True}]

    def probabilities(self, cases: Sequence[Case]) -> Probabilities:
        raise NotImplementedError

    def _fit(self, cases: Sequence[Case]) -> None:
        raise NotImplementedError


class MajorityClassifier(_Baseline):
    def __init__(self, classes: int) -> None:
        self.classes = classes

    def _fit(self, cases: Sequence[Case]) -> None:
        self.shares = np.bincount(labels_of(cases), minlength=self.classes) / len(cases)

    def probabilities(self, cases: Sequence[Case]) -> Probabilities:
        return np.tile(self.shares, (len(cases), 1))

    def learned(self) -> Learned:
        return Learned({"shares": self.shares}, {})

    def restore(self, learned: Learned) -> None:
        self.shares = learned.weights["shares"]


class LinearClassifier(_Baseline):
    """Logistic regression on TF-IDF of the claim's stems and bigrams and the passages' stems."""

    def __init__(self, layout: Layout, training: TrainingConfig) -> None:
        self.layout = layout
        self.scheme = "inverse" if training.balanced_sampling else training.class_weights

    def _fit(self, cases: Sequence[Case]) -> None:
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        df = Counter(term for case in cases for part in self._terms(case) for term in set(part))
        self.terms = {term: column for column, term in enumerate(sorted(df))}
        self.idf = 1 + np.log((1 + len(cases)) / (1 + np.array([df[term] for term in self.terms])))
        labels = labels_of(cases)
        weights = class_weights(labels, labels.max() + 1, self.scheme)
        model, c = LogisticRegression(max_iter=1000), self.layout.config.linear_c
        # scikit-learn 1.10 replaces C with its inverse.
        model.set_params(**{"alpha": 1 / c} if "alpha" in model.get_params() else {"C": c})
        with threadpool_limits(1):  # sums then have one order, whatever the core count
            model.fit(self.features(cases), labels, sample_weight=weights[labels])
        self.kernel, self.bias = model.coef_.T, model.intercept_
        if len(self.bias) == 1:  # of two labels, scikit-learn scores only the second
            self.kernel, self.bias = (
                np.pad(self.kernel, ((0, 0), (1, 0))),
                np.pad(self.bias, (1, 0)),
            )

    def probabilities(self, cases: Sequence[Case]) -> Probabilities:
        return softmax(self.features(cases) @ self.kernel + self.bias)

    def features(self, cases: Sequence[Case]) -> Any:
        """Sparse, cases by terms: (1 + ln tf) * idf, scaled apart for claim and passages."""
        from scipy import sparse

        columns: list[int] = []
        values, starts = [], [0]
        for case in cases:
            for part, scale in zip(
                self._terms(case), (1, self.layout.config.linear_passages), strict=True
            ):
                counts = Counter(self.terms[term] for term in part if term in self.terms)
                weights = (1 + np.log(list(counts.values()))) * self.idf[list(counts)]
                values += list(weights * scale / (np.linalg.norm(weights) or 1))
                columns += counts
            starts.append(len(columns))
        return sparse.csr_matrix((values, columns, starts), (len(cases), len(self.terms)))

    def learned(self) -> Learned:
        weights = {"idf": self.idf, "kernel": self.kernel, "bias": self.bias}
        return Learned(weights, {"terms": list(self.terms)})

    def restore(self, learned: Learned) -> None:
        self.terms = {term: column for column, term in enumerate(learned.vocabulary["terms"])}
        self.idf, self.kernel, self.bias = (learned.weights[n] for n in ("idf", "kernel", "bias"))

    def _terms(self, case: Case) -> tuple[list[str], list[str]]:
        claim = self.layout.stems(case.claim) or ["<empty>"]
        read = case.evidence if self.layout.config.linear_passages else ()
        passages = [f"passage:{stem}" for p in read for stem in self.layout.stems(p.text)]
        return [*claim, *map(" ".join, itertools.pairwise(claim))], passages
