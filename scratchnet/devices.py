"""Set up the process that computes, and describe its devices for a manifest."""

import contextlib
import ctypes
import importlib.util
import os
import platform
import re
from pathlib import Path
from typing import Any

import jax

from scratchnet.cores import core_count
from scratchnet.data.files.cache import cache_dir, cache_folder
from scratchnet.data.files.manifests import value_hash
from scratchnet.nn.devices import backend
from scratchnet.progress import log
from scratchnet.provenance import processor, rounding_variables


def prepare_devices(devices: int = 0) -> None:
    """Set what must be set before JAX's first operation; later it has no effect."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # else it takes most of a GPU
    if core_count() < (os.cpu_count() or 1):  # XLA would not notice a container's quota
        os.environ.setdefault("NPROC", str(core_count()))
    flags = os.environ.get("XLA_FLAGS", "")
    if importlib.util.find_spec("jax_plugins") and "xla_gpu_deterministic_ops" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".strip()
    if devices > 1:
        with contextlib.suppress(RuntimeError):  # too late; `choose_devices` explains if it matters
            jax.config.update("jax_num_cpu_devices", devices)


def tune_process() -> None:
    """Process-wide choices, which the command line makes and a library should not."""
    keep_freed_memory()
    # Code compiled for another processor or core count rounds differently, so it is not shared.
    key = value_hash(processor(), core_count(), rounding_variables())
    folder = cache_folder(f"compiled/{key[:16]}")
    if folder and not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def discard_damaged_code(warning: str) -> bool:
    """Whether the warning is JAX's about a damaged compiled entry. JAX would keep that for ever;
    without it, the program that JAX compiles next takes its place."""
    damaged = re.match(r"Error reading persistent compilation cache entry for '(.*?)'", warning)
    folder = Path(jax.config.jax_compilation_cache_dir or "")  # type: ignore[attr-defined]
    if not (damaged and folder.is_relative_to(cache_dir())):
        return False
    log.info("Compiled code in the cache is damaged, and will be rebuilt")
    for entry in folder.iterdir():
        if entry.name.startswith(f"{damaged[1]}-"):
            entry.unlink(missing_ok=True)
    return True


def keep_freed_memory() -> None:
    """Stop glibc from returning a step's buffers to the kernel only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def device_memory() -> float:
    """The bytes that JAX may take of one accelerator. A CPU states no limit."""
    stats = jax.local_devices(backend=backend())[0].memory_stats() or {}
    return float(stats.get("bytes_limit", "inf"))


def describe_devices(count: int) -> dict[str, Any]:
    found = jax.local_devices(backend=backend())
    return {
        "platform": backend(),
        "device_kind": found[0].device_kind,
        "devices": (count or len(found)) * jax.process_count(),
        "hosts": jax.process_count(),
        "cores": core_count(),
        "environment": rounding_variables(),
    }
