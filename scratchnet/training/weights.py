"""Class weights."""

import numpy as np
from jaxtyping import Float, Int


def class_weights(
    labels: Int[np.ndarray, " examples"], classes: int, scheme: str
) -> Float[np.ndarray, " classes"]:
    """count ** -p with p = 0, 1/2 or 1, scaled so that the mean over examples is 1."""
    counts = np.bincount(labels, minlength=classes)
    weights = np.maximum(counts, 1) ** -{"none": 0.0, "sqrt": 0.5, "inverse": 1.0}[scheme]
    return weights * len(labels) / (weights @ counts)
