"""Run a model over many inputs, in batches of a few shapes and with dropout off."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.nn.batches import cut_to, rounded_lengths
from scratchnet.nn.checks import checked_inputs
from scratchnet.nn.devices import backend, compiler_options
from scratchnet.nn.losses import Batch
from scratchnet.nn.metrics import softmax
from scratchnet.nn.vocabulary import Inputs

Forward = Callable[[Any, Batch], Array]
_MANY = 4096  # inputs, beyond which more shapes and devices are worth compiling for


def predict(
    model: nnx.Module, inputs: Inputs, *, precision: str = "highest"
) -> Float[np.ndarray, "inputs classes"]:
    """The probability of each class, for each input."""
    return softmax(outputs(model, checked_inputs(inputs, model), precision=precision))


def on_tokens(model: Any, batch: Batch) -> Array:
    return model(batch["tokens"], batch["segments"])  # type: ignore[no-any-return]


def outputs(
    model: nnx.Module, inputs: Inputs, forward: Forward = on_tokens, *, precision: str = "highest"
) -> Float[np.ndarray, "inputs outputs"]:
    """What `forward(model, batch)` gives for each input. Many inputs go to the devices in turn."""
    if not (count := len(inputs["tokens"])):
        raise ScratchnetError("There are no inputs. Give at least one.")
    graph, variables = nnx.split(model)
    size, multiple = (128, 32) if count > _MANY else (32 if count > 8 else 8, 64)
    devices = jax.local_devices(backend=backend()) if count > _MANY else [None]
    copies = itertools.cycle([jax.device_put(variables, device) for device in devices])
    lengths = rounded_lengths(inputs, multiple)
    order = np.argsort(lengths, kind="stable")  # so that a batch's rows are of about one length
    parts = []
    for chosen in np.split(order, range(size, count, size)):
        filled = np.resize(chosen, size)
        batch = cut_to({name: rows[filled] for name, rows in inputs.items()}, lengths[chosen].max())
        parts.append(_compiled(backend())(forward, precision, graph, next(copies), batch))
    found = np.concatenate(jax.device_get(parts))[:count][np.argsort(order)]
    require_finite(found, "The network's output")
    return found


@functools.cache
def _compiled(platform: str) -> Callable[..., Array]:
    return jax.jit(forward_pass, static_argnums=(0, 1, 2), compiler_options=compiler_options())


def forward_pass(
    forward: Forward, precision: str, graph: Any, variables: Any, batch: Batch
) -> Array:
    model = nnx.merge(graph, variables, copy=True)
    model.eval()
    with jax.default_matmul_precision(precision):
        return forward(model, batch)
