"""The engine: a pure function from a state and a chunk of steps to the next state.

Several members (folds and repeats) train side by side on the same examples, along the leading
axis of every parameter. The same function runs under `jit` on one device and `pmap` on several.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, UInt32

from scratchnet.cores import core_count
from scratchnet.networks import Batch, Loss
from scratchnet.training.batches import CHUNK, Steps, cut_to

Number = Float[Array, ""] | float
_AXIS = "devices"
_PARTS, _WARM_UP = 1000, 100  # a schedule runs over parts of the training, not over steps
_SCHEDULES = {
    "constant": optax.constant_schedule(1.0),
    "linear": optax.join_schedules(
        [optax.linear_schedule(0, 1, _WARM_UP), optax.linear_schedule(1, 0, _PARTS - _WARM_UP)],
        [_WARM_UP],
    ),
}


class State(NamedTuple):
    step: Int[Array | np.ndarray, ""]
    params: Any
    optimizer: Any


class Inputs(NamedTuple):
    """What stays on the device, unchanged, for the whole training."""

    examples: Batch
    rates: Float[Array, " members"]
    weight_decay: Float[Array, ""]
    clip: Float[Array, ""]
    total_steps: Int[Array, ""]
    random: Any  # the keys of any `nnx.Dropout` in a user's own encoder


class _Member(NamedTuple):
    """One member's share of the state and of a chunk."""

    params: Any
    optimizer: Any
    rate: Float[Array, ""]
    chosen: Int[Array | np.ndarray, "steps batch"]
    weights: Float[Array | np.ndarray, "steps batch"]
    seeds: UInt32[Array | np.ndarray, "steps batch"]


class Task(NamedTuple):
    """What the engine is compiled for. Seeds and the update's numbers are not in it."""

    graph: Any
    loss: Loss
    optimizer: Any  # a user's: from a learning rate to a transformation, or a transformation
    lengths: tuple[int, ...]  # the padded length of each bucket
    precision: str
    schedule: str
    clips: bool
    vmapped: bool

    def update_rule(
        self, rate: Number, decay: Number, clip: Number
    ) -> optax.GradientTransformation:
        if self.optimizer is None:
            update = optax.adamw(rate, weight_decay=decay)
        else:
            update = self.optimizer(rate) if callable(self.optimizer) else self.optimizer
        return optax.chain(
            optax.clip_by_global_norm(clip) if self.clips else optax.identity(), update
        )


def train(
    task: Task, axis: str | None, state: State, inputs: Inputs, chunk: Steps, count: Int[Array, ""]
) -> tuple[State, Float[Array, "members steps"]]:
    """Take the first `count` steps of `chunk`, and return their losses too."""

    def one_member(member: _Member) -> tuple[Any, Any, Array]:
        def take_step(n: Array, carried: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
            params, optimizer, losses = carried
            batch = {name: array[member.chosen[n]] for name, array in inputs.examples.items()}
            batch |= {"weights": member.weights[n], "seeds": member.seeds[n]}
            loss, gradients = loss_and_gradients(
                task, axis, params, inputs.random, batch, chunk.buckets[n]
            )
            progress = _PARTS * (state.step + n + 0.5) / inputs.total_steps
            rate = member.rate * _SCHEDULES[task.schedule](progress)
            rule = task.update_rule(rate, inputs.weight_decay, inputs.clip)
            if task.optimizer is not None:
                optimizer = _with_hyperparams_of(rule.init(params), optimizer)
            changes, optimizer = rule.update(gradients, optimizer, params)
            losses = jnp.where(jnp.arange(len(losses)) == n, loss, losses)
            return optax.apply_updates(params, changes), optimizer, losses

        # Unlike a scan's length, `count` is an argument: a short last chunk needs no other program.
        start = (member.params, member.optimizer, jnp.zeros(len(member.chosen)))
        return jax.lax.fori_loop(0, count, take_step, start)  # type: ignore[no-any-return]

    members = _Member(
        state.params,
        state.optimizer,
        inputs.rates,
        chunk.chosen,
        chunk.weights,
        chunk.seeds,
    )
    with jax.default_matmul_precision(task.precision):
        trained = (
            jax.vmap(one_member)(members) if task.vmapped else jax.lax.map(one_member, members)
        )
    params, optimizer, losses = trained
    return State(state.step + count, params, optimizer), losses


def _with_hyperparams_of(fresh: optax.OptState, state: optax.OptState) -> optax.OptState:
    """`optax.inject_hyperparams` reads the rate from its state, where no schedule would reach."""

    def is_injected(node: Any) -> bool:
        return isinstance(node, optax.InjectStatefulHyperparamsState)

    def renewed(old: Any, new: Any) -> Any:
        return old._replace(hyperparams=new.hyperparams) if is_injected(old) else old

    return jax.tree.map(renewed, state, fresh, is_leaf=is_injected)  # type: ignore[no-any-return]


def loss_and_gradients(
    task: Task, axis: str | None, params: Any, random: Any, batch: Batch, bucket: Int[Array, ""]
) -> tuple[Float[Array, ""], Any]:
    """The weighted mean loss of the whole batch, and its gradient, wherever its rows are."""

    def total(x: Any) -> Any:
        return jax.lax.psum(x, axis) if axis else x

    def reseeded(x: Array) -> Array:
        """Any row's seed will do: it only has to differ from step to step."""
        is_key = jnp.issubdtype(x.dtype, jax.dtypes.prng_key)
        return jax.random.fold_in(x, batch["seeds"][0]) if is_key else x

    weights = batch["weights"] / jnp.maximum(total(batch["weights"].sum()), 1e-30)

    def local_share(params: Any, length: int) -> Array:
        network = nnx.merge(task.graph, params, jax.tree.map(reseeded, random), copy=True)
        losses = task.loss(network, cut_to(batch, length))
        return jnp.where(weights > 0, losses * weights, 0).sum()

    by_bucket = [functools.partial(jax.value_and_grad(local_share), length=n) for n in task.lengths]
    # Differentiate first and sum afterwards: the gradient of a `psum` counts each device again.
    return total(jax.lax.switch(bucket, by_bucket, params))  # type: ignore[no-any-return]


def first_state(task: Task, inputs: Inputs, params: Any) -> State:
    """With the real numbers: some optimisers, such as Rprop, keep the rate in their state."""

    def start(params: Any, rate: Array, decay: Array, clip: Array) -> optax.OptState:
        return task.update_rule(rate, decay, clip).init(params)

    start_all = jax.jit(jax.vmap(start, in_axes=(0, 0, None, None)))
    optimizer = start_all(params, inputs.rates, inputs.weight_decay, inputs.clip)
    return State(np.zeros((), np.int32), params, optimizer)


@functools.lru_cache(32)
def compiled(task: Task, devices: tuple[Any, ...]) -> Callable[..., tuple[State, Array]]:
    if len(devices) == 1:
        return jax.jit(functools.partial(train, task, None), donate_argnums=0)
    return jax.pmap(functools.partial(train, task, _AXIS), _AXIS, devices=devices, donate_argnums=0)


class Engine:
    """`train`, compiled for `devices` (those of all hosts). Each gets a part of every batch."""

    def __init__(self, task: Task, inputs: Inputs, devices: Sequence[Any]) -> None:
        self._train, self._devices = compiled(task, tuple(devices)), devices
        self._local = [n for n, d in enumerate(devices) if d.process_index == jax.process_index()]
        self._inputs = self.place(inputs)

    def __call__(self, state: State, steps: Steps) -> tuple[State, Array]:
        """Start on up to `CHUNK` steps, and return at once. `state` is used up."""
        count, parts = np.int32(len(steps.buckets)), len(self._devices)
        chunk = steps.padded(CHUNK, parts)
        if parts == 1:
            return self._train(state, self._inputs, chunk, count)
        local_parts = [chunk.share(n, parts) for n in self._local]
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *local_parts)
        return self._train(state, self._inputs, stacked, np.full(len(self._local), count))

    def place(self, tree: Any) -> Any:
        """A copy on each device. `pmap` needs some axis to map, so it gets a dummy."""
        if len(self._devices) == 1:
            return jax.device_put(tree, may_alias=False)  # `jnp.array` compiles for each shape
        copy = jax.pmap(lambda _, whole: whole, in_axes=(0, None), devices=self._devices)
        return copy(np.zeros(len(self._local)), tree)

    def fetch(self, tree: Any) -> Any:
        """One device's copy, in NumPy. It waits until that is computed."""

        def one_copy(x: Array) -> np.ndarray:
            shape = x.shape if len(self._devices) == 1 else x.shape[1:]
            return np.array(x.addressable_data(0)).reshape(shape)

        return jax.tree.map(one_copy, tree)


class EngineOnCores(Engine):
    """For a CPU, whose cores a small network can't keep busy: each member gets a thread of its
    own. A state is then a list, with each member's."""

    def __init__(self, task: Task, inputs: Inputs, devices: Sequence[Any]) -> None:
        self._train, self._devices = compiled(task, tuple(devices)), devices
        shared = jax.device_put(inputs)
        self._inputs = [shared._replace(rates=rate[None]) for rate in np.asarray(inputs.rates)]

    def __call__(self, state: Any, steps: Steps) -> tuple[Any, Any]:
        count, chunk = np.int32(len(steps.buckets)), steps.padded(CHUNK, 1)

        def take(member: int) -> tuple[State, Array]:
            with jax.default_device(self._devices[0]):  # a new thread would forget the choice
                trained = self._train(state[member], self._inputs[member], chunk.of(member), count)
            return jax.block_until_ready(trained)  # type: ignore[no-any-return]

        # The first steps compile, which is not for two threads to do at once.
        first = [take(0)] if int(state[0].step) == 0 else []
        with ThreadPoolExecutor(2 * core_count()) as threads:
            trained = [*first, *threads.map(take, range(len(first), len(state)))]
        return [after for after, _ in trained], [losses for _, losses in trained]

    def place(self, tree: Any) -> Any:
        on_host = jax.device_get(tree)  # JAX would compile a program for each slice

        def part(member: int) -> Any:
            sliced = jax.tree.map(lambda x: x[member : member + 1] if x.ndim else x, on_host)
            return jax.device_put(jax.tree.map(np.array, sliced))

        return [part(member) for member in range(len(self._inputs))]

    def fetch(self, tree: Any) -> Any:
        def joined(*parts: Array) -> np.ndarray:
            return np.concatenate(parts) if parts[0].ndim else np.array(parts[0])

        return jax.tree.map(joined, *tree)


def engine_for(task: Task, inputs: Inputs, devices: Sequence[Any]) -> Engine:
    on_cores = not task.vmapped and len(devices) == 1 and len(inputs.rates) > 1
    return (EngineOnCores if on_cores else Engine)(task, inputs, devices)
