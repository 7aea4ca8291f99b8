"""Train one classifier."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from scratchnet.messages import ScratchnetError
from scratchnet.nn.checkpoints import require_replaceable
from scratchnet.nn.checks import checked_batch
from scratchnet.nn.epochs import Callback, Ensemble, History, Settings, train
from scratchnet.nn.losses import Classification, Loss
from scratchnet.nn.metrics import classification_scores
from scratchnet.nn.prediction import predict
from scratchnet.nn.vocabulary import Inputs
from scratchnet.nn.weighting import example_weights


def fit(
    model: Any,
    inputs: Inputs,
    labels: ArrayLike,
    *,
    class_weights: str | ArrayLike = "none",
    weights: ArrayLike | None = None,
    loss: Loss | None = None,
    validation: tuple[Inputs, ArrayLike] | None = None,
    seed: int = 0,
    callback: Callback | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> History:
    """Train `model` in place, and return each epoch's measures.

    Args:
        inputs: From `Vocabulary.encode`.
        labels: Integers from 0, one for each input.
        class_weights: `none`, `sqrt` or `inverse`, as in `nn.class_weights`; or one for each class.
        weights: How much each example counts, if not once.
        loss: A function of logits and labels, with a value for each example. By default
            `cross_entropy`.
        validation: Held-out inputs and labels, which choose the epoch that is kept.
        seed: It decides the order of the batches, and dropout.
        callback: Gets a dict of measures after each step and each epoch.
        checkpoint: A file to write now and then. The same training continues from it.
        settings: Any fields of `Settings`, such as `epochs`, `batch_size` and `learning_rate`.
    """
    chosen = Settings(**settings)
    if not isinstance(chosen.optimizer, str) and chosen.weight_decay:
        raise ScratchnetError("Give weight_decay to your own optimizer instead.")
    examples = checked_batch(_labelled(inputs, labels, weights), model)
    weighed = _weighed(examples.pop("weights"), examples["labels"], class_weights, model.classes)
    if not (validation is None or (isinstance(validation, tuple | list) and len(validation) == 2)):
        raise ScratchnetError("validation must be a pair of held-out inputs and their labels.")
    held_out = validation and checked_batch(_labelled(*validation), model)
    if checkpoint:
        require_replaceable(Path(checkpoint))

    def validate(members: list[nnx.Module]) -> dict[str, float]:
        assert held_out
        probabilities = predict(members[0], held_out, precision=chosen.precision)
        return classification_scores(held_out["labels"], probabilities)

    [outcome] = train(
        [Ensemble([model], [seed], [seed])],
        Classification(loss),
        examples,
        weighed[None],
        chosen,
        validate=validate if held_out else None,
        callback=callback or (lambda measures: None),
        checkpoint=Path(checkpoint) if checkpoint else None,
    )
    if isinstance(outcome, ScratchnetError):
        raise outcome
    [trained], history = outcome
    nnx.update(model, jax.device_put(nnx.state(trained, nnx.Param)))
    return history


def _labelled(inputs: Any, labels: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """The inputs may hold weights too."""
    further = {"labels": labels} | ({} if weights is None else {"weights": weights})
    return {**inputs, **further} if isinstance(inputs, Mapping) else inputs


def _weighed(
    weights: Float[np.ndarray, " examples"],
    labels: Int[np.ndarray, " examples"],
    by_class: Any,
    classes: int,
) -> Float[np.ndarray, " examples"]:
    if not weights.any():
        raise ScratchnetError("Every weight is 0, so there is nothing to learn from.")
    if isinstance(by_class, str):
        return example_weights(labels, by_class, weights)
    if np.shape(by_class) != (classes,) or not (np.asarray(by_class) > 0).all():
        raise ScratchnetError(
            f"class_weights must be a name, or a list of {classes} numbers above 0."
        )
    return weights * np.asarray(by_class)[labels]  # type: ignore[no-any-return]
