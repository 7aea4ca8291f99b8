"""FactChecker: the whole pipeline. Read `_fit` and `predict`; each step is a call into a folder."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.checks import lack_labels, training_labels
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.further import further_pairs
from scratchnet.data.labels import STANCES
from scratchnet.data.records import Claim, Evidence, Passage, Prediction, Predictions
from scratchnet.data.splits import nested_sample, warn_if_seen
from scratchnet.files.manifests import opening
from scratchnet.files.outputs import Output
from scratchnet.messages import ScratchnetError, warn
from scratchnet.models.learned import History, Learned
from scratchnet.once import Once
from scratchnet.progress import Callback, showing_progress, watched_by
from scratchnet.ranking.retriever import Retriever
from scratchnet.search.searcher import Searcher
from scratchnet.store.lineage import ancestor_of, lineage, starting_config
from scratchnet.store.loading import open_run
from scratchnet.store.manifest import describe_training, seen_claims
from scratchnet.store.own_parts import bound_for, check_own_parts
from scratchnet.store.run import Run, save_run
from scratchnet.training.groups import SeedGroup
from scratchnet.unlabelled.knowledge import Unlabelled, unlabelled_of
from scratchnet.verdict.abstaining import Abstention
from scratchnet.verdict.advice import usable_data, warn_of_waste
from scratchnet.verdict.cases import Case, as_evidence
from scratchnet.verdict.explanation import Explanation, explain
from scratchnet.verdict.judge import Judge
from scratchnet.verdict.opinion import AttentionMap
from scratchnet.verdict.plan import Plan
from scratchnet.verdict.sources import Source, cases_for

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
        self._has_config = config is not None
        self._run: Run | None = None

    def __repr__(self) -> str:
        if self._run is None:
            return f"<FactChecker: {self.config.model.kind}, not trained yet>"
        return f"<FactChecker: {self._run.summary()}>"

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
        if ancestor:
            warn_if_seen(claims, ancestor.seen, "new claims")
        self._run = None  # a fit that fails must not leave half of an earlier one usable
        _prepare_devices(config, config.training.devices)
        once = Once(shared, config.text, *(one.key for one in (data.corpus, *data.unlabelled)))
        group = (shared or {}).get(SeedGroup)
        # A study's seeds share the parts, and so the code that is compiled for them.
        own = once(lambda: self._parts.bound(config.own), "own", *map(id, self._parts), config.own)

        unlabelled = unlabelled_of(data, claims, config, once)
        self._retriever = Retriever(unlabelled, config, own)
        self._retriever.fit(claims, checkpoints, once)
        index = unlabelled.searcher.index
        self._judge = Judge(Plan(config, labels, index.analyzer, own, learns_labels), data.corpus)
        history, of_held_out = self._judge.fit(
            claims,
            self._retriever,
            further_pairs(data, labels),
            inherited=ancestor.learned["verdict"] if ancestor else Learned(),
            checkpoints=checkpoints,
            group=group,
            once=once,
        )

        learned = self._retriever.learned() | {"verdict": self._judge.learned()}
        facts = {
            "labels": labels,
            "learns_labels": learns_labels,
            **of_held_out,
            "ancestors": lineage(config, ancestor),
            "seed_batching": group.sizes.get(config.streams, 1) if group else 1,
            **describe_training(config, data, index, self._parts, learned, start),
        }
        self._run = Run(config, learned, history, seen_claims(claims, data, ancestor), facts)

    @np.errstate(**_WITHOUT_FLAGS)
    def predict(
        self,
        claims: Iterable[Claim | str],
        *,
        evidence: Source = "retrieved",
        abstain: float | None = None,
    ) -> list[Prediction]:
        """A verdict, probabilities and passages for each claim.

        `given` judges the passages that came with each claim instead of retrieving. `gold` (only
        those that take a side) and `none` (the claim alone) are diagnostics.
        With `abstain`, a claim gets a label only where the error is shown to stay under that risk.
        """
        abstention = self._abstention(abstain)
        predictions = self._judge.predictions(cases_for(claims, evidence, self._retriever))
        return Predictions(map(abstention, predictions)) if abstention else predictions

    def check(self, claim: str, *, abstain: float | None = None) -> Prediction:
        """`predict` for one claim."""
        return self.predict([claim], abstain=abstain)[0]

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
            claim: A `Claim` that has passages is judged by them; any other by retrieved ones.
            passages: Passages to judge by instead.
        """
        abstention = self._abstention(abstain)
        [prediction] = self._judge.predictions(self._one_case(claim, passages))
        why = explain(prediction, self._judge)
        return replace(why, prediction=abstention(prediction)) if abstention else why

    @np.errstate(**_WITHOUT_FLAGS)
    def attention(self, claim: str | Claim) -> list[AttentionMap]:
        """The stems and attention weights of each input that a network reads for this claim.
        Its passages are chosen as in `explain`."""
        [case] = self._one_case(claim, None).values()
        if maps := self._judge.panel.attention(case):
            return maps
        raise ScratchnetError(f"A {self.config.model.kind} model has no attention weights.")

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        output = Output(Path(folder), overwrite, "run")
        output.check()
        save_run(self.run, output, self._judge.corpus)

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
        checker = cls()
        checker._parts = OwnParts.of({"encoder": encoder, **parts})
        run, index, found_corpus = open_run(Path(folder), corpus, checker._parts)
        config, own = run.config, bound_for(run, checker._parts)
        checker.config, checker._run = config, run
        _prepare_devices(config, 0)
        with opening(Path(folder)), np.errstate(**_WITHOUT_FLAGS):
            unlabelled = Unlabelled(Searcher(index, config.retrieval), config.vectors)
            checker._retriever = Retriever(unlabelled, config, own)
            checker._retriever.restore(run.learned)
            plan = Plan(config, checker.labels, index.analyzer, own, run.facts["learns_labels"])
            checker._judge = Judge(plan, found_corpus)
            checker._judge.restore(run.learned["verdict"])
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

    def _abstention(self, risk: float | None) -> Abstention | None:
        facts = self._require_trained().facts
        abstention = None if risk is None else Abstention.of(facts, risk)
        if abstention and abstention.threshold is None:
            warn(abstention.note)
        return abstention

    def _one_case(
        self, claim: str | Claim, passages: Sequence[str | Passage | Evidence] | None
    ) -> dict[str, Case]:
        self._require_trained()
        if passages is None and isinstance(claim, Claim) and claim.passages:
            passages = claim.passages
        if passages is None:
            return cases_for([claim], "retrieved", self._retriever)
        alone = cases_for([claim], "none", self._retriever)
        return {id: Case(case.claim, as_evidence(passages)) for id, case in alone.items()}


def _prepare_devices(config: Config, count: int) -> None:
    if config.has_network:
        from scratchnet.training.devices import prepare_devices

        prepare_devices(count)
