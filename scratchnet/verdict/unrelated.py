"""Training claims beside passages that are not about them, for data whose every passage is."""

import random
from collections.abc import Sequence

from scratchnet.data.labels import NOT_ENOUGH_INFO, STANCES
from scratchnet.data.records import Pair
from scratchnet.retrieval.searcher import Searcher
from scratchnet.verdict.examples import Example

_SHARE = 0.15  # of the examples
_HITS = 30


def unrelated_pairs(examples: Sequence[Example], searcher: Searcher, seed: int) -> list[Pair]:
    """Each passage lacks at least two words that the claim shares with its gold, and half of them.
    Most are among BM25's best for the claim, and the others are drawn at random."""
    index, draw, pairs = searcher.index, random.Random(seed), []
    for example in draw.sample(examples, round(_SHARE * len(examples))):
        claim = example.case.claim
        terms = index.term_ids(claim)
        shared = set(terms) & set(index.term_ids(" ".join(example.gold)))
        hits = searcher.bm25.search(terms, _HITS).rows.tolist() if draw.random() < 0.7 else []
        for row in [*draw.sample(hits, len(hits)), draw.randrange(len(index))]:
            held = shared.intersection(index.term_ids(index.texts[row]))
            if len(shared) - len(held) >= max(len(held), 2) or not held:
                pairs.append(Pair(claim, (index.texts[row],), NOT_ENOUGH_INFO, STANCES))
                break
    return pairs
