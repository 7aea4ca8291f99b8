"""One step of training. The same function runs under `jit` on one device and `pmap` on several."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from scratchnet.messages import ScratchnetError
from scratchnet.nn.batches import cut_to
from scratchnet.nn.checks import checked_batch
from scratchnet.nn.devices import choose_devices, local_shares
from scratchnet.nn.layers import random_bits
from scratchnet.nn.losses import Batch, Classification, Loss, Objective, weighted_mean
from scratchnet.nn.parameters import to_arrays

AXIS = "devices"


class State(NamedTuple):
    """All that a step changes."""

    step: Int[Array, ""]
    params: Any
    optimizer: optax.OptState


def train_step(
    state: State,
    batch: Batch,
    *,
    graph: Any,
    rng_state: Any,
    objective: Objective,
    optimizer: optax.GradientTransformation,
    axis: str | None = None,
    lengths: Sequence[int | None] = (None,),
    bucket: Int[Array, ""] | int = 0,
) -> tuple[State, Float[Array, ""]]:
    """The next state, and the weighted mean loss of the whole batch, wherever its rows are.

    Args:
        batch: This device's rows, with their `weights` and their dropout `seeds`.
        graph: The model without its variables, and `rng_state` its keys; see `split_model`.
        axis: The name of `pmap`'s axis, if there is one.
        lengths: The lengths that a batch can be cut to. `bucket` picks one as the step runs.
    """

    def over_devices(x: Any) -> Any:
        return jax.lax.psum(x, axis) if axis else x

    total_weight = over_devices(batch["weights"].sum())

    def local_loss(params: Any, length: int | None) -> Array:
        model = nnx.merge(graph, params, _reseeded(rng_state, batch["seeds"][0]), copy=True)
        losses = objective(model, cut_to(batch, length))
        return weighted_mean(losses, batch["weights"], total_weight)

    by_length = [functools.partial(jax.value_and_grad(local_loss), length=n) for n in lengths]
    # Differentiate first and sum afterwards: the gradient of a `psum` counts each device again.
    loss, gradients = over_devices(jax.lax.switch(bucket, by_length, state.params))
    updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
    return State(state.step + 1, optax.apply_updates(state.params, updates), optimizer_state), loss


def compile_for(
    function: Callable[..., Any],
    devices: Sequence[Any],
    donate: tuple[int, ...] = (),
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """Compile `function(axis, state, shared, rows)`. Every device gets all of `state` and `shared`,
    and the part of `rows` that `local_shares` gave it. `options` are XLA's, for one device."""
    if len(devices) == 1:
        alone = functools.partial(function, None)
        return jax.jit(alone, donate_argnums=donate, compiler_options=options)
    return jax.pmap(
        functools.partial(function, AXIS),
        AXIS,
        in_axes=(None, None, 0),
        out_axes=None,
        devices=devices,
        donate_argnums=donate,
    )


def make_step(
    model: nnx.Module,
    optimizer: optax.GradientTransformation,
    *,
    loss: Loss | None = None,
    devices: int = 0,
    seed: int = 0,
    precision: str = "highest",
) -> tuple[Callable[[State, Mapping[str, Any]], tuple[State, Array]], State]:
    """Returns a compiled `step` and the first state.

    `step(state, batch)` gives the next state and the loss.
    A batch has `tokens`, `segments`, `labels` and perhaps `weights`. It may have any size, and is
    spread over the devices. The model is left alone: `nnx.update(model, state.params)` changes it.

    Args:
        loss: A function of logits and labels, with a value for each example. By default
            `cross_entropy`.
        devices: How many to use. With 0 it takes all.
        seed: It decides dropout.
        precision: JAX's name for that of matrix products. GPUs and TPUs default to a lower one.
    """
    if callable(optimizer):
        raise ScratchnetError("The optimizer must be ready to use, such as optax.adam(1e-3).")
    (graph, params, rng_state), chosen = split_model(model), choose_devices(devices)

    def take(axis: str | None, state: State, rng_state: Any, batch: Batch) -> tuple[State, Array]:
        # One seed for the step, and from that one for each row.
        [[of_step]] = random_bits(jnp.uint32([seed]), state.step[None])
        [seeds] = random_bits(of_step[None], batch["row"])
        with jax.default_matmul_precision(precision):
            return train_step(
                state,
                batch | {"seeds": seeds},
                graph=graph,
                rng_state=rng_state,
                objective=Classification(loss),
                optimizer=optimizer,
                axis=axis,
            )

    compiled = compile_for(take, chosen)

    def step(state: State, batch: Mapping[str, Any]) -> tuple[State, Array]:
        rows = checked_batch(batch, model)
        rows["row"] = np.arange(len(rows["labels"]))
        return compiled(state, rng_state, local_shares(rows, chosen, axis=0))  # type: ignore[no-any-return]

    return step, State(jnp.zeros((), jnp.int32), params, optimizer.init(params))


def split_model(model: nnx.Module) -> tuple[Any, Any, Any]:
    """Its graph in training mode, its parameters, and the keys of any `nnx.Dropout` in it. From
    here on it is plain JAX, which dispatches faster than NNX."""
    copy = nnx.clone(model)
    copy.train()
    graph, variables = nnx.split(copy)
    params, rng_state, other = nnx.split_state(variables, nnx.Param, nnx.RngState, ...)
    if names := list(to_arrays(other)):
        raise ScratchnetError(
            f"The model keeps state that is not a parameter ({names[0]}), and it would not be "
            "trained or saved. Use nnx.Param, and LayerNorm in place of BatchNorm."
        )
    return graph, params, rng_state


def _reseeded(rng_state: Any, seed: Array) -> Any:
    """Other keys for each step. Any row's seed will do, since each differs from step to step."""

    def reseed(x: Array) -> Array:
        return jax.random.fold_in(x, seed) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x

    return jax.tree.map(reseed, rng_state)
