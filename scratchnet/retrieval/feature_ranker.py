"""Logistic regression over a claim's candidates. Its scores are chances of being gold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scratchnet.retrieval.bags import Reader
from scratchnet.retrieval.bm25 import Scores
from scratchnet.retrieval.config import RankerConfig
from scratchnet.retrieval.features import text_features
from scratchnet.retrieval.index import Rows
from scratchnet.retrieval.memory import Memory
from scratchnet.retrieval.search import Searcher
from scratchnet.training.learned import Learned
from scratchnet.training.logistic import Logistic, fit_logistic, fit_scaler, scaled

_HARD, _EASY_STEP = 40, 10


class Table(NamedTuple):
    """A claim's candidates and their features."""

    rows: Rows
    features: Float[np.ndarray, "passages features"]
    hard: np.ndarray  # True for the few candidates that have a real chance

    @classmethod
    def of(cls, rows: Rows) -> "Table":
        return cls(rows, np.empty((len(rows), 0), np.float32), np.ones(len(rows), bool))

    def with_feature(self, values: Scores) -> "Table":
        return self._replace(features=np.hstack([self.features, values[:, None]], dtype=np.float32))


def tabulate(
    text: str, searcher: Searcher, reader: Reader, memory: Memory, config: RankerConfig
) -> Table:
    """Candidates by BM25, by prematch and from similar claims; none without a known keyword."""
    if not (terms := searcher.index.term_ids(text)):
        return Table.of(np.empty(0, int))
    claim, bm25 = reader.bags([text]), searcher.bm25
    matching = bm25.search(terms, max(config.candidates, searcher.config.top_k)).rows
    neighbours = memory.neighbours(claim, config.neighbours)
    rows = np.unique(np.concatenate([matching, searcher.prematched(text).rows, neighbours]))
    passages = reader.passages(rows)
    features = text_features(claim, passages, bm25.score(terms, rows))
    features |= memory.features(claim, passages, rows)
    hard = np.isin(rows, matching[:_HARD]) | (features["times_gold"] > 0)
    return Table(rows, np.stack(list(features.values()), axis=1, dtype=np.float32), hard)


def _in_context(table: Table) -> Float[np.ndarray, "passages twice_features"]:
    """Each feature, and how far it is from the claim's ten highest: a passage has to compete."""
    features = table.features
    return np.hstack([features, features - np.sort(features, axis=0)[-10:].mean(axis=0)])


class Sample(NamedTuple):
    """The candidates to learn from: every gold or hard one, and a tenth of the others."""

    features: Float[np.ndarray, "passages features"]
    is_gold: np.ndarray
    weights: Float[np.ndarray, " passages"]  # they undo the sampling, to keep scores calibrated

    @classmethod
    def of(cls, table: Table, gold: Rows) -> "Sample":
        is_gold = np.isin(table.rows, gold)
        weights = np.where(table.hard | is_gold, 1, _EASY_STEP)
        kept = (weights == 1) | (np.arange(len(weights)) % _EASY_STEP == 0)
        return cls(_in_context(table)[kept], is_gold[kept].astype(int), weights[kept])


class FeatureRanker(NamedTuple):
    scaler: Float[np.ndarray, "2 features"]
    logistic: Logistic

    @classmethod
    def fit(cls, samples: Sequence[Sample]) -> "FeatureRanker":
        features, is_gold, weights = map(np.concatenate, zip(*samples, strict=True))
        inputs = scaled(features, scaler := fit_scaler(features))
        model = fit_logistic(inputs, is_gold, 2, c=0.1, weights=weights, solver="newton-cholesky")
        return cls(scaler, model)

    def scores(self, table: Table) -> Scores:
        return self.logistic(scaled(_in_context(table), self.scaler))[:, 1]

    def learned(self) -> Learned:
        return Learned({"scaler": self.scaler, **self.logistic._asdict()})

    @classmethod
    def restore(cls, learned: Learned) -> "FeatureRanker":
        weights = learned.weights
        return cls(weights["scaler"], Logistic(weights["kernel"], weights["bias"]))
