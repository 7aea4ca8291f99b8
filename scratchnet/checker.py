"""FactChecker: the whole pipeline. Read `fit` and `predict`, and then the steps that they call."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np

from scratchnet.config.own import OwnParts, is_file
from scratchnet.config.presets import Config
from scratchnet.data.claims import as_claims, as_listed, check_given, training_labels
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.further import all_training_claims, further_pairs
from scratchnet.data.labels import REFUTES, SUPPORTS
from scratchnet.data.loading import load_corpus
from scratchnet.data.records import (
    Claim,
    Evidence,
    Pair,
    Passage,
    Prediction,
    Predictions,
    Query,
    are_pairs,
    claims_hash,
)
from scratchnet.data.splits import claim_hash, deal, halves
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.files.manifests import opening, value_hash
from scratchnet.files.outputs import Output
from scratchnet.messages import ScratchnetError, require_finite, some, suggest, warn
from scratchnet.models.learned import History, Learned
from scratchnet.progress import Callback, log, showing_progress, watched_by
from scratchnet.ranking.own import OwnRanker
from scratchnet.ranking.ranker import Ranker
from scratchnet.search.bm25 import Ranking
from scratchnet.search.index import cached_index
from scratchnet.search.searcher import Searcher
from scratchnet.store.corpus import find_index
from scratchnet.store.manifest import conditions, describe_data, training_cost
from scratchnet.store.own_parts import bound_for, check_own_parts, with_ranker
from scratchnet.store.run import Run, load_run, save_run
from scratchnet.text.layout import shared_layout
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.verdict.baselines import LinearClassifier, MajorityClassifier
from scratchnet.verdict.cases import Case, Classifier, Material, SeedGroup, labels_of
from scratchnet.verdict.explanation import Explanation, explain
from scratchnet.verdict.rationales import RationaleFinder, has_rationales

if TYPE_CHECKING:
    from scratchnet.verdict.reader import Reader
    from scratchnet.verdict.stances import AttentionMap

T = TypeVar("T")
_MANY_CLAIMS = 20_000
_UNLEARNED = "This FactChecker has not learned yet. Call fit, or use load."
_SOURCES = ("retrieved", "given", "gold", "none")
# Some BLAS kernels raise floating-point flags over finite products. Results are checked instead.
_WITHOUT_FLAGS: Any = {"divide": "ignore", "over": "ignore", "invalid": "ignore"}


class FactChecker:
    """Finds evidence for a claim and gives a verdict.

    Args:
        config: From `load_config`; the default preset if left out.
        encoder: A Flax module class of your own, to use in place of the built-in network.
            It and the other parts are described in docs/own-parts.md.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        encoder: Any = None,
        head: Any = None,
        loss: Any = None,
        optimizer: Any = None,
        features: Any = None,
        ranker: Any = None,
    ) -> None:
        self._parts = OwnParts(encoder, head, loss, optimizer, features, ranker)
        self.config = (config or Config()).with_parts(self._parts)
        self._own = self._parts.bound(self.config.own)
        self._run: Run | None = None
        self._corpus: Corpus | None = None
        self._finder: RationaleFinder | None = None

    def fit(
        self,
        data: Dataset,
        *,
        checkpoints: Path | None = None,
        shared: dict[Any, Any] | None = None,
        callback: Callback | None = None,
        progress: bool = True,
    ) -> Self:
        """Learn from the `train` split. No other split is read.

        Args:
            checkpoints: A folder to save to now and then, and to continue from.
            shared: Give several fits the same dict, and they do common work only once.
            callback: Gets a dict of measures after each step and each epoch of each network.
            progress: Show it, in a terminal or a notebook.
        """
        with showing_progress(progress), watched_by(callback), np.errstate(**_WITHOUT_FLAGS):
            self._fit(data, Path(checkpoints) if checkpoints else None, shared)
        return self

    def _fit(self, data: Dataset, checkpoints: Path | None, shared: dict[Any, Any] | None) -> None:
        config, start, claims = self.config, time.perf_counter(), data.split("train")
        labels = training_labels(
            claims, str(data.files[0] if data.files else "The training claims")
        )
        if config.is_stacked and len(claims) > _MANY_CLAIMS:
            warn(
                f"A learned combination is meant for a few thousand claims, and {len(claims):,} "
                "will take long. For so many, use the preset `reader` on given pairs, and "
                "`reader-open` where the evidence must be found."
            )
        if self._run:  # which may have been loaded without the parts that only training needs
            check_own_parts(self._run, self._parts, Path("This checker"), to_train=True)
            self.config = config = config.with_parts(self._parts)
        self._run = None  # a fit that fails must not leave half of an earlier one usable
        once = _Once({} if shared is None else shared, data, config)
        _prepare_devices(config, config.training.devices)
        # A study's seeds share the parts, and so the code that is compiled for them.
        self._own = once(
            lambda: self._parts.bound(config.own), "own", *map(id, self._parts), config.own
        )

        unlabelled = self._learn_without_labels(data, claims, once)
        retrieved = self._fit_ranker(claims, unlabelled, checkpoints, once)
        cases, judged_on = self._training_cases(claims, labels, retrieved)
        if config.is_stacked:
            folds = deal(claims, config.verdict.folds, config.data)
        else:
            folds = halves(claims, config.training.held_out, config.data)
        further = further_pairs(data, labels) if config.model.is_network else []
        reader = self._fit_reader(labels, further, unlabelled, checkpoints, once)
        pairs = self._contrasts(config.verdict.contrasts, labels, unlabelled)
        if not reader:  # which would have learned them instead
            pairs = pairs + further
        checkpoint, group = _file(checkpoints, "verdict.bin"), (shared or {}).get(SeedGroup)
        material = Material(cases, folds, unlabelled, pairs, checkpoint, group)
        self._classifier = self._new_classifier(labels, reader)
        fitted = self._classifier.fit(material)

        self._finder = self._fit_finder(claims, retrieved, data.corpus, reader)

        held_out = classification_scores(labels_of(fitted.scored), fitted.probabilities)
        learned = {
            "unlabelled": unlabelled.learned() if self._ranker.uses_vectors else Learned(),
            "ranker": self._ranker.learned(),
            "verdict": self._classifier.learned(),
        }
        if self._finder:
            learned["verdict"] |= Learned.of({"rationales": self._finder.learned()})
        facts = {
            "labels": labels,
            "seed": config.seed,
            "seed_batching": group.sizes[config.seed] if group else 1,
            "encoder": self._parts.names.get("encoder"),
            "own_parts": self._parts.names,
            "stemmer": self.searcher.index.analyzer.identity(),
            "data": describe_data(data, self.searcher.index, self._parts),
            "held_out": {"claims": len(fitted.scored), **held_out, "evidence": judged_on},
            **conditions(config.training, config.has_network),
            "cost": training_cost(Learned.of(learned), start),
        }
        seen = sorted(set(map(claim_hash, all_training_claims(data))))
        self._run, self._corpus = Run(config, learned, fitted.history, seen, facts), data.corpus

    @np.errstate(**_WITHOUT_FLAGS)
    def predict(
        self,
        claims: Iterable[Claim | str],
        *,
        evidence: Literal["retrieved", "given", "gold", "none"] = "retrieved",
    ) -> list[Prediction]:
        """A verdict, probabilities and passages for each claim.

        `given` judges the passages that came with each claim instead of retrieving. `gold` (only
        those that take a side) and `none` (the claim alone) are diagnostics.
        """
        if self._run is None:
            raise ScratchnetError(_UNLEARNED)
        queries = self._queries(claims, evidence)
        return self._judged(queries, self._cases(queries, evidence))

    def check(self, claim: str) -> Prediction:
        """`predict` for one claim."""
        return self.predict([claim])[0]

    @np.errstate(**_WITHOUT_FLAGS)
    def explain(
        self, claim: str, passages: Sequence[str | Passage | Evidence] | None = None
    ) -> Explanation:
        """A verdict, and how much of it came from each passage and from the claim's wording.

        Args:
            passages: Passages to judge by, instead of retrieving any.
        """
        if passages is None:
            prediction = self.check(claim)
        else:
            [query] = self._queries([claim], "none")
            listed = enumerate([passages] if isinstance(passages, str) else passages, 1)
            given = tuple(_as_evidence(passage, number) for number, passage in listed)
            [prediction] = self._judged([query], [Case(query.text, given)])
        has_reader = getattr(self._classifier, "follows_reader", False)
        return explain(prediction, self._classifier.judge, has_reader=has_reader)

    def attention(self, claim: str) -> "list[AttentionMap]":
        """The stems and attention weights of each input that the network reads for this claim."""
        evidence = self.check(claim).evidence
        networks = getattr(self._classifier, "networks", self._classifier)
        if not hasattr(networks, "attention"):
            raise ScratchnetError(f"A {self.config.model.kind} model has no attention weights.")
        return networks.attention(Case(claim, evidence))  # type: ignore[no-any-return]

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        output = Output(Path(folder), overwrite, "run")
        output.check()
        save_run(self.run, output, self._corpus)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        corpus: str | os.PathLike[str] | Corpus | None = None,
        encoder: Any = None,
        **parts: Any,
    ) -> Self:
        """Open a saved run. Nothing in it is executed, so any parts of your own must be passed.

        Args:
            corpus: Where the corpus is now, if it has moved; or another corpus to search.
        """
        folder = Path(folder)
        run, own = load_run(folder), OwnParts.of({"encoder": encoder, **parts})
        check_own_parts(run, own, folder)
        run = with_ranker(run, own)
        if not (corpus is None or isinstance(corpus, Corpus)):
            corpus = load_corpus(Path(corpus), run.config.data)
        config, checker = run.config, cls()
        checker.config, checker._parts, checker._own = config, own, bound_for(run, own)
        index, checker._corpus = find_index(run, folder, corpus)
        _prepare_devices(config, 0)
        with opening(folder), np.errstate(**_WITHOUT_FLAGS):
            unlabelled = Unlabelled(Searcher(index, config.retrieval), config.vectors)
            unlabelled.restore(run.learned["unlabelled"])
            checker._run = run
            checker._ranker = Ranker(unlabelled, config.ranker, checker._own.features)
            checker._own_ranker = checker._new_own_ranker()
            checker._ranker.restore(run.learned["ranker"])
            has_reader = bool(run.learned["verdict"].part("reader").weights)
            reader = checker._new_reader() if has_reader else None
            checker._classifier = checker._new_classifier(checker.labels, reader)
            checker._classifier.restore(run.learned["verdict"].without("rationales"))
            if (rationales := run.learned["verdict"].part("rationales")).weights:
                checker._finder = RationaleFinder(index.analyzer, reader).restore(rationales)
        return checker

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.run.facts["labels"])

    @property
    def history(self) -> History:
        """For each epoch, the training loss and the scores on held-out training claims."""
        return self.run.history

    @property
    def held_out(self) -> dict[str, Any]:
        """How it scored on training claims that neither taught nor chose it, and on how many."""
        return dict(self.run.facts["held_out"])

    @property
    def run(self) -> Run:
        """All that `save` stores. Its `facts` are the manifest."""
        if self._run is None:
            raise ScratchnetError(_UNLEARNED)
        return self._run

    @property
    def searcher(self) -> Searcher:
        """The first stage of retrieval, with its index."""
        return self._ranker.searcher

    # The steps of `fit`.

    def _learn_without_labels(
        self, data: Dataset, claims: Sequence[Claim], once: "_Once"
    ) -> Unlabelled:
        config = self.config
        index = once(lambda: cached_index(data.corpus, config.text), "index")
        others = once(lambda: [cached_index(c, config.text) for c in data.unlabelled], "others")
        searcher = once(lambda: Searcher(index, config.retrieval), "searcher", config.retrieval)
        near = tuple(claim.text for claim in claims) if config.vectors.nearby else ()
        return once(
            lambda: Unlabelled(searcher, config.vectors, others, near),
            "unlabelled",
            searcher,
            config.vectors,
            near,
        )

    def _fit_ranker(
        self,
        claims: Sequence[Claim],
        unlabelled: Unlabelled,
        checkpoints: Path | None,
        once: "_Once",
    ) -> list[Ranking] | None:
        """Returns each claim's evidence as it is retrieved out of fold, if a ranker was learned."""
        config, devices = self.config, self.config.training.devices

        def fit() -> tuple[Ranker, list[Ranking] | None]:
            unlabelled.searcher.gold(claims)  # refuses ids that the corpus lacks
            ranker = Ranker(unlabelled, config.ranker, self._own.features)
            folds = deal(claims, config.ranker.folds, config.data)
            return ranker, ranker.fit(
                claims, folds, seed=config.seed, devices=devices, checkpoints=checkpoints
            )

        randomness = (config.seed, devices) if config.ranker.network_names else ()
        inputs = (unlabelled, config.ranker, config.data, self._own.features, claims_hash(claims))
        self._ranker, retrieved = once(fit, "ranker", randomness, *inputs)
        self._own_ranker = self._new_own_ranker()
        return retrieved

    def _new_own_ranker(self) -> OwnRanker | None:
        return OwnRanker(self._own.ranker, self.searcher) if self._own.ranker else None

    def _training_cases(
        self, claims: Sequence[Claim], labels: Sequence[str], rankings: list[Ranking] | None
    ) -> tuple[list[Case], str]:
        """The cases, and which evidence they are judged on when they are held out."""
        verdict, source = self.config.verdict, self.config.verdict.evidence
        if source == "auto":
            source = "gold" if are_pairs(claims) else "retrieved"
        log.info("Training on %d claims with %s evidence", len(claims), source)
        gold: list[tuple[Evidence, ...]] = [()] * len(claims)
        if source != "retrieved" or verdict.second_opinion:
            gold = [tuple(Evidence(*one) for one in own) for own in self.searcher.gold(claims)]
        if source == "gold":
            judged = gold
        else:
            rankings = rankings or self._rank([Query(claim.id, claim.text) for claim in claims])
            judged = list(map(self.searcher.evidence, rankings))
        taught = list(map(_mixed, gold, judged)) if source == "mixed" else judged
        # No passage is DISPUTED, so only a learned combination can get that label from stances.
        by_passage = self.config.is_stacked and verdict.stances and verdict.passages == "separate"
        cases = []
        for n, claim in enumerate(claims):
            stances = _stances(claim, labels) if by_passage else ()
            label, gold_texts = labels.index(str(claim.label)), tuple(p.text for p in gold[n])
            cases.append(Case(claim.text, judged[n], label, taught[n], stances, gold_texts))
        return cases, "gold" if source == "gold" else "retrieved"

    def _contrasts(self, count: int, labels: Sequence[str], unlabelled: Unlabelled) -> list[Pair]:
        if not (count and self.config.model.is_network):
            return []
        if not {SUPPORTS, REFUTES} <= set(labels):
            log.info("Contrasts teach SUPPORTS and REFUTES, which are not among the labels")
            return []
        return unlabelled.contrasts(count, self.config.seed)

    def _fit_reader(
        self,
        labels: Sequence[str],
        further: list[Pair],
        unlabelled: Unlabelled,
        checkpoints: Path | None,
        once: "_Once",
    ) -> "Reader | None":
        config, devices = self.config, self.config.training.devices
        count = config.reader.contrasts if config.has_reader else 0
        if not (contrasts := self._contrasts(count, labels, unlabelled)):
            return None

        def fit() -> "Reader":
            return self._new_reader().fit(
                contrasts + further,
                unlabelled,
                seed=config.seed,
                devices=devices,
                checkpoint=_file(checkpoints, "reader.bin"),
            )

        return once(fit, "reader", config.reader, config.seed, devices, value_hash(further))

    def _fit_finder(
        self,
        claims: Sequence[Claim],
        rankings: list[Ranking] | None,
        corpus: Corpus,
        reader: "Reader | None",
    ) -> RationaleFinder | None:
        if not (self.config.verdict.rationales and has_rationales(claims)):
            return None
        rankings = rankings or self._rank([Query(claim.id, claim.text) for claim in claims])
        found = zip(claims, map(self.searcher.evidence, rankings), strict=True)
        cases = [Case(claim.text, evidence) for claim, evidence in found]
        ids = {id for claim in claims for id in claim.evidence} | _passage_ids(cases)
        folds = deal(claims, self.config.verdict.folds, self.config.data)
        finder = RationaleFinder(self.searcher.index.analyzer, reader)
        return finder.fit(claims, cases, corpus.sentences(ids), folds)

    def _new_reader(self) -> "Reader":
        from scratchnet.verdict.reader import Reader

        return Reader(self.searcher.index.analyzer, self.config.reader)

    def _new_classifier(self, labels: Sequence[str], reader: "Reader | None") -> Classifier:
        config = self.config
        # A user's encoder is promised segment ids from 0 to 7.
        marks = config.model.marks and not self._own.encoder
        layout = shared_layout(self.searcher.index.analyzer.config, config.verdict, marks)
        if config.model.kind == "majority":
            return MajorityClassifier(len(labels))
        if config.model.kind == "linear":
            return LinearClassifier(layout, len(labels), config.verdict, config.training)
        from scratchnet.verdict.reader import ReadingClassifier  # only these need JAX
        from scratchnet.verdict.second_opinion import WithSecondOpinion
        from scratchnet.verdict.stacking import StackedClassifier
        from scratchnet.verdict.stances import NetworkClassifier, StanceNetworks

        networks = StanceNetworks(layout, config.model, labels, self._own)
        if config.is_stacked:
            stacked = StackedClassifier(networks, config.verdict, config.training, config.seed)
            return ReadingClassifier(stacked, reader, labels) if reader else stacked
        if config.verdict.second_opinion:
            return WithSecondOpinion(networks, config.verdict, config.training, config.seed)
        return NetworkClassifier(networks, config.verdict.combine, config.training, config.seed)

    # The steps of `predict`.

    def _queries(self, claims: Iterable[Claim | str], evidence: str) -> list[Query]:
        """Labels and gold ids end here. Only the `gold` diagnostic looks the ids up."""
        if evidence not in _SOURCES:
            raise ScratchnetError(f"evidence can't be {evidence!r}. {suggest(evidence, _SOURCES)}")
        if is_file(self._own.ranker) and evidence == "retrieved":
            claims = _with_ids(claims, self._own.ranker)
        listed = as_listed(claims, "evidence" if evidence in ("given", "gold") else "text")
        passages: Sequence[tuple[Passage, ...]] = [()] * len(listed)
        if evidence == "gold":
            passages = self.searcher.gold(listed)
        elif evidence == "given":
            check_given(listed)
            passages = [claim.passages for claim in listed]
        return [Query(c.id, c.text, own) for c, own in zip(listed, passages, strict=True)]

    def _rank(self, queries: Sequence[Query]) -> list[Ranking]:
        if self._own_ranker:
            return self._own_ranker.rank(queries)
        return self._ranker.rank([query.text for query in queries])

    def _cases(self, queries: Sequence[Query], evidence: str) -> list[Case]:
        if evidence == "retrieved":
            found = list(map(self.searcher.evidence, self._rank(queries)))
        else:
            found = [tuple(Evidence(*passage) for passage in q.passages) for q in queries]
        causes = {"retrieved": "No word is in the corpus", "given": "No evidence is given"}
        if self._own_ranker:
            causes["retrieved"] = "The ranker gave no passage"
        bare = [query.id for query, passages in zip(queries, found, strict=True) if not passages]
        if bare and evidence in causes:
            warn(f"{causes[evidence]} for {some(bare)}, so the verdict rests on the claim alone.")
        return [Case(query.text, passages) for query, passages in zip(queries, found, strict=True)]

    def _judged(self, queries: Sequence[Query], cases: Sequence[Case]) -> Predictions:
        labels, predictions = self.labels, Predictions()
        if not cases:
            return predictions
        probabilities, stances = self._classifier.judge(cases)
        require_finite(probabilities, "The verdicts' probabilities")
        marked = self._with_stances(cases, stances)
        for query, passages, row in zip(queries, marked, probabilities, strict=True):
            chances = dict(zip(labels, row.tolist(), strict=True))
            predictions.append(
                Prediction(query.id, query.text, labels[row.argmax()], passages, chances)
            )
        return predictions

    def _with_stances(
        self, cases: Sequence[Case], stances: list[list[str]] | None
    ) -> list[tuple[Evidence, ...]]:
        corpus = self._corpus if self._finder else None
        sentences = corpus.sentences(_passage_ids(cases)) if corpus else {}
        if self._finder and sentences:
            return self._finder.mark(cases, sentences)
        if not stances:
            return [case.evidence for case in cases]
        return [
            tuple(replace(p, stance=side) for p, side in zip(case.evidence, sides, strict=False))
            for case, sides in zip(cases, stances, strict=True)
        ]


class _Once:
    """Keeps a stage under all that it depends on, for the other fits of a study."""

    def __init__(self, shared: dict[Any, Any], data: Dataset, config: Config) -> None:
        self._shared = shared
        self._texts = (config.text, *(corpus.key for corpus in (data.corpus, *data.unlabelled)))

    def __call__(self, make: Callable[[], T], name: str, *depends_on: Any) -> T:
        key = (name, self._texts, *depends_on)
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]  # type: ignore[no-any-return]


def _as_evidence(passage: str | Passage | Evidence, number: int) -> Evidence:
    if isinstance(passage, str):
        return Evidence(f"given-{number}", passage)
    return Evidence(passage.id, passage.text, getattr(passage, "score", None))


def _with_ids(claims: Any, ranker: Path) -> list[Claim]:
    """A text gets an id such as `claim-1`, which the file may well have for another claim."""
    items = [claims] if isinstance(claims, str | Claim) else list(as_claims(claims, "text"))
    if any(isinstance(claim, str) for claim in items):
        raise ScratchnetError(
            f"{ranker} knows claims by their ids, so it can't rank for a text alone. "
            "Give a file of claims, or a function as the ranker."
        )
    return items  # type: ignore[return-value]


def _passage_ids(cases: Sequence[Case]) -> set[str]:
    return {passage.id for case in cases for passage in case.evidence}


def _file(checkpoints: Path | None, name: str) -> Path | None:
    return checkpoints / name if checkpoints else None


def _stances(claim: Claim, labels: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """The text and label of each passage that has a label of its own."""
    if not claim.stances:
        return ()
    sides = zip(claim.passages, claim.stances, strict=True)
    return tuple((passage.text, labels.index(side)) for passage, side in sides if side in labels)


def _mixed(gold: Sequence[Evidence], retrieved: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Gold first, but as many as were retrieved and without scores, so that the number of gold
    passages can't give the label away."""
    passages = {passage.id: Evidence(passage.id, passage.text) for passage in (*gold, *retrieved)}
    return tuple(passages.values())[: len(retrieved)]


def _prepare_devices(config: Config, count: int) -> None:
    if config.has_network:
        from scratchnet.training.devices import prepare_devices

        prepare_devices(count)
