"""From a verdict on each passage to one on the claim."""

import numpy as np
from jaxtyping import Float


def combine(
    passages: Float[np.ndarray, "passages labels"], how: str
) -> Float[np.ndarray, " labels"]:
    """The mean probabilities, or the shares of the vote.

    In a vote the mean probabilities count as half a voter: enough to break a tie, never enough
    to overturn a lead.
    """
    mean = passages.mean(axis=0)
    if how == "probabilities":
        return mean
    votes = np.bincount(passages.argmax(axis=1), minlength=passages.shape[1])
    return (votes + mean / 2) / (len(passages) + 1 / 2)


def softmax(logits: Float[np.ndarray, "rows labels"]) -> Float[np.ndarray, "rows labels"]:
    # SciPy has one, but importing it would add a tenth to the time of `check`.
    exp = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    return exp / exp.sum(axis=1, keepdims=True)
