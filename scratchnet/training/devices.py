"""Find or simulate devices, and set up the process that computes on them."""

import contextlib
import ctypes
import importlib.util
import os
import platform
from typing import Any

import jax

from scratchnet import storage
from scratchnet.errors import ScratchnetError
from scratchnet.progress import log


def core_count() -> int:
    """The threads that XLA splits CPU work over. Rounding depends on it."""
    if pinned := os.environ.get("PJRT_NPROC"):
        return int(pinned)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prepare(devices: int = 0) -> None:
    """Set what must be set before JAX's first operation; later it has no effect."""
    flags = os.environ.get("XLA_FLAGS", "")
    if importlib.util.find_spec("jax_plugins") and "xla_gpu_deterministic_ops" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".strip()
    if devices > 1:
        with contextlib.suppress(RuntimeError):  # too late; `choose_devices` explains if it matters
            jax.config.update("jax_num_cpu_devices", devices)


def tune_process() -> None:
    """Process-wide settings, which the command line makes and a library should not."""
    keep_freed_memory()
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        # Code compiled for another core count rounds differently, so it must not be shared.
        folder = storage.cache_dir() / "compiled" / f"{platform.machine()}-{core_count()}"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def keep_freed_memory() -> None:
    """Stop glibc from returning a step's buffers to the kernel only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def choose_devices(count: int) -> list[Any]:
    """`count` devices of every host, or all of them for 0."""
    found = jax.local_device_count()
    if count > found:
        remedy = "Ask for fewer"
        if jax.default_backend() == "cpu":
            remedy += f", or set JAX_NUM_CPU_DEVICES={count} before JAX starts"
        raise ScratchnetError(f"{count} devices were asked for, but JAX has {found}. {remedy}.")
    hosts = range(jax.process_count())
    devices = [device for host in hosts for device in jax.local_devices(host)[: count or found]]
    if len(devices) > 1:
        simulated = " (simulated on the CPU)" if jax.default_backend() == "cpu" else ""
        log.info("Training on %d devices%s with pmap", len(devices), simulated)
    return devices


def describe_hardware(count: int) -> dict[str, Any]:
    return {
        "platform": jax.default_backend(),
        "device_kind": jax.local_devices()[0].device_kind,
        "devices": (count or jax.local_device_count()) * jax.process_count(),
        "hosts": jax.process_count(),
        "cores": core_count(),
    }
