"""What several runs of a system say about chance: their spread, their wins and their flips."""

import math
import statistics

import numpy as np
from jaxtyping import Float
from scipy import optimize, stats

from scratchnet.evaluation.outcomes import Outcomes
from scratchnet.evaluation.statistics import (
    ALPHA,
    SAMPLES,
    Estimate,
    bootstrap_runs,
    resamples,
    share_interval,
)

Scores = Float[np.ndarray, " runs"]
_NORMAL_REACH = statistics.NormalDist().inv_cdf(1 - ALPHA / 2)


def deviation(scores: Scores) -> Estimate:
    """The standard deviation, with the chi-square interval, which takes scores to be normal."""
    value = statistics.stdev(map(float, scores))  # exact, so that equal scores give exactly 0
    freedom = len(scores) - 1
    low, high = value * np.sqrt(freedom / stats.chi2.ppf([1 - ALPHA / 2, ALPHA / 2], freedom))
    return Estimate(value, float(low), float(high))


def claims_deviation(outcomes: Outcomes, measure: str, samples: int = SAMPLES) -> float:
    """How much one run's score would move on another sample of as many claims."""
    return float(np.sqrt(bootstrap_runs(outcomes, samples)[measure].var(axis=1).mean()))


def win_probability(first: Scores, second: Scores) -> Estimate:
    """The chance that a run of the first system beats a run of the second. A tie counts half.

    The value is Mann and Whitney's U over the number of pairs. The interval holds the chances that
    are near enough to it by their own variance (Newcombe, 2006). Unlike a bootstrap of a few
    seeds, it does not shrink to a point when one system wins every time. A system with one run is
    taken as fixed, which makes this Wilson's interval with its continuity correction.
    """
    first, second = np.round(first, 12), np.sort(np.round(second, 12))
    beaten = (second.searchsorted(first, "left") + second.searchsorted(first, "right")) / 2
    value = float(beaten.mean() / len(second))
    runs = min(len(first), len(second))  # the fewer runs decide, since they may vary most
    pairs = runs**2 if runs > 1 else len(first) * len(second)

    def beyond_reach(chance: float) -> float:
        # Pairs that share a run are correlated (Hanley and McNeil, 1982).
        overlap = (runs - 1) * ((1 - chance) / (2 - chance) + chance / (1 + chance))
        error = math.sqrt(chance * (1 - chance) * (1 + overlap) / pairs)
        return abs(value - chance) - (_NORMAL_REACH * error + 0.5 / pairs)

    low = optimize.brentq(beyond_reach, 0, value) if beyond_reach(0) > 0 else 0.0
    high = optimize.brentq(beyond_reach, value, 1) if beyond_reach(1) > 0 else 1.0
    return Estimate(value, low, high)


def flip_chances(outcomes: Outcomes) -> Float[np.ndarray, " claims"]:
    """For each claim, the share of pairs of runs whose verdicts differ."""
    return _others_that_differ(outcomes).mean(axis=0)


def disagreement(outcomes: Outcomes, samples: int = SAMPLES) -> Estimate:
    """The share of claims on which two runs differ. From three runs on, seeds count in the
    interval too, by the jackknife."""
    differing = _others_that_differ(outcomes)
    by_claim, by_run, runs = differing.mean(axis=0), differing.mean(axis=1), len(differing)
    draws = resamples(outcomes.groups, samples)
    resampled = np.concatenate([counts @ by_claim / counts.sum(axis=1) for counts in draws])
    # For a mean over pairs, these vary as the jackknife's pseudo-values do.
    pseudo_values = by_run * 2 * (runs - 1) / (runs - 2) if runs > 2 else by_run[:1]
    value = float(by_claim.mean())
    return Estimate(value, *share_interval(value, resampled, outcomes.groups, pseudo_values))


def _others_that_differ(outcomes: Outcomes) -> Float[np.ndarray, "runs claims"]:
    """For each run and claim, the share of the other runs that give another verdict."""
    predicted, runs = outcomes.predicted, len(outcomes.predicted)
    votes = np.stack([(predicted == label).sum(axis=0) for label in range(len(outcomes.labels))])
    agreeing = np.take_along_axis(votes, predicted, axis=0)
    return (runs - agreeing) / (runs - 1)


def expected_best(scores: Scores, budget: int) -> tuple[float, float]:
    """The mean and the deviation of the best of `budget` trials of a random search.

    Every choice of `budget` of the trials counts once. That is unbiased (Tang et al., 2020), where
    drawing with replacement (Dodge et al., 2019) is too low.
    """
    choices = math.comb(len(scores), budget)
    chances = [math.comb(worse, budget - 1) / choices for worse in range(len(scores))]
    ordered = np.sort(scores)
    mean = float(np.dot(chances, ordered))
    return mean, math.sqrt(np.dot(chances, (ordered - mean) ** 2))
