"""The loss of each example, and their weighted mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from scratchnet.messages import ScratchnetError
from scratchnet.nn.lookups import picked

Batch = dict[str, Array]
Losses = Float[Array, "*batch"]
Loss = Callable[[Array, Array], Losses]  # of logits and labels
Objective = Callable[[Any, Batch], Losses]  # of a model and a batch, whatever that holds


def cross_entropy(
    logits: Float[Array, "*batch classes"],
    labels: Int[Array, "*batch"],
    *,
    smoothing: float = 0.0,
    focal: float = 0.0,
    allowed: Bool[Array, "*batch classes"] | None = None,
) -> Losses:
    """For each example, -sum over the classes of target * (1 - p) ** focal * log p.

    Args:
        smoothing: The share of the target that is spread over all classes (Szegedy et al., 2016).
        focal: Above 0, this discounts what is right already (Lin et al., 2017).
        allowed: The classes that each example chooses among, if not all.
    """
    losses = -jax.nn.log_softmax(_among(logits, allowed))
    if focal:  # the floor keeps the gradient finite where p is 1
        losses *= jnp.maximum(-jnp.expm1(-losses), 1e-12) ** focal
    of_label = picked(losses, labels)
    if not smoothing:
        return of_label
    return (1 - smoothing) * of_label + smoothing * losses.mean(axis=-1, where=allowed)


def weighted_mean(losses: Losses, weights: Losses, total_weight: Float[Array, ""]) -> Array:
    """These examples' share of the mean over a batch whose weights sum to `total_weight`.
    An example of weight 0 only fills a place, and its loss may be anything."""
    shares = weights / jnp.maximum(total_weight, 1e-30)
    return jnp.where(shares > 0, losses * shares, 0).sum()


@dataclass(frozen=True)
class Classification:
    """The objective of a classifier: `cross_entropy` of a batch's `labels`, or another `loss`."""

    loss: Loss | None = None
    smoothing: float = 0.0
    focal: float = 0.0

    def __call__(self, model: Any, batch: Batch) -> Losses:
        logits, allowed = (
            model(batch["tokens"], batch["segments"], batch["seeds"]),
            batch.get("allowed"),
        )
        if self.loss is None:
            return cross_entropy(
                logits, batch["labels"], smoothing=self.smoothing, focal=self.focal, allowed=allowed
            )
        _check_loss(self.loss, classes=logits.shape[1])
        return self.loss(_among(logits, allowed), batch["labels"])


def _among(logits: Array, allowed: Array | None) -> Array:
    return logits if allowed is None else jnp.where(allowed, logits, -1e9)


def _check_loss(loss: Loss, classes: int) -> None:
    """Try it on more rows than classes. In a batch of one row, or of as many as there are classes,
    integer labels would broadcast as if they were one-hot."""
    trial = np.zeros((classes + 1, classes), np.float32), np.zeros(classes + 1, np.int32)
    try:
        shape = jax.eval_shape(lambda *arrays: jnp.asarray(loss(*arrays)), *trial).shape
    except (TypeError, ValueError, AssertionError) as error:
        raise ScratchnetError(
            "The loss gets logits of shape (batch, classes) and integer labels of shape (batch,). "
            "If it needs one-hot labels, call jax.nn.one_hot in it, or take "
            f"optax.softmax_cross_entropy_with_integer_labels. It failed with: {error}"
        ) from error
    if shape != (classes + 1,):
        raise ScratchnetError(
            f"The loss must return one value for each example, but for {classes + 1} examples it "
            f"returned the shape {shape}. Leave the mean to scratchnet."
        )
