"""From claims to their evidence, by our ranker or by a user's own."""

from collections.abc import Sequence
from pathlib import Path

from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.records import Claim, Evidence, Query, claims_hash
from scratchnet.data.splits import deal
from scratchnet.learned import Learned
from scratchnet.once import Once
from scratchnet.retrieval.bm25 import Ranking
from scratchnet.retrieval.knowledge import Knowledge
from scratchnet.retrieval.own import OwnRanker
from scratchnet.retrieval.ranker import Ranker


class Retriever:
    def __init__(self, unlabelled: Knowledge, config: Config, own: OwnParts) -> None:
        self.unlabelled, self.config, self.own = unlabelled, config, own
        self.searcher = unlabelled.searcher
        self._ranker = Ranker(unlabelled, config.ranker, own.features)
        self._own_ranker = OwnRanker(own.ranker, self.searcher) if own.ranker else None

    def fit(self, claims: Sequence[Claim], checkpoints: Path | None, once: Once) -> None:
        config, seed, devices = self.config, self.config.streams.init, self.config.training.devices

        def fit() -> tuple[Ranker, list[Ranking] | None]:
            self.searcher.gold(claims)  # refuses ids that the corpus lacks
            folds = deal(claims, config.ranker.folds, config.sampling)
            options = {"seed": seed, "devices": devices, "checkpoints": checkpoints}
            return self._ranker, self._ranker.fit(claims, folds, **options)  # type: ignore[arg-type]

        randomness = (seed, devices) if config.ranker.is_seeded else ()
        inputs = (self.unlabelled, self.own.features, claims_hash(claims))
        self._claims = claims
        self._ranker, self._out_of_fold = once(
            fit, "ranker", config.ranker, config.sampling, randomness, inputs
        )

    def training_evidence(self) -> list[tuple[Evidence, ...]]:
        """The passages of the claims that it was fitted on, by rankers that did not learn them."""
        if self._out_of_fold is None:  # nothing was learned
            self._out_of_fold = self._rank([Query(claim.id, claim.text) for claim in self._claims])
        return [self.searcher.evidence(ranking) for ranking in self._out_of_fold]

    def evidence(self, queries: Sequence[Query]) -> list[tuple[Evidence, ...]]:
        return [self.searcher.evidence(ranking) for ranking in self._rank(queries)]

    def learned(self) -> dict[str, Learned]:
        unlabelled = self.unlabelled.learned() if self._ranker.uses_vectors else Learned()
        return {"unlabelled": unlabelled, "ranker": self._ranker.learned()}

    def restore(self, learned: dict[str, Learned]) -> None:
        self.unlabelled.restore(learned["unlabelled"])
        self._ranker.restore(learned["ranker"])

    def _rank(self, queries: Sequence[Query]) -> list[Ranking]:
        if self._own_ranker:
            return self._own_ranker.rank(queries)
        return self._ranker.rank([query.text for query in queries])
