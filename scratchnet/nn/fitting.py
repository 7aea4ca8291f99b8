"""Train one classifier."""

import os
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from numpy.typing import ArrayLike

from scratchnet.messages import ScratchnetError
from scratchnet.nn.batches import checked_batch
from scratchnet.nn.epochs import Callback, Ensemble, History, Settings, train
from scratchnet.nn.losses import Classification, Loss
from scratchnet.nn.metrics import classification_scores
from scratchnet.nn.prediction import predict
from scratchnet.nn.vocabulary import Inputs
from scratchnet.nn.weighting import example_weights


def fit(
    model: nnx.Module,
    inputs: Inputs,
    labels: ArrayLike,
    *,
    class_weights: str = "none",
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
        class_weights: `none`, `sqrt` or `inverse`; see `nn.class_weights`.
        weights: How much each example counts, if not once.
        loss: A function of logits and labels, with a value for each example. By default
            `cross_entropy`.
        validation: Held-out inputs and labels, which choose the epoch that is kept.
        seed: That of the order of the batches and of dropout.
        callback: Gets a dict of measures after each step and each epoch.
        checkpoint: A file to write now and then. If it exists, training continues from it.
        settings: Any fields of `Settings`, such as `epochs`, `batch_size` and `learning_rate`.
    """
    chosen, classes = Settings(**settings), getattr(model, "classes", None)
    examples = checked_batch({**inputs, "labels": labels, "weights": weights}, classes)
    counted, labels = examples.pop("weights"), examples["labels"]
    if not counted.any():
        raise ScratchnetError("Every weight is 0, so there is nothing to learn from.")
    counted = example_weights(labels, class_weights, counted)
    held_out = validation and checked_batch({**validation[0], "labels": validation[1]}, classes)

    def validate(members: list[nnx.Module]) -> dict[str, float]:
        assert held_out
        probabilities = predict(members[0], held_out, precision=chosen.precision)
        return classification_scores(held_out["labels"], probabilities)

    [outcome] = train(
        [Ensemble([model], [seed], [seed])],
        Classification(loss),
        examples,
        counted[None],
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
