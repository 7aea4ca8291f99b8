"""Losses: a model and a batch in, one loss for each example out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Batch = dict[str, Array]
Loss = Callable[[Any, Batch], Float[Array, " batch"]]


def cross_entropy(model: Any, batch: Batch) -> Float[Array, " batch"]:
    """-log softmax(logits)[label]"""
    logits = model(batch["tokens"], batch["segments"], batch["seeds"])
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), batch["labels"][:, None], axis=1)[:, 0]
