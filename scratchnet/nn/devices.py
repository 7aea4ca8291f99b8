"""Which devices train, how a batch is spread over them, and how several hosts stay in step."""

import json
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from scratchnet.messages import ScratchnetError

log = logging.getLogger("scratchnet")


def backend() -> str:
    """The platform that computes: JAX's first, unless `jax.default_device` names another."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return str(getattr(chosen, "platform", chosen) or jax.default_backend())


def compiler_options() -> dict[str, Any] | None:
    """On a CPU, LLVM's higher levels take a quarter longer to compile, and run no faster."""
    is_unset = not jax.config.read("jax_disable_most_optimizations")
    return {"xla_backend_optimization_level": 1} if is_unset and backend() == "cpu" else None


def choose_devices(count: int) -> list[Any]:
    """`count` devices of every host, or all of them for 0."""
    found = len(jax.local_devices(backend=backend()))
    if not 0 <= count <= found:
        remedy = "Ask for fewer"
        if backend() == "cpu":
            remedy += f", or set JAX_NUM_CPU_DEVICES={count} before JAX starts"
        raise ScratchnetError(f"{count} devices were asked for, but JAX has {found}. {remedy}.")
    devices = []
    for host in range(jax.process_count()):
        devices += jax.local_devices(host, backend())[: count or found]
    if len(devices) > 1:
        simulated = " (simulated on the CPU)" if backend() == "cpu" else ""
        log.info("Training on %d devices%s with pmap", len(devices), simulated)
    return devices


def local_shares(rows: Any, devices: Sequence[Any], axis: int) -> Any:
    """Cut the arrays along their batch `axis`, and stack the parts of this host's devices.
    A batch that doesn't divide is filled with zeros, and so with rows of weight 0."""
    if len(devices) == 1:
        return rows
    is_local = [device.process_index == jax.process_index() for device in devices]

    def shares(array: np.ndarray) -> np.ndarray:
        filling = np.zeros((array.ndim, 2), int)
        filling[axis, 1] = -array.shape[axis] % len(devices)
        return np.stack(np.split(np.pad(array, filling), len(devices), axis))[is_local]

    return jax.tree.map(shares, rows)


def is_writer() -> bool:
    """Only the first host writes files."""
    return bool(jax.process_index() == 0)


def agree(value: Any) -> Any:
    """The first host's JSON value, so that all hosts make the same decisions."""
    if jax.process_count() == 1:
        return value
    data = np.frombuffer(json.dumps(value).encode(), np.uint8)
    size = int(multihost_utils.broadcast_one_to_all(len(data)))
    shared = multihost_utils.broadcast_one_to_all(np.resize(data, size))
    return json.loads(np.asarray(shared, np.uint8).tobytes())
