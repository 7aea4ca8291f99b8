"""Keyword prematch: keep passages that share one keyword with the claim, then two, and so on."""

from collections.abc import Sequence

import numpy as np

from scratchnet.retrieval.bm25 import BM25, Ranking, best


def prematch(bm25: BM25, terms: Sequence[int], size: int) -> Ranking:
    """About `size` passages, most shared keywords first. The scores are those counts.

    The first round that leaves at most `size` passages is kept whole, and filled up by BM25
    from the round before.
    """
    rows, shared = bm25.index.shared_terms(terms)
    round = 1
    while np.count_nonzero(shared >= round) > size:
        round += 1
    kept, before = rows[shared >= round], rows[shared == round - 1]
    if len(kept) < size:
        kept = np.concatenate(
            [kept, best(before, bm25.score(terms, before), size - len(kept)).rows]
        )
    counts = shared[rows.searchsorted(kept)]
    order = np.lexsort((kept, -bm25.score(terms, kept), -counts))
    return Ranking(kept[order], counts[order].astype(float))
