"""Accuracy against coverage, and the threshold under which a model abstains.

The threshold is that of selective classification with a guaranteed risk (Geifman and El-Yaniv,
2017): a binomial bound for each of a few cuts, with Bonferroni's correction for their number.
Related claims, such as duplicates, may all be wrong together, so they count as fewer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

CUTS = 20
DOUBT = 0.05  # the chance that any cut's true error is above its bound


class Cut(NamedTuple):
    """The verdicts whose probability is at least `threshold`."""

    threshold: float
    answered: int
    wrong: int
    independent: float  # how many unrelated claims would tell as much as those answered

    @property
    def accuracy(self) -> float:
        return 1 - self.wrong / self.answered

    @property
    def error_bound(self) -> float:
        """Clopper and Pearson's, one-sided."""
        from scipy.special import betaincinv

        if self.wrong == self.answered:
            return 1.0
        wrong = self.independent * self.wrong / self.answered
        return float(betaincinv(wrong + 1, self.independent - wrong, 1 - DOUBT / CUTS))


def effective_size(groups: Int[np.ndarray, " claims"]) -> float:
    """Kish's effective sample size, if all the claims of a group are right or wrong together."""
    return float(len(groups) ** 2 / (np.bincount(groups) ** 2).sum())


def cuts_of(
    confidence: Float[np.ndarray, " claims"],
    correct: Bool[np.ndarray, " claims"],
    count: int = CUTS,
    groups: Int[np.ndarray, " claims"] | None = None,
) -> list[Cut]:
    """At about equal steps of coverage, the surest verdicts first. Ties stay on one side."""
    if not len(confidence):
        return []
    shares = np.arange(count) / count
    thresholds = np.unique(np.quantile(confidence, shares, method="inverted_cdf"))
    cuts, groups = [], np.arange(len(correct)) if groups is None else groups
    for threshold in thresholds[::-1].tolist():
        is_answered = confidence >= threshold
        answered, wrong = int(is_answered.sum()), int((is_answered & ~correct).sum())
        cuts.append(Cut(threshold, answered, wrong, effective_size(groups[is_answered])))
    return cuts


def widest_cut(cuts: Sequence[Cut], risk: float) -> Cut | None:
    """The one that answers most, of those whose error is shown to stay under `risk`."""
    safe = [cut for cut in cuts if cut.error_bound <= risk]
    return max(safe, key=lambda cut: cut.answered, default=None)
