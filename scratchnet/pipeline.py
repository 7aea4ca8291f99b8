"""FactChecker: retrieval and verdict as one model, to fit, use, save and load."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from scratchnet import runs, stages, storage
from scratchnet.config import Config
from scratchnet.data.checks import training_labels
from scratchnet.data.claims import check_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.costs import peak_memory
from scratchnet.data.dataset import Dataset, load_corpus
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import claim_hash
from scratchnet.errors import ScratchnetError, some, suggest, warn
from scratchnet.training.learned import Learned
from scratchnet.verdict.base import Case

if TYPE_CHECKING:
    from scratchnet.models.encoder import EncoderClass
    from scratchnet.verdict.stances import AttentionMap

_SOURCES = ("retrieved", "given", "gold", "none")


class FactChecker:
    """Finds evidence for a claim and gives a verdict.

    Args:
        config: From `load_config`; the default preset if left out.
        encoder: A Flax module class of your own, to use in place of the built-in network.
    """

    def __init__(
        self, config: Config | None = None, *, encoder: "EncoderClass | None" = None
    ) -> None:
        self.config, self._encoder = config or Config(), encoder
        self._run: runs.Run | None = None
        self._corpus: Corpus | None = None
        if encoder and not self.config.model.is_network:
            raise ScratchnetError(f"model.kind {self.config.model.kind} has no encoder to replace.")

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._fitted.facts["labels"])

    @property
    def history(self) -> list[dict[str, float]]:
        """For each epoch, the training loss and the scores on held-out training claims."""
        return self._fitted.history

    @property
    def held_out(self) -> dict[str, Any]:
        """How it scored on training claims that it had not learned from, and on how many."""
        return dict(self._fitted.facts["held_out"])

    def fit(
        self,
        data: Dataset,
        *,
        checkpoints: Path | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> Self:
        """Learn from the `train` split. No other split is read.

        Args:
            checkpoints: A folder to save to after each epoch, and to continue from.
            shared: Give several fits the same dict, and they do common work only once.
        """
        config, start, claims = self.config, time.perf_counter(), data.split("train")
        labels = training_labels(
            claims, str(data.files[0] if data.files else "The training claims")
        )
        stages.prepare_devices(config, config.training.devices)
        retriever, unlabelled = stages.fit_retriever(
            config, data.corpus, claims, checkpoints, {} if shared is None else shared
        )
        cases, judged_on = stages.training_cases(config, claims, labels, retriever)
        classifier = stages.new_classifier(config, retriever.index, len(labels), self._encoder)
        history, held_out = classifier.fit(cases, unlabelled, checkpoints)
        learned = {
            "verdict": classifier.learned(),
            "ranker": retriever.ranker.learned() if retriever.ranker else Learned(),
        }
        facts = {
            "labels": labels,
            "seed": config.seed,
            "seed_batching": 1,  # seeds share compiled code, but are never vmapped together
            "encoder": getattr(self._encoder, "__qualname__", "own") if self._encoder else None,
            "stemmer": retriever.index.analyzer.identity(),
            "data": runs.describe_data(data, retriever.index)
            | {"claims_sha256": storage.value_hash(claims)},
            "held_out": held_out | {"evidence": judged_on},
            "versions": runs.versions(),
            "hardware": runs.hardware(config.training, config.has_network),
            "cost": {
                "parameters": Learned.of(learned).parameters,
                "training_seconds": round(time.perf_counter() - start, 2),
                "peak_memory_bytes": peak_memory(),
            },
        }
        seen = sorted({claim_hash(claim) for claim in claims})
        self._run, self._corpus = runs.Run(config, learned, history, seen, facts), data.corpus
        self._retriever, self._classifier = retriever, classifier
        return self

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
        labels, items = self.labels, [claims] if isinstance(claims, str | Claim) else claims
        listed = [
            Claim(f"claim-{n}", c) if isinstance(c, str) else c for n, c in enumerate(items, 1)
        ]
        check_claims(listed)
        if evidence not in _SOURCES:
            raise ScratchnetError(f"evidence can't be {evidence!r}. {suggest(evidence, _SOURCES)}")
        if not listed:
            return []
        found = list(zip(listed, self._retriever.passages(listed, evidence), strict=True))
        bare = [claim.id for claim, passages in found if not passages]
        if evidence == "given" and len(bare) == len(listed):
            raise ScratchnetError(
                "No claim comes with evidence. Name it with --data.evidence-column."
            )
        if bare and evidence in ("retrieved", "given"):
            cause = (
                "No word is in the corpus" if evidence == "retrieved" else "No evidence is given"
            )
            warn(f"{cause} for {some(bare)}, so the verdict rests on the claim alone.")
        rows, stances = self._classifier.judge([Case(c.text, passages) for c, passages in found])
        if stances and self.config.verdict.passages == "separate":
            found = [
                (
                    claim,
                    tuple(
                        replace(p, stance=labels[s.argmax()])
                        for p, s in zip(passages, own, strict=False)
                    ),
                )
                for (claim, passages), own in zip(found, stances, strict=True)
            ]
        return [
            Prediction(
                claim.id,
                claim.text,
                labels[row.argmax()],
                passages,
                dict(zip(labels, row.tolist(), strict=True)),
            )
            for (claim, passages), row in zip(found, rows, strict=True)
        ]

    def check(self, claim: str) -> Prediction:
        """`predict` for one claim."""
        return self.predict([claim])[0]

    def attention(self, claim: str) -> "list[AttentionMap]":
        """The stems and attention weights of each input that the network reads for this claim."""
        evidence = self.check(claim).evidence
        if not hasattr(self._classifier, "attention"):
            raise ScratchnetError(f"A {self.config.model.kind} model has no attention weights.")
        return self._classifier.attention(Case(claim, evidence))  # type: ignore[no-any-return]

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        storage.check_target(Path(folder), overwrite=overwrite, kind="run")
        runs.save_run(self._fitted, Path(folder), self._corpus)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        corpus: str | os.PathLike[str] | Corpus | None = None,
        encoder: "EncoderClass | None" = None,
    ) -> Self:
        """Open a saved run. Nothing in it is executed, so an encoder of your own must be passed.

        Args:
            corpus: Where the corpus is now, if it has moved; or another corpus to search.
        """
        run = runs.load_run(Path(folder))
        if run.facts["encoder"] and not encoder:
            raise ScratchnetError(
                f"{folder} was trained with the encoder {run.facts['encoder']}. "
                "Load it in Python: FactChecker.load(folder, encoder=that_class)."
            )
        checker = cls(run.config, encoder=encoder)
        given = (
            corpus if corpus is None or isinstance(corpus, Corpus) else load_corpus(Path(corpus))
        )
        index, checker._corpus = runs.find_index(run, Path(folder), given)
        stages.prepare_devices(config := run.config, 0)
        checker._run, checker._retriever = run, stages.load_retriever(run, index)
        checker._classifier = stages.new_classifier(config, index, len(checker.labels), encoder)
        checker._classifier.restore(run.learned["verdict"])
        return checker

    @property
    def _fitted(self) -> runs.Run:
        if self._run is None:
            raise ScratchnetError("This FactChecker has not learned yet. Call fit, or use load.")
        return self._run
