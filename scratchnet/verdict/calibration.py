"""Temperature scaling (Guo et al., 2017): it changes the confidence, and never the verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet.evaluation.metrics import classification_scores
from scratchnet.training.learned import Learned
from scratchnet.training.logistic import softmax
from scratchnet.verdict.base import Case, Probabilities, labels_of


class Temperature(NamedTuple):
    value: float = 1.0

    def __call__(self, probabilities: Probabilities) -> Probabilities:
        return softmax(np.log(probabilities + 1e-12) / self.value)

    def learned(self) -> Learned:
        return Learned({"temperature": np.array([self.value])})

    @classmethod
    def restore(cls, learned: Learned) -> "Temperature":
        return cls(float(learned.weights["temperature"][0]))


def calibrate(raw: Probabilities, held_out: Sequence[Case]) -> tuple[Temperature, dict[str, float]]:
    """The likeliest temperature, and the scores under it. A prior keeps a handful of claims from
    moving it far."""
    labels = labels_of(held_out)

    def cost(log_temperature: float) -> float:
        chances = Temperature(np.exp(log_temperature))(raw)[np.arange(len(labels)), labels]
        return float(2 * log_temperature**2 - np.log(chances + 1e-12).sum())

    best = Temperature(float(np.exp(min(np.linspace(-3, 3, 241), key=cost))))
    return best, classification_scores(labels, best(raw))
