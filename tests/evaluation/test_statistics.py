import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from scratchnet.evaluation import statistics
from scratchnet.evaluation.outcomes import MEASURES, Outcomes

CLAIMS = 100


def system(rng, gold, ease, *, seeds=1, skill=0.0, seed_spread=0.0, copies=1):
    """Claims differ in ease, for all systems and for each one; seeds differ in skill."""
    logit = ease + rng.normal(size=len(gold)) + skill + seed_spread * rng.normal(size=(seeds, 1))
    right = rng.logistic(size=logit.shape) < logit
    predicted = np.where(right, gold, (gold + rng.integers(1, 3, logit.shape)) % 3)
    arrays = gold, np.arange(len(gold)), predicted, (rng.logistic(size=logit.shape) < logit) / 2
    return Outcomes(("a", "b", "c"), *(np.repeat(x, copies, axis=-1) for x in arrays))


def share_called_different(trials, gap=0.0, **options):
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        gold, ease = rng.integers(0, 3, CLAIMS), rng.normal(size=CLAIMS)
        first, second = (system(rng, gold, ease, skill=skill, **options) for skill in (gap, 0))
        differences = statistics.differences(first, second, samples=120)
        found.append([differences[name].p < 0.05 for name in MEASURES])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    "options",
    [{}, {"seeds": 5}, {"seeds": 5, "seed_spread": 1.0}, {"copies": 3}],
    ids=["one-run", "steady-seeds", "wild-seeds", "duplicate-claims"],
)
def test_equal_systems_are_called_different_about_5_percent_of_the_time_at_most(options):
    # 0.075 is 5% plus two and a half standard errors of 500 trials.
    assert share_called_different(500, **options).max() < 0.075


def test_a_real_difference_is_found():
    assert share_called_different(40, gap=1.5, seeds=5, seed_spread=0.2).min() > 0.8


def test_repeating_one_run_as_five_seeds_adds_no_confidence():
    rng = np.random.default_rng(0)
    gold = rng.integers(0, 3, CLAIMS)
    once = [system(rng, gold, 0) for _ in range(2)]
    five = [
        Outcomes(o.labels, o.gold, o.groups, o.predicted.repeat(5, 0), o.evidence_f.repeat(5, 0))
        for o in once
    ]
    assert statistics.differences(*five)["macro_f1"].p == pytest.approx(
        statistics.differences(*once)["macro_f1"].p
    )


def test_a_few_distinct_claims_settle_nothing():
    gold, groups = np.arange(120) // 20 % 2, np.arange(120) // 20
    assert statistics.mcnemar(groups >= 0, gold == 0, groups) == 0.25
    first, second = (
        Outcomes(
            ("a", "b"),
            gold,
            np.arange(120),
            (gold ^ (np.arange(120) < wrong))[None],
            np.zeros((1, 120)),
        )
        for wrong in (0, 4)
    )
    assert statistics.differences(first, second)["macro_f1"].p >= 0.125


def test_wilson_gives_the_published_interval():
    assert np.round(statistics.wilson(59, 154), 3).tolist() == [0.310, 0.462]


@given(st.integers(0, 40), st.integers(0, 40))
def test_mcnemar_equals_statsmodels(only_first, only_second):
    first, second = (
        np.array([1] * 5 + [a] * only_first + [1 - a] * only_second, bool) for a in (1, 0)
    )
    assert statistics.mcnemar(first, second) == pytest.approx(
        mcnemar([[5, only_first], [only_second, 0]]).pvalue
    )


@pytest.mark.parametrize("p_values", [[0.04], [0.03, 0.001, 0.6, 0.03, 0.02, 0.9]])
def test_holm_equals_statsmodels(p_values):
    assert statistics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_weighting_claims_equals_resampling_them():
    rng = np.random.default_rng(0)
    own, drawn = system(rng, rng.integers(0, 3, CLAIMS), 0), rng.integers(0, CLAIMS, CLAIMS)
    weighted = own.weighted(np.bincount(drawn, minlength=CLAIMS)[None].astype(float))
    assert weighted["macro_f1"].item() == pytest.approx(
        f1_score(own.gold[drawn], own.predicted[0, drawn], average="macro")
    )
    assert weighted["evidence_f"].item() == pytest.approx(own.evidence_f[0, drawn].mean())


def test_intervals_and_the_detectable_difference_match_normal_theory():
    rng = np.random.default_rng(0)
    gold = rng.integers(0, 3, 400)
    first, second = system(rng, gold, 0), system(rng, gold, 0)
    low, high = statistics.intervals(first)["evidence_f"]
    assert high - low == pytest.approx(2 * 1.96 * first.evidence_f.std() / 20, rel=0.1)
    error = (first.correct * 1.0 - second.correct).std() / 20
    assert statistics.differences(first, second)["accuracy"].detectable == pytest.approx(
        2.8 * error, rel=0.05
    )
