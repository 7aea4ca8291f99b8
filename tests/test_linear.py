import numpy as np
from sklearn.preprocessing import StandardScaler

from scratchnet.linear import fit_scaler, scaled


def test_standard_scores_equal_scikit_learns_and_count_gaps_as_the_mean():
    rows = np.random.default_rng(0).normal(3, 2, (200, 3))
    rows[::7, 1] = np.nan
    expected = np.nan_to_num(StandardScaler().fit(rows[:150]).transform(rows[150:]))
    np.testing.assert_allclose(scaled(rows[150:], fit_scaler(rows[:150])), expected)


def test_a_feature_that_was_constant_or_unknown_in_training_counts_for_nothing():
    scaler = fit_scaler(np.array([[1.0, np.nan], [1.0, np.nan]]))
    assert scaled(np.array([[5.0, 5.0]]), scaler).tolist() == [[0, 0]]


def test_a_feature_that_hardly_varied_can_not_decide_alone():
    scaler, far = fit_scaler(np.array([[0.0], [2e-5]])), np.array([[2.0], [-2.0]])
    np.testing.assert_allclose(scaled(far, scaler), [[3], [-3]])
