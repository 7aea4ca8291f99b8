"""BM25 (Robertson and Zaragoza, 2009) over an index.

score(q, d) = sum over t in q of idf(t) * tf * (k1 + 1) / (tf + k1 * (1 - b + b * |d| / mean |d|))
"""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import cachetools
import numpy as np
from jaxtyping import Float, Int

from scratchnet.retrieval.index import Index, Rows, differs_from_last

Scores = Float[np.ndarray, " passages"]
_FEW_ROWS = 2000  # up to which it is quicker to look each up than to score the corpus
_CACHE_BYTES = 2**27  # of the scores of recent terms
_ROUNDING = 1.001  # room for what float32 can add to a sum
_WORTH_THE_KERNEL = 15_000_000  # postings, which NumPy searches in the time that Numba loads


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


def _bytes_of(ranking: Ranking) -> int:
    return ranking.rows.nbytes + ranking.scores.nbytes + 500  # and Python's objects


@functools.cache
def compiled_search() -> Callable[..., Any] | None:
    try:
        from scratchnet.retrieval import compiling, kernel
    except ImportError:  # Numba is missing, or is not made for this NumPy
        return None
    return functools.partial(compiling.contenders, window=kernel.WINDOW)


class _Sums(threading.local):
    """Scratch space for a query's scores. Each thread gets its own."""

    def __init__(self, passages: int, dtype: str) -> None:
        self.totals = np.zeros(passages, dtype)
        self.terms: list[int] | None = None  # whose scores it holds


class BM25:
    """Lucene's variant scores in float32, as Lucene does; Okapi's in float64, as rank-bm25 does."""

    summed_postings = 0  # by NumPy, in this whole process

    def __init__(
        self, index: Index, *, k1: float, b: float, idf: Literal["lucene", "okapi"]
    ) -> None:
        self.index, self.k1 = index, k1
        formula, dtype = (lucene_idf, "float32") if idf == "lucene" else (okapi_idf, "float64")
        self.idf = formula(np.diff(index.offsets), len(index))
        relative_lengths = np.arange(index.lengths.max() + 1) / (index.lengths.mean() or 1)
        self._damping = (k1 * (1 - b + b * relative_lengths)).astype(dtype)[index.lengths]
        self._sums = _Sums(len(index), dtype)
        self._term = cachetools.cached(  # claims share their costly terms
            cachetools.LRUCache(_CACHE_BYTES, _bytes_of), key=int, lock=threading.Lock()
        )(self._term_scores)

    def score(self, terms: Sequence[int], rows: Rows) -> Scores:
        """The scores of the given passages."""
        if self._sums.terms == list(terms) or len(rows) > _FEW_ROWS:
            return self._totals(terms)[rows]
        totals, damping = np.zeros(len(rows), self._damping.dtype), self._damping[rows]
        for term, repeats in sorted(Counter(terms).items()):
            holders, counts = self.index.postings(term)
            places = holders.searchsorted(rows.astype(holders.dtype)).clip(max=len(holders) - 1)
            is_held = holders[places] == rows
            totals[is_held] += repeats * self._scores(
                term, counts[places[is_held]], damping[is_held]
            )
        return totals

    def by_kernel(
        self, terms: Sequence[int], k: int, *, shared_first: bool
    ) -> tuple[Rows, Scores, Int[np.ndarray, " passages"]] | None:
        """The best `k` passages, their scores, and how many of the terms each holds. None without
        Numba, and until there has been enough work to be worth loading it."""
        if not terms or BM25.summed_postings < _WORTH_THE_KERNEL or not (run := compiled_search()):
            return None
        index, dtype = self.index, self._damping.dtype
        distinct, repeats = np.array(sorted(Counter(terms).items())).T
        spans = index.offsets[distinct[:, None] + [0, 1]]
        weights = (self.idf[distinct] * (self.k1 + 1)).astype(dtype)
        # The bonus exceeds any difference in score, so a further shared term always wins.
        bonus = 2 * float(np.abs(weights) @ repeats) + 1 if shared_first else 0.0
        query = spans, weights, repeats.astype(dtype), min(k, len(index)), bonus
        rows, scores, held = run(index.rows, index.counts, self._damping, *query)
        order = np.lexsort((rows, -scores, -held) if shared_first else (rows, -scores))[:k]
        return rows[order], scores[order], held[order]

    def search_all(self, terms: Sequence[int], k: int) -> Ranking:
        """The best `k` of the passages that share a term, found by looking at each of them."""
        holders = self.index.holders(terms)
        rows = holders[differs_from_last(holders)]
        return best(rows, self.score(terms, rows), k)

    def search(self, terms: Sequence[int], k: int) -> Ranking:
        """What `search_all` returns, with less work.

        The k-th best score in any sample of passages is a floor under the k-th best of all. A
        rare term's passages make a small sample with a high floor, which few others reach.
        """
        if found := self.by_kernel(terms, k, shared_first=False):
            return Ranking(*found[:2])
        sample, totals = np.empty(0, np.intp), self._totals(terms)
        for sample in sorted((self._term(term).rows for term in set(terms)), key=len):
            if len(sample) >= 10 * k:
                break
        if len(sample) < k or (floor := np.partition(totals[sample], -k)[-k]) <= 0:
            return self.search_all(terms, k)
        rows = self._reaching(floor, terms)
        return best(rows, totals[rows], k)

    def _reaching(self, floor: float, terms: Sequence[int]) -> Rows:
        """The passages that score at least `floor`. As in MaxScore (Turtle and Flood, 1995), the
        commonest terms can't get there alone, so only the other terms' passages are looked at."""
        most, reaching, totals = 0.0, [], self._totals(terms)
        for term, repeats in sorted(Counter(terms).items(), key=lambda item: self.idf[item[0]]):
            most += repeats * max(self.idf[term], 0) * (self.k1 + 1)
            if most * _ROUNDING >= floor:
                rows = self._term(term).rows
                reaching.append(rows[totals.take(rows) >= floor])
        rows = np.sort(np.concatenate(reaching))
        return rows[differs_from_last(rows)]

    def _totals(self, terms: Sequence[int]) -> Scores:
        """Every passage's score, until this thread asks for other terms."""
        sums = self._sums
        if sums.terms != list(terms):
            self._clear()
            for term, repeats in sorted(Counter(terms).items()):
                rows, scores = self._term(term)
                np.add.at(sums.totals, rows, scores if repeats == 1 else repeats * scores)
                BM25.summed_postings += len(rows)
            sums.terms = list(terms)
        return sums.totals

    def _clear(self) -> None:
        """Zero the totals: only those that were touched, if they are known and few."""
        totals, added = self._sums.totals, self._sums.terms
        self._sums.terms = None
        touched = [self._term(term).rows for term in set(added or ())]
        if added is None or sum(map(len, touched)) > len(totals) // 8:
            totals.fill(0)
            return
        for rows in touched:
            totals[rows] = 0

    def _term_scores(self, term: int) -> Ranking:
        rows, counts = self.index.postings(term)
        rows = rows.astype(np.intp)
        return Ranking(rows, self._scores(term, counts, self._damping.take(rows)))

    def _scores(self, term: int, counts: Int[np.ndarray, " passages"], damping: Scores) -> Scores:
        weight, counts = float(self.idf[term]) * (self.k1 + 1), counts.astype(damping.dtype)
        return weight * counts / (counts + damping)


class ReferenceBM25(BM25):
    """rank-bm25 itself: thousands of times slower, and here to be compared with."""

    def __init__(self, index: Index, *, k1: float, b: float) -> None:
        from rank_bm25 import BM25Okapi

        super().__init__(index, k1=k1, b=b, idf="okapi")
        texts = (f"{index.heading(row)}\n{index.texts[row]}" for row in range(len(index)))
        passages = map(index.tokenizer.keywords, texts)
        self._engine = BM25Okapi(passages, k1=k1, b=b) if len(index.terms) else None

    def score(self, terms: Sequence[int], rows: Rows) -> Scores:
        if self._engine is None:  # it divides by zero on a corpus without keywords
            return np.zeros(len(rows))
        return np.nan_to_num(self._engine.get_scores([self.index.terms[t] for t in terms]))[rows]

    def by_kernel(self, terms: Sequence[int], k: int, *, shared_first: bool) -> None:
        return None

    def search(self, terms: Sequence[int], k: int) -> Ranking:
        return self.search_all(terms, k)
