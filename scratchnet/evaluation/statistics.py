"""Intervals and paired tests that count claims, not claims times seeds.

A score varies because the claims are a sample and because training is random. The first part is
estimated by resampling claims, with all seeds' results for a claim kept together; the second
from the spread over seeds. See docs/statistics.md.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special  # scipy.stats takes a second to import

from scratchnet.evaluation.outcomes import MEASURES, Outcomes
from scratchnet.verdict.coverage import effective_size

ALPHA, POWER, SAMPLES = 0.05, 0.8, 2000
_FEW_GROUPS = 25_000  # whose draws take up to 50 MB
Interval = tuple[float, float]
Samples = dict[str, Float[np.ndarray, " samples"]]


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """First system minus second, in one measure."""

    value: float
    interval: Interval
    p: float
    detectable: float  # the smallest true difference that this test finds four times in five
    test: str
    equivalence_p: float | None = None  # of "they differ by the margin or more", given a margin


def wilson(successes: int, trials: int) -> Interval:
    z = float(special.ndtri(1 - ALPHA / 2))
    centre, reach = (
        successes + z**2 / 2,
        z * (successes * (1 - successes / trials) + z**2 / 4) ** 0.5,
    )
    low, high = (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)
    return low if successes else 0.0, high if successes < trials else 1.0


def mcnemar(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The exact two-sided p for two systems' right-or-wrong on the same claims.

    The test takes claims to be independent, so if many are duplicates, each group counts once.
    """
    gains = first.astype(int) - second
    if groups is not None and _many_duplicates(groups):
        gains = np.bincount(groups, gains)
    differing = np.count_nonzero(gains)
    fewer = min(int((gains > 0).sum()), int((gains < 0).sum()))
    return min(float(2 * special.bdtr(fewer, differing, 0.5)), 1.0) if differing else 1.0


def _many_duplicates(groups: np.ndarray) -> bool:
    return bool(groups.max() + 1 < 0.95 * len(groups))


class PValue(float):
    """Shown the same way everywhere, and never as 0."""

    def __str__(self) -> str:
        return "<0.001" if self < 0.001 else f"{float(self):.3f}"


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which bounds the chance of any false finding."""
    p, order = np.asarray(p_values), np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return [float(x) for x in adjusted[np.argsort(order)]]


def resamples(
    groups: Int[np.ndarray, " rows"], samples: int = SAMPLES, seed: int = 0
) -> Iterator[Float[np.ndarray, "some rows"]]:
    """How often each row is drawn in each resample; a few at a time, to bound the memory."""
    count, step = int(groups.max()) + 1, min(250, 2**21 // len(groups) + 1)
    draw = _kept_draws if count <= _FEW_GROUPS else _draws
    for drawn in draw(count, samples, step, seed):
        yield drawn[:, groups].astype(float)


def _draws(count: int, samples: int, step: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for start in range(0, samples, step):
        drawn = rng.multinomial(count, np.full(count, 1 / count), min(step, samples - start))
        yield drawn.astype(np.uint8)


@functools.lru_cache(1)  # every system of a report asks for the same
def _kept_draws(count: int, samples: int, step: int, seed: int) -> list[np.ndarray]:
    return list(_draws(count, samples, step, seed))


@functools.lru_cache(64)  # a system is in many pairs
def bootstrap_runs(
    outcomes: Outcomes, samples: int
) -> dict[str, Float[np.ndarray, "seeds samples"]]:
    """Each run's measures on resampled claims. Duplicates are drawn as one.

    The draws depend only on the claims, so two systems' samples are paired.
    """
    parts = list(map(outcomes.weighted, resamples(outcomes.groups, samples)))
    return {name: np.hstack([part[name] for part in parts]) for name in MEASURES}


def bootstrap(outcomes: Outcomes, *, samples: int = SAMPLES) -> Samples:
    """Each measure's mean over seeds, on resampled claims."""
    return {name: runs.mean(axis=0) for name, runs in bootstrap_runs(outcomes, samples).items()}


def intervals(outcomes: Outcomes) -> dict[str, Interval]:
    """95% intervals. One run: Wilson for accuracy, else percentiles. Several: seeds count too."""
    samples, measures = bootstrap(outcomes, samples=SAMPLES), outcomes.measures()
    if len(outcomes.predicted) == 1:
        count = len(outcomes.gold)
        if _many_duplicates(outcomes.groups):  # which may all be right or wrong together
            count = round(effective_size(outcomes.groups))
        accuracy = wilson(round(outcomes.correct.mean() * count), count)
        return {name: percentiles(samples[name]) for name in MEASURES} | {"accuracy": accuracy}
    return {
        name: share_interval(float(by_seed.mean()), samples[name], outcomes.groups, by_seed)
        for name, by_seed in measures.items()
    }


def share_interval(
    value: float,
    samples: Float[np.ndarray, " samples"],
    groups: Int[np.ndarray, " rows"],
    by_seed: Float[np.ndarray, " seeds"],
) -> Interval:
    """Student's interval from claims and seeds, for a value between 0 and 1."""
    error, freedom = _error(samples, groups, [by_seed])
    reach = float(special.stdtrit(freedom, 1 - ALPHA / 2) * error)
    return max(0.0, value - reach), min(1.0, value + reach)


def paired(
    value: float,
    gaps: Float[np.ndarray, " samples"],
    groups: Int[np.ndarray, " rows"],
    differing: int,
    by_seed: Sequence[np.ndarray] = (),
    margin: float = 0.0,
) -> Difference:
    """The one paired bootstrap: a difference over its standard error.

    Args:
        gaps: The difference in each of `resamples(groups)`.
        differing: The number of groups on which the two systems differ at all.
        by_seed: Each system's scores under its seeds.
        margin: Also test whether the true difference is smaller than this.
    """
    error, freedom = _error(gaps, groups, by_seed)
    reach = float(special.stdtrit(freedom, 1 - ALPHA / 2) * error)
    if error > 1e-12:
        p = float(2 * special.stdtr(freedom, -abs(value) / error))
    else:
        p = 1.0 if abs(value) < 1e-12 else 0.0
    # If k groups differ, chance alone favours one system on all of them 2 / 2**k of the time.
    p = min(1.0, max(p, 2 * 0.5**differing))
    detectable = reach + float(special.stdtrit(freedom, POWER) * error)
    has_seeds = any(len(scores) > 1 for scores in by_seed)
    test = "paired bootstrap with seeds" if has_seeds else "paired bootstrap"
    difference = Difference(value, (value - reach, value + reach), p, detectable, test)
    if not margin:
        return difference
    # Two one-sided tests (Schuirmann, 1987). The nearer end of the margin decides.
    within = special.stdtr(freedom, (abs(value) - margin) / max(error, 1e-12))
    # A few claims may show no error at all. But even a system that loses on a `margin` of all
    # claims, and never wins, comes this near so often.
    count = int(groups.max()) + 1
    missed = special.bdtr(round(abs(value) * count), count, margin)
    return replace(difference, equivalence_p=float(max(within, missed)))


def differences(
    first: Outcomes, second: Outcomes, *, samples: int = SAMPLES, margin: float = 0.0
) -> dict[str, Difference]:
    """The paired comparison of two systems on the same claims, in every measure."""
    drawn = [bootstrap(system, samples=samples) for system in (first, second)]
    result = {}
    for name in MEASURES:
        by_seed = [system.measures()[name] for system in (first, second)]
        value, gaps = float(by_seed[0].mean() - by_seed[1].mean()), drawn[0][name] - drawn[1][name]
        differing = _differing(first, second, name)
        result[name] = paired(value, gaps, first.groups, differing, by_seed, margin)
    if len(first.predicted) == len(second.predicted) == 1 and not _many_duplicates(first.groups):
        p = mcnemar(first.correct[0], second.correct[0])
        result["accuracy"] = replace(result["accuracy"], p=p, test="McNemar, exact")
    return result


def _differing(first: Outcomes, second: Outcomes, measure: str) -> int:
    """The number of distinct claims on which any two runs differ in what `measure` looks at."""

    def seen(system: Outcomes) -> np.ndarray:
        if measure == "macro_f1":
            return np.array(system.labels)[system.predicted]
        if measure == "harmonic_mean":
            return system.evidence_f + 2 * system.correct
        return system.correct if measure == "accuracy" else system.evidence_f

    runs = np.concatenate([seen(first), seen(second)])
    return len(np.unique(first.groups[(runs != runs[0]).any(axis=0)]))


def percentiles(samples: Float[np.ndarray, " samples"]) -> Interval:
    low, high = np.quantile(samples, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def _error(
    samples: Float[np.ndarray, " samples"],
    groups: Int[np.ndarray, " rows"],
    by_seed: Sequence[np.ndarray],
) -> tuple[float, float]:
    """The standard error from claims and seeds, and its Welch-Satterthwaite degrees of freedom."""
    freedom = max(int(groups.max()), 1)
    parts = [(samples.var() * (freedom + 1) / freedom, freedom)]
    parts += [(s.var(ddof=1) / len(s), len(s) - 1) for s in by_seed if len(s) > 1]
    variance, spread = sum(v for v, _ in parts), sum(v**2 / n for v, n in parts)
    return float(np.sqrt(variance)), float(variance**2 / spread) if spread else freedom
