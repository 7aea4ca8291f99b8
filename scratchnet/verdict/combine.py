"""From a stance on each passage to a verdict on the claim, by a fixed rule."""

from collections.abc import Sequence

import numpy as np

from scratchnet.verdict.base import Probabilities, Stances


def combine(cases: Sequence[Stances], how: str) -> Probabilities:
    """The mean probabilities, or the shares of the vote.

    In a vote the mean probabilities count as half a voter: enough to break a tie, never enough
    to overturn a lead.
    """
    means = np.stack([stances.mean(axis=0) for stances in cases])
    if how != "vote":
        return means
    votes = np.stack([np.bincount(s.argmax(axis=1), minlength=s.shape[1]) for s in cases])
    return (votes + means / 2) / (votes.sum(axis=1, keepdims=True) + 1 / 2)
