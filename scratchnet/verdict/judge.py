"""The whole verdict: the ensemble, then any override, then any rationales."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from scratchnet.data.corpus import Corpus
from scratchnet.data.labels import DISPUTED, NOT_ENOUGH_INFO, identity
from scratchnet.data.records import Claim, Evidence, Pair, Prediction, Predictions, are_pairs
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
from scratchnet.verdict.examples import Example, labels_of
from scratchnet.verdict.learner import in_any, where
from scratchnet.verdict.override import Override
from scratchnet.verdict.rationales import RationaleFinder
from scratchnet.verdict.referee import Referee
from scratchnet.verdict.referee_training import trained_referee
from scratchnet.verdict.scores import HeldOut, Reserved
from scratchnet.verdict.stance_training import StanceTrainer
from scratchnet.verdict.unrelated import unrelated_pairs

_TELLING = 0.1  # of probability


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
        builder, further = self.builder, list(trainer.pairs)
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

        self.referee = trained_referee(builder, trainer, further, once)
        pairs = trainer.unlabelled.contrasts(
            builder.contrasts().for_ensemble, builder.config.contrast_seed
        )
        pairs = pairs if self.referee else pairs + further  # a referee has learned them already
        pairs = pairs + self._unrelated(where(examples, ~in_any(folds)), pairs, trainer)
        self.ensemble = builder.ensemble(replace(trainer, pairs=pairs))
        fitted = self.ensemble.fit(examples, folds)
        if self.referee:
            self.override = builder.override(self.referee)
            fitted = self.override.fit(fitted)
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
        marked, settled = self._with_stances(cases, verdicts), self._settled(cases, verdicts)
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
            learned |= self.referee.networks.learned().under(self.builder.referee_prefix)
            learned |= self.override.learned().under(OVERRIDE)
        if self.finder:
            learned |= self.finder.learned().under(RATIONALES)
        return learned

    def restore(self, learned: Learned) -> None:
        """A run lacks the parts that had too little to learn from."""
        self.ensemble.restore(learned)
        if learned.part(OVERRIDE).weights:
            self.referee = self.builder.referee()
            self.referee.networks.restore(learned.part(self.builder.referee_prefix))
            self.override = self.builder.override(self.referee)
            self.override.restore(learned.part(OVERRIDE))
        if learned.part(RATIONALES).weights:
            self.finder = RationaleFinder(self.builder.tokenizer, self.referee)
            self.finder.restore(learned.part(RATIONALES))

    def _unrelated(
        self, examples: Sequence[Example], pairs: Sequence[Pair], trainer: StanceTrainer
    ) -> list[Pair]:
        """Real claims with unrelated passages, if only generated ones would be NOT_ENOUGH_INFO."""
        builder, classes = self.builder, set(trainer.start.vocabulary.get("classes", ()))
        classes.update(*{pair.among for pair in pairs})
        if not builder.learns_unrelated or NOT_ENOUGH_INFO not in classes - set(builder.labels):
            return []
        return unrelated_pairs(examples, trainer.unlabelled.teacher, builder.config.contrast_seed)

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

    def _settled(self, cases: Sequence[Case], verdicts: Verdicts) -> list[bool]:
        """Whether each verdict takes a side, and has it from a passage. Where no part was taught to
        tell, the passages must make it clearly likelier than the claim alone does."""
        chosen, has_ground = verdicts.probabilities.argmax(axis=1), verdicts.has_ground
        if has_ground is None:
            alone = self.ensemble.judge([Case(case.claim) for case in cases]).probabilities
            gains = (verdicts.probabilities - alone)[np.arange(len(cases)), chosen]
            has_ground = [
                bool(gain >= _TELLING) and _agree(stances, self.builder.labels[label])
                for gain, stances, label in zip(gains, verdicts.stances, chosen, strict=True)
            ]
        takes_side = [identity(label) != NOT_ENOUGH_INFO for label in self.builder.labels]
        return [
            bool(case.evidence) and takes_side[label] and ground
            for case, label, ground in zip(cases, chosen, has_ground, strict=True)
        ]


def _agree(stances: Sequence[str | None], label: str) -> bool:
    """Passages that were read together have no stances, and DISPUTED comes from two others."""
    return label in stances or None in stances or label == DISPUTED
