"""Run a trained model over examples."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.training import batches
from scratchnet.training.losses import Batch

Apply = Callable[[Any, Batch], Array]


def _on_tokens(model: Any, batch: Batch) -> Array:
    return model(batch["tokens"], batch["segments"])  # type: ignore[no-any-return]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _forward(apply: Apply, graph: Any, state: Any, batch: Batch) -> Array:
    return apply(nnx.merge(graph, state), batch)


def infer(
    model: nnx.Module, examples: batches.Examples, apply: Apply = _on_tokens
) -> Float[np.ndarray, "examples outputs"]:
    """The model's output for each example, in order, with dropout off."""
    graph, state = nnx.split(model)
    state = jax.device_put(state)
    padded = -(-batches.lengths_of(examples) // 64) * 64  # coarse, so that few shapes compile
    order = np.argsort(padded, kind="stable")
    size = 8 if len(order) <= 8 else 32
    outputs = []
    for chosen in np.split(order, range(size, len(order), size)):
        batch = batches.take(examples, chosen, size, padded[chosen].max())
        outputs.append(np.asarray(_forward(apply, graph, state, batch))[: len(chosen)])
    return np.concatenate(outputs)[np.argsort(order)]
