"""Host work on every core. Each item is worked on alone, so the core count changes no result."""

import contextlib
import functools
import gc
import importlib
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
    """The cores to use. XLA's rounding depends on it, so its variables decide for all."""
    for name in ("PJRT_NPROC", "NPROC"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    from joblib import cpu_count  # unlike `os`, it knows of a container's quota

    return int(cpu_count())


def collect_garbage_rarely() -> None:
    """For a process of our own. Work on texts makes millions of objects and hardly any cycles, and
    Python would spend a fifth of the time looking for those."""
    gc.set_threshold(200_000, 3, 3)


class _BlasLimit:
    """The limit is the whole process's, so it lasts until the last thread is done with it."""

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
    """For BLAS, whose sums then have one order."""
    return _BLAS_LIMIT


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For a few large pieces of work in compiled code, which lets go of Python's lock."""
    work = np.errstate(**np.geterr())(work)  # which a new thread would forget
    # The threads share the warning filters, and may put back each other's.
    with one_thread(), warnings.catch_warnings(), ThreadPoolExecutor(core_count() or 1) as pool:
        return list(pool.map(work, items))


def in_processes(work: Callable[[T], R], items: Sequence[T], *, least: int) -> Iterator[R]:
    """For many small pieces of work in Python. `work` is pickled, once for each batch.

    Args:
        least: The fewest items that are worth starting a process for.
    """
    workers = min(_most_workers(), len(items) // least)
    if workers < 2:
        for start in range(0, len(items), least):
            yield from _each(work, items[start : start + least], np.geterr())
        return
    from joblib import delayed

    # joblib takes the pages of a mapped index for a leak. It replaces the worker and loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    rounds = math.ceil(len(items) / workers / _LARGEST_BATCH)
    size = math.ceil(len(items) / workers / rounds)
    starts, on_errors = range(0, len(items), size), np.geterr()
    jobs = (delayed(_each)(work, items[at : at + size], on_errors) for at in starts)
    try:
        for results in _started(workers, jobs):
            yield from results
    except BrokenExecutor:
        raise ScratchnetError(
            "A worker process died, perhaps out of memory. Set NPROC=1 to do without them."
        ) from None


@contextlib.contextmanager
def workers_starting(module: str, count: int) -> Iterator[None]:
    """Up to `count` workers of `in_processes` import `module`, while the caller goes on."""
    workers = min(_most_workers(), count)
    started: Iterable[Any] = []
    if workers > 1:
        from joblib import delayed

        started = _started(workers, [delayed(_import)(module)] * workers)
    try:
        yield
    finally:
        with contextlib.suppress(BrokenExecutor):  # `in_processes` starts others, or says why not
            list(started)


def _most_workers() -> int:
    """A caller on a thread or a worker of its own is already spreading work over the cores."""
    is_main_process = multiprocessing.parent_process() is None
    is_main_thread = threading.current_thread() is threading.main_thread()
    return core_count() if is_main_process and is_main_thread else 1


def _import(module: str) -> None:
    importlib.import_module(module)


def _started(workers: int, jobs: Iterable[Any]) -> Iterable[Any]:
    """It returns at once. The workers stay for the next call."""
    from joblib import Parallel  # unlike `multiprocessing`, it never reruns the script

    pool = Parallel(
        workers,
        backend="loky",  # named, or a caller's `parallel_config` could make threads of them
        return_as="generator",
        max_nbytes=None,
        initializer=_start_worker,
        initargs=(_lifeline()[0],),
    )
    return pool(jobs)  # type: ignore[no-any-return]


@functools.cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe that nobody writes to. The system closes it when this process ends, in any way."""
    return multiprocessing.Pipe(duplex=False)


def _start_worker(lifeline: Any) -> None:
    collect_garbage_rarely()
    _end_with_parent(lifeline)


def _end_with_parent(lifeline: Any) -> None:
    """Or else a killed command's workers would stay for minutes, and hold its output open."""

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _each(work: Callable[[T], R], items: Sequence[T], on_errors: Any) -> list[R]:
    """A worker treats floating-point errors as its caller does."""
    with one_thread(), np.errstate(**on_errors):
        return list(map(work, items))
