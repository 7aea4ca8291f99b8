"""Builds the stages of a FactChecker from its config."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from scratchnet import storage
from scratchnet.config import Config
from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Claim
from scratchnet.data.splits import inner_folds, split_off
from scratchnet.progress import log
from scratchnet.retrieval.cooccurrence import stem_vectors
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.retrieval.retriever import Retriever
from scratchnet.retrieval.search import Searcher
from scratchnet.runs import Run
from scratchnet.text.layout import Layout
from scratchnet.text.vectors import StemVectors, Unlabelled
from scratchnet.verdict.base import Case, Classifier
from scratchnet.verdict.baselines import LinearClassifier, MajorityClassifier

if TYPE_CHECKING:
    from scratchnet.models.encoder import EncoderClass
    from scratchnet.retrieval.ranker import Ranker

T = TypeVar("T")


def prepare_devices(config: Config, count: int) -> None:
    if config.has_network:
        from scratchnet.training import devices

        devices.prepare(count)


def fit_retriever(
    config: Config,
    corpus: Corpus,
    claims: Sequence[Claim],
    checkpoints: Path | None,
    shared: dict[Any, Any],
) -> tuple[Retriever, Unlabelled]:
    """Each stage is kept in `shared` under all that it depends on."""

    def once(make: Callable[[], T], *key: Any) -> T:
        if (key := (corpus.sha256, config.text, *key)) not in shared:
            shared[key] = make()
        return shared[key]  # type: ignore[no-any-return]

    index = once(lambda: cached_index(corpus, config.text))
    searcher = once(lambda: Searcher(index, config.retrieval), config.retrieval)

    @functools.cache
    def nearby() -> list[list[str]]:
        return [[index.texts[row] for row in searcher.candidates(c.text).rows] for c in claims]

    def vectors() -> StemVectors:
        texts = tuple(claim.text for claim in claims) if config.vectors.nearby else ()
        key = config.vectors, config.retrieval, texts
        return once(lambda: stem_vectors(searcher.bm25, config.vectors, texts), key)

    unlabelled = Unlabelled(vectors, nearby)

    def fit() -> Retriever:
        retriever = Retriever(searcher, _new_ranker(config, searcher, once))
        retriever.check_gold(claims)
        retriever.fit(claims, unlabelled, config.data.split_seed, checkpoints)
        return retriever

    settings = config.retrieval, config.vectors, config.ranker, config.data.split_seed
    randomness = (config.seed, config.training.devices) if config.ranker.network_names else ()
    return once(fit, settings, randomness, storage.value_hash(claims)), unlabelled


def load_retriever(run: Run, index: Index) -> Retriever:
    searcher, learned = Searcher(index, run.config.retrieval), run.learned["ranker"]
    if ranker := _new_ranker(run.config, searcher) if learned.weights else None:
        ranker.restore(learned)
    return Retriever(searcher, ranker)


def _new_ranker(
    config: Config, searcher: Searcher, once: Callable[..., Any] = lambda make, *_: make()
) -> "Ranker | None":
    if config.ranker.kind == "none":
        return None
    from scratchnet.retrieval.bags import Reader
    from scratchnet.retrieval.ranker import Ranker

    # The folds of a study read the same passages, which is most of a ranker's work.
    def reader(index: Index, vectors: StemVectors) -> Any:
        return once(lambda: Reader(index, vectors), vectors)

    return Ranker(
        searcher,
        config.ranker,
        seed=config.seed,
        devices=config.training.devices,
        new_reader=reader,
    )


def training_cases(
    config: Config, claims: Sequence[Claim], labels: Sequence[str], retriever: Retriever
) -> tuple[list[Case], str]:
    """The cases, and which evidence they are judged on when held out."""
    source, seed = _training_evidence(config, claims), config.data.split_seed
    log.info("Training on %d claims with %s evidence", len(claims), source)
    # Held-out claims are judged as in use, unless the model is meant for gold.
    judged_on = "gold" if source == "gold" else "retrieved"
    passages = {name: retriever.training_passages(claims, name) for name in {source, judged_on}}
    if config.is_stacked:
        folds = inner_folds(claims, config.verdict.folds, seed).tolist()
    else:
        held_out = {claim.id for claim in split_off(claims, config.training.held_out, seed)[1]}
        folds = [int(claim.id in held_out) for claim in claims]
    # No passage is DISPUTED, so only a learned combination can get that label from their stances.
    labelled = config.is_stacked and config.verdict.stances and config.verdict.passages != "joined"

    def case(n: int, claim: Claim) -> Case:
        pairs = zip(claim.passages, claim.stances if labelled else (), strict=False)
        stances = tuple((p.text, labels.index(stance)) for p, stance in pairs if stance in labels)
        label = labels.index(str(claim.label))
        return Case(
            claim.text, passages[judged_on][n], label, folds[n], passages[source][n], stances
        )

    return [case(n, claim) for n, claim in enumerate(claims)], judged_on


def _training_evidence(config: Config, claims: Sequence[Claim]) -> str:
    if config.verdict.evidence != "auto":
        return config.verdict.evidence
    # In a table all of a row's texts are its evidence, and its label is about those texts.
    is_table = all(len(claim.evidence) == len(claim.passages) for claim in claims)
    return "gold" if is_table and any(claim.passages for claim in claims) else "retrieved"


def new_classifier(
    config: Config, index: Index, classes: int, encoder: "EncoderClass | None"
) -> Classifier:
    layout = Layout(index.analyzer, config.verdict)
    if config.model.kind == "majority":
        return MajorityClassifier(classes)
    if config.model.kind == "linear":
        return LinearClassifier(layout, classes, config.verdict, config.training)
    from scratchnet.training.networks import Networks
    from scratchnet.verdict.neural import NeuralClassifier
    from scratchnet.verdict.stacked import StackedClassifier

    networks = Networks(layout, config.model, config.training, classes, encoder)
    kind = StackedClassifier if config.is_stacked else NeuralClassifier
    return kind(networks, config.verdict, config.seed)
