"""An SVM on the mean of linear kernels, without any matrix of rows by rows."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import sparse

from scratchnet.errors import warn
from scratchnet.evaluation.binary import Answers
from scratchnet.training.weights import class_weights


def joined(members: Sequence[Any]) -> Any:
    """Rows whose inner products are the mean of the members' kernels, plus 1 for the bias."""
    scaled = [vectors / np.sqrt(len(members)) for vectors in members]
    return sparse.hstack([*scaled, np.ones((members[0].shape[0], 1))], format="csr")


def fit_svm(
    rows: Any, labels: Answers, *, c: float, weighting: str
) -> Float[np.ndarray, " columns"]:
    """The w that minimises |w|^2 / 2 + c * sum(class weight * max(0, 1 - y w.x)^2)."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weights = dict(enumerate(class_weights(labels.astype(int), 2, weighting)))
    svm = LinearSVC(C=c, class_weight=weights, fit_intercept=False, dual=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(rows, labels.astype(int))
    if svm.n_iter_ >= svm.max_iter:
        warn(f"An SVM did not converge with svm_c = {c:g}. Lower --svm-c.")
    return svm.coef_[0]  # type: ignore[no-any-return]
