"""Compile the search kernel with Numba, and keep the machine code in scratchnet's cache.

Numba trusts the files of its own cache, and fails on a damaged one or on a full disk. So it only
ever sees a temporary folder, which is filled from an entry whose hashes were checked.
"""

import functools
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from scratchnet.data.files.cache import Files, cached_files
from scratchnet.data.files.manifests import file_hash, value_hash
from scratchnet.provenance import processor
from scratchnet.retrieval import kernel

_compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}  # by the arrays' dtypes and flags
_compiling = threading.Lock()


def contenders(*arguments: Any, window: int) -> Any:
    """`kernel.contenders`, compiled."""
    arrays = (one for one in arguments if isinstance(one, np.ndarray))
    kinds = tuple((array.dtype, array.flags.num) for array in arrays)
    if kinds not in _compiled:
        with _compiling:
            _compiled[kinds] = _for_types(tuple(map(numba.typeof, (*arguments, window))))
    return _compiled[kinds](*arguments, window)


@functools.cache
def _for_types(types: tuple[Any, ...]) -> Callable[..., Any]:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _through_the_cache(types, Path(scratch))
    except OSError:  # the disk is full
        return _jit(types, cache=False)


def _through_the_cache(types: tuple[Any, ...], scratch: Path) -> Callable[..., Any]:
    def make() -> Files:
        _jit_in(scratch, types)
        return {
            f"{file.parent.name} {file.name}": file.read_bytes() for file in scratch.glob("*/*")
        }

    source = Path(kernel.__file__)  # Numba's files are valid only for this path and mtime
    key = value_hash(
        [str(source), source.stat().st_mtime_ns, file_hash(source), str(types)],
        [numba.__version__, np.__version__, sys.version, processor()],
    )
    for name, content in cached_files("compiled", key, make).items():
        file = scratch.joinpath(*name.rsplit(" ", 1))
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content)
    return _jit_in(scratch, types)


def _jit_in(folder: Path, types: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile with `folder` as Numba's cache, and then restore that process-wide setting."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return _jit(types, cache=True)
    finally:
        config.CACHE_DIR = usual


def _jit(types: tuple[Any, ...], *, cache: bool) -> Callable[..., Any]:
    return numba.njit([types], nogil=True, cache=cache, error_model="numpy")(kernel.contenders)
