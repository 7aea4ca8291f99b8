"""The first stage of retrieval, which learns nothing: BM25, prematch, or one after the other."""

import functools

from scratchnet.data.records import Evidence
from scratchnet.retrieval.bm25 import BM25, Ranking, ReferenceBM25, best
from scratchnet.retrieval.config import RetrievalConfig
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.prematch import prematch


class Searcher:
    def __init__(self, index: Index, config: RetrievalConfig) -> None:
        self.index, self.config = index, config
        self.bm25 = (
            ReferenceBM25(index, k1=config.k1, b=config.b)
            if config.engine == "rank-bm25"
            else BM25(index, k1=config.k1, b=config.b, idf=config.engine)
        )
        self.candidates = functools.lru_cache(2**12)(self._candidates)
        self.prematched = functools.lru_cache(2**12)(self._prematched)

    def _candidates(self, text: str) -> Ranking:
        """The candidates for a claim, best first. None if the corpus has none of its keywords."""
        terms, size = self.index.term_ids(text), max(self.config.candidates, self.config.top_k)
        if self.config.method == "bm25":
            return self.bm25.search(terms, size)
        matched = prematch(self.bm25, terms, size)
        if self.config.method == "prematch":
            return matched
        return best(matched.rows, self.bm25.score(terms, matched.rows), size)

    def _prematched(self, text: str) -> Ranking:
        return prematch(self.bm25, self.index.term_ids(text), self.config.candidates)

    def search(self, text: str) -> tuple[Evidence, ...]:
        rows, scores = (part[: self.config.top_k].tolist() for part in self.candidates(text))
        return tuple(map(self.index.evidence, rows, scores))
