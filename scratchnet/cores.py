"""Thread and process pools. Each item is worked on alone, so the core count changes no result."""

import contextlib
import functools
import gc
import math
import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from scratchnet.messages import ScratchnetError

T = TypeVar("T")
R = TypeVar("R")
_LARGEST_BATCH = 2048  # bounds the results that wait in memory


def core_count() -> int:
    """The number of cores to use. XLA's variables set it for our own pools too."""
    for name in ("PJRT_NPROC", "NPROC"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    from joblib import cpu_count  # unlike `os`, it knows of a container's quota

    return int(cpu_count())


def collect_garbage_rarely() -> None:
    """Raise the garbage collector's thresholds. Call it only in a process that we started.

    Work on texts makes millions of objects and hardly any cycles, and Python would spend a fifth
    of the time looking for those.
    """
    gc.set_threshold(200_000, 3, 3)


class _BlasLimit:
    """threadpoolctl's limit, kept until the last thread is done, since it is process-wide."""

    def __init__(self) -> None:
        self._lock, self._users, self._limits = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            self._limits.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()


_BLAS_LIMIT = _BlasLimit()


def one_thread() -> contextlib.AbstractContextManager[None]:
    """Limit BLAS to one thread, so that it always sums in the same order."""
    return _BLAS_LIMIT


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map `work` over a few large items in threads. It should be code that releases the GIL."""
    work = np.errstate(**np.geterr())(work)  # a new thread starts with NumPy's defaults
    # The threads share the warning filters, and could leave them changed.
    with one_thread(), warnings.catch_warnings(), ThreadPoolExecutor(core_count() or 1) as pool:
        return list(pool.map(work, items))


def in_processes(work: Callable[[T], R], items: Sequence[T], *, least: int) -> Iterator[R]:
    """Map `work` over many small items in joblib's worker processes, which stay for the next call.

    Args:
        work: It is pickled, once for each batch of items.
        least: The fewest items that are worth starting a process for.
    """
    workers = min(_most_workers(), len(items) // least)
    if workers < 2:
        for start in range(0, len(items), least):
            yield from _map_batch(work, items[start : start + least], np.geterr())
        return
    from joblib import Parallel, delayed  # unlike `multiprocessing`, it never reruns the script

    # joblib takes the pages of a mapped index for a leak. It replaces the worker and loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    rounds = math.ceil(len(items) / workers / _LARGEST_BATCH)
    size = math.ceil(len(items) / workers / rounds)
    starts, on_errors = range(0, len(items), size), np.geterr()
    jobs = (delayed(_map_batch)(work, items[at : at + size], on_errors) for at in starts)
    pool = Parallel(
        workers,
        backend="loky",  # named, or a caller's `parallel_config` could make threads of them
        return_as="generator",
        max_nbytes=None,
        initializer=start_worker,
        initargs=(parent_pipe()[0],),
    )
    try:
        for results in pool(jobs):
            yield from results
    except BrokenExecutor:
        raise ScratchnetError(
            "A worker process died, perhaps out of memory. Set NPROC=1 to do without them."
        ) from None


def _most_workers() -> int:
    """One, if the caller is itself a thread or a worker: its pool already uses the cores."""
    is_main_process = multiprocessing.parent_process() is None
    is_main_thread = threading.current_thread() is threading.main_thread()
    return core_count() if is_main_process and is_main_thread else 1


@functools.cache
def parent_pipe() -> tuple[Any, Any]:
    """A pipe that nobody writes to. The system closes it when this process ends, in any way."""
    return multiprocessing.Pipe(duplex=False)


def start_worker(pipe: Any) -> None:
    """Make a worker exit as soon as its parent does.

    joblib would let the workers of a killed command stay for minutes, and hold its output open.
    """

    def exit_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            pipe.recv_bytes()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    collect_garbage_rarely()


def _map_batch(work: Callable[[T], R], items: Sequence[T], on_errors: Any) -> list[R]:
    """Map on one BLAS thread, and treat floating-point errors as the caller does."""
    with one_thread(), np.errstate(**on_errors):
        return list(map(work, items))
