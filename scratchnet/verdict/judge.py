"""The whole verdict as a plan has it: the panel, then any overrule, then any rationales."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from scratchnet.data.corpus import Corpus
from scratchnet.data.labels import DISPUTED, NOT_ENOUGH_INFO, identity
from scratchnet.data.records import Claim, Evidence, Pair, Prediction, Predictions, are_pairs
from scratchnet.data.splits import related_groups
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.learned import History, Learned
from scratchnet.messages import require_finite
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.retrieval.retriever import Retriever
from scratchnet.verdict.builder import OVERRULE, RATIONALES, Plan
from scratchnet.verdict.cases import Case, as_evidence, passage_ids
from scratchnet.verdict.coverage import cuts_of
from scratchnet.verdict.ensemble import Verdicts
from scratchnet.verdict.examples import labels_of
from scratchnet.verdict.groups import SeedGroup
from scratchnet.verdict.learner import Material
from scratchnet.verdict.override import Overrule
from scratchnet.verdict.rationales import RationaleFinder
from scratchnet.verdict.referee import Referee
from scratchnet.verdict.referee_training import taught_referee
from scratchnet.verdict.unrelated import stray_pairs

_TELLING = 0.1  # of probability


class Judge:
    def __init__(self, plan: Plan, corpus: Callable[[], Corpus | None]) -> None:
        """`corpus` is asked for only to mark rationales."""
        self.plan, self.corpus, self.panel = plan, corpus, plan.panel()
        self.referee: Referee | None = None
        self.overrule: Overrule | None = None
        self.finder: RationaleFinder | None = None

    def fit(
        self,
        claims: Sequence[Claim],
        retriever: Retriever,
        further: list[Pair],
        *,
        is_seen: Bool[np.ndarray, " claims"],
        reserved: int,
        inherited: Learned,
        checkpoints: Path | None,
        group: SeedGroup | None,
        once: Once,
    ) -> tuple[History, dict[str, Any]]:
        """Returns the history, and the scores on the claims of its folds."""
        plan, streams, unlabelled = self.plan, self.plan.config.streams, retriever.unlabelled
        source = "gold" if plan.trains_on_gold(claims) else "retrieved"
        log.info("Training on %d claims with %s evidence", len(claims), source)
        gold = [as_evidence(passages) for passages in retriever.searcher.gold(claims)]
        evidence = gold if source == "gold" else retriever.training_evidence()
        examples = [
            example._replace(is_seen=bool(seen))
            for example, seen in zip(
                map(plan.example, claims, evidence, gold), is_seen, strict=True
            )
        ]
        folds = plan.folds(claims, is_seen, reserved)
        material = Material(examples, folds, unlabelled, streams, (), checkpoints, group, inherited)

        self.referee = taught_referee(plan, material, further, once)
        pairs = plan.generated(unlabelled, plan.contrasts().for_panel)
        pairs = pairs if self.referee else pairs + further  # a referee has learned them already
        fitted = self.panel.fit(material._replace(pairs=pairs + self._strays(material, pairs)))
        if self.referee:
            self.overrule = plan.overrule(self.referee)
            fitted = self.overrule.fit(fitted)
        self._fit_finder(claims, retriever)

        labels, probabilities = labels_of(fitted.scored), fitted.probabilities
        scores = classification_scores(labels, probabilities)
        source = "given" if source == "gold" and are_pairs(claims) else source
        return fitted.history, {"claims": len(labels), **scores, "evidence": source}

    def test(
        self, claims: Sequence[Claim], cases: Sequence[Case], evidence: str
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The finished model's scores on the reserved claims, and what abstaining needs of them."""
        labels = np.array([self.plan.labels.index(str(claim.label)) for claim in claims])
        probabilities = self.verdicts(cases).probabilities
        is_right = probabilities.argmax(axis=1) == labels
        groups = related_groups(claims, self.plan.config.sampling)
        about = {"claims": len(claims), "evidence": evidence}
        cuts = cuts_of(probabilities.max(axis=1), is_right, groups=groups)
        return about | classification_scores(labels, probabilities), about | {"cuts": cuts}

    def verdicts(self, cases: Sequence[Case]) -> Verdicts:
        verdicts = self.panel.judge(cases)
        return self.overrule(cases, verdicts) if self.overrule else verdicts

    def predictions(self, by_id: Mapping[str, Case]) -> Predictions:
        labels, cases, predictions = self.plan.labels, list(by_id.values()), Predictions()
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
        learned = self.panel.learned()
        if self.referee and self.overrule:
            learned |= self.referee.networks.learned().under(self.plan.referee_prefix)
            learned |= self.overrule.learned().under(OVERRULE)
        if self.finder:
            learned |= self.finder.learned().under(RATIONALES)
        return learned

    def restore(self, learned: Learned) -> None:
        """A run lacks the parts that had too little to learn from."""
        self.panel.restore(learned)
        if learned.part(OVERRULE).weights:
            self.referee = self.plan.referee()
            self.referee.networks.restore(learned.part(self.plan.referee_prefix))
            self.overrule = self.plan.overrule(self.referee)
            self.overrule.restore(learned.part(OVERRULE))
        if learned.part(RATIONALES).weights:
            self.finder = RationaleFinder(self.plan.tokenizer, self.referee)
            self.finder.restore(learned.part(RATIONALES))

    def _strays(self, material: Material, pairs: Sequence[Pair]) -> list[Pair]:
        """Or the network would learn that only generated claims can be beside the point."""
        plan, classes = self.plan, set(material.inherited.vocabulary.get("classes", ()))
        classes.update(*{pair.among for pair in pairs})
        if not plan.learns_doubts or NOT_ENOUGH_INFO not in classes - set(plan.labels):
            return []
        examples = material.where(~material.held_out)
        return stray_pairs(examples, material.unlabelled.teacher, plan.config.contrast_seed)

    def _fit_finder(self, claims: Sequence[Claim], retriever: Retriever) -> None:
        folds = self.plan.rationale_folds(claims)
        if folds is None or (corpus := self.corpus()) is None:
            return
        cases = list(map(Case, [claim.text for claim in claims], retriever.training_evidence()))
        ids = {id for claim in claims for id in claim.evidence} | passage_ids(cases)
        finder = RationaleFinder(self.plan.tokenizer, self.referee)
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
            alone = self.panel.judge([Case(case.claim) for case in cases]).probabilities
            gains = (verdicts.probabilities - alone)[np.arange(len(cases)), chosen]
            has_ground = [
                bool(gain >= _TELLING) and _agree(stances, self.plan.labels[label])
                for gain, stances, label in zip(gains, verdicts.stances, chosen, strict=True)
            ]
        takes_side = [identity(label) != NOT_ENOUGH_INFO for label in self.plan.labels]
        return [
            bool(case.evidence) and takes_side[label] and ground
            for case, label, ground in zip(cases, chosen, has_ground, strict=True)
        ]


def _agree(stances: Sequence[str | None], label: str) -> bool:
    """Passages that were read together have no stances, and DISPUTED comes from two others."""
    return label in stances or None in stances or label == DISPUTED
