"""FactChecker: retrieval and verdict as one model, to fit, use, save and load."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from scratchnet import runs, storage
from scratchnet.config import Config
from scratchnet.data.checks import training_labels
from scratchnet.data.claims import check_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset, load_corpus
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import claim_hash, split_off
from scratchnet.errors import ScratchnetError, some, suggest, warn
from scratchnet.progress import log
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.retriever import Retriever
from scratchnet.verdict.base import Case, Classifier
from scratchnet.verdict.baselines import LinearClassifier, MajorityClassifier
from scratchnet.verdict.inputs import Layout

if TYPE_CHECKING:
    from scratchnet.models.encoder import EncoderClass
    from scratchnet.verdict.neural import AttentionMap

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

    def fit(
        self,
        data: Dataset,
        *,
        checkpoint: Path | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> Self:
        """Learn from the `train` split. No other split is read.

        Args:
            checkpoint: A file to save to after each epoch, and to continue from.
            shared: Give several fits the same dict, and they do common work only once.
        """
        config, start, claims = self.config, time.perf_counter(), data.split("train")
        labels = training_labels(
            claims, str(data.files[0] if data.files else "The training claims")
        )
        shared = {} if shared is None else shared
        if (key := (data.corpus.sha256, config.text, config.retrieval)) not in shared:
            shared[key] = Retriever(cached_index(data.corpus, config.text), config.retrieval)
        retriever: Retriever = shared[key]
        retriever.check_gold(claims)

        def cases(claims: Sequence[Claim], source: str) -> list[Case]:
            found = zip(claims, retriever.passages(claims, source), strict=True)
            return [
                Case(claim.text, passages, labels.index(claim.label)) for claim, passages in found
            ]

        fitted, held_out = split_off(claims, config.training.held_out, config.data.split_seed)
        source = _training_evidence(config, claims)
        # The epoch is chosen under the conditions of use, unless the model is meant for gold.
        judged_on = "gold" if source == "gold" else "retrieved"
        log.info(
            "Training on %d claims with %s evidence; %d held out",
            len(fitted),
            source,
            len(held_out),
        )
        classifier = self._new_classifier(retriever, len(labels), checkpoint)
        history = classifier.fit(cases(fitted, source), cases(held_out, judged_on))
        learned = classifier.learned()
        facts = {
            "labels": labels,
            "seed": config.seed,
            "seed_batching": 1,  # seeds share compiled code, but are never vmapped together
            "encoder": getattr(self._encoder, "__qualname__", "own") if self._encoder else None,
            "stemmer": retriever.index.analyzer.identity(),
            "data": runs.describe_data(data, retriever.index)
            | {"claims_sha256": storage.value_hash(claims)},
            "held_out": {"claims": len(held_out), "evidence": judged_on},
            "versions": runs.versions(),
            "hardware": runs.hardware(config),
            "cost": {
                "parameters": sum(array.size for array in learned.weights.values()),
                "training_seconds": round(time.perf_counter() - start, 2),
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
        rows = self._classifier.probabilities(
            [Case(claim.text, passages) for claim, passages in found]
        )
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
        checker._run, checker._retriever = run, Retriever(index, run.config.retrieval)
        checker._classifier = checker._new_classifier(checker._retriever, len(checker.labels))
        checker._classifier.restore(run.learned)
        return checker

    @property
    def _fitted(self) -> runs.Run:
        if self._run is None:
            raise ScratchnetError("This FactChecker has not learned yet. Call fit, or use load.")
        return self._run

    def _new_classifier(
        self, retriever: Retriever, classes: int, checkpoint: Path | None = None
    ) -> Classifier:
        config = self.config
        layout = Layout(retriever.index.analyzer, config.verdict)
        if config.model.kind == "majority":
            return MajorityClassifier(classes)
        if config.model.kind == "linear":
            return LinearClassifier(layout, config.training)
        from scratchnet.training import devices
        from scratchnet.verdict.neural import NeuralClassifier

        devices.prepare(0 if self._run else config.training.devices)
        return NeuralClassifier(
            layout,
            classes,
            model=config.model,
            training=config.training,
            seed=config.seed,
            encoder=self._encoder,
            checkpoint=checkpoint,
        )


def _training_evidence(config: Config, claims: Sequence[Claim]) -> str:
    if config.verdict.evidence != "auto":
        return config.verdict.evidence
    # In a table all of a row's texts are its evidence, and its label is about those texts.
    is_table = all(len(claim.evidence) == len(claim.passages) for claim in claims)
    return "gold" if is_table and any(claim.passages for claim in claims) else "retrieved"
