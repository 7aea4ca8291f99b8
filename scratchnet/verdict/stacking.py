"""Stacking (Wolpert, 1992): a network for each fold, combined by what each says of its fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from scratchnet.config.parts import TrainingConfig, VerdictConfig
from scratchnet.data.splits import Folds
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.learned import History, Learned
from scratchnet.models.linear import Logistic, fit_scaler, scaled
from scratchnet.progress import log
from scratchnet.text.stems import Analyzer
from scratchnet.text.tfidf import Document, Tfidf, character_ngrams
from scratchnet.text.tokens import NEGATIONS
from scratchnet.training.cross_fit import (
    CrossFitted,
    Positions,
    cross_fit,
    out_of_fold,
)
from scratchnet.verdict.cases import (
    Case,
    Fitted,
    Material,
    Probabilities,
    Stances,
    Temperature,
    Verdicts,
    by_fixed_rule,
    fit_regression,
    labels_of,
)
from scratchnet.verdict.stances import StanceNetworks

_C = 0.5
_NUMBERS_SCALE = 1 / 3  # a dozen standard scores then weigh about as much as the n-grams
# The plain mean of the stances keeps a share, since it errs on other claims than the regression.
_MEAN_SHARE = 1 / 3


class StackedClassifier:
    def __init__(
        self, networks: StanceNetworks, config: VerdictConfig, training: TrainingConfig, seed: int
    ) -> None:
        self.networks, self.config, self.seed = networks, config, seed
        # A fold that had chosen its network's epoch would flatter that network.
        self.training = replace(training, select_by="last")
        self.combination = Combination(networks.layout.analyzer, config)

    def fit(self, material: Material) -> Fitted:
        cases, labels, networks = material.cases, labels_of(material.cases), self.networks
        folds = np.tile(material.folds, (self.config.repeats, 1))
        networks.prepare(material, cases, self.training)
        encoded = networks.encode(cases)

        def predict(member: PooledEncoder, positions: Positions) -> list[Stances]:
            return networks.stances(member, encoded.take(positions))

        def validate(members: list[PooledEncoder]) -> dict[str, float]:
            stances = _over_repeats(out_of_fold(members, predict, folds))
            return classification_scores(labels, by_fixed_rule(stances, "probabilities"))

        def learn(allowed: Bool[np.ndarray, "members cases"]) -> list[PooledEncoder]:
            history.extend(networks.fit(material, allowed, self.training, self.seed, validate))
            return networks.members

        log.info("Verdict: %d networks", len(folds))
        history: History = []
        stances = _over_repeats(cross_fit(learn, predict, folds))
        raw = self.combination.fit(cases, stances, material.folds, self.training.weighting)
        self.temperature = Temperature.fit(raw, labels)
        return Fitted(history, cases, self.temperature(raw))

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        encoded = self.networks.encode(cases)
        by_member = [self.networks.stances(member, encoded) for member in self.networks.members]
        stances = [np.mean(own, axis=0) for own in zip(*by_member, strict=True)]
        return Verdicts(
            self.temperature(self.combination(cases, stances)), self.networks.named(stances)
        )

    def learned(self) -> Learned:
        combination = Learned.of({"combination": self.combination.learned()})
        return self.networks.learned() | combination | self.temperature.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.restore(learned)
        self.combination.restore(learned.part("combination"))
        self.temperature = Temperature.restore(learned)


def _over_repeats(fitted: CrossFitted[Any, Stances]) -> list[Stances]:
    return [np.mean(list(by_member.values()), axis=0) for by_member in fitted.outputs]


class Combination:
    """Logistic regression on the stances, the strength of the evidence, and n-grams."""

    def __init__(self, analyzer: Analyzer, config: VerdictConfig) -> None:
        self.analyzer, self.config = analyzer, config

    def fit(
        self, cases: Sequence[Case], stances: Sequence[Stances], folds: Folds, weighting: str
    ) -> Probabilities:
        """Learn from out-of-fold stances. Returns each case's verdict when its fold is left out."""
        documents, numbers = list(map(self._document, cases)), self._numbers(cases, stances)
        self.tfidf, self.scaler = Tfidf.fit(documents, min_count=2), fit_scaler(numbers)
        features, labels = self._features(documents, numbers), labels_of(cases)
        classes = stances[0].shape[1]
        self.model, unseen = fit_regression(
            features, labels, classes, folds, c=_C, weighting=weighting
        )
        return _blend(unseen, stances)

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
        words, keywords = self.analyzer.words(case.claim), set(self.analyzer.keywords(case.claim))
        shared = [keywords.intersection(self.analyzer.keywords(text)) for text in case.texts]
        overlaps = [len(own) / max(len(keywords), 1) for own in shared] or [np.nan]
        negated = [
            float(not NEGATIONS.isdisjoint(self.analyzer.words(text))) for text in case.texts
        ]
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
            (character_ngrams(self.analyzer.words(case.claim), range(2, 6)), 1),
            ([f"passage:{stem}" for text in case.texts for stem in stems(text, "content")], 0.5),
        ]


def _blend(regressed: Probabilities, stances: Sequence[Stances]) -> Probabilities:
    return (1 - _MEAN_SHARE) * regressed + _MEAN_SHARE * by_fixed_rule(stances, "probabilities")
