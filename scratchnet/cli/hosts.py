"""Join the other hosts of a training, with `jax.distributed`."""

import contextlib
import os
import re
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
from jax.experimental import multihost_utils

from scratchnet.messages import ScratchnetError, spelled_out


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Without a coordinator, JAX takes all of this from Slurm, Open MPI or the TPU pod."""

    coordinator: str | None = None
    processes: int | None = None
    process_id: int | None = None
    timeout: int = 300


@contextlib.contextmanager
def joined(cluster: Cluster | None) -> Iterator[None]:
    """Be one process of a cluster. A failure ends the process at once, so that no peer hangs."""
    if cluster is None:
        yield
        return
    _initialize(cluster)
    try:
        yield
        multihost_utils.sync_global_devices("finished")
    except KeyboardInterrupt:
        _leave("interrupted.", 130)
    except (jax.errors.JaxRuntimeError, ValueError, OSError) as error:
        if isinstance(error, ScratchnetError | OSError):
            _leave(str(error), 2)
        _leave(
            "this process lost contact with a peer, or a device failed. Start all processes "
            f"again with --resume. JAX said: {str(error).splitlines()[0][:300]}",
            1,
        )


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of its node's GPUs. Left to itself, JAX takes one and idles the rest."""
    visible = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in environment or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    gpus = list(range(len(visible.split(","))))
    by_node = []
    for count, nodes in re.findall(
        r"(\d+)(?:\(x(\d+)\))?", environment.get("SLURM_STEP_TASKS_PER_NODE", "1")
    ):
        by_node += [int(count)] * int(nodes or 1)
    tasks = by_node[int(environment.get("SLURM_NODEID", 0)) % len(by_node)]
    if "SLURM_GPUS_PER_TASK" in environment or len(gpus) < tasks:  # Slurm has shared them out
        return gpus
    each, task = len(gpus) // tasks, int(environment["SLURM_LOCALID"])
    return gpus[task * each : (task + 1) * each]


def _initialize(cluster: Cluster) -> None:
    # JAX 0.12 hangs in a collective that the hosts reach from different lines of Python, as the
    # writer and the others do, unless call stacks are kept out of the compiled code.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    # That service catches SIGTERM for a program that polls it. This one should just stop.
    jax.config.update("jax_enable_preemption_service", False)
    options: dict[str, Any] = {"local_device_ids": slurm_gpus(os.environ)}
    if cluster.coordinator:
        host, _, port = cluster.coordinator.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise ScratchnetError(f"--coordinator must be HOST:PORT, not {cluster.coordinator}.")
        if cluster.process_id is None or not 0 <= cluster.process_id < (cluster.processes or 0):
            raise ScratchnetError("--coordinator needs --processes N and a --process-id below N.")
        options |= {
            "coordinator_address": cluster.coordinator,
            "coordinator_bind_address": cluster.coordinator,  # else it listens on every interface
            "num_processes": cluster.processes,
            "process_id": cluster.process_id,
            "cluster_detection_method": "deactivate",
        }
        if cluster.process_id > 0:
            _await_coordinator(host.strip("[]"), int(port), cluster.timeout)
    try:
        jax.distributed.initialize(
            **options, initialization_timeout=cluster.timeout, heartbeat_timeout_seconds=60
        )
    except (ValueError, RuntimeError) as error:
        raise ScratchnetError(
            f"The cluster could not be joined ({error}). Outside Slurm and TPU pods, give "
            "--coordinator, --processes and --process-id."
        ) from None


def _await_coordinator(host: str, port: int, timeout: int) -> None:
    """JAX would wait too, but then abort with a C++ stack trace."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=5):
            return
        time.sleep(0.5)
    raise ScratchnetError(
        f"No coordinator answered at {host}:{port} in {timeout} s. Start process 0."
    )


def _leave(message: str, status: int) -> NoReturn:
    # A normal exit would wait at JAX's shutdown barrier for peers that will never reach it.
    print(f"error: {spelled_out(message)}", file=sys.stderr, flush=True)
    os._exit(status)
