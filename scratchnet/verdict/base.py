"""What every classifier takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from scratchnet.data.records import Evidence
from scratchnet.storage import Arrays

Probabilities = Float[np.ndarray, "cases labels"]


class Case(NamedTuple):
    """A claim with the passages to judge it by, and in training the number of its label."""

    claim: str
    evidence: tuple[Evidence, ...] = ()
    label: int = 0


def labels_of(cases: Sequence[Case]) -> Int[np.ndarray, " cases"]:
    return np.array([case.label for case in cases], np.int32)


@dataclass(frozen=True)
class Learned:
    """All that a classifier learned, in forms that are stored without pickle."""

    weights: Arrays
    vocabulary: Mapping[str, list[str]]


class Classifier(Protocol):
    def fit(self, cases: Sequence[Case], held_out: Sequence[Case]) -> list[dict[str, float]]:
        """Learn from `cases`. Returns each epoch's held-out scores; the kept one has `chosen`."""
        ...

    def probabilities(self, cases: Sequence[Case]) -> Probabilities: ...

    def learned(self) -> Learned: ...

    def restore(self, learned: Learned) -> None: ...
