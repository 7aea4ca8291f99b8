"""ClaimClassifier: the verdict on given evidence, as a scikit-learn estimator."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from scratchnet.checker import FactChecker
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.section import flatten
from scratchnet.config.streams import LAST_SEED
from scratchnet.data.dataset import Dataset
from scratchnet.data.labels import identity, renaming, spellings
from scratchnet.data.pairs import read_pairs
from scratchnet.data.records import Claim
from scratchnet.messages import ScratchnetError
from scratchnet.store.configs import load_config
from scratchnet.verdict.choosing import choose_preset

_KEYS = {
    "kind": "model.kind",
    "width": "model.width",
    "layers": "model.layers",
    "dropout": "model.dropout",
    "max_length": "verdict.max_length",
    "epochs": "training.epochs",
    "batch_size": "training.batch_size",
    "learning_rate": "training.learning_rate",
    "class_weights": "training.class_weights",
}


class ClaimClassifier(ClassifierMixin, BaseEstimator):
    """Judges each claim by the evidence in its row. A setting of None keeps the preset's value.

    `X` is a DataFrame with the columns `claim` and `evidence`, or a list of such pairs. The
    evidence is a text or a list of texts. After `fit`, `checker_` is the trained `FactChecker`.

    Args:
        preset: A preset, a TOML file or a `Config`. By default, what `train` would pick.
        config: Any other keys, such as `{"model.pooling": "max"}`. `set_params` and a search's
            grid also take them as `model__pooling`.
        parts: Parts of your own, such as `{"model": YourModule}`.
        random_state: The seed of the first weights, the batches and dropout.
    """

    def __init__(
        self,
        preset: str | os.PathLike[str] | Config | None = None,
        *,
        kind: str | None = None,
        width: int | None = None,
        layers: int | None = None,
        dropout: float | None = None,
        max_length: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        class_weights: str | None = None,
        config: Mapping[str, Any] | None = None,
        parts: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.preset, self.config, self.parts = preset, config, parts
        self.kind, self.width, self.layers, self.dropout = kind, width, layers, dropout
        self.max_length, self.epochs, self.batch_size = max_length, epochs, batch_size
        self.learning_rate, self.class_weights = learning_rate, class_weights
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """A name such as `model__pooling` or `model.pooling` sets that key in `config`."""
        dotted = [name for name in params if "__" in name or "." in name]
        keys = {n.replace("__", ".").removeprefix("config."): params.pop(n) for n in dotted}
        super().set_params(**params)
        if keys:
            self.config = flatten(self.config or {}) | keys
        return self

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows. Those of weight 0 are left out."""
        changes = self._changes()
        base = (
            self.preset
            if isinstance(self.preset, Config)
            else load_config(self.preset or "default")
        )
        config = base.override(changes)
        claims = self._claims(X, config, reset=True)
        labels = _checked_labels(y)
        weights = _checked_weights(sample_weight, len(claims))
        check_consistent_length(claims, labels, weights)
        classes, places = np.unique(labels, return_inverse=True)
        if len(set(places[weights > 0])) < 2:
            raise ScratchnetError("Training needs rows of two or more classes, but got one class.")
        names = _label_names(classes, config)
        rows = zip(claims, places, weights / weights[weights > 0].mean(), strict=True)
        claims = [replace(c, label=names[n], weight=float(w)) for c, n, w in rows if w]
        corpus = {id: text for claim in claims for id, text in claim.passages}
        if not corpus:
            raise ScratchnetError("No row has any evidence. Give each claim's passages beside it.")
        data, parts = (
            Dataset(corpus, {"train": claims}, evidence="given"),
            OwnParts.of(self.parts or {}),
        )
        if not self.preset:
            choice = choose_preset(data, changes, has_own_parts=bool(parts.given))
            config = load_config(choice.preset, changes)
        config = config.override({"ranker.kind": "none", "ranker.select": "auto"})
        # With `shared`, it does not warn of a grid's settings that this kind of model ignores.
        checker = FactChecker(config, **parts.given).fit(data, shared={}, progress=False)
        checker.forget_corpus()
        self.checker_, self.classes_, self.label_names_ = checker, classes, names
        return self

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """In the order of `classes_`."""
        check_is_fitted(self, "checker_")
        claims = self._claims(X, self.checker_.config, reset=False)
        has_evidence = any(claim.passages for claim in claims)
        found = self.checker_.predict(claims, evidence="given" if has_evidence else "none")
        return np.array(
            [[p.probabilities.get(name, 0) for name in self.label_names_] for p in found]
        )

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _claims(self, X: Any, config: Config, *, reset: bool) -> list[Claim]:
        claims = read_pairs(X, config.data)
        validate_data(self, X, skip_check_array=True, reset=reset)  # the columns' names and number
        return claims

    def _changes(self) -> dict[str, Any]:
        given = {
            key: value for name, key in _KEYS.items() if (value := getattr(self, name)) is not None
        }
        if isinstance(self.random_state, numbers.Integral):
            given["seed"] = int(self.random_state) % (LAST_SEED + 1)
        elif self.random_state is not None:
            given["seed"] = check_random_state(self.random_state).randint(LAST_SEED)
        keys = flatten(self.config or {})
        if twice := given.keys() & keys.keys():
            raise ScratchnetError(
                f"{min(twice)} is set both by a parameter and in config. Keep one."
            )
        return keys | given


def _checked_labels(y: Any) -> np.ndarray:
    if hasattr(y, "isna") and y.ndim == 1:  # scikit-learn would turn pandas' own types into floats
        if y.isna().any():
            raise ScratchnetError(f"Row {np.argmax(y.isna())} has no label. Fill it in or drop it.")
        y = y.to_numpy() if isinstance(y.dtype, np.dtype) and y.dtype.kind != "O" else y.tolist()
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels  # type: ignore[no-any-return]


def _checked_weights(sample_weight: ArrayLike | None, rows: int) -> Float[np.ndarray, " rows"]:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise ScratchnetError(
            "sample_weight must be one number for each row, none negative and not all zero."
        )
    return weights  # type: ignore[no-any-return]


def _label_names(classes: np.ndarray, config: Config) -> list[str]:
    """What the pipeline calls each class. Known spellings become SUPPORTS and the like, as they do
    in a file, so that contrasts can teach them."""
    renamed = [renaming(config.data).get(identity(str(one)), str(one)) for one in classes]
    names = list(map(spellings(renamed).__getitem__, renamed))
    are_distinct = len(set(names)) == len(names) and all(map(str.strip, names))
    return names if are_distinct else [f"class {number}" for number in range(len(names))]
