"""Each statistic of seeds against a library, and in simulations whose truth is known."""

import itertools

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower, TTestPower
from statsmodels.stats.weightstats import ttost_ind, ttost_paired

from scratchnet.evaluation import seeds, statistics
from scratchnet.evaluation.outcomes import Outcomes
from scratchnet.evaluation.power import Pilot, RunNoise


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def outcomes_of(right):
    gold = np.arange(right.shape[1]) % 2
    predicted = np.where(right, gold, 1 - gold)
    return Outcomes(("a", "b"), gold, np.arange(len(gold)), predicted, np.zeros(right.shape))


def pair(rng, claims, runs, gap, seed_spread):
    """Two systems whose true accuracies are 0.6 + `gap` and 0.6. Each has its own hard claims."""
    ease = rng.uniform(-0.1, 0.1, claims)

    def system(accuracy):
        chance = accuracy + ease + rng.choice([-0.15, 0.15], claims)
        chance = chance + seed_spread * rng.normal(size=(runs, 1))
        return outcomes_of(rng.random(chance.shape) < chance)

    return system(0.6 + gap), system(0.6)


def accuracy_test(first, second, margin=0.0):
    return statistics.differences(first, second, samples=100, margin=margin)["accuracy"]


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


@pytest.mark.parametrize("runs", [3, 10])
def test_a_deviations_interval_covers_the_true_one(rng, runs):
    estimates = [seeds.deviation(rng.normal(0.7, 0.02, runs)) for _ in range(1000)]
    assert coverage(estimates, 0.02) == pytest.approx(0.95, abs=0.02)


def test_equal_scores_have_exactly_no_deviation():
    assert seeds.deviation(np.full(7, 0.1 + 0.2)) == (0, 0, 0)


def test_the_deviation_from_the_claims_is_the_binomial_one(rng):
    outcomes = outcomes_of(rng.random((4, 500)) < 0.7)
    expected = np.sqrt(0.7 * 0.3 / 500)
    assert seeds.claims_deviation(outcomes, "accuracy") == pytest.approx(expected, rel=0.05)


def test_the_chance_of_a_win_is_mann_and_whitneys_u(rng):
    first, second = rng.integers(0, 6, 7) / 10, rng.integers(0, 5, 4) / 10
    expected = stats.mannwhitneyu(first, second).statistic / 28
    assert seeds.win_probability(first, second).value == pytest.approx(expected)


@pytest.mark.parametrize("wins", [0, 3, 8])
def test_against_one_run_the_interval_is_wilsons(wins):
    found = seeds.win_probability(np.arange(8.0), np.array([7.5 - wins]))
    assert found[1:] == pytest.approx(stats.binomtest(wins, 8).proportion_ci(method="wilsoncc"))


@pytest.mark.parametrize("runs", [(3, 3), (5, 5), (20, 5)])
@pytest.mark.parametrize(("truth", "spread"), [(0.5, 1), (0.75, 3), (0.95, 1)])
def test_the_interval_of_a_win_covers_the_true_chance(rng, runs, truth, spread):
    gap = stats.norm.ppf(truth) * np.hypot(1, spread)
    estimates = [
        seeds.win_probability(rng.normal(gap, 1, runs[0]), rng.normal(0, spread, runs[1]))
        for _ in range(500)
    ]
    assert coverage(estimates, truth) > 0.92


def test_equivalence_from_seeds_alone_is_welchs_two_one_sided_tests(rng):
    first, second = rng.normal(0.705, 0.01, 6), rng.normal(0.7, 0.02, 9)
    gap, claims = first.mean() - second.mean(), np.arange(1000)
    found = statistics.paired(gap, np.zeros(10), claims, 0, [first, second], margin=0.02)
    expected = ttost_ind(first, second, -0.02, 0.02, usevar="unequal")[0]
    assert found.equivalence_p == pytest.approx(expected)


def test_equivalence_from_claims_alone_is_the_paired_two_one_sided_tests(rng):
    right = rng.random((2, 1, 1000)) < 0.9
    found = statistics.differences(*map(outcomes_of, right), margin=0.02)["accuracy"]
    expected = ttost_paired(*right[:, 0].astype(float), -0.02, 0.02)[0]
    assert found.equivalence_p == pytest.approx(expected, abs=0.02)  # the bootstrap is random


def test_systems_that_are_a_margin_apart_are_seldom_called_equivalent_and_equal_ones_often(rng):
    def share(gap, trials):
        tests = [accuracy_test(*pair(rng, 300, 5, gap, 0.02), 0.1) for _ in range(trials)]
        return np.mean([test.equivalence_p < 0.05 for test in tests])

    assert share(0.1, 200) < 0.08
    assert share(0.0, 30) > 0.7


def test_agreeing_on_a_few_claims_shows_no_equivalence():
    few, many = (outcomes_of(np.ones((1, claims), bool)) for claims in (20, 400))
    assert accuracy_test(few, few, 0.02).equivalence_p == pytest.approx(0.98**20)
    assert accuracy_test(many, many, 0.02).equivalence_p < 0.05


def test_disagreement_is_the_mean_over_pairs_of_runs(rng):
    outcomes = outcomes_of(rng.random((4, 50)) < 0.7)
    differing = [a != b for a, b in itertools.combinations(outcomes.predicted, 2)]
    np.testing.assert_allclose(seeds.flip_chances(outcomes), np.mean(differing, axis=0))
    assert seeds.disagreement(outcomes).value == pytest.approx(np.mean(differing))


def test_the_interval_of_disagreement_covers_the_true_share(rng):
    def runs():
        chance = rng.choice([0.5, 0.9], 400) + rng.uniform(-0.1, 0.1, (5, 1))
        return outcomes_of(rng.random(chance.shape) < chance)

    truth = np.mean([2 * 0.5 * 0.5, 2 * 0.9 * 0.1])
    assert coverage([seeds.disagreement(runs(), 100) for _ in range(300)], truth) > 0.92


def test_the_expected_best_is_the_mean_over_every_choice_of_trials(rng):
    scores = rng.random(7)
    for budget in (1, 3, 7):
        best = [max(chosen) for chosen in itertools.combinations(scores, budget)]
        assert seeds.expected_best(scores, budget) == pytest.approx((np.mean(best), np.std(best)))


def test_the_expected_best_is_unbiased(rng):
    estimates = [seeds.expected_best(rng.random(10), 8)[0] for _ in range(2000)]
    assert np.mean(estimates) == pytest.approx(8 / 9, abs=0.005)


def test_power_from_one_source_of_noise_is_that_of_a_t_test():
    seeds_alone = Pilot(10**6, 0.0, (RunNoise(0.02**2, 0.0, 5),) * 2)
    assert seeds_alone.power(0.03) == pytest.approx(TTestIndPower().power(1.5, 5, 0.05), abs=1e-3)
    assert seeds_alone.seeds_needed(0.01) == np.ceil(
        TTestIndPower().solve_power(0.5, None, 0.05, 0.8)
    )
    assert seeds_alone.claims_needed(0.01) is None

    claims_alone = Pilot(100, 0.5**2 / 100, ())
    assert claims_alone.claims_needed(0.05) == np.ceil(
        TTestPower().solve_power(0.1, None, 0.05, 0.8)
    )
    assert claims_alone.seeds_needed(0.05) is None


@pytest.mark.parametrize("seed_spread", [0.0, 0.03])
def test_a_study_of_the_size_that_a_pilot_asks_for_succeeds_four_times_in_five(rng, seed_spread):
    pilot = Pilot.of(*pair(rng, 2000, 30, 0.0, seed_spread), "accuracy", samples=400)
    runs = pilot.seeds_needed(0.08, claims=300)
    tests = [accuracy_test(*pair(rng, 300, runs, 0.08, seed_spread)) for _ in range(200)]
    assert pilot.power(0.08, runs - 1, 300) < 0.8 <= pilot.power(0.08, runs, 300)
    observed = np.mean([test.p < 0.05 for test in tests])
    assert observed == pytest.approx(pilot.power(0.08, runs, 300), abs=0.08)
    assert pilot.seeds_needed(0.02, claims=300) is None
