"""Chooses the passages that a claim is judged by: retrieved, gold, or some of each."""

import dataclasses
import functools
from collections.abc import Sequence

from scratchnet.data.records import Claim, Evidence, Passage
from scratchnet.errors import ScratchnetError, some
from scratchnet.progress import track
from scratchnet.retrieval.config import RetrievalConfig
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.search import Searcher

Passages = tuple[Evidence, ...]


class Retriever:
    def __init__(self, index: Index, config: RetrievalConfig) -> None:
        self.index, self.config = index, config
        self.searcher = Searcher(index, config)
        self._search = functools.lru_cache(2**14)(self.searcher.search)

    def passages(self, claims: Sequence[Claim], source: str) -> list[Passages]:
        """For each claim, its `retrieved`, `gold`, `mixed` or `given` passages, or `none`."""
        match source:
            case "none":
                return [()] * len(claims)
            case "retrieved":
                return [self._search(claim.text) for claim in track(claims, "Retrieving")]
            case "gold":
                return self._gold(claims)
            case "given":  # all texts in the claim's row, not only those that take a side
                return [
                    tuple(Evidence(*passage) for passage in claim.passages) or gold
                    for claim, gold in zip(claims, self._gold(claims), strict=True)
                ]
        return list(map(_mix, self._gold(claims), self.passages(claims, "retrieved")))

    def with_gold_texts(self, claims: Sequence[Claim]) -> list[Claim]:
        """The claims, each carrying its gold passages, for a report that must stand alone."""
        return [
            dataclasses.replace(claim, passages=tuple(Passage(p.id, p.text) for p in gold))
            for claim, gold in zip(claims, self._gold(claims), strict=True)
        ]

    def check_gold(self, claims: Sequence[Claim]) -> None:
        """Refuse claims whose gold passages are neither in the corpus nor in their own row."""
        if missing := [
            f"{id} (of {claim.id})"
            for claim in claims
            for id in claim.evidence
            if id not in dict(claim.passages) and self.index.ids.find(id) is None
        ]:
            raise ScratchnetError(
                f"The corpus lacks the gold passages {some(missing, 5)}. "
                "Check that claims and corpus belong together, or remove these ids."
            )

    def _gold(self, claims: Sequence[Claim]) -> list[Passages]:
        self.check_gold(claims)

        def passage(claim: Claim, id: str) -> Evidence:
            own, row = dict(claim.passages), self.index.ids.find(id)
            return Evidence(id, own[id] if id in own or row is None else self.index.texts[row])

        return [tuple(passage(claim, id) for id in claim.evidence) for claim in claims]


def _mix(gold: Passages, retrieved: Passages) -> Passages:
    """Gold first, but as many as were retrieved, so that the count can't give the label away."""
    ids = {passage.id for passage in gold}
    return (*gold, *(passage for passage in retrieved if passage.id not in ids))[: len(retrieved)]
