"""The one training step, under `jit` on one device and `pmap` on several."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.training.batches import Examples
from scratchnet.training.losses import Batch, Loss

AXIS = "devices"


class State(NamedTuple):
    params: Any
    optimizer: Any
    random: Any  # the keys of any `nnx.Dropout` in a user's own encoder


class Task(NamedTuple):
    """What a step is compiled for. Seeds and learning rates are not in it, so they share code."""

    graph: Any
    loss: Loss
    clip: float
    weight_decay: float

    def optimizer(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.clip) if self.clip else optax.identity(),
            optax.scale_by_adam(),
            optax.add_decayed_weights(self.weight_decay) if self.weight_decay else optax.identity(),
        )


def loss_and_gradients(
    task: Task, state: State, batch: Batch, axis: str | None = None
) -> tuple[Float[Array, ""], Any]:
    """The weighted mean loss of the whole batch, and its gradient, wherever its rows are."""

    def total(x: Any) -> Any:
        return jax.lax.psum(x, axis) if axis else x

    weight = total(batch["weights"].sum())

    def own_share(params: Any) -> Array:
        losses = task.loss(nnx.merge(task.graph, params, state.random, copy=True), batch)
        return jnp.where(batch["weights"] > 0, losses * batch["weights"], 0).sum() / weight

    # Differentiate first and sum afterwards: the gradient of a `psum` counts each device again.
    return total(jax.value_and_grad(own_share)(state.params))  # type: ignore[no-any-return]


def step(
    task: Task, axis: str | None, state: State, batch: Batch, rate: Float[Array, ""]
) -> tuple[State, Float[Array, ""]]:
    def reseed(x: Array) -> Array:
        is_key = jnp.issubdtype(x.dtype, jax.dtypes.prng_key)
        return jax.random.fold_in(x, batch["seeds"][0]) if is_key else x

    reseeded = state._replace(random=jax.tree.map(reseed, state.random))
    loss, gradients = loss_and_gradients(task, reseeded, batch, axis)
    updates, optimizer = task.optimizer().update(gradients, state.optimizer, state.params)
    params = jax.tree.map(lambda p, u: p - rate * u, state.params, updates)
    return State(params, optimizer, state.random), loss


@functools.lru_cache(32)
def compiled_step(task: Task, devices: tuple[Any, ...]) -> Callable[..., tuple[State, Array]]:
    if len(devices) == 1:
        return jax.jit(functools.partial(step, task, None), donate_argnums=0)
    return jax.pmap(functools.partial(step, task, AXIS), AXIS, devices=devices, donate_argnums=0)


class Stepper:
    """Holds the state on `devices` (those of all hosts), and feeds each its part of a batch."""

    def __init__(self, task: Task, state: State, devices: Sequence[Any]) -> None:
        self._step, self._count = compiled_step(task, tuple(devices)), len(devices)
        self._own = [i for i, d in enumerate(devices) if d.process_index == jax.process_index()]
        copies = (len(self._own),) if self._count > 1 else ()
        self._state = jax.tree.map(lambda x: jnp.broadcast_to(x, copies + x.shape).copy(), state)

    def __call__(self, batch: Examples, rate: float) -> float:
        rates = np.float32(rate)
        if self._count > 1:
            batch = {
                k: v.reshape(self._count, -1, *v.shape[1:])[self._own] for k, v in batch.items()
            }
            rates = np.full(len(self._own), rates)  # type: ignore[assignment]
        self._state, loss = self._step(self._state, batch, rates)
        return float(self._one_copy(loss))

    def learned(self) -> tuple[Any, Any]:
        """The parameters and the optimizer's state, as NumPy arrays."""
        return jax.tree.map(self._one_copy, (self._state.params, self._state.optimizer))  # type: ignore[no-any-return]

    def _one_copy(self, x: Array) -> np.ndarray:
        return np.array(x.addressable_data(0)).reshape(x.shape[self._count > 1 :])
