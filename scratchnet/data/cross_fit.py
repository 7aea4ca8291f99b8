"""Cross-fitting: a member for each fold, and what the members say of examples they never saw."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from jaxtyping import Bool, Int

from scratchnet.cores import in_threads
from scratchnet.data.splits import Folds

M = TypeVar("M")  # a member
T = TypeVar("T")  # what it says of one example
Positions = Int[np.ndarray, " some"]
# From which examples each member may learn from, to the members. Networks train side by side.
Learner = Callable[[Bool[np.ndarray, "members examples"]], Sequence[M]]
Predictor = Callable[[M, Positions], Iterable[T]]


@dataclass(frozen=True)
class CrossFitted(Generic[M, T]):
    members: Sequence[M]
    outputs: list[dict[int, T]]  # for each example, by the number of each member that held it out

    def only_outputs(self) -> list[T]:
        """The output of each example that one member held out."""
        return [output for by_member in self.outputs for output in by_member.values()]


def cross_fit(learn: Learner[M], predict: Predictor[M, T], folds: Folds) -> CrossFitted[M, T]:
    return out_of_fold(learn(~folds), predict, folds)


def out_of_fold(members: Sequence[M], predict: Predictor[M, T], folds: Folds) -> CrossFitted[M, T]:
    outputs: list[dict[int, T]] = [{} for _ in range(folds.shape[1])]
    for number, (member, held_out) in enumerate(zip(members, folds, strict=True)):
        positions = np.flatnonzero(held_out)
        said = predict(member, positions) if len(positions) else []
        for position, output in zip(positions, said, strict=True):
            outputs[position][number] = output
    return CrossFitted(members, outputs)


def one_by_one(learn: Callable[[Positions], M]) -> Learner[M]:
    """For a learner that is not a network: each member alone, on a core of its own."""
    return lambda allowed: in_threads(learn, map(np.flatnonzero, allowed))


def and_all(folds: Folds) -> Folds:
    """With a last member that holds nothing out: the one for new examples."""
    return np.vstack([folds, np.zeros(folds.shape[1], bool)])


def pick(items: Sequence[T], positions: Positions) -> list[T]:
    return [items[position] for position in positions]
