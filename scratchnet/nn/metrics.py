"""Probabilities from logits, and the held-out scores that choose an epoch. It is all NumPy."""

import numpy as np
from jaxtyping import Float, Int

from scratchnet.messages import require_finite

Labels = Int[np.ndarray, " examples"]
Confusion = Float[np.ndarray, "*batch gold predicted"]
Probabilities = Float[np.ndarray, "examples classes"]


def softmax(logits: Float[np.ndarray, "examples classes"]) -> Probabilities:
    # SciPy has one, but importing it would add a tenth to the time of checking one claim.
    exp = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    return exp / exp.sum(axis=1, keepdims=True)


def classification_scores(gold: Labels, probabilities: Probabilities) -> dict[str, float]:
    if not len(gold):
        return {}
    require_finite(probabilities, "The held-out probabilities")
    predicted = probabilities.argmax(axis=1)
    return {
        "loss": float(-np.log(probabilities[np.arange(len(gold)), gold] + 1e-12).mean()),
        "accuracy": float((gold == predicted).mean()),
        "macro_f1": float(macro_f1(confusion(gold, predicted, probabilities.shape[1]))),
    }


def confusion(gold: Labels, predicted: Labels, classes: int) -> Confusion:
    return np.bincount(gold * classes + predicted, minlength=classes**2).reshape(classes, classes)


def macro_f1(matrix: Confusion) -> Float[np.ndarray, "*batch"]:
    """The mean F1 of the labels that occur as gold or as a prediction."""
    hits = np.diagonal(matrix, axis1=-2, axis2=-1)
    return mean_f1(hits, matrix.sum(axis=-1) + matrix.sum(axis=-2))


def mean_f1(
    hits: Float[np.ndarray, "*batch labels"], uses: Float[np.ndarray, "*batch labels"]
) -> Float[np.ndarray, "*batch"]:
    """`uses` counts each label as gold and as a prediction."""
    return ratio(2 * hits, uses).sum(axis=-1) / (uses > 0).sum(axis=-1)


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """top / bottom, and 0 where both are 0."""
    return np.divide(top, np.where(bottom == 0, 1, bottom))
