"""BM25 (Robertson and Zaragoza, 2009) over an index.

score(q, d) = sum over t in q of idf(t) * tf * (k1 + 1) / (tf + k1 * (1 - b + b * |d| / mean |d|))
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scratchnet.retrieval.index import Index, Rows

Scores = Float[np.ndarray, " passages"]


class Ranking(NamedTuple):
    rows: Rows
    scores: Scores


def lucene_idf(df: Int[np.ndarray, " terms"], passages: int) -> Float[np.ndarray, " terms"]:
    """ln(1 + (N - df + 0.5) / (df + 0.5)), which is always positive."""
    return np.log1p((passages - df + 0.5) / (df + 0.5))


def okapi_idf(df: Int[np.ndarray, " terms"], passages: int) -> Float[np.ndarray, " terms"]:
    """ln((N - df + 0.5) / (df + 0.5)); as in rank-bm25, a quarter of the mean where negative."""
    idf = np.log(passages - df + 0.5) - np.log(df + 0.5)
    return np.where(idf < 0, 0.25 * idf.sum() / max(len(idf), 1), idf)


def best(rows: Rows, scores: Scores, k: int) -> Ranking:
    """The `k` highest scores. Of equal ones, the passage earlier in the corpus comes first."""
    if len(rows) > k:
        kept = scores >= np.partition(scores, -k)[-k]
        rows, scores = rows[kept], scores[kept]
    order = np.lexsort((rows, -scores))[:k]
    return Ranking(rows[order], scores[order])


class BM25:
    def __init__(
        self, index: Index, *, k1: float, b: float, idf: Literal["lucene", "okapi"]
    ) -> None:
        self.index, self.k1, self.b = index, k1, b
        self.idf = (lucene_idf if idf == "lucene" else okapi_idf)(
            np.diff(index.offsets), len(index)
        )
        self._damping = k1 * (1 - b + b * index.lengths / (index.lengths.mean() or 1))

    def score(self, terms: Sequence[int], rows: Rows) -> Scores:
        """The scores of the given passages."""
        scores = np.zeros(len(rows))
        for term, weight in self._weights(terms):
            scores += self._look_up(term, weight, rows)
        return scores

    def search_all(self, terms: Sequence[int], k: int) -> Ranking:
        """The best `k` of the passages that share a term, found by scoring every one of them."""
        rows = np.unique(
            np.concatenate([np.empty(0, np.int32), *(self.index.postings(t)[0] for t in terms)])
        )
        return best(rows, self.score(terms, rows), k)

    def search(self, terms: Sequence[int], k: int) -> Ranking:
        """What `search_all` returns, with less work: MaxScore (Turtle and Flood, 1995).

        Rare terms are summed first. Once the remaining terms together weigh less than the k-th
        best score so far, no unseen passage can win, and those terms' long postings are only
        probed for the passages that still can.
        """
        weights = self._weights(terms)
        if (
            not weights or weights[-1][1] <= 0
        ):  # Okapi's idf can lower a score, which voids the bound
            return self.search_all(terms, k)
        # The margin keeps rounding from pruning a passage that ties.
        remaining = np.cumsum([0] + [w for _, w in reversed(weights)])[-2::-1] + 1e-9
        totals, seen = self._totals, []
        floor, done = 0.0, 0
        try:
            for (term, weight), rest in zip(weights, remaining, strict=True):
                rows, counts = self.index.postings(term)
                rows = rows.astype(np.intp)
                before = totals.take(rows)
                seen.append(rows[before == 0])
                totals[rows] = after = before + self._gain(weight, rows, counts)
                if len(after := after[after > floor]) >= k:
                    floor = np.partition(after, -k)[-k]
                done += 1
                if rest < floor:
                    break
            rows = np.concatenate(seen)
            scores = totals.take(rows)
        finally:
            for touched in seen:
                totals[touched] = 0
        for (term, weight), rest in zip(weights[done:], remaining[done - 1 :], strict=False):
            alive = np.flatnonzero(scores >= floor - rest)
            rows, scores = rows[alive], scores[alive]
            scores += self._look_up(term, weight, rows)
            floor = np.partition(scores, -k)[-k]
        return best(rows, scores, k)

    @functools.cached_property
    def _totals(self) -> Scores:
        """Scratch space, all zero between searches. It is why one BM25 serves one thread."""
        return np.zeros(len(self.index))

    def _weights(self, terms: Sequence[int]) -> list[tuple[int, float]]:
        """The most that each distinct term can add to a score, largest first."""
        weights = [(t, n * float(self.idf[t]) * (self.k1 + 1)) for t, n in Counter(terms).items()]
        return sorted(weights, key=lambda item: (-item[1], item[0]))

    def _gain(self, weight: float, rows: Rows, counts: Int[np.ndarray, " passages"]) -> Scores:
        return weight * counts / (counts + self._damping.take(rows))

    def _look_up(self, term: int, weight: float, rows: Rows) -> Scores:
        holders, counts = self.index.postings(term)
        at = holders.searchsorted(rows.astype(holders.dtype)).clip(max=len(holders) - 1)
        return np.where(holders.take(at) == rows, self._gain(weight, rows, counts.take(at)), 0)


class ReferenceBM25(BM25):
    """rank-bm25 itself: thousands of times slower, and here to be compared with."""

    def __init__(self, index: Index, *, k1: float, b: float) -> None:
        from rank_bm25 import BM25Okapi

        super().__init__(index, k1=k1, b=b, idf="okapi")
        passages = (index.analyzer.keywords(index.texts[row]) for row in range(len(index)))
        self._engine = BM25Okapi(passages, k1=k1, b=b) if len(index.terms) else None

    def score(self, terms: Sequence[int], rows: Rows) -> Scores:
        if self._engine is None:  # it divides by zero on a corpus without keywords
            return np.zeros(len(rows))
        return np.nan_to_num(self._engine.get_scores([self.index.terms[t] for t in terms]))[rows]

    def search(self, terms: Sequence[int], k: int) -> Ranking:
        return self.search_all(terms, k)
