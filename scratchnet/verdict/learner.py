"""What an opinion learns from, and what it says."""

import abc
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.config.streams import Streams
from scratchnet.data.records import Pair
from scratchnet.data.splits import Folds
from scratchnet.learned import History, Learned
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example
from scratchnet.verdict.groups import SeedGroup

Probabilities = Float[np.ndarray, "cases labels"]
# What was made of one case: a row for each passage, or one row if they were read together.
Stances = Float[np.ndarray, "inputs labels"]


class Material(NamedTuple):
    """All that an opinion learns from."""

    examples: Sequence[Example]
    folds: Folds
    unlabelled: Unlabelled
    streams: Streams
    pairs: Sequence[Pair] = ()  # further lessons for networks, which are never held out
    checkpoints: Path | None = None
    group: SeedGroup | None = None
    inherited: Learned = Learned()  # what the same part of an earlier run learned, to start from

    @property
    def held_out(self) -> Bool[np.ndarray, " examples"]:
        return np.asarray(self.folds.any(axis=0))

    @property
    def is_seen(self) -> Bool[np.ndarray, " examples"]:
        return np.array([example.is_seen for example in self.examples], bool)

    def where(self, is_wanted: Bool[np.ndarray, " examples"]) -> list[Example]:
        return list(itertools.compress(self.examples, is_wanted))


class View(NamedTuple):
    """What an opinion says of some cases."""

    rows: Any  # numbers for each case, in a dense or a sparse array
    stances: Sequence[Stances] = ()  # of each case, if the opinion can name a label by itself
    is_by_passage: bool = False  # whether those have a row for each passage
    # For each of those rows, whether it is beside the point; if the opinion was taught to tell.
    aside: Sequence[Bool[np.ndarray, " inputs"]] | None = None


class Trained(NamedTuple):
    """How an opinion's training went."""

    view: View  # of the held-out examples, by members that did not learn them
    history: History | None = None  # None without epochs
    chose_epoch: Bool[np.ndarray, " examples"] | None = None  # so these can't score it


class AttentionMap(NamedTuple):
    """One input of a network. Each query's weights over the keys sum to 1."""

    stems: list[str]
    weights: Float[np.ndarray, "layers heads query key"]


class Opinion(abc.ABC):
    @abc.abstractmethod
    def fit(self, material: Material) -> Trained: ...

    @abc.abstractmethod
    def view(self, cases: Sequence[Case]) -> View: ...

    @abc.abstractmethod
    def learned(self) -> Learned: ...

    @abc.abstractmethod
    def restore(self, learned: Learned) -> None: ...

    def attention(self, case: Case) -> list[AttentionMap]:
        return []


def view_of(probabilities: Probabilities) -> View:
    """The view of an opinion that judges each case as a whole."""
    return View(probabilities, list(probabilities[:, None]))
