"""Logistic regression, fitted by scikit-learn and kept as two arrays."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


def softmax(logits: Float[np.ndarray, "rows labels"]) -> Float[np.ndarray, "rows labels"]:
    # SciPy has one, but importing it would add a tenth to the time of `check`.
    exp = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    return exp / exp.sum(axis=1, keepdims=True)


class Logistic(NamedTuple):
    kernel: Float[np.ndarray, "features labels"]
    bias: Float[np.ndarray, " labels"]

    def __call__(self, features: Any) -> Float[np.ndarray, "rows labels"]:
        """Probabilities, for dense or sparse rows."""
        return softmax(features @ self.kernel + self.bias)


def fit_logistic(
    features: Any,
    labels: Int[np.ndarray, " rows"],
    classes: int,
    *,
    c: float,
    weights: Float[np.ndarray, " rows"] | None = None,
    solver: str = "lbfgs",
) -> Logistic:
    """`c` is the inverse strength of the L2 penalty. A label without rows is never predicted."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    kernel, bias = np.zeros((features.shape[1], classes)), np.full(classes, -20.0)
    bias[present := np.unique(labels)] = 0
    if len(present) > 1:
        model = LogisticRegression(max_iter=1000, solver=solver)
        # scikit-learn 1.10 replaces C with its inverse.
        model.set_params(**{"alpha": 1 / c} if "alpha" in model.get_params() else {"C": c})
        # With one thread, sums have one order whatever the core count.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(features, labels, sample_weight=weights)
        scored = present[-len(model.intercept_) :]  # of two labels, only the second
        kernel[:, scored], bias[scored] = model.coef_.T, model.intercept_
    return Logistic(kernel, bias)


def fit_scaler(features: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "2 features"]:
    """Each column's mean and inverse deviation, leaving out NaN."""
    known = np.ma.masked_invalid(features.astype(np.float64))
    deviation = known.std(axis=0).filled(0)
    return np.stack([known.mean(axis=0).filled(0), (deviation > 1e-6) / deviation.clip(min=1e-6)])


def scaled(
    features: Float[np.ndarray, "rows features"], scaler: Float[np.ndarray, "2 features"]
) -> Float[np.ndarray, "rows features"]:
    """Standard scores. What is NaN, or never varied in training, counts as the mean."""
    return np.nan_to_num((features - scaler[0]) * scaler[1])
