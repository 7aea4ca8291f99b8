"""Class weights."""

import numpy as np
from jaxtyping import Float, Int


def class_weights(
    labels: Int[np.ndarray, " examples"],
    classes: int,
    scheme: str,
    shares: Float[np.ndarray, " examples"] | None = None,
) -> Float[np.ndarray, " classes"]:
    """count ** -p with p = 0, 1/2 or 1, scaled so that the mean over examples is 1.

    `shares` lets an example count as less than one.
    """
    counts = np.bincount(labels, shares, minlength=classes)
    weights = np.where(counts, counts, 1) ** -{"none": 0.0, "sqrt": 0.5, "inverse": 1.0}[scheme]
    return weights * counts.sum() / (weights @ counts)  # type: ignore[no-any-return]
