"""A base learner: one of the models whose outputs a combiner turns into a verdict."""

import abc
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.data.splits import Folds
from scratchnet.learned import History, Learned
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example

Probabilities = Float[np.ndarray, "cases labels"]
# What was made of one case: a row for each passage, or one row if they were read together.
Stances = Float[np.ndarray, "inputs labels"]


def where(examples: Sequence[Example], is_wanted: Bool[np.ndarray, " examples"]) -> list[Example]:
    return list(itertools.compress(examples, is_wanted))


def in_any(folds: Folds) -> Bool[np.ndarray, " examples"]:
    """Which examples are held out."""
    return np.asarray(folds.any(axis=0))


def are_seen(examples: Sequence[Example]) -> Bool[np.ndarray, " examples"]:
    return np.array([example.is_seen for example in examples], bool)


class Outputs(NamedTuple):
    """What a base learner says of some cases."""

    rows: Any  # numbers for each case, in a dense or a sparse array
    stances: Sequence[Stances] = ()  # of each case, if the learner can name a label by itself
    is_by_passage: bool = False  # whether those have a row for each passage


class Trained(NamedTuple):
    """How a base learner's training went."""

    outputs: Outputs  # of the held-out examples, by members that did not learn them
    history: History | None = None  # None without epochs
    chose_epoch: Bool[np.ndarray, " examples"] | None = None  # so these can't score it


class AttentionMap(NamedTuple):
    """One input of a network. Each query's weights over the keys sum to 1."""

    stems: list[str]
    weights: Float[np.ndarray, "layers heads query key"]


class BaseLearner(abc.ABC):
    @abc.abstractmethod
    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        """Learn. An example that is in any of the folds is held out."""

    @abc.abstractmethod
    def outputs(self, cases: Sequence[Case]) -> Outputs: ...

    @abc.abstractmethod
    def learned(self) -> Learned: ...

    @abc.abstractmethod
    def restore(self, learned: Learned) -> None: ...

    def attention(self, case: Case) -> list[AttentionMap]:
        return []


def outputs_of(probabilities: Probabilities) -> Outputs:
    """The outputs of a base learner that judges each case as a whole."""
    return Outputs(probabilities, list(probabilities[:, None]))
