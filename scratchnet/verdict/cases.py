"""What every classifier takes and gives, and the calibration and regression that they share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from scratchnet.data.records import Evidence, Pair
from scratchnet.data.splits import Folds
from scratchnet.messages import ScratchnetError, is_out_of_memory
from scratchnet.models.learned import History, Learned, Outcome
from scratchnet.models.linear import Logistic, class_weights, fit_logistic, probabilities_of
from scratchnet.progress import log
from scratchnet.training.cross_fit import Positions, and_all, cross_fit, one_by_one
from scratchnet.unlabelled.knowledge import Unlabelled

Probabilities = Float[np.ndarray, "cases labels"]
Stances = Float[np.ndarray, "passages labels"]
TrainSeeds = Callable[[Sequence[int]], list[Outcome]]


class Case(NamedTuple):
    """A claim with the passages to judge it by. The other fields are for training."""

    claim: str
    evidence: tuple[Evidence, ...] = ()
    label: int = 0
    lesson: tuple[Evidence, ...] | None = None  # passages to train on, if not `evidence`
    stances: tuple[tuple[str, int], ...] = ()  # passages with labels of their own, which come first
    gold: tuple[str, ...] = ()  # the gold passages' texts, for a second opinion to learn from

    def taught(self) -> "Case":
        return self if self.lesson is None else self._replace(evidence=self.lesson)

    @property
    def texts(self) -> list[str]:
        return [passage.text for passage in self.evidence]


def labels_of(cases: Sequence[Case]) -> Int[np.ndarray, " cases"]:
    return np.array([case.label for case in cases], np.int32)


class SeedGroup:
    """Seeds of one config whose networks train as one program, when the first of them asks."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self.seeds = tuple(seeds)
        self.sizes: dict[int, int] = {}  # how many seeds were in each one's program
        self._outcomes: dict[int, Outcome] = {}

    def networks(self, seed: int, train: TrainSeeds) -> tuple[list[Any], History]:
        if seed not in self._outcomes:
            self._train(self.seeds, train)
        if isinstance(outcome := self._outcomes.pop(seed), ScratchnetError):
            raise outcome
        return outcome

    def _train(self, seeds: Sequence[int], train: TrainSeeds) -> None:
        try:
            self._outcomes |= zip(seeds, train(seeds), strict=True)
            self.sizes |= dict.fromkeys(seeds, len(seeds))
            return
        except (MemoryError, RuntimeError) as error:
            if len(seeds) == 1 or not is_out_of_memory(error):
                raise
        # Only here has the error let go of the arrays that filled the memory.
        log.warning("%d seeds don't fit in memory together, so they train in halves", len(seeds))
        self._train(seeds[: len(seeds) // 2], train)
        self._train(seeds[len(seeds) // 2 :], train)


class Material(NamedTuple):
    """All that a classifier learns from."""

    cases: Sequence[Case]
    folds: Folds
    unlabelled: Unlabelled
    pairs: Sequence[Pair] = ()
    checkpoint: Path | None = None
    group: SeedGroup | None = None


class Fitted(NamedTuple):
    """How training went, and the verdicts on claims that neither taught nor chose the model."""

    history: History
    scored: Sequence[Case]
    probabilities: Probabilities


class Verdicts(NamedTuple):
    probabilities: Probabilities
    stances: list[list[str]] | None = None  # of each case's passages, where they are read singly


class Classifier(Protocol):
    def fit(self, material: Material) -> Fitted: ...
    def judge(self, cases: Sequence[Case]) -> Verdicts: ...
    def learned(self) -> Learned: ...
    def restore(self, learned: Learned) -> None: ...


class Temperature(NamedTuple):
    """Temperature scaling (Guo et al., 2017): it changes the confidence, and never the verdict."""

    value: float = 1.0

    @classmethod
    def fit(cls, raw: Probabilities, labels: Int[np.ndarray, " cases"]) -> "Temperature":
        """The likeliest. A prior keeps a handful of claims from moving it far from 1."""

        def cost(log_value: float) -> float:
            chances = cls(np.exp(log_value))(raw)[np.arange(len(labels)), labels]
            return float(2 * log_value**2 - np.log(chances + 1e-12).sum())

        return cls(float(np.exp(min(np.linspace(-3, 3, 241), key=cost))))

    def __call__(self, probabilities: Probabilities) -> Probabilities:
        return probabilities_of(np.log(probabilities + 1e-12) / self.value)

    def learned(self) -> Learned:
        return Learned({"temperature": np.array([self.value])})

    @classmethod
    def restore(cls, learned: Learned) -> "Temperature":
        return cls(float(learned.weights["temperature"][0]))


def fit_regression(
    features: Any,
    labels: Int[np.ndarray, " cases"],
    classes: int,
    folds: Folds,
    *,
    c: float,
    weighting: str,
) -> tuple[Logistic, Probabilities]:
    """A logistic regression on all cases, and each case's verdict when its fold is left out."""

    def learn(positions: Positions) -> Logistic:
        own = labels[positions]
        weights = class_weights(own, classes, weighting)[own]
        return fit_logistic(features[positions], own, classes, c=c, weights=weights)

    fitted = cross_fit(one_by_one(learn), lambda model, at: model(features[at]), and_all(folds))
    return fitted.members[-1], np.array(fitted.only_outputs())


def by_fixed_rule(cases: Sequence[Stances], how: str) -> Probabilities:
    """From stances to verdicts: the mean probabilities, or the shares of the vote.

    In a vote the mean probabilities count as half a voter: enough to break a tie, never enough
    to overturn a lead.
    """
    means = np.stack([stances.mean(axis=0) for stances in cases])
    if how != "vote":
        return means
    votes = np.stack([np.bincount(s.argmax(axis=1), minlength=s.shape[1]) for s in cases])
    return (votes + means / 2) / (votes.sum(axis=1, keepdims=True) + 1 / 2)
