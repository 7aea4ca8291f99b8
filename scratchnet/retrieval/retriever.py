"""Chooses the passages that a claim is judged by: retrieved, gold, or some of each."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from scratchnet.data.records import Claim, Evidence, Passage
from scratchnet.data.splits import inner_folds
from scratchnet.errors import ScratchnetError, some
from scratchnet.progress import log, track
from scratchnet.retrieval.bm25 import Ranking
from scratchnet.retrieval.search import Searcher
from scratchnet.text.vectors import Unlabelled

if TYPE_CHECKING:
    from scratchnet.retrieval.ranker import Ranker

Passages = tuple[Evidence, ...]
_FEWEST = 10  # claims with gold passages that a ranker can learn from


class Retriever:
    def __init__(self, searcher: Searcher, ranker: "Ranker | None" = None) -> None:
        self.searcher, self.index, self.ranker = searcher, searcher.index, ranker
        self._out_of_fold: dict[str, Passages] = {}
        self._last: tuple[list[str], list[Ranking]] = ([], [])

    def fit(
        self, claims: Sequence[Claim], unlabelled: Unlabelled, seed: int, checkpoints: Path | None
    ) -> None:
        """Fit the ranker, or give it up if too few claims have gold passages to teach it."""
        if not self.ranker:
            return
        folds = inner_folds(claims, self.ranker.config.folds, seed)
        taught = [
            any(self.index.ids.find(id) is not None for id in claim.evidence)
            and bool(self.index.term_ids(claim.text))
            for claim in claims
        ]
        if sum(taught) < _FEWEST or len(set(folds[taught])) < 2:
            log.info("Too few claims have gold passages in the corpus, so no ranker is learned")
            self.ranker = None
            return
        rankings = self.ranker.fit(claims, folds, unlabelled, checkpoints)
        self._out_of_fold = {c.id: self._evidence(r) for c, r in zip(claims, rankings, strict=True)}

    def training_passages(self, claims: Sequence[Claim], source: str) -> list[Passages]:
        """`passages` for claims that were fitted on. The ranker knows their gold by heart, so
        they get what it retrieved while they were left out."""
        if source == "mixed":
            return list(map(_mix, self._gold(claims), self.training_passages(claims, "retrieved")))
        if source == "retrieved" and self.ranker:
            return [self._out_of_fold[claim.id] for claim in claims]
        return self.passages(claims, source)

    def passages(self, claims: Sequence[Claim], source: str) -> list[Passages]:
        """For each claim, its `retrieved`, `gold` or `given` passages, or `none`."""
        match source:
            case "retrieved" if self.ranker:
                # A study asks about the same claims again for each seed and variant.
                if (texts := [claim.text for claim in claims]) != self._last[0]:
                    self._last = texts, self.ranker.rank(texts)
                return list(map(self._evidence, self._last[1]))
            case "retrieved":
                return [self.searcher.search(claim.text) for claim in track(claims, "Retrieving")]
            case "gold":
                return self._gold(claims)
            case "given":  # all texts in the claim's row, not only those that take a side
                return [
                    tuple(Evidence(*passage) for passage in claim.passages) or gold
                    for claim, gold in zip(claims, self._gold(claims), strict=True)
                ]
        return [()] * len(claims)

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

    def _evidence(self, ranking: Ranking) -> Passages:
        return tuple(map(self.index.evidence, ranking.rows.tolist(), ranking.scores.tolist()))

    def _gold(self, claims: Sequence[Claim]) -> list[Passages]:
        self.check_gold(claims)

        def passage(claim: Claim, id: str) -> Evidence:
            own, row = dict(claim.passages), self.index.ids.find(id)
            return Evidence(id, own[id] if id in own or row is None else self.index.texts[row])

        return [tuple(passage(claim, id) for id in claim.evidence) for claim in claims]


def _mix(gold: Passages, retrieved: Passages) -> Passages:
    """Gold first, but as many as were retrieved and without scores, so that the number of gold
    passages can't give the label away."""
    passages = {passage.id: Evidence(passage.id, passage.text) for passage in (*gold, *retrieved)}
    return tuple(passages.values())[: len(retrieved)]
