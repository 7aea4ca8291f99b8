"""The whole verdict as a plan has it: the panel, then any overrule, then any rationales."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Claim, Evidence, Pair, Prediction, Predictions
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.files.manifests import value_hash
from scratchnet.messages import require_finite
from scratchnet.models.learned import History, Learned
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.ranking.retriever import Retriever
from scratchnet.training.groups import SeedGroup
from scratchnet.verdict.cases import Case, as_evidence, passage_ids
from scratchnet.verdict.examples import labels_of
from scratchnet.verdict.opinion import Material
from scratchnet.verdict.overrule import Overrule
from scratchnet.verdict.panel import Verdicts
from scratchnet.verdict.plan import OVERRULE, RATIONALES, REFEREE, Plan
from scratchnet.verdict.rationales import RationaleFinder
from scratchnet.verdict.referee import Referee


class Judge:
    def __init__(self, plan: Plan, corpus: Corpus | None) -> None:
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
        checkpoints: Path | None,
        group: SeedGroup | None,
        once: Once,
    ) -> tuple[History, dict[str, float | str]]:
        """Returns the history, and the scores on held-out claims."""
        plan, streams, unlabelled = self.plan, self.plan.config.streams, retriever.unlabelled
        source = "gold" if plan.trains_on_gold(claims) else "retrieved"
        log.info("Training on %d claims with %s evidence", len(claims), source)
        gold = [as_evidence(passages) for passages in retriever.searcher.gold(claims)]
        evidence = gold if source == "gold" else retriever.training_evidence()
        examples = list(map(plan.example, claims, evidence, gold))
        material = Material(
            examples, plan.folds(claims), unlabelled, streams, (), checkpoints, group
        )

        for_panel, for_referee = plan.contrasts()
        seed, version = plan.config.contrast_seed, plan.config.verdict.version
        if contrasts := unlabelled.contrasts(for_referee, seed, version):
            self.referee = self._taught_referee(material, contrasts, further, once)
            further = []  # the referee has learned them in the panel's place
        pairs = unlabelled.contrasts(for_panel, seed, version) + further
        fitted = self.panel.fit(material._replace(pairs=pairs))
        if self.referee:
            self.overrule = plan.overrule(self.referee)
            fitted = self.overrule.fit(fitted)
        self._fit_finder(claims, retriever)

        scores = classification_scores(labels_of(fitted.scored), fitted.probabilities)
        return fitted.history, {"claims": len(fitted.scored), **scores, "evidence": source}

    def verdicts(self, cases: Sequence[Case]) -> Verdicts:
        verdicts = self.panel.judge(cases)
        return self.overrule(cases, verdicts) if self.overrule else verdicts

    def predictions(self, by_id: Mapping[str, Case]) -> Predictions:
        labels, cases, predictions = self.plan.labels, list(by_id.values()), Predictions()
        if not cases:
            return predictions
        probabilities, stances = self.verdicts(cases)
        require_finite(probabilities, "The verdicts' probabilities")
        marked = self._with_stances(cases, stances)
        for id, case, passages, row in zip(by_id, cases, marked, probabilities, strict=True):
            chances = dict(zip(labels, row.tolist(), strict=True))
            predictions.append(Prediction(id, case.claim, labels[row.argmax()], passages, chances))
        return predictions

    @property
    def follows_referee(self) -> bool:
        return self.overrule is not None and self.overrule.is_active

    def learned(self) -> Learned:
        learned = self.panel.learned()
        if self.referee and self.overrule:
            learned |= self.referee.networks.learned().under(REFEREE)
            learned |= self.overrule.learned().under(OVERRULE)
        if self.finder:
            learned |= self.finder.learned().under(RATIONALES)
        return learned

    def restore(self, learned: Learned) -> None:
        """A run lacks the parts that had too little to learn from."""
        self.panel.restore(learned)
        if learned.part(REFEREE).weights:
            self.referee = self.plan.referee()
            self.referee.networks.restore(learned.part(REFEREE))
            self.overrule = self.plan.overrule(self.referee)
            self.overrule.restore(learned.part(OVERRULE))
        if learned.part(RATIONALES).weights:
            self.finder = RationaleFinder(self.plan.analyzer, self.referee)
            self.finder.restore(learned.part(RATIONALES))

    def _taught_referee(
        self, material: Material, contrasts: list[Pair], further: list[Pair], once: Once
    ) -> Referee:
        config = self.plan.config
        randomness = (config.streams, config.contrast_seed, config.training.devices)
        return once(
            lambda: self.plan.referee().fit(material._replace(pairs=contrasts + further)),
            "referee",
            (config.referee, config.verdict.version),
            randomness,
            value_hash(further),
        )

    def _fit_finder(self, claims: Sequence[Claim], retriever: Retriever) -> None:
        folds = self.plan.rationale_folds(claims)
        if folds is None or self.corpus is None:
            return
        cases = list(map(Case, [claim.text for claim in claims], retriever.training_evidence()))
        ids = {id for claim in claims for id in claim.evidence} | passage_ids(cases)
        finder = RationaleFinder(self.plan.analyzer, self.referee)
        self.finder = finder.fit(claims, cases, self.corpus.sentences(ids), folds)

    def _with_stances(
        self, cases: Sequence[Case], stances: list[list[str]] | None
    ) -> list[tuple[Evidence, ...]]:
        if self.finder and self.corpus and (sentences := self.corpus.sentences(passage_ids(cases))):
            return self.finder.mark(cases, sentences)
        if not stances:
            return [case.evidence for case in cases]
        # A case without passages has one stance, of the claim alone.
        return [
            tuple(replace(p, stance=side) for p, side in zip(case.evidence, sides, strict=False))
            for case, sides in zip(cases, stances, strict=True)
        ]
