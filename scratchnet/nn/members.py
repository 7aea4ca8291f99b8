"""Many steps for several members at once, without returning to Python.

The members are models of one shape, such as an ensemble's or a study's seeds. They lie along the
leading axis of each array of the state. They share the examples, which stay on the device.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from scratchnet.nn.batches import Plan, Rows
from scratchnet.nn.devices import backend, compiler_options, local_shares
from scratchnet.nn.losses import Batch, Objective
from scratchnet.nn.optimizers import Hyperparameters, UpdateRule
from scratchnet.nn.step import State, compile_for, train_step

CHUNK = 32  # steps that the device takes in one call


class Program(NamedTuple):
    """What is compiled. Seeds and hyperparameters are not part of it, so a search compiles once."""

    graph: Any
    objective: Objective
    rule: UpdateRule
    lengths: tuple[int, ...]  # the padded length of each bucket
    precision: str
    vmapped: bool


class Constants(NamedTuple):
    """What stays on the device, unchanged, for the whole training."""

    examples: Batch
    hyperparameters: Hyperparameters
    rng_state: Any


def vmap_is_faster() -> bool:
    """On a CPU, members train faster apart: five small ones take a fifth less time."""
    return backend() != "cpu"


def train_chunk(
    program: Program,
    axis: str | None,
    state: State,
    shared: tuple[Constants, Int[Array, " steps"], Int[Array, ""]],
    rows: Rows,
) -> tuple[State, Float[Array, "members steps"]]:
    """Take the first `count` steps of a chunk with every member, and return their losses too."""
    constants, buckets, count = shared

    def train_member(state: State, rows: Rows) -> tuple[State, Array]:
        def take_step(n: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
            state, losses = carried
            batch = {name: array[rows.examples[n]] for name, array in constants.examples.items()}
            state, loss = train_step(
                state,
                batch | {"weights": rows.weights[n], "seeds": rows.seeds[n]},
                graph=program.graph,
                rng_state=constants.rng_state,
                objective=program.objective,
                optimizer=program.rule.at(state.step, constants.hyperparameters),
                axis=axis,
                lengths=program.lengths,
                bucket=buckets[n],
            )
            return state, jnp.where(jnp.arange(len(losses)) == n, loss, losses)

        # Unlike a scan's length, `count` is an argument: a short last chunk needs no other program.
        return jax.lax.fori_loop(0, count, take_step, (state, jnp.zeros(len(buckets))))  # type: ignore[no-any-return]

    with jax.default_matmul_precision(program.precision):
        if program.vmapped:
            return jax.vmap(train_member)(state, rows)
        return jax.lax.map(lambda member: train_member(*member), (state, rows))  # type: ignore[no-any-return]


@functools.lru_cache(32)
def compiled(program: Program, devices: tuple[Any, ...]) -> Callable[..., tuple[State, Array]]:
    options = None if program.vmapped else compiler_options()
    return compile_for(functools.partial(train_chunk, program), devices, (0,), options)


class Trainer:
    """Holds the members' state on the devices, and takes it through one chunk after another.

    A small network can't keep a CPU's cores busy. So there each member trains on a thread of its
    own. Elsewhere they all train as one stack.
    """

    def __init__(
        self, program: Program, constants: Constants, state: State, devices: Sequence[Any]
    ) -> None:
        self._train, self._devices = compiled(program, tuple(devices)), devices
        members, is_apart = len(state.step), not program.vmapped and len(devices) == 1
        self._stacks = [slice(n, n + 1) for n in range(members)] if is_apart else [slice(members)]
        self._constants = self._placed(constants)
        self._states = [self._placed(_sliced(state, stack)) for stack in self._stacks]
        self._has_compiled = False

    def run(self, plan: Plan) -> Callable[[], Float[np.ndarray, "members steps"]]:
        """Start on up to `CHUNK` steps. The function that it returns waits for their losses."""
        count, (rows, buckets) = len(plan.buckets), plan.padded(CHUNK)
        shared = self._constants, buckets, np.int32(count)

        def take(number: int) -> Array:
            shares = local_shares(_sliced(rows, self._stacks[number]), self._devices, axis=-1)
            self._states[number], losses = self._train(self._states[number], shared, shares)
            return losses

        def take_on_thread(number: int) -> Array:
            with jax.default_device(self._devices[0]):  # a new thread would forget the choice
                return take(number).block_until_ready()

        # The first chunk compiles, which is not for two threads to do at once.
        losses = [take(0)] if len(self._stacks) == 1 or not self._has_compiled else []
        with ThreadPoolExecutor() as threads:
            losses += threads.map(take_on_thread, range(len(losses), len(self._stacks)))
        self._has_compiled = True
        return lambda: np.concatenate(losses)[:, :count]

    def state(self) -> State:
        """The members' state in NumPy, once it is computed."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self._states)  # type: ignore[no-any-return]

    def _placed(self, tree: Any) -> Any:
        """A copy on each device."""
        if len(self._devices) == 1:
            return jax.device_put(tree, may_alias=False)
        copy = compile_for(lambda axis, state, whole, rows: whole, self._devices)
        return copy(None, tree, local_shares(np.zeros(1), self._devices, axis=0))


def _sliced(tree: Any, members: slice) -> Any:
    return jax.tree.map(lambda x: np.array(x[members]), tree)
