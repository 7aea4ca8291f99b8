"""The second stage of retrieval, which learns from gold passages: out of fold, then for use."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from scratchnet.config.retrieval import RankerConfig
from scratchnet.cores import in_processes, in_threads, one_thread
from scratchnet.data.cross_fit import Positions, and_all, out_of_fold, pick
from scratchnet.data.records import Claim
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.progress import log, track
from scratchnet.retrieval.bags import BagMaker
from scratchnet.retrieval.bm25 import Ranking
from scratchnet.retrieval.features import opening_features, text_features
from scratchnet.retrieval.knowledge import Knowledge
from scratchnet.retrieval.memory import Memory, Solved, remember, would_give_gold_away
from scratchnet.retrieval.names import name_features
from scratchnet.retrieval.own import own_features
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.weighing import Candidates, Chooser, Sample, Weighing

if TYPE_CHECKING:
    from scratchnet.retrieval.networks import NetworkRanker

_FEWEST = 10  # claims with gold passages that a ranker can learn from
_HARD = 40  # BM25's best, which are all kept when the candidates are sampled
_AT_ONCE = 256  # claims that a network scores together
WORTH_A_PROCESS = 100  # claims


class Taught(NamedTuple):
    """What gives features, having learned from some claims' gold passages."""

    memory: Memory | None
    networks: "dict[str, NetworkRanker]"


class Ranker:
    """Chooses a claim's evidence. Until it has learned, that is the first stage's best."""

    def __init__(self, unlabelled: Knowledge, config: RankerConfig, features: Any = None) -> None:
        self._own_features = features
        self.unlabelled, self.searcher, self.config = unlabelled, unlabelled.searcher, config
        self._taught: Taught | None = None
        self._weighing: Weighing | None = None
        self._kept = functools.lru_cache(2)(self._evidence)  # a study asks again for each seed

    @functools.cached_property
    def _maker(self) -> BagMaker:
        return BagMaker(self.searcher.index, self.unlabelled.vectors)

    @property
    def uses_vectors(self) -> bool:
        return self._weighing is not None

    def rank(self, texts: Sequence[str]) -> list[Ranking]:
        """The evidence for each claim, best first."""
        return self._kept(tuple(texts))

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
        if self.config.kind == "none" or not claims:
            return None
        solved = self._solve(claims)
        has_keywords = [bool(self.searcher.index.term_ids(claim.text)) for claim in claims]
        teaches = np.array([len(claim.gold) > 0 for claim in solved]) & has_keywords
        if teaches.sum() < _FEWEST or not (teaches & ~folds).any(axis=1).all():
            log.info("Too few claims have gold passages in the corpus, so no ranker is learned")
            return None
        log.info("Ranker: %d folds", len(folds))
        self._gold_size = np.mean([len(claim.gold) for claim in solved if len(claim.gold)])
        texts, sample = [claim.text for claim in claims], self._sample(teaches, folds)
        folds = and_all(folds)
        with one_thread():
            taught = self._teach(solved, ~folds, seed, devices, checkpoints)
            found = out_of_fold(
                taught, lambda member, at: self._candidates(member, pick(texts, at)), folds & sample
            )
            kept = dict(zip(np.flatnonzero(sample), found.only_outputs(), strict=True))
            weighings = self._weighings(kept, solved, ~folds, seed)

            def choose(member: int, at: Positions) -> list[Ranking]:
                others = [texts[n] for n in at if n not in kept]
                ranked = iter(self._rank(taught[member], weighings[member], others))
                chooser = self._chooser(weighings[member])
                return [chooser(kept[n]) if n in kept else next(ranked) for n in at]

            self._taught, self._weighing = taught[-1], weighings[-1]
            return out_of_fold(range(len(folds)), choose, folds).only_outputs()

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
            memory = Memory(learned.part("memory"), self._maker, self.config.sample)
            self._weighing = Weighing.restore(learned.part("logistic"))
        networks = {
            name: kind.restore(learned.part(name), self.searcher.index, self.config)
            for name, kind in self._network_kinds().items()
        }
        self._taught = Taught(memory, networks)

    def _evidence(self, texts: tuple[str, ...]) -> list[Ranking]:
        if self._taught is None:
            return self.searcher.best_for_all(texts)
        return self._rank(self._taught, self._weighing, texts)

    def _network_kinds(self) -> "dict[str, type[NetworkRanker]]":
        if not self.config.network_names:
            return {}
        from scratchnet.retrieval.networks import NETWORK_RANKERS  # only they need JAX

        return {name: NETWORK_RANKERS[name] for name in self.config.network_names}

    def _solve(self, claims: Sequence[Claim]) -> list[Solved]:
        """Only a memory and the networks learn from prematch's passages."""
        matched = [np.empty(0, int)] * len(claims)
        if self.config.memory or self.config.network_names:
            texts = [claim.text for claim in claims]
            found = in_processes(self.searcher.prematched, texts, least=WORTH_A_PROCESS)
            matched = [ranking.rows for ranking in track(found, "Prematching", len(texts))]
        solved = []
        for claim, prematched in zip(claims, matched, strict=True):
            rows = map(self.searcher.index.ids.find, claim.evidence)
            gold = np.array([row for row in rows if row is not None], int)
            solved.append(Solved(claim.text, gold, prematched))
        return solved

    def _sample(
        self, teaches: Bool[np.ndarray, " claims"], folds: Folds
    ) -> Bool[np.ndarray, " claims"]:
        """The claims whose features are kept to learn from, evenly from all folds."""
        sample = np.zeros(len(teaches), bool)
        if self.config.kind == "features":
            by_fold = np.concatenate([np.flatnonzero(teaches & fold) for fold in folds])
            size = min(max(self.config.sample or len(by_fold), _FEWEST), len(by_fold))
            sample[by_fold[np.linspace(0, len(by_fold) - 1, size).round().astype(int)]] = True
        return sample

    def _weighings(
        self,
        kept: Mapping[int, Candidates],
        solved: Sequence[Solved],
        allowed: Bool[np.ndarray, "members claims"],
        seed: int,
    ) -> Sequence[Weighing | None]:
        if not kept:
            return [None] * len(allowed)
        samples = {n: Sample.of(candidates, solved[n].gold) for n, candidates in kept.items()}
        names = list(kept[min(kept)].features)
        learned_from = [[samples[n] for n in kept if may_learn[n]] for may_learn in allowed]
        fit = functools.partial(Weighing.fit, names, self.config.hidden, seed=seed)
        return in_threads(fit, learned_from)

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
            if not self.config.memory:
                remembered[:] = False
            elif would_give_gold_away(solved, len(self.searcher.index)):
                log.info("The corpus is made of the claims' own passages, so gold is not memorised")
                remembered[:] = False
            for member, may_learn in enumerate(allowed):
                known = list(itertools.compress(solved, may_learn & remembered))
                learned = remember(known, self._maker, self.config.sample)
                memories[member] = Memory(learned, self._maker, self.config.sample)
        return [
            Taught(memory, {name: members[n] for name, members in networks.items()})
            for n, memory in enumerate(memories)
        ]

    def _rank(
        self, taught: Taught, weighing: Weighing | None, texts: Sequence[str]
    ) -> list[Ranking]:
        choose = self._chooser(weighing)
        if taught.networks or self._own_features:
            return [choose(found) for found in self._candidates(taught, texts)]
        # Otherwise the workers can choose too, and need not send back every candidate's features.
        work = functools.partial(_best_for, self._finder(taught), choose)
        return list(track(in_processes(work, texts, least=WORTH_A_PROCESS), "Ranking", len(texts)))

    def _finder(self, taught: Taught) -> Callable[[str], Candidates]:
        maker = self._maker if taught.memory else None
        return functools.partial(_with_features, self.searcher, maker, taught.memory, self.config)

    def _chooser(self, weighing: Weighing | None) -> Chooser:
        return Chooser(weighing, self.config, self.searcher.config.top_k, float(self._gold_size))

    def _candidates(self, taught: Taught, texts: Sequence[str]) -> Iterator[Candidates]:
        find = self._finder(taught)
        found = iter(track(in_processes(find, texts, least=WORTH_A_PROCESS), "Ranking", len(texts)))
        for start in range(0, len(texts), _AT_ONCE):
            batch = list(itertools.islice(found, _AT_ONCE))
            claims, rows = (
                texts[start : start + _AT_ONCE],
                [candidates.rows for candidates in batch],
            )
            for name, network in taught.networks.items():
                scores = network.scores(self.searcher.index, claims, rows)
                for candidates, values in zip(batch, scores, strict=True):
                    candidates.features[name] = values.astype(np.float32)
            for text, candidates in zip(claims, batch, strict=True):
                if self._own_features and len(candidates.rows):
                    passages = [self.searcher.index.texts[row] for row in candidates.rows]
                    candidates.features.update(own_features(self._own_features, text, passages))
            yield from batch
        next(found, None)  # so that the workers and the progress bar know that it is over


def _best_for(find: Callable[[str], Candidates], choose: Chooser, text: str) -> Ranking:
    return choose(find(text))


def _with_features(
    searcher: Searcher,
    maker: BagMaker | None,
    memory: Memory | None,
    config: RankerConfig,
    text: str,
) -> Candidates:
    """Candidates by BM25, by prematch and from similar claims; none without a known keyword."""
    terms = searcher.index.term_ids(text)
    if not (maker and memory and terms):
        rows = searcher.candidates(text).rows
        return Candidates(rows, {}, np.ones(len(rows), bool))
    claim = maker.claims([text])
    matching = searcher.bm25.search(terms, max(config.candidates, searcher.config.top_k)).rows
    neighbours = memory.neighbours(claim, config.neighbours)
    rows = np.unique(np.concatenate([matching, searcher.prematched(text).rows, neighbours]))
    passages = maker.passages(rows)
    features = text_features(claim, passages, searcher.bm25.score(terms, rows))
    if config.openings:
        features |= opening_features(claim, passages, [searcher.index.texts[row] for row in rows])
    if config.names:
        features |= name_features(text, claim, passages, searcher.index)
    features |= memory.features(claim, passages, rows)
    is_hard = features["times_gold"] > 0
    is_hard[rows.searchsorted(matching[:_HARD])] = True
    return Candidates(rows, {k: v.astype(np.float32) for k, v in features.items()}, is_hard)
