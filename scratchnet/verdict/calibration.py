"""Temperature scaling (Guo et al., 2017): it changes the confidence, and never the verdict."""

import numpy as np
from jaxtyping import Int

from scratchnet.training.logistic import softmax
from scratchnet.verdict.base import Probabilities


def tempered(probabilities: Probabilities, temperature: float) -> Probabilities:
    return softmax(np.log(probabilities + 1e-12) / temperature)


def fit_temperature(probabilities: Probabilities, labels: Int[np.ndarray, " cases"]) -> float:
    """The likeliest for held-out claims. A prior keeps a handful of them from moving it far."""

    def cost(log_temperature: float) -> float:
        chances = tempered(probabilities, np.exp(log_temperature))[np.arange(len(labels)), labels]
        return float(2 * log_temperature**2 - np.log(chances + 1e-12).sum())

    return float(np.exp(min(np.linspace(-3, 3, 241), key=cost)))
