"""Class weights, which keep a rare label from being ignored."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from scratchnet.messages import require_choice

_POWERS = {"none": 0.0, "sqrt": 0.5, "inverse": 1.0}


def class_weights(
    labels: ArrayLike,
    scheme: str = "inverse",
    *,
    classes: int = 0,
    weights: ArrayLike | None = None,
) -> Float[np.ndarray, " classes"]:
    """Each class's count ** -p, scaled so that the mean over the examples is 1.

    Args:
        labels: Integers from 0, one for each example.
        scheme: `none`, `sqrt` or `inverse`, for p = 0, 1/2 or 1.
        classes: How many there are, if the last may have no example.
        weights: How much each example counts, if not once.
    """
    require_choice("class_weights", scheme, _POWERS)
    counts = np.bincount(np.asarray(labels), weights, minlength=classes)  # type: ignore[arg-type]
    by_class = np.where(counts, counts, 1) ** -_POWERS[scheme]
    return by_class * counts.sum() / (by_class @ counts)  # type: ignore[no-any-return]


def example_weights(
    labels: ArrayLike, scheme: str, weights: ArrayLike | None = None
) -> Float[np.ndarray, " examples"]:
    """Each example's own weight, if it has one, times that of its class."""
    by_example = class_weights(labels, scheme, weights=weights)[np.asarray(labels, int)]
    return by_example if weights is None else by_example * weights  # type: ignore[operator]
