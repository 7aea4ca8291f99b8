"""From a pilot study: how many seeds and claims the paired test needs to show a difference.

A run's score is the sum of three random parts, as in Sellam et al. (2022): what the claims do to
every run, what the seed does on every claim, and what one seed does on one claim. More claims
shrink the first and the third, and more seeds the second and the third.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from scipy import stats

from scratchnet.evaluation.outcomes import Outcomes
from scratchnet.evaluation.statistics import ALPHA, POWER, SAMPLES, bootstrap_runs

MOST_SEEDS, MOST_CLAIMS = 10**4, 10**8  # past these, no number will do


class RunNoise(NamedTuple):
    """Two variances of one run's score, on the pilot's claims."""

    seed: float
    seed_on_claims: float
    runs: int


@dataclass(frozen=True)
class Pilot:
    """What makes the difference of two systems vary. A system with one run is taken as fixed."""

    claims: int
    claims_variance: float  # what is left of the difference's variance with endless seeds
    seeded: tuple[RunNoise, ...]
    alpha: float = ALPHA

    @classmethod
    def of(
        cls,
        first: Outcomes,
        second: Outcomes,
        measure: str,
        alpha: float = ALPHA,
        samples: int = SAMPLES,
    ) -> Self:
        drawn = [bootstrap_runs(system, samples)[measure] for system in (first, second)]
        seeded = []
        for system, runs in zip((first, second), drawn, strict=True):
            if (count := len(runs)) > 1:
                on_claims = float((runs - runs.mean(axis=0)).var(axis=1).sum() / (count - 1))
                spread = float(system.measures()[measure].var(ddof=1))
                seeded.append(RunNoise(max(spread - on_claims, 0.0), on_claims, count))
        gaps = drawn[0].mean(axis=0) - drawn[1].mean(axis=0)
        left = float(gaps.var()) - sum(noise.seed_on_claims / noise.runs for noise in seeded)
        return cls(len(first.gold), max(left, 0.0), tuple(seeded), alpha)

    @property
    def varies(self) -> bool:
        """Systems that never differed say nothing about a difference."""
        variances = [self.claims_variance, *(n.seed + n.seed_on_claims for n in self.seeded)]
        return sum(variances) > 1e-18

    def power(
        self, difference: float, seeds: int | None = None, claims: int | None = None
    ) -> float:
        """The chance that the test shows a true `difference`; by default, at the pilot's size."""
        claims = claims or self.claims
        scale = self.claims / claims
        from_claims, from_seeds, counted_twice = scale * self.claims_variance, [], 0.0
        for noise in self.seeded:
            runs = seeds or noise.runs
            from_seeds.append(((noise.seed + scale * noise.seed_on_claims) / runs, runs - 1))
            counted_twice += scale * noise.seed_on_claims / runs
        true_variance = from_claims + sum(variance for variance, _ in from_seeds)
        # The test's own two terms, which both hold what one seed does on one claim.
        terms = [(from_claims + counted_twice, claims - 1), *from_seeds]
        tested_variance = true_variance + counted_twice
        freedom = tested_variance**2 / sum(v**2 / max(n, 1) for v, n in terms)
        bar = stats.t.ppf(1 - self.alpha / 2, freedom) * math.sqrt(tested_variance / true_variance)
        shift = min(difference / math.sqrt(true_variance), 1e3)  # SciPy gives up far beyond
        return float(stats.nct.sf(bar, freedom, shift))

    def seeds_needed(self, difference: float, claims: int | None = None) -> int | None:
        """None if the claims alone leave too much doubt."""
        fewest = 2 if self.seeded else 1
        return _fewest(lambda seeds: self.power(difference, seeds, claims), fewest, MOST_SEEDS)

    def claims_needed(self, difference: float, seeds: int | None = None) -> int | None:
        """None if the seeds alone leave too much doubt."""
        # Fewer would differ on too few claims for any test: see `statistics.paired`.
        fewest = math.ceil(math.log2(2 / self.alpha) / difference)
        return _fewest(lambda claims: self.power(difference, seeds, claims), fewest, MOST_CLAIMS)

    def both_needed(self, difference: float) -> tuple[int | None, int | None]:
        """Seeds and claims: twice the claims that endless seeds would need, which leaves half of
        the variance to the seeds, but no fewer than the pilot's."""
        fewest = self.claims_needed(difference, MOST_SEEDS)
        if fewest is None:
            return None, None
        claims = max(2 * fewest, self.claims) if self.seeded else fewest
        return self.seeds_needed(difference, claims), claims


def _fewest(power: Callable[[int], float], low: int, high: int) -> int | None:
    found = low + bisect.bisect_left(range(low, high + 1), POWER, key=power)
    return found if found <= high else None
