"""Logistic regression over a claim's candidates, and how many of the best become evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.config.retrieval import RankerConfig
from scratchnet.learned import Learned
from scratchnet.linear import (
    Hidden,
    Logistic,
    Scaler,
    fit_logistic,
    fit_perceptron,
    fit_scaler,
    scaled,
)
from scratchnet.messages import ScratchnetError, require_finite, some
from scratchnet.retrieval.bm25 import Ranking, Scores
from scratchnet.retrieval.features import Features
from scratchnet.retrieval.index import Rows

_EASY_STEP = 10


class Candidates(NamedTuple):
    """A claim's candidate passages, and their features by name."""

    rows: Rows
    features: Features
    is_hard: Bool[np.ndarray, " passages"]  # the few that have a real chance


def _in_context(
    candidates: Candidates, names: Sequence[str]
) -> Float[np.ndarray, "passages columns"]:
    """Each feature, and how far it is from the claim's ten highest: a passage has to compete."""
    features = np.stack([candidates.features[name] for name in names], axis=1)
    require_finite(features, "The ranker's features")
    return np.hstack([features, features - np.sort(features, axis=0)[-10:].mean(axis=0)])


class Sample(NamedTuple):
    """The candidates to learn from: every gold or hard one, and a tenth of the others."""

    features: Float[np.ndarray, "passages columns"]
    is_gold: Int[np.ndarray, " passages"]
    weights: Float[np.ndarray, " passages"]  # they undo the sampling, to keep scores calibrated

    @classmethod
    def of(cls, candidates: Candidates, gold: Rows) -> "Sample":
        is_gold = np.isin(candidates.rows, gold)
        weights = np.where(candidates.is_hard | is_gold, 1, _EASY_STEP)
        kept = (weights == 1) | (np.arange(len(weights)) % _EASY_STEP == 0)
        features = _in_context(candidates, list(candidates.features))
        return cls(features[kept], is_gold[kept].astype(int), weights[kept])


class Weighing(NamedTuple):
    """Turns the features that it names into each candidate's chance of being gold."""

    names: list[str]
    scaler: Scaler
    logistic: Logistic
    hidden: Hidden | None = None

    @classmethod
    def fit(
        cls, names: list[str], units: int, samples: Sequence[Sample], seed: int = 0
    ) -> "Weighing":
        features, is_gold, weights = map(np.concatenate, zip(*samples, strict=True))
        scaler = fit_scaler(features)
        if units and 0 < is_gold.sum() < len(is_gold):  # only the regression copes with one class
            # Claim by claim: in double precision, all at once would take several times the memory.
            inputs = np.vstack([scaled(one.features, scaler).astype(np.float32) for one in samples])
            hidden, logistic = fit_perceptron(inputs, is_gold, weights, units, seed)
            return cls(names, scaler, logistic, hidden)
        inputs = scaled(features, scaler)
        logistic = fit_logistic(
            inputs, is_gold, 2, c=0.1, weights=weights, solver="newton-cholesky"
        )
        return cls(names, scaler, logistic)

    def scores(self, candidates: Candidates) -> Scores:
        if unknown := [name for name in self.names if name not in candidates.features]:
            is_own = unknown[0].startswith("own:")
            remedy = "Your function must return them" if is_own else "Upgrade scratchnet"
            raise ScratchnetError(f"The ranker needs the features {some(unknown)}. {remedy}.")
        inputs = scaled(_in_context(candidates, self.names), self.scaler)
        return self.logistic(self.hidden(inputs) if self.hidden else inputs)[:, 1]

    def learned(self) -> Learned:
        learned = Learned(
            {"scaler": self.scaler, **self.logistic._asdict()}, {"features": self.names}
        )
        if self.hidden:
            learned |= Learned.of({"hidden": Learned(self.hidden._asdict())})
        return learned

    @classmethod
    def restore(cls, learned: Learned) -> "Weighing":
        logistic = Logistic(learned.weights["kernel"], learned.weights["bias"])
        layer = learned.part("hidden").weights
        hidden = Hidden(**layer) if layer else None
        return cls(learned.vocabulary["features"], learned.weights["scaler"], logistic, hidden)


class Chooser(NamedTuple):
    """From a claim's candidates to its evidence. Without a weighing, a network's scores decide."""

    weighing: Weighing | None
    config: RankerConfig
    top_k: int
    gold_size: float  # the training claims' mean number of gold passages

    def __call__(self, candidates: Candidates) -> Ranking:
        rows, features, _ = candidates
        if not len(rows):
            return Ranking(rows, np.empty(0))
        scores = self.weighing.scores(candidates) if self.weighing else features[self.config.kind]
        require_finite(scores, "The ranker's scores")
        best = np.lexsort((rows, -features.get("bm25", scores), -scores))[: self.top_k]
        if self.config.selection == "cascade":
            best = best[: cascade(scores[best], self.config.thresholds)]
        elif self.config.selection == "expected-f":
            best = best[: best_expected_f(scores[best], self.gold_size)]
        return Ranking(rows[best], scores[best])


def cascade(scores: Scores, thresholds: tuple[float, ...]) -> int:
    """Those above the first threshold that any passes, or else all."""
    for threshold in thresholds:
        if above := np.count_nonzero(scores > threshold):
            return int(above)
    return len(scores)


def best_expected_f(probabilities: Scores, gold_size: float) -> int:
    """The k with the highest 2 * expected hits / (k + the usual number of gold passages)."""
    expected = np.cumsum(probabilities) / (np.arange(1, len(probabilities) + 1) + gold_size)
    return int(expected.argmax()) + 1 if len(expected) else 0
