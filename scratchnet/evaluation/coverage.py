"""Accuracy against coverage, and the threshold under which a model abstains.

The threshold is that of selective classification with a guaranteed risk (Geifman and El-Yaniv,
2017): a binomial bound for each of a few cuts, with Bonferroni's correction for their number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

CUTS = 20
DOUBT = 0.05  # the chance that any cut's true error is above its bound


class Cut(NamedTuple):
    """The verdicts whose probability is at least `threshold`."""

    threshold: float
    answered: int
    wrong: int

    @property
    def accuracy(self) -> float:
        return 1 - self.wrong / self.answered

    @property
    def error_bound(self) -> float:
        """Clopper and Pearson's, one-sided."""
        from scipy.special import betaincinv

        if self.wrong == self.answered:
            return 1.0
        return float(betaincinv(self.wrong + 1, self.answered - self.wrong, 1 - DOUBT / CUTS))


def cuts_of(
    confidence: Float[np.ndarray, " claims"],
    correct: Bool[np.ndarray, " claims"],
    count: int = CUTS,
) -> list[Cut]:
    """At about equal steps of coverage, the surest verdicts first. Ties stay on one side."""
    if not len(confidence):
        return []
    shares = np.arange(count) / count
    thresholds = np.unique(np.quantile(confidence, shares, method="inverted_cdf"))
    cuts = []
    for threshold in thresholds[::-1].tolist():
        is_answered = confidence >= threshold
        cuts.append(Cut(threshold, int(is_answered.sum()), int((is_answered & ~correct).sum())))
    return cuts


def widest_cut(cuts: Sequence[Cut], risk: float) -> Cut | None:
    """The one that answers most, of those whose error is shown to stay under `risk`."""
    safe = [cut for cut in cuts if cut.error_bound <= risk]
    return max(safe, key=lambda cut: cut.answered, default=None)
