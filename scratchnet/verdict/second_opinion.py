"""A network that reads the strong passages at once, and a second one that reads each alone.

Among several passages, some unrelated one has nearly every word of the claim, which hides the word
that the relevant passage lacks. So the first network is spared the weak ones, and the second sees
them one by one, and also learns which are gold. A third may read them all at once. A regression on
held-out claims weighs the networks.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from scratchnet.config.parts import TrainingConfig, VerdictConfig
from scratchnet.data.records import Evidence
from scratchnet.messages import ScratchnetError
from scratchnet.models.learned import Learned
from scratchnet.models.linear import Logistic, fit_scaler, scaled
from scratchnet.progress import log
from scratchnet.training.cross_fit import Positions, pick
from scratchnet.training.networks import member_seeds
from scratchnet.verdict.cases import (
    Case,
    Fitted,
    Material,
    Stances,
    Verdicts,
    fit_regression,
    labels_of,
)
from scratchnet.verdict.stances import AttentionMap, NetworkClassifier, StanceNetworks

_STRONG = 0.25  # of the best passage's score
_TAUGHT = 4  # of a claim's passages; those after them are rarely gold
_LENGTH = 64  # tokens of a claim with one passage
_FLOOR = 1e-4  # under every probability and score, before its logarithm


class WithSecondOpinion:
    def __init__(
        self, networks: StanceNetworks, config: VerdictConfig, training: TrainingConfig, seed: int
    ) -> None:
        # Held-out claims that had chosen an epoch would flatter that network in the regression.
        self.training, self.seed = replace(training, select_by="last"), seed
        self.first = NetworkClassifier(networks, config.combine, self.training, seed)
        self.labels, model = networks.labels, networks.model
        alone = replace(config, passages="separate", max_length=min(config.max_length, _LENGTH))
        layout = networks.layout.with_config(alone)
        classes = [*self.labels, *(f"gold for {label}" for label in self.labels)]
        self.second = StanceNetworks(layout, model, classes, networks.own, "second opinion")
        self.third = None
        if config.third_opinion:
            third = StanceNetworks(
                networks.layout, model, self.labels, networks.own, "third opinion"
            )
            [own_seed] = member_seeds(seed, 1)  # so that it makes other mistakes than the first
            self.third = NetworkClassifier(third, config.combine, self.training, own_seed)

    def fit(self, material: Material) -> Fitted:
        if not material.folds.any(axis=1).all():
            raise ScratchnetError(
                "A second opinion is weighed on held-out claims, and there are too few. "
                "Raise training.held_out, or set verdict.second_opinion to false."
            )
        strong = list(map(_with_strong_passages, material.cases))
        history = self.first.fit(material._replace(cases=strong)).history
        log.info("Verdict: a second opinion, from each passage alone")
        held_out = material.folds.any(axis=0)
        self._fit_second(material, np.flatnonzero(~held_out))
        if self.third:
            log.info("Verdict: a third opinion, from all passages at once")
            self.third.fit(_for_further_network(material, "third-opinion"))

        cases = pick(material.cases, np.flatnonzero(held_out))
        opinions, labels, classes = self._opinions(cases), labels_of(cases), len(self.labels)
        self.scaler = fit_scaler(opinions)
        features, halves = scaled(opinions, self.scaler), material.folds[:, held_out]
        self.regression, unseen = fit_regression(
            features, labels, classes, halves, c=1.0, weighting=self.training.weighting
        )
        return Fitted(history, cases, unseen)

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        probabilities = self.regression(scaled(self._opinions(cases), self.scaler))
        # Without a passage there is no second opinion to weigh.
        if bare := [n for n, case in enumerate(cases) if not case.evidence]:
            probabilities[bare] = self.first.judge([cases[n] for n in bare]).probabilities
        return Verdicts(probabilities)

    def attention(self, case: Case) -> list[AttentionMap]:
        of_first = self.first.networks.attention(_with_strong_passages(case))
        of_third = self.third.networks.attention(case) if self.third else []
        return of_first + self.second.attention(case) + of_third

    def learned(self) -> Learned:
        regression = Learned({"scaler": self.scaler, **self.regression._asdict()})
        parts = {"second": self.second.learned(), "regression": regression}
        if self.third:
            parts["third"] = self.third.learned()
        return self.first.learned() | Learned.of(parts)

    def restore(self, learned: Learned) -> None:
        self.first.restore(learned)
        self.second.restore(learned.part("second"))
        if self.third:
            self.third.restore(learned.part("third"))
        weights = learned.part("regression").weights
        self.scaler = weights["scaler"]
        self.regression = Logistic(weights["kernel"], weights["bias"])

    def _fit_second(self, material: Material, taught: Positions) -> None:
        cases = [self._by_passage(case) for case in pick(material.cases, taught)]
        lessons = _for_further_network(material, "second-opinion")._replace(cases=cases, pairs=())
        self.second.prepare(lessons, cases, self.training)
        everything = np.ones((1, len(cases)), bool)
        self.second.fit(lessons, everything, self.training, self.seed, None)

    def _by_passage(self, case: Case) -> Case:
        """A passage gets its claim's label, or if it is gold, the class "gold for" that label."""
        texts, gold_class = case.taught().texts[:_TAUGHT], len(self.labels) + case.label
        # A gold passage that was not found teaches too, unless it is one of many.
        if 0 < len(case.gold) < 3 and case.gold[0] not in texts:
            texts.append(case.gold[0])
        stances = tuple((text, gold_class if text in case.gold else case.label) for text in texts)
        return Case(case.claim, label=case.label, stances=stances)

    def _opinions(self, cases: Sequence[Case]) -> Float[np.ndarray, "cases n"]:
        of_passages = self.second.stances(self.second.members[0], self.second.encode(cases))
        summaries = list(map(_summary, cases, of_passages))
        of_strong = self.first.judge(list(map(_with_strong_passages, cases))).probabilities
        of_all = [self.third.judge(cases).probabilities] if self.third else []
        return np.log(np.hstack([of_strong, summaries, *of_all]) + _FLOOR)


def _for_further_network(material: Material, name: str) -> Material:
    """It has a checkpoint of its own, and trains apart from other seeds."""
    file = material.checkpoint and material.checkpoint.with_stem(name)
    return material._replace(checkpoint=file, group=None)


def _with_strong_passages(case: Case) -> Case:
    return case._replace(evidence=_strong(case.evidence), lesson=_strong(case.taught().evidence))


def _strong(passages: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
    """All of them, where they have no positive scores to go by."""
    least = _STRONG * max((p.score or 0 for p in passages), default=0)
    return tuple(p for p in passages if least <= 0 or p.score is None or p.score >= least)


def _summary(case: Case, stances: Stances) -> Float[np.ndarray, " n"]:
    """The stances' mean by the passages' scores, their plain mean and maximum, and the best score.
    Given passages have no scores."""
    scores = [max(p.score, _FLOOR) for p in case.evidence if p.score is not None]
    by_score = np.average(stances, axis=0, weights=scores if len(scores) == len(stances) else None)
    best_score = max(scores, default=np.nan)
    return np.hstack([by_score, stances.mean(axis=0), stances.max(axis=0), best_score])
