"""FactChecker: the whole pipeline. Read `_fit` and `predict`; each step is a call into a folder."""

import contextlib
import functools
import os
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from scratchnet.config.own import OwnParts, is_file
from scratchnet.config.presets import Config
from scratchnet.data.checks import lack_labels, training_labels
from scratchnet.data.claims import as_listed
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset, EvidenceSource, evidence_for
from scratchnet.data.files.manifests import opening
from scratchnet.data.files.outputs import Output
from scratchnet.data.further import further_pairs
from scratchnet.data.labels import STANCES
from scratchnet.data.records import Claim, Evidence, Passage, Prediction, Predictions
from scratchnet.data.seen import Seen, marked_as_seen
from scratchnet.data.splits import nested_sample
from scratchnet.learned import History, Learned
from scratchnet.messages import ScratchnetError, ScratchnetWarning, warn
from scratchnet.once import Once
from scratchnet.progress import Callback, log, showing_progress, watched_by
from scratchnet.retrieval.retriever import Retriever
from scratchnet.retrieval.searcher import Searcher
from scratchnet.store.corpus import RunCorpus
from scratchnet.store.describing import (
    conditions,
    describe_data,
    dev_hashes,
    seen_claims,
    training_cost,
)
from scratchnet.store.lineage import ancestor_of, first_weights, lineage, starting_config
from scratchnet.store.loading import open_run
from scratchnet.store.manifest import Manifest
from scratchnet.store.migrations import builder_of
from scratchnet.store.own_parts import bound_for, check_own_parts
from scratchnet.store.run import Run, model_name, run_evidence, save_run
from scratchnet.unlabelled.knowledge import Unlabelled, unlabelled_of
from scratchnet.verdict.abstaining import Abstention
from scratchnet.verdict.advice import usable_data, warn_of_waste
from scratchnet.verdict.builder import Builder
from scratchnet.verdict.cases import Case, as_evidence
from scratchnet.verdict.explanation import Explanation, explain
from scratchnet.verdict.groups import SeedGroup
from scratchnet.verdict.holding_out import reserve
from scratchnet.verdict.judge import Judge
from scratchnet.verdict.learner import AttentionMap
from scratchnet.verdict.sources import Source, cases_for, with_ids
from scratchnet.verdict.stance_training import StanceTrainer

# Some BLAS kernels raise floating-point flags over finite products. Results are checked instead.
_WITHOUT_FLAGS: Any = {"divide": "ignore", "over": "ignore", "invalid": "ignore"}


class FactChecker:
    """Finds evidence for a claim and gives a verdict.

    Args:
        config: From `load_config`; the default preset if left out.
        model: A Flax module class of your own, which gets claim and passage apart and gives logits.
            It and the other parts are described in docs/own-parts.md.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        model: Any = None,
        encoder: Any = None,
        head: Any = None,
        loss: Any = None,
        optimizer: Any = None,
        features: Any = None,
        ranker: Any = None,
    ) -> None:
        self._parts = OwnParts(model, encoder, head, loss, optimizer, features, ranker)
        self.config = (config or Config()).with_parts(self._parts)
        self._has_config = config is not None
        self._run: Run | None = None
        self._stored: RunCorpus
        self._evidence: EvidenceSource | None = None  # what naming a corpus asks for

    def __repr__(self) -> str:
        if self._run is None:
            return f"<FactChecker: {self.name}, not trained yet>"
        return f"<FactChecker: {self._run.summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        """For pickle and copy: what a run stores, from which the parts are made again."""
        return {k: v for k, v in vars(self).items() if k not in ("_judge", "_retriever")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._run:
            self._restore()

    def fit(
        self,
        data: Dataset,
        *,
        start_from: str | os.PathLike[str] | None = None,
        checkpoints: Path | None = None,
        shared: dict[Any, Any] | None = None,
        callback: Callback | None = None,
        progress: bool = True,
    ) -> Self:
        """Learn from the `train` split. No other split is read.

        Args:
            start_from: A run whose vocabulary and networks to start from. A checker that was made
                without a config takes that run's, with a gentle schedule.
            checkpoints: A folder to save to now and then, and to continue from.
            shared: Give several fits the same dict, and they do common work only once. None of
                them then warns of keys or data that only another one uses.
            callback: Gets a dict of measures after each step and each epoch of each network.
            progress: Show it, in a terminal or a notebook.
        """
        if start_from and self._has_config:
            folder = str(Path(start_from).resolve())
            self.config = self.config.override({"training.start_from": folder})
        elif start_from:
            self.config = starting_config(start_from, {}).with_parts(self._parts)
        if self._run:  # which may have been loaded without the parts that only training needs
            check_own_parts(self._run, self._parts, Path("This checker"), to_train=True)
            self.config = self.config.with_parts(self._parts)
        if shared is None:
            warn_of_waste([self.config], data, [self._parts])
        data = usable_data(self.config, data)
        for corpus in (data.corpus, *data.unlabelled) if shared is None else ():
            corpus.notice_changes()
        with showing_progress(progress), watched_by(callback), np.errstate(**_WITHOUT_FLAGS):
            self._fit(data, Path(checkpoints) if checkpoints else None, shared)
        return self

    def _fit(self, data: Dataset, checkpoints: Path | None, shared: dict[Any, Any] | None) -> None:
        config, start = self.config, time.perf_counter()
        size, sample_seed = config.data.train_size, config.sampling.split_seed
        claims = nested_sample(data.split("train"), size, sample_seed)
        where = str(data.files[0] if data.files else "The training claims")
        learns_labels = not (config.model.is_network and lack_labels(claims, where))
        labels = training_labels(claims, where) if learns_labels else STANCES
        ancestor = ancestor_of(config, self._parts)
        inherited = ancestor.seen if ancestor else Seen()
        seen = seen_claims(claims, data, ancestor)
        if known := inherited.among(claims).sum():
            log.info("%d claims are not held out, since an ancestor learned from them", known)
        reserved: list[Claim] = []
        if learns_labels:
            claims, reserved = reserve(claims, inherited.among(claims), config)
        self._run = None  # a fit that fails must not leave half of an earlier one usable
        _prepare_devices(config, config.training.devices)
        once = Once(shared, config.text, *(one.key for one in (data.corpus, *data.unlabelled)))
        group = (shared or {}).get(SeedGroup) or SeedGroup([config.streams])
        # A study's seeds share the parts, and so the code that is compiled for them.
        identities = tuple(map(id, self._parts))
        own = once(lambda: self._parts.bound(config.own), "own parts", identities, config.own)

        unlabelled = unlabelled_of(data, claims, config, once)
        self._retriever = Retriever(unlabelled, config, own)
        self._retriever.fit(claims, checkpoints, once)
        index = unlabelled.searcher.index
        builder = Builder(config, labels, index.tokenizer, own, learns_labels)
        self._judge = Judge(builder, lambda: data.corpus)
        first, pairs = first_weights(ancestor), further_pairs(data, labels)
        history, held_out = self._judge.fit(
            claims,
            self._retriever,
            StanceTrainer(unlabelled, config.streams, group, checkpoints, first, pairs),
            is_seen=inherited.among(claims),
            reserved=len(reserved),
            once=once,
        )
        bounds = None
        if reserved:
            evidence = evidence_for(reserved, data.stated_evidence)
            with warnings.catch_warnings(action="ignore", category=ScratchnetWarning):
                cases = cases_for(reserved, evidence, lambda: self._retriever)
            scores, bounds = self._judge.test(reserved, list(cases.values()), evidence)
            held_out = held_out if config.is_stacked else scores  # stacking has scored every claim

        learned = self._retriever.learned() | {"verdict": self._judge.learned()}
        manifest = Manifest(
            labels=list(labels),
            learns_labels=learns_labels,
            held_out=held_out,
            reserved=bounds,
            ancestors=lineage(config, ancestor),
            seed=config.seed,
            seed_batching=group.sizes.get(config.streams, 1),
            own_parts=self._parts.names,
            stemmer=index.tokenizer.identity(),
            tokenizer=index.tokenizer,
            data=describe_data(data, index, self._parts),
            **conditions(config.training, config.has_network),
            cost=training_cost(Learned.of(learned), start),
        )
        self._run = Run(config, learned, history, seen, manifest, dev_hashes(data))
        self._stored = RunCorpus(self._run, None if data.corpus.path else data.corpus)

    @np.errstate(**_WITHOUT_FLAGS)
    def predict(
        self,
        claims: Iterable[Claim | str],
        *,
        evidence: Source | None = None,
        abstain: float | None = None,
    ) -> Predictions:
        """A verdict, probabilities and passages for each claim.

        Claims whose rows hold their evidence are judged by it, and for all others it is retrieved.
        `evidence` can ask for `given` or `retrieved`, or for the diagnostics `gold` (only passages
        that take a side) and `none` (the claim alone).
        With `abstain`, a claim gets a label only where the error is shown to stay under that risk.
        """
        self._require_trained()
        if evidence in (None, "retrieved") and is_file(self._parts.ranker):
            claims = with_ids(claims, self._parts.ranker)
        listed = as_listed(claims, "text" if evidence in ("retrieved", "none") else "evidence")
        evidence = evidence or self.evidence_for(listed)
        cases = cases_for(listed, evidence, lambda: self._retriever)
        predictions = marked_as_seen(self._judge.predictions(cases), listed, self.run.seen)
        abstention = self._abstention(abstain, evidence)
        return Predictions(map(abstention, predictions) if abstention else predictions)

    def evidence_for(self, claims: Sequence[Claim], *asked: str | None) -> EvidenceSource:
        """Whether it judges these claims on `given` or on `retrieved` evidence."""
        return run_evidence(self.run, claims, *asked, self._evidence)

    def abstention(self, risk: float, evidence: str) -> Abstention:
        """The threshold that keeps the error under `risk` on this kind of evidence, if any does."""
        reserved, data = self.run.manifest.reserved, self.run.manifest.data
        is_retrieved = evidence == "retrieved" and reserved
        if is_retrieved and self.searcher.index.content_hash != data.passages_sha256:
            evidence = "another corpus's"
        return Abstention.of(reserved, risk, evidence)

    def check(
        self,
        claim: str,
        passages: str | Sequence[str] | None = None,
        *,
        abstain: float | None = None,
    ) -> Prediction:
        """`predict` for one claim. With `passages` it is judged by those alone."""
        if passages is None:
            return self.predict([claim], abstain=abstain)[0]
        [listed], given = as_listed([claim], "text"), as_evidence(passages)
        with_them = replace(listed, passages=tuple(Passage(p.id, p.text) for p in given))
        return self.predict([with_them], evidence="given", abstain=abstain)[0]

    @np.errstate(**_WITHOUT_FLAGS)
    def explain(
        self,
        claim: str | Claim,
        passages: Sequence[str | Passage | Evidence] | None = None,
        *,
        abstain: float | None = None,
    ) -> Explanation:
        """A verdict, and how much of it came from each passage and from the claim's wording.

        Args:
            claim: A text or a `Claim`, whose evidence is chosen as in `predict`.
            passages: Passages to judge by instead.
        """
        cases, evidence = self._one_case(claim, passages)
        abstention = self._abstention(abstain, evidence)
        [prediction] = self._judge.predictions(cases)
        why = explain(prediction, self._judge)
        return replace(why, prediction=abstention(prediction)) if abstention else why

    @np.errstate(**_WITHOUT_FLAGS)
    def attention(self, claim: str | Claim) -> list[AttentionMap]:
        """The stems and attention weights of each input that a network reads for this claim.
        Its passages are chosen as in `explain`."""
        [case] = self._one_case(claim, None)[0].values()
        if maps := self._judge.ensemble.attention(case):
            return maps
        raise ScratchnetError(f"A {self.name} model has no attention weights.")

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        output = Output(Path(folder), overwrite, "run")
        output.check()
        save_run(self.run, output, self._judge.corpus())

    def forget_corpus(self) -> None:
        """Let go of the corpus, so that no pickle or saved run has its text. The checker then
        judges only given evidence."""
        manifest = self.run.manifest
        data = msgspec.structs.replace(manifest.data, corpus=None, corpus_sha256="")
        self._run = replace(self.run, manifest=msgspec.structs.replace(manifest, data=data))
        self._stored = RunCorpus(replace(self._run, folder=None))
        vars(self).pop("_retriever", None)
        self._restore()

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        corpus: str | os.PathLike[str] | Corpus | None = None,
        **parts: Any,
    ) -> Self:
        """Open a saved run. Nothing in it is executed, so any parts of your own must be passed.

        Args:
            corpus: Where the corpus is now, if it has moved; or another corpus to search. Evidence
                is then retrieved, even for claims that bring their own.
        """
        checker = cls()
        checker._parts = OwnParts.of(parts)
        checker._run, checker._stored = open_run(Path(folder), corpus, checker._parts)
        checker.config = checker._run.config
        checker._restore()
        if corpus is not None:
            checker._evidence = "retrieved"
            _ = checker._retriever  # so that a wrong corpus is refused at once
        return checker

    def _restore(self) -> None:
        """Make the verdict's parts from the run."""
        run, manifest, stored = self.run, self.run.manifest, self._stored
        _prepare_devices(run.config, 0)
        own = bound_for(run, self._parts)
        with opening(run.folder or Path()), np.errstate(**_WITHOUT_FLAGS):
            builder = builder_of(run.config, manifest, own)
            self._judge = Judge(builder, lambda: stored.corpus)
            self._judge.restore(run.learned["verdict"])

    @functools.cached_property
    def _retriever(self) -> Retriever:
        """Of a loaded run, made when evidence is first retrieved."""
        config, index = self.run.config, self._stored.index()
        with opening(self.run.folder or Path()), np.errstate(**_WITHOUT_FLAGS):
            unlabelled = Unlabelled(Searcher(index, config.retrieval), config.vectors)
            retriever = Retriever(unlabelled, config, self._judge.builder.own)
            retriever.restore(self.run.learned)
        return retriever

    @property
    def name(self) -> str:
        """The kind of model, or the name of your own."""
        return model_name(self.config, self._parts.names)

    @property
    def can_settle(self) -> bool:
        """Whether it has a referee, which alone can tell that a passage settles a claim."""
        self._require_trained()
        return self._judge.override is not None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.run.manifest.labels)

    @property
    def history(self) -> History:
        """For each epoch, the training loss and the scores on held-out training claims."""
        return self.run.history

    @property
    def held_out(self) -> dict[str, Any]:
        """How it scored on training claims that neither taught nor chose it, and on how many."""
        return dict(msgspec.to_builtins(self.run.manifest.held_out))

    @property
    def run(self) -> Run:
        """All that `save` stores."""
        return self._require_trained()

    @property
    def searcher(self) -> Searcher:
        """The first stage of retrieval, with its index."""
        self._require_trained()
        return self._retriever.searcher

    def _require_trained(self) -> Run:
        if self._run is None:
            raise ScratchnetError("This FactChecker has not learned yet. Call fit, or use load.")
        return self._run

    def _abstention(self, risk: float | None, evidence: str) -> Abstention | None:
        abstention = None if risk is None else self.abstention(risk, evidence)
        if abstention and abstention.threshold is None:
            warn(abstention.note)
        return abstention

    def _one_case(
        self, claim: str | Claim, passages: Sequence[str | Passage | Evidence] | None
    ) -> tuple[dict[str, Case], EvidenceSource]:
        self._require_trained()
        [listed] = as_listed([claim], "text")
        if passages is None and self.evidence_for([listed]) == "given":
            passages = listed.passages
        if passages is not None:
            return {
                listed.id: Case(listed.text, tuple(map(self._as_found, as_evidence(passages))))
            }, "given"
        if is_file(self._parts.ranker):
            with_ids([claim], self._parts.ranker)
        return cases_for([listed], "retrieved", lambda: self._retriever), "retrieved"

    def _as_found(self, passage: Evidence) -> Evidence:
        """A retrieved passage keeps its score only while it has the corpus's text."""
        if passage.score is not None:
            with contextlib.suppress(ScratchnetError):  # the corpus may be gone
                index = self.searcher.index
                if (row := index.ids.find(passage.id)) is not None and index.texts[
                    row
                ] == passage.text:
                    return index.evidence(row, passage.score)
        return Evidence(passage.id, passage.text)


def _prepare_devices(config: Config, count: int) -> None:
    if config.has_network:
        from scratchnet.devices import prepare_devices

        prepare_devices(count)
