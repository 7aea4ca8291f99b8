"""The second stage of retrieval, which learns from gold passages: out of fold, then for use."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Bool

from scratchnet.config.parts import RankerConfig
from scratchnet.data.records import Claim
from scratchnet.data.splits import Folds
from scratchnet.messages import log, require_finite, track
from scratchnet.models.learned import Learned
from scratchnet.models.linear import one_thread
from scratchnet.ranking.bags import BagMaker
from scratchnet.ranking.features import text_features
from scratchnet.ranking.memory import Memory, Solved, remember, would_give_gold_away
from scratchnet.ranking.weighing import Candidates, Sample, Weighing, best_expected_f, cascade
from scratchnet.search.bm25 import Ranking
from scratchnet.training.cross_fit import and_all, cross_fit, one_by_one
from scratchnet.unlabelled.knowledge import Unlabelled

if TYPE_CHECKING:
    from scratchnet.ranking.networks import NetworkRanker

_FEWEST = 10  # claims with gold passages that a ranker can learn from
_HARD = 40  # BM25's best, which are all kept when the candidates are sampled
_AT_ONCE = 256  # claims whose features are in memory together, when predicting


class Taught(NamedTuple):
    """What gives features, having learned from some claims' gold passages."""

    memory: Memory | None
    networks: "dict[str, NetworkRanker]"


class Ranker:
    """Chooses a claim's evidence. Until it has learned, that is the first stage's best."""

    def __init__(self, unlabelled: Unlabelled, config: RankerConfig) -> None:
        self.unlabelled, self.searcher, self.config = unlabelled, unlabelled.searcher, config
        self._taught: Taught | None = None
        self._weighing: Weighing | None = None
        self._last: tuple[Sequence[str], list[Ranking]] = ([], [])

    @functools.cached_property
    def _maker(self) -> BagMaker:
        return BagMaker(self.searcher.index, self.unlabelled.vectors)

    @property
    def uses_vectors(self) -> bool:
        return self._weighing is not None

    def rank(self, texts: Sequence[str]) -> list[Ranking]:
        """The evidence for each claim, best first."""
        if self._taught is None:
            return [self.searcher.best(text) for text in track(texts, "Retrieving")]
        if texts != self._last[0]:  # a study asks again for each seed and variant
            rankings = []
            for start in range(0, len(texts), _AT_ONCE):
                found = self._candidates(self._taught, texts[start : start + _AT_ONCE])
                rankings += [self._choose(candidates, self._weighing) for candidates in found]
            self._last = texts, rankings
        return self._last[1]

    def fit(
        self,
        claims: Sequence[Claim],
        folds: Folds,
        *,
        seed: int,
        devices: int,
        checkpoints: Path | None,
    ) -> list[Ranking] | None:
        """Learn, if there is anything to learn from.

        It then knows these claims' gold by heart, so it returns the evidence that each gets from
        models that saw only the other folds.
        """
        if self.config.kind == "none":
            return None
        solved = [self._solve(claim) for claim in track(claims, "Prematching")]
        teaches = np.array([len(claim.gold) > 0 and len(claim.matched) > 0 for claim in solved])
        if teaches.sum() < _FEWEST or not (teaches & ~folds).any(axis=1).all():
            log.info("Too few claims have gold passages in the corpus, so no ranker is learned")
            return None
        log.info("Ranker: %d folds", len(folds))
        self._gold_size = np.mean([len(claim.gold) for claim in solved if len(claim.gold)])
        with one_thread():
            taught = cross_fit(
                lambda allowed: self._teach(solved, allowed, seed, devices, checkpoints),
                lambda own, at: self._candidates(own, [claims[n].text for n in at]),
                and_all(folds),
            )
        self._taught, candidates = taught.members[-1], taught.only_outputs()
        if self.config.kind != "features":
            return [self._choose(own, None) for own in candidates]
        samples = {n: Sample.of(candidates[n], solved[n].gold) for n in np.flatnonzero(teaches)}
        names = list(candidates[teaches.argmax()].features)
        weighed = cross_fit(
            one_by_one(lambda at: Weighing.fit(names, [samples[n] for n in at if teaches[n]])),
            lambda weighing, at: [self._choose(candidates[n], weighing) for n in at],
            and_all(folds),
        )
        self._weighing = weighed.members[-1]
        return weighed.only_outputs()

    def learned(self) -> Learned:
        if self._taught is None:
            return Learned()
        parts = {name: network.learned() for name, network in self._taught.networks.items()}
        if self._taught.memory and self._weighing:
            parts |= {"memory": self._taught.memory.learned, "logistic": self._weighing.learned()}
        return Learned.of(parts) | Learned({"gold_size": np.array([self._gold_size])})

    def restore(self, learned: Learned) -> None:
        if not learned.weights:
            return
        self._gold_size, memory = learned.weights["gold_size"][0], None
        if self.config.kind == "features":
            memory = Memory(learned.part("memory"), self._maker)
            self._weighing = Weighing.restore(learned.part("logistic"))
        networks = {
            name: kind.restore(learned.part(name), self.searcher.index, self.config)
            for name, kind in self._network_kinds().items()
        }
        self._taught = Taught(memory, networks)

    def _network_kinds(self) -> "dict[str, type[NetworkRanker]]":
        if not self.config.network_names:
            return {}
        from scratchnet.ranking.networks import NETWORK_RANKERS  # only they need JAX

        return {name: NETWORK_RANKERS[name] for name in self.config.network_names}

    def _solve(self, claim: Claim) -> Solved:
        rows = map(self.searcher.index.ids.find, claim.evidence)
        gold = np.array([row for row in rows if row is not None], int)
        return Solved(claim.text, gold, self.searcher.prematched(claim.text).rows)

    def _teach(
        self,
        solved: Sequence[Solved],
        allowed: Bool[np.ndarray, "members claims"],
        seed: int,
        devices: int,
        checkpoints: Path | None,
    ) -> list[Taught]:
        networks = {}
        for name, kind in self._network_kinds().items():
            checkpoint = checkpoints and checkpoints / f"{name}.bin"
            networks[name] = kind.fit(
                solved,
                allowed,
                self.unlabelled,
                self.config,
                seed=seed,
                devices=devices,
                checkpoint=checkpoint,
            )
        memories: list[Memory | None] = [None] * len(allowed)
        if self.config.kind == "features":
            remembered = np.array([len(claim.gold) > 0 for claim in solved])
            if would_give_gold_away(solved, len(self.searcher.index)):
                log.info("The corpus is made of the claims' own passages, so gold is not memorised")
                remembered[:] = False
            for member, own in enumerate(allowed):
                learned = remember(list(itertools.compress(solved, own & remembered)), self._maker)
                memories[member] = Memory(learned, self._maker)
        return [
            Taught(memory, {name: members[n] for name, members in networks.items()})
            for n, memory in enumerate(memories)
        ]

    def _candidates(self, taught: Taught, texts: Sequence[str]) -> list[Candidates]:
        found = [self._with_features(text, taught.memory) for text in track(texts, "Ranking")]
        for name, network in taught.networks.items():
            scores = network.scores(self.searcher.index, texts, [own.rows for own in found])
            for candidates, values in zip(found, scores, strict=True):
                candidates.features[name] = values.astype(np.float32)
        return found

    def _with_features(self, text: str, memory: Memory | None) -> Candidates:
        """Candidates by BM25, by prematch and from similar claims; none without a known keyword."""
        searcher, terms = self.searcher, self.searcher.index.term_ids(text)
        if memory is None or not terms:
            rows = searcher.candidates(text).rows
            return Candidates(rows, {}, np.ones(len(rows), bool))
        claim = self._maker.claims([text])
        matching = searcher.bm25.search(
            terms, max(self.config.candidates, searcher.config.top_k)
        ).rows
        neighbours = memory.neighbours(claim, self.config.neighbours)
        rows = np.unique(np.concatenate([matching, searcher.prematched(text).rows, neighbours]))
        passages = self._maker.passages(rows)
        features = text_features(claim, passages, searcher.bm25.score(terms, rows))
        features |= memory.features(claim, passages, rows)
        is_hard = np.isin(rows, matching[:_HARD]) | (features["times_gold"] > 0)
        return Candidates(rows, {k: v.astype(np.float32) for k, v in features.items()}, is_hard)

    def _choose(self, candidates: Candidates, weighing: Weighing | None) -> Ranking:
        rows, features, _ = candidates
        if not len(rows):
            return Ranking(rows, np.empty(0))
        scores = weighing.scores(candidates) if weighing else features[self.config.kind]
        require_finite(scores, "The ranker's scores")
        order = np.lexsort((rows, -features.get("bm25", scores), -scores))
        best = order[: self.searcher.config.top_k]
        if self.config.selection == "cascade":
            best = best[: cascade(scores[best], self.config.thresholds)]
        elif self.config.selection == "expected-f":
            best = best[: best_expected_f(scores[best], float(self._gold_size))]
        return Ranking(rows[best], scores[best])
