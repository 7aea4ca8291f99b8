"""What every classifier takes and gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from scratchnet.data.records import Evidence
from scratchnet.text.vectors import Unlabelled
from scratchnet.training.learned import Learned

Probabilities = Float[np.ndarray, "cases labels"]
Stances = Float[np.ndarray, "passages labels"]


class Case(NamedTuple):
    """A claim with the passages to judge it by. The other fields are for training."""

    claim: str
    evidence: tuple[Evidence, ...] = ()
    label: int = 0
    fold: int = 0  # a classifier that holds out only one part holds out fold 1
    lesson: tuple[Evidence, ...] | None = None  # passages to train on, if not `evidence`
    stances: tuple[tuple[str, int], ...] = ()  # passages with labels of their own, which come first

    def taught(self) -> "Case":
        return self if self.lesson is None else self._replace(evidence=self.lesson)

    @property
    def texts(self) -> list[str]:
        return [passage.text for passage in self.evidence]


def labels_of(cases: Sequence[Case]) -> Int[np.ndarray, " cases"]:
    return np.array([case.label for case in cases], np.int32)


def hold_out(cases: Sequence[Case], fold: int = 1) -> tuple[list[Case], list[Case]]:
    return [c for c in cases if c.fold != fold], [c for c in cases if c.fold == fold]


class Fitted(NamedTuple):
    history: list[dict[str, float]]  # each epoch's held-out scores; the kept one has `chosen`
    held_out: dict[
        str, float
    ]  # the scores of the whole classifier, and how many `claims` gave them


class Verdicts(NamedTuple):
    probabilities: Probabilities
    stances: list[Stances] | None = None  # for each case, where a network read it


class Classifier(Protocol):
    def fit(
        self, cases: Sequence[Case], unlabelled: Unlabelled, checkpoints: Path | None
    ) -> Fitted: ...

    def judge(self, cases: Sequence[Case]) -> Verdicts: ...

    def learned(self) -> Learned: ...

    def restore(self, learned: Learned) -> None: ...
