"""The whole verdict: the ensemble, then any override, then any rationales."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Claim, Evidence, Prediction, Predictions, are_pairs
from scratchnet.data.splits import related_groups
from scratchnet.learned import History, Learned
from scratchnet.messages import require_finite
from scratchnet.nn.metrics import classification_scores
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.retrieval.retriever import Retriever
from scratchnet.verdict.builder import OVERRIDE, RATIONALES, Builder
from scratchnet.verdict.cases import Case, as_evidence, passage_ids
from scratchnet.verdict.coverage import cuts_of
from scratchnet.verdict.ensemble import Verdicts
from scratchnet.verdict.examples import labels_of
from scratchnet.verdict.override import Override
from scratchnet.verdict.rationales import RationaleFinder
from scratchnet.verdict.referee import REFEREE, Referee
from scratchnet.verdict.referee_training import trained_referee
from scratchnet.verdict.scores import HeldOut, Reserved
from scratchnet.verdict.stance_training import StanceTrainer


class Judge:
    def __init__(self, builder: Builder, corpus: Callable[[], Corpus | None]) -> None:
        """`corpus` is asked for only to mark rationales."""
        self.builder, self.corpus, self.ensemble = builder, corpus, builder.ensemble()
        self.referee: Referee | None = None
        self.override: Override | None = None
        self.finder: RationaleFinder | None = None

    def fit(
        self,
        claims: Sequence[Claim],
        retriever: Retriever,
        trainer: StanceTrainer,
        *,
        is_seen: Bool[np.ndarray, " claims"],
        reserved: int,
        once: Once,
    ) -> tuple[History, HeldOut]:
        """Learn from the claims and the trainer's pairs.

        Returns the history, and the scores on the claims of its folds.
        """
        builder, config = self.builder, self.builder.config
        source = "gold" if builder.trains_on_gold(claims) else "retrieved"
        log.info("Training on %d claims with %s evidence", len(claims), source)
        gold = [as_evidence(passages) for passages in retriever.searcher.gold(claims)]
        evidence = gold if source == "gold" else retriever.training_evidence()
        examples = [
            example._replace(is_seen=bool(seen))
            for example, seen in zip(
                map(builder.example, claims, evidence, gold), is_seen, strict=True
            )
        ]
        folds = builder.folds(claims, is_seen, reserved)

        self.referee = trained_referee(builder, trainer, once)
        count = builder.contrasts(config.verdict.contrasts) if builder.learns_labels else 0
        pairs = [*trainer.unlabelled.contrasts(count, config.contrast_seed), *trainer.pairs]
        self.ensemble = builder.ensemble(replace(trainer, pairs=pairs), self.referee)
        fitted = self.ensemble.fit(examples, folds)
        if self.referee:
            self.override = builder.override(self.referee)
            fitted = self.override.fit(fitted, is_warm=builder.starts_from_referee)
        self._fit_finder(claims, retriever)

        labels, probabilities = labels_of(fitted.scored), fitted.probabilities
        scores = classification_scores(labels, probabilities)
        source = "given" if source == "gold" and are_pairs(claims) else source
        return fitted.history, HeldOut(len(labels), source, **scores)

    def test(
        self, claims: Sequence[Claim], cases: Sequence[Case], evidence: str
    ) -> tuple[HeldOut, Reserved]:
        """The finished model's scores on the reserved claims, and what abstaining needs of them."""
        labels = np.array([self.builder.labels.index(str(claim.label)) for claim in claims])
        probabilities = self.verdicts(cases).probabilities
        is_right = probabilities.argmax(axis=1) == labels
        groups = related_groups(claims, self.builder.config.sampling)
        cuts = cuts_of(probabilities.max(axis=1), is_right, groups=groups)
        scores = classification_scores(labels, probabilities)
        return HeldOut(len(claims), evidence, **scores), Reserved(len(claims), evidence, cuts)

    def verdicts(self, cases: Sequence[Case]) -> Verdicts:
        verdicts = self.ensemble.judge(cases)
        return self.override(cases, verdicts) if self.override else verdicts

    def predictions(self, by_id: Mapping[str, Case]) -> Predictions:
        labels, cases, predictions = self.builder.labels, list(by_id.values()), Predictions()
        if not cases:
            return predictions
        verdicts = self.verdicts(cases)
        require_finite(verdicts.probabilities, "The verdicts' probabilities")
        marked = self._with_stances(cases, verdicts)
        settled: Sequence[bool | None] = verdicts.settled or [None] * len(cases)
        for number, (id, case) in enumerate(by_id.items()):
            row = verdicts.probabilities[number]
            chances, label = dict(zip(labels, row.tolist(), strict=True)), labels[row.argmax()]
            predictions.append(
                Prediction(id, case.claim, label, marked[number], chances, settled[number])
            )
        return predictions

    def learned(self) -> Learned:
        learned = self.ensemble.learned()
        if self.referee and self.override:
            learned |= self.referee.networks.learned().under(REFEREE)
            learned |= self.override.learned().under(OVERRIDE)
        if self.finder:
            learned |= self.finder.learned().under(RATIONALES)
        return learned

    def restore(self, learned: Learned) -> None:
        """A run lacks the parts that had too little to learn from."""
        self.ensemble.restore(learned)
        if learned.part(OVERRIDE).weights:
            self.referee = self.builder.referee()
            self.referee.networks.restore(learned.part(REFEREE))
            self.override = self.builder.override(self.referee)
            self.override.restore(learned.part(OVERRIDE))
        if learned.part(RATIONALES).weights:
            self.finder = RationaleFinder(self.builder.tokenizer, self.referee)
            self.finder.restore(learned.part(RATIONALES))

    def _fit_finder(self, claims: Sequence[Claim], retriever: Retriever) -> None:
        folds = self.builder.rationale_folds(claims)
        if folds is None or (corpus := self.corpus()) is None:
            return
        cases = list(map(Case, [claim.text for claim in claims], retriever.training_evidence()))
        ids = {id for claim in claims for id in claim.evidence} | passage_ids(cases)
        finder = RationaleFinder(self.builder.tokenizer, self.referee)
        self.finder = finder.fit(claims, cases, corpus.sentences(ids), folds)

    def _with_stances(
        self, cases: Sequence[Case], verdicts: Verdicts
    ) -> list[tuple[Evidence, ...]]:
        corpus = self.corpus() if self.finder else None
        if self.finder and corpus and (sentences := corpus.sentences(passage_ids(cases))):
            return self.finder.mark(cases, sentences)
        return [
            tuple(replace(p, stance=side) for p, side in zip(case.evidence, sides, strict=True))
            for case, sides in zip(cases, verdicts.stances, strict=True)
        ]
