"""The second stage of retrieval, which learns from gold passages: out of fold, then for use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Int

from scratchnet.data.records import Claim
from scratchnet.progress import log, track
from scratchnet.retrieval import choosing
from scratchnet.retrieval.bags import Reader
from scratchnet.retrieval.bm25 import Ranking
from scratchnet.retrieval.config import RankerConfig
from scratchnet.retrieval.feature_ranker import FeatureRanker, Sample, Table, tabulate
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.memory import Memory, Solved, remember
from scratchnet.retrieval.search import Searcher
from scratchnet.text.vectors import StemVectors, Unlabelled
from scratchnet.training.learned import Learned

if TYPE_CHECKING:
    from scratchnet.retrieval.neural_rankers import NeuralRanker

_AT_ONCE = 256  # claims whose features are in memory together, when predicting


class _Sources(NamedTuple):
    """What gives features, having learned from some claims' gold passages."""

    memory: Memory | None
    networks: "dict[str, NeuralRanker]"


class Ranker:
    def __init__(
        self,
        searcher: Searcher,
        config: RankerConfig,
        *,
        seed: int = 0,
        devices: int = 0,
        new_reader: Callable[[Index, StemVectors], Reader] = Reader,
    ) -> None:
        self.searcher, self.config, self._new_reader = searcher, config, new_reader
        self._networks: dict[str, NeuralRanker] = {}
        for name in config.network_names:
            from scratchnet.retrieval.neural_rankers import KINDS

            self._networks[name] = KINDS[name](searcher.index, config, seed=seed, devices=devices)

    def fit(
        self,
        claims: Sequence[Claim],
        folds: Int[np.ndarray, " claims"],
        unlabelled: Unlabelled,
        checkpoints: Path | None = None,
    ) -> list[Ranking]:
        """Learn. Returns each claim's evidence, by models that saw only the other folds."""
        from threadpoolctl import threadpool_limits

        solved, texts = list(map(self._solve, claims)), [claim.text for claim in claims]
        self._gold_size = np.mean([len(claim.gold) for claim in solved if len(claim.gold)])
        # If the corpus is the claims' own passages, a memory of gold would tell which passages
        # came with other claims than the training ones, and so give those claims' evidence away.
        self._forgetful = any(claim.passages for claim in claims)
        if self.config.kind == "features":
            self._reader = self._new_reader(self.searcher.index, unlabelled.vectors())
        for network in self._networks.values():
            network.prepare(texts, unlabelled)
        tables: dict[int, Table] = {}
        with threadpool_limits(1):  # sums then have one order, whatever the core count
            for fold in range(count := folds.max() + 1):
                log.info("Ranker: fold %d of %d", fold + 1, count)
                rest, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                sources = self._learn([solved[n] for n in rest], checkpoints, f"fold{fold + 1}")
                tables |= zip(own, self._tables(sources, [texts[n] for n in own]), strict=True)
            self._sources = self._learn(solved, checkpoints, "all")
        self._model: FeatureRanker | None = None
        models: Sequence[FeatureRanker | None] = [None] * count
        if self.config.kind == "features":
            samples = {
                n: Sample.of(tables[n], claim.gold)
                for n, claim in enumerate(solved)
                if len(claim.gold) and len(tables[n].rows)
            }
            self._model, *models = (
                FeatureRanker.fit([sample for n, sample in samples.items() if folds[n] != fold])
                for fold in range(-1, count)  # no claim is in fold -1
            )
        return [self._choose(tables[n], models[fold]) for n, fold in enumerate(folds)]

    def rank(self, texts: Sequence[str]) -> list[Ranking]:
        """The evidence for each claim, best first."""
        parts = (texts[start : start + _AT_ONCE] for start in range(0, len(texts), _AT_ONCE))
        tables = (table for part in parts for table in self._tables(self._sources, part))
        return [self._choose(table, self._model) for table in tables]

    def learned(self) -> Learned:
        memory, networks = self._sources
        parts = {name: network.learned() for name, network in networks.items()}
        if memory and self._model:
            vectors = self._reader.vectors
            parts["vectors"] = Learned({"matrix": vectors.matrix}, {"stems": vectors.stems})
            parts |= {"memory": memory.learned, "logistic": self._model.learned()}
        return Learned.of(parts) | Learned({"gold_size": np.array([self._gold_size])})

    def restore(self, learned: Learned) -> None:
        self._gold_size, self._model, memory = learned.weights["gold_size"][0], None, None
        for name, network in self._networks.items():
            network.restore(learned.part(name))
        if self.config.kind == "features":
            vectors = StemVectors(
                learned.vocabulary["vectors.stems"], learned.weights["vectors.matrix"]
            )
            self._reader = Reader(self.searcher.index, vectors)
            self._model = FeatureRanker.restore(learned.part("logistic"))
            memory = Memory(learned.part("memory"), self._reader)
        self._sources = _Sources(memory, self._networks)

    def _solve(self, claim: Claim) -> Solved:
        index = self.searcher.index
        gold = [row for id in claim.evidence if (row := index.ids.find(id)) is not None]
        return Solved(claim.text, np.array(gold, int), self.searcher.prematched(claim.text).rows)

    def _learn(self, claims: Sequence[Solved], checkpoints: Path | None, part: str) -> _Sources:
        solved, memory = [claim for claim in claims if len(claim.gold)], None
        if self.config.kind == "features":
            memory = Memory(remember([] if self._forgetful else solved, self._reader), self._reader)
        networks = {
            name: network.fitted(solved, checkpoints and checkpoints / f"{name}-{part}.bin")
            for name, network in self._networks.items()
        }
        return _Sources(memory, networks)

    def _tables(self, sources: _Sources, texts: Sequence[str]) -> list[Table]:
        def table(text: str) -> Table:
            if sources.memory:
                return tabulate(text, self.searcher, self._reader, sources.memory, self.config)
            return Table.of(self.searcher.candidates(text).rows)

        tables = list(map(table, track(texts, "Ranking")))
        for network in sources.networks.values():
            scores = network.scores(texts, [table.rows for table in tables])
            tables = list(map(Table.with_feature, tables, scores))
        return tables

    def _choose(self, table: Table, model: FeatureRanker | None) -> Ranking:
        if not len(table.rows):
            return Ranking(table.rows, np.empty(0))
        scores = model.scores(table) if model else table.features[:, 0]
        count = self.searcher.config.top_k
        order = np.lexsort((table.rows, -table.features[:, 0], -scores))[:count]  # ties by BM25
        rows, scores = table.rows[order], scores[order]
        if self.config.selection == "cascade":
            count = choosing.cascade(scores, self.config.thresholds)
        elif self.config.selection == "expected-f":
            count = choosing.best_expected_f(scores, float(self._gold_size))
        return Ranking(rows[:count], scores[:count])
