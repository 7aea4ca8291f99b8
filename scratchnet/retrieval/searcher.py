"""The first stage of retrieval, which learns nothing: BM25, prematch, or one after the other."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.cores import in_processes
from scratchnet.data.records import Claim, Evidence, Passage
from scratchnet.messages import ScratchnetError, require_finite, some, warn
from scratchnet.progress import track
from scratchnet.retrieval.bm25 import BM25, Ranking, ReferenceBM25, best
from scratchnet.retrieval.index import Index, differs_from_last
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer

_WORTH_A_PROCESS = 600  # claims


class Searcher:
    def __init__(self, index: Index, config: RetrievalConfig) -> None:
        self.index, self.config = index, config
        self.bm25 = (
            ReferenceBM25(index, k1=config.k1, b=config.b)
            if config.engine == "rank-bm25"
            else BM25(index, k1=config.k1, b=config.b, idf=config.engine)
        )
        self.candidates = remembering(self._candidates, 2**12)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_searcher, (self.index, self.config)

    def _candidates(self, text: str) -> Ranking:
        """The candidates for a claim, best first. None if the corpus has none of its keywords."""
        terms, size = self.index.term_ids(text), max(self.config.candidates, self.config.top_k)
        if self.config.method == "bm25":
            return self.bm25.search(terms, size)
        matched = prematch(self.bm25, terms, size)
        if self.config.method == "prematch":
            return matched
        return best(matched.rows, self.bm25.score(terms, matched.rows), size)

    def prematched(self, text: str) -> Ranking:
        return prematch(self.bm25, self.index.term_ids(text), self.config.candidates)

    def best(self, text: str) -> Ranking:
        """The evidence, where no ranker chooses it."""
        rows, scores = self.candidates(text)
        return Ranking(rows[: self.config.top_k], scores[: self.config.top_k])

    def best_for_all(self, texts: Sequence[str]) -> list[Ranking]:
        found = in_processes(self.best, texts, least=_WORTH_A_PROCESS)
        return list(track(found, "Retrieving", len(texts)))

    def evidence(self, ranking: Ranking) -> tuple[Evidence, ...]:
        require_finite(ranking.scores, "The passages' scores")
        return tuple(map(self.index.evidence, ranking.rows.tolist(), ranking.scores.tolist()))

    def search(self, text: str) -> tuple[Evidence, ...]:
        return self.evidence(self.best(text))

    def gold(self, claims: Sequence[Claim]) -> list[tuple[Passage, ...]]:
        """Each claim's gold passages, from its own row or else from the corpus."""
        found, missing, tolerated = [], list[str](), list[str]()
        for claim in claims:
            texts = dict(claim.passages)
            for id in claim.evidence:
                if id in texts:
                    continue
                if (row := self.index.ids.find(id)) is None:
                    # FEVER's own claims point at a few lines that its pages lack.
                    is_fever = any(not rationale.sentences for rationale in claim.rationales)
                    (tolerated if is_fever else missing).append(f"{id} (of {claim.id})")
                else:
                    texts[id] = self.index.texts[row]
            found.append(tuple(Passage(id, texts[id]) for id in claim.evidence if id in texts))
        if tolerated:
            warn(f"The corpus lacks {len(tolerated):,} gold sentences: {some(tolerated, 3)}.")
        if missing:
            raise ScratchnetError(
                f"The corpus lacks the gold passages {some(missing, 5)}. "
                "Check that claims and corpus belong together, or remove these ids."
            )
        return found


@functools.lru_cache(1)
def _shared_searcher(index: Index, config: RetrievalConfig) -> Searcher:
    """For all of a worker's jobs. Each searcher has arrays as long as the corpus."""
    return Searcher(index, config)


def prematch(bm25: BM25, terms: Sequence[int], size: int) -> Ranking:
    """About `size` passages, most shared keywords first. The scores are those counts.

    Round one keeps the passages that share one keyword with the claim, round two those that share
    two, and so on. The first round that leaves at most `size` passages is kept whole, and filled
    up by BM25 from the round before.
    """
    if found := bm25.by_kernel(terms, size, shared_first=True):
        rows, _, shared = found
        return Ranking(rows, shared.astype(float))
    # A row stands once for each of its terms, and each round takes one away.
    rows, rounds = bm25.index.holders(terms), 0
    before, is_first = rows[:0], differs_from_last(rows)
    while np.count_nonzero(is_first) > size:
        before, rows, rounds = rows, rows[~is_first], rounds + 1
        is_first = differs_from_last(rows)
    kept, counts = np.unique(rows, return_counts=True)
    if rounds and len(kept) < size:
        before = before[differs_from_last(before)]
        dropped = np.delete(before, before.searchsorted(kept))
        filling = best(dropped, bm25.score(terms, dropped), size - len(kept)).rows
        kept, counts = np.append(kept, filling), np.append(counts, np.zeros_like(filling))
    counts += rounds  # what the rounds took away
    order = np.lexsort((kept, -bm25.score(terms, kept), -counts))
    return Ranking(kept[order], counts[order].astype(float))


def matched_words(passage: str, claim: str, tokenizer: Tokenizer) -> list[tuple[str, bool]]:
    """The passage in pieces, each with whether it is a word that matches one of the claim's."""
    keywords, pieces = set(tokenizer.keywords(claim)), re.split(r"(\w(?:\S*\w)?)", passage)
    return [
        (piece, not keywords.isdisjoint(tokenizer.keywords(piece))) for piece in pieces if piece
    ]
