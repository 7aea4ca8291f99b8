"""Linear models and a perceptron, fitted by scikit-learn and kept as plain arrays."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.cores import one_thread
from scratchnet.messages import warn
from scratchnet.nn.metrics import softmax
from scratchnet.nn.weighting import class_weights

Scaler = Float[np.ndarray, "4 features"]  # mean, inverse deviation, lowest and highest value
_EPOCHS, _STEPS = 15, 2000  # a perceptron stops after the longer of these, or when it has settled


def unit(vectors: Float[np.ndarray, "*rows size"]) -> Float[np.ndarray, "*rows size"]:
    """Scaled to length 1. A zero vector stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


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

    kernel, bias = np.zeros((features.shape[1], classes)), np.full(classes, -20.0)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        model = LogisticRegression(max_iter=1000, solver=solver)
        # scikit-learn 1.10 replaces C with its inverse.
        model.set_params(**{"alpha": 1 / c} if "alpha" in model.get_params() else {"C": c})
        with one_thread(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(features, labels, sample_weight=weights)
        scored = present[-len(model.intercept_) :]  # of two labels, only the second
        kernel[:, scored], bias[scored] = model.coef_.T, model.intercept_
    return Logistic(kernel, bias)


class Hidden(NamedTuple):
    """A layer of rectified linear units."""

    kernel: Float[np.ndarray, "features units"]
    bias: Float[np.ndarray, " units"]

    def __call__(
        self, features: Float[np.ndarray, "rows features"]
    ) -> Float[np.ndarray, "rows units"]:
        return np.maximum(features @ self.kernel + self.bias, 0)


def fit_perceptron(
    features: Float[np.ndarray, "rows features"],
    labels: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    units: int,
    seed: int,
) -> tuple[Hidden, Logistic]:
    """A hidden layer, and the regression from its units to the labels 0 and 1."""
    from sklearn.neural_network import MLPClassifier

    batch = min(len(labels), 512)
    epochs = max(_EPOCHS, _STEPS * batch // len(labels))
    model = MLPClassifier(
        (units,), alpha=0.03, batch_size=batch, max_iter=epochs, random_state=seed
    )
    # Reaching the limit is no fault. A `catch_warnings` would drop the filter under another thread.
    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")
    with one_thread():
        model.fit(features, labels, sample_weight=weights)
    # Label 0 has the logit 0.
    kernel, bias = np.pad(model.coefs_[1], ((0, 0), (1, 0))), np.pad(model.intercepts_[1], (1, 0))
    return Hidden(model.coefs_[0], model.intercepts_[0]), Logistic(kernel, bias)


def fit_scaler(features: Float[np.ndarray, "rows features"]) -> Scaler:
    """Leaving out NaN."""
    values, is_known = features.astype(np.float64), ~np.isnan(features)
    is_never_known = ~is_known.any(axis=0)
    values[:, is_never_known], is_known[:, is_never_known] = 0, True
    deviation = values.std(axis=0, where=is_known)
    inverse = np.where(deviation > 1e-6, 1 / deviation.clip(min=1e-6), 0)
    lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return np.stack([values.mean(axis=0, where=is_known), inverse, lowest, highest])


def scaled(
    features: Float[np.ndarray, "rows features"], scaler: Scaler
) -> Float[np.ndarray, "rows features"]:
    """Standard scores. What is NaN, or never varied in training, counts as the mean.

    A value may leave training's range by that range's width at most. Otherwise a feature that
    hardly varied there could be thousands of deviations out, and decide alone.
    """
    mean, inverse, lowest, highest = scaler
    width = highest - lowest
    features = features.clip(lowest - width, highest + width)
    return np.where(np.isnan(features), 0, (features - mean) * inverse)


def fit_svm(
    rows: Any, labels: Bool[np.ndarray, " rows"], *, c: float, weighting: str
) -> Float[np.ndarray, " columns"]:
    """The w that minimises |w|^2 / 2 + c * sum(class weight * max(0, 1 - y w.x)^2)."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weights = dict(enumerate(class_weights(labels.astype(int), weighting, classes=2)))
    svm = LinearSVC(C=c, class_weight=weights, fit_intercept=False, dual=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(rows, labels.astype(int))
    if svm.n_iter_ >= svm.max_iter:
        warn(f"An SVM did not converge with svm_c = {c:g}. Lower --svm-c.")
    return svm.coef_[0]  # type: ignore[no-any-return]
