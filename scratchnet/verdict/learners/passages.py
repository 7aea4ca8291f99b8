"""Two ways to read retrieved passages, which a regression weighs: together, and one by one.

Among several passages, some unrelated one has nearly every word of the claim, which hides the word
that the relevant passage lacks. So a network that reads them together can be spared the weak ones,
and another sees them one by one, and also learns which are gold.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Ensemble
from scratchnet.verdict.examples import Example, cases_of
from scratchnet.verdict.learner import (
    AttentionMap,
    BaseLearner,
    Outputs,
    Probabilities,
    Stances,
    Trained,
    in_any,
    outputs_of,
    where,
)
from scratchnet.verdict.learners.networks import NetworkLearner

_STRONG = 0.25  # of the best passage's score
_TAUGHT = 4  # of a claim's passages; those after them are rarely gold
_FLOOR = 1e-4  # under every probability and score, before its logarithm


def all_passages(case: Case) -> Case:
    return case


def strong_passages(case: Case) -> Case:
    """All of them, where they have no positive scores to go by."""
    least = _STRONG * max((p.score or 0 for p in case.evidence), default=0)
    if least <= 0:
        return case
    return Case(case.claim, tuple(p for p in case.evidence if p.score is None or p.score >= least))


class Together(BaseLearner):
    """The verdict of a smaller ensemble on the passages that `choose` leaves it."""

    def __init__(self, ensemble: Ensemble, choose: Callable[[Case], Case]) -> None:
        self.ensemble, self.choose = ensemble, choose

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        chosen = [
            example._replace(
                case=self.choose(example.case), training_case=self.choose(example.training_case)
            )
            for example in examples
        ]
        fitted = self.ensemble.fit(chosen, folds)
        return Trained(_logarithms(fitted.probabilities), fitted.history)

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return _logarithms(self.ensemble.judge([self.choose(case) for case in cases]).probabilities)

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.ensemble.attention(self.choose(case))

    def learned(self) -> Learned:
        return self.ensemble.learned()

    def restore(self, learned: Learned) -> None:
        self.ensemble.restore(learned)


def _logarithms(probabilities: Probabilities) -> Outputs:
    return outputs_of(probabilities)._replace(rows=np.log(probabilities + _FLOOR))


def with_gold_classes(labels: Sequence[str]) -> list[str]:
    """The classes of the network that reads passages one by one."""
    return [*labels, *(f"gold for {label}" for label in labels)]


class OneByOne(NetworkLearner):
    """A passage learns its claim's label, or if it is gold, the class "gold for" that label."""

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        log.info("Verdict: a network that reads each passage alone")
        taught = [self._by_passage(example) for example in where(examples, ~in_any(folds))]
        self.trainer.prepare(self.networks, taught)
        history = self.trainer.fit(self.networks, taught, np.ones((1, len(taught)), bool))
        return Trained(self.outputs(cases_of(where(examples, in_any(folds)))), history)

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        summaries = list(map(_summary, cases, self.networks.read(cases)))
        return Outputs(np.log(np.array(summaries) + _FLOOR))

    def _by_passage(self, example: Example) -> Example:
        texts, gold = example.training_case.texts[:_TAUGHT], example.gold
        # A gold passage that was not found teaches too, unless it is one of many.
        if 0 < len(gold) < 3 and gold[0] not in texts:
            texts.append(gold[0])
        gold_class = example.label + len(self.networks.labels) // 2
        stances = tuple((text, gold_class if text in gold else example.label) for text in texts)
        return example._replace(training_case=Case(example.training_case.claim), stances=stances)


def _summary(case: Case, stances: Stances) -> Float[np.ndarray, " n"]:
    """The stances' mean by the passages' scores, their plain mean and maximum, and the best score.
    Given passages have no scores."""
    scores = [max(p.score, _FLOOR) for p in case.evidence if p.score is not None]
    by_score = np.average(stances, axis=0, weights=scores if len(scores) == len(stances) else None)
    best_score = max(scores, default=np.nan)
    return np.hstack([by_score, stances.mean(axis=0), stances.max(axis=0), best_score])
