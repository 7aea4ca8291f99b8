"""Accuracy against coverage, and the threshold under which a model abstains.

The threshold is that of selective classification with a guaranteed risk (Geifman and El-Yaniv,
2017): a binomial bound for each of a few cuts, with Bonferroni's correction for their number.
Related claims, such as duplicates, tend to be wrong together, so they count as fewer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

CUTS = 20
ALPHA = 0.05  # the chance that any cut's true error is above its bound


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
        return float(betaincinv(wrong + 1, self.independent - wrong, 1 - ALPHA / CUTS))


def effective_size(groups: Int[np.ndarray, " claims"], correlation: float = 1.0) -> float:
    """Kish's effective sample size, where the errors of one group have this correlation.

    A correlation that was estimated from few groups is uncertain, which Korn and Graubard (1998)
    allow for by Student's t. The size is never below that for a correlation of 1.
    """
    from scipy.special import stdtrit

    count, mean_size = len(groups), (np.bincount(groups) ** 2).sum() / len(groups)
    if (least := float(count / mean_size)) <= 2 or correlation == 1:
        return least
    level = 1 - ALPHA / CUTS
    allowance = (stdtrit(count - 1, level) / stdtrit(least - 1, level)) ** 2
    return max(float(allowance * count / (1 + (mean_size - 1) * correlation)), least)


def error_correlation(
    correct: Bool[np.ndarray, " claims"], groups: Int[np.ndarray, " claims"]
) -> float | None:
    """That between two claims of one group, from 0 to 1. None if the claims can't tell."""
    sizes, deviations = np.bincount(groups), correct - correct.mean()
    if not (pairs := (sizes * (sizes - 1)).sum()) or not deviations.any():
        return None
    products = (np.bincount(groups, deviations) ** 2).sum() - (deviations**2).sum()
    return float(np.clip(products / pairs / correct.var(), 0, 1))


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
    overall = error_correlation(correct, groups)
    for threshold in thresholds[::-1].tolist():
        is_answered = confidence >= threshold
        answered, wrong = int(is_answered.sum()), int((is_answered & ~correct).sum())
        # The surest verdicts have too few errors to show it, and may be more alike than the others.
        own = error_correlation(correct[is_answered], groups[is_answered])
        correlation = 1.0 if overall is None else max(overall, own or 0)
        cuts.append(
            Cut(threshold, answered, wrong, effective_size(groups[is_answered], correlation))
        )
    return cuts


def widest_cut(cuts: Sequence[Cut], risk: float) -> Cut | None:
    """The one that answers most, of those whose error is shown to stay under `risk`."""
    safe = [cut for cut in cuts if cut.error_bound <= risk]
    return max(safe, key=lambda cut: cut.answered, default=None)
