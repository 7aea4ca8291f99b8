"""Two ways to read retrieved passages, which a regression weighs: together, and one by one.

Among several passages, some unrelated one has nearly every word of the claim, which hides the word
that the relevant passage lacks. So a network that reads them together can be spared the weak ones,
and another sees them one by one, and also learns which are gold.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from scratchnet.learned import Learned
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Panel
from scratchnet.verdict.examples import Example, cases_of
from scratchnet.verdict.learner import (
    AttentionMap,
    Material,
    Opinion,
    Probabilities,
    Stances,
    Trained,
    View,
    view_of,
)
from scratchnet.verdict.learners.networks import NetworkOpinion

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


class Together(Opinion):
    """The verdict of a smaller panel on the passages that `choose` leaves it."""

    def __init__(self, panel: Panel, choose: Callable[[Case], Case]) -> None:
        self.panel, self.choose = panel, choose

    def fit(self, material: Material) -> Trained:
        examples = [
            example._replace(case=self.choose(example.case), lesson=self.choose(example.lesson))
            for example in material.examples
        ]
        fitted = self.panel.fit(material._replace(examples=examples))
        return Trained(_logarithms(fitted.probabilities), fitted.history)

    def view(self, cases: Sequence[Case]) -> View:
        return _logarithms(self.panel.judge([self.choose(case) for case in cases]).probabilities)

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.panel.attention(self.choose(case))

    def learned(self) -> Learned:
        return self.panel.learned()

    def restore(self, learned: Learned) -> None:
        self.panel.restore(learned)


def _logarithms(probabilities: Probabilities) -> View:
    return view_of(probabilities)._replace(rows=np.log(probabilities + _FLOOR))


def with_gold_classes(labels: Sequence[str]) -> list[str]:
    """The classes of the network that reads passages one by one."""
    return [*labels, *(f"gold for {label}" for label in labels)]


class OneByOne(NetworkOpinion):
    """A passage learns its claim's label, or if it is gold, the class "gold for" that label."""

    def fit(self, material: Material) -> Trained:
        log.info("Verdict: a network that reads each passage alone")
        taught = [self._by_passage(example) for example in material.where(~material.held_out)]
        lessons = material._replace(examples=taught, pairs=())
        self.networks.prepare(lessons, taught)
        history = self.networks.fit(lessons, np.ones((1, len(taught)), bool), validate=None)
        return Trained(self.view(cases_of(material.where(material.held_out))), history)

    def view(self, cases: Sequence[Case]) -> View:
        summaries = list(map(_summary, cases, self.networks.read(cases)))
        return View(np.log(np.array(summaries) + _FLOOR))

    def _by_passage(self, example: Example) -> Example:
        texts, gold = example.lesson.texts[:_TAUGHT], example.gold
        # A gold passage that was not found teaches too, unless it is one of many.
        if 0 < len(gold) < 3 and gold[0] not in texts:
            texts.append(gold[0])
        gold_class = example.label + len(self.networks.labels) // 2
        stances = tuple((text, gold_class if text in gold else example.label) for text in texts)
        return example._replace(lesson=Case(example.lesson.claim), stances=stances)


def _summary(case: Case, stances: Stances) -> Float[np.ndarray, " n"]:
    """The stances' mean by the passages' scores, their plain mean and maximum, and the best score.
    Given passages have no scores."""
    scores = [max(p.score, _FLOOR) for p in case.evidence if p.score is not None]
    by_score = np.average(stances, axis=0, weights=scores if len(scores) == len(stances) else None)
    best_score = max(scores, default=np.nan)
    return np.hstack([by_score, stances.mean(axis=0), stances.max(axis=0), best_score])
