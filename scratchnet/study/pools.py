"""Where a study's jobs run: in this process, in local workers, or on a Dask cluster.

Both kinds of worker stand behind `concurrent.futures`, and run the same function.
"""

import contextlib
import functools
import importlib.util
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from typing import Any, TypeVar

from scratchnet.cores import core_count, parent_pipe, start_worker
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log
from scratchnet.study import worker
from scratchnet.study.jobs import Done, lost, run_group
from scratchnet.study.schedule import Group, Schedule
from scratchnet.study.trainer import Trainer

T = TypeVar("T")
Finished = Iterator[tuple[Group, Done | None]]  # in the order in which they end
_WORTH_WORKERS = 4000  # training claims over all runs, below which starting them takes longer
_WORKER_BYTES = 2 * 2**30  # about what one takes with a corpus of a million passages
_parcel: worker.Parcel  # in a local worker


def usual_jobs(schedule: Schedule) -> int:
    """A worker for each core, where that pays: a small network can't keep two cores busy.

    It goes by the whole plan, so that a study which is continued has the same cores as before.
    """
    groups = schedule.trial_groups() + schedule.run_groups()
    networks = [group for group in groups if schedule.variants[group[0].variant]["network"]]
    claims = sum(schedule.variants[group[0].variant]["training_claims"] for group in networks)
    devices = max(schedule.variant_config(name).training.devices for name in schedule.variants)
    if claims < _WORTH_WORKERS or devices > 1 or _may_have_accelerator():
        return 1
    most = min(core_count(), len(networks))
    if hasattr(os, "sysconf"):
        most = min(most, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // _WORKER_BYTES)
    return max(most, 1)


def _may_have_accelerator() -> bool:
    has_plugin = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    return has_plugin and os.environ.get("JAX_PLATFORMS") != "cpu"


class InProcess:
    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def run(self, groups: Sequence[Group], *, wait: bool) -> Finished:
        for group in groups:
            yield group, run_group(self.trainer, group, wait=wait)

    def close(self) -> None:
        pass


class LocalWorkers:
    """They share the cores evenly, and stay until `close`, with what they have compiled."""

    def __init__(self, trainer: Trainer, count: int, cores: int) -> None:
        self.store, self.parcel = trainer.schedule.store, worker.pack(trainer)
        self.count, self.cores = count, cores
        self._executor: Any = None

    def run(self, groups: Sequence[Group], *, wait: bool) -> Finished:
        while groups:
            ended = set()
            try:
                for group, future in _submitted(self._started(), _work_locally, groups, wait):
                    yield group, worker.result_of(future)
                    ended.add(group[0])
                return
            except BrokenExecutor:
                log.warning("A worker died. Its runs continue from their checkpoints")
                self.close()
            # One death ends all the workers, so those that were running now go one at a time.
            groups = [group for group in groups if group[0] not in ended]
            for group in groups[: self.count]:
                yield group, self._alone(group, wait)
            groups, self.count = groups[self.count :], max(self.count // 2, 1)  # to spare memory

    def call(self, task: Callable[[Trainer], T]) -> T:
        return worker.result_of(self._started().submit(_work_locally, task))

    def _alone(self, group: Group, wait: bool) -> Done | None:
        try:
            return self.call(functools.partial(run_group, group=group, wait=wait))
        except BrokenExecutor:
            self.close()
            return lost(self.store, group)

    def _started(self) -> Executor:
        from joblib.externals.loky import ProcessPoolExecutor  # it never reruns the user's script

        self._executor = self._executor or ProcessPoolExecutor(
            self.count,
            initializer=_start_locally,
            initargs=(parent_pipe()[0], self.parcel),
            env={"NPROC": str(self.cores), "PJRT_NPROC": str(self.cores)},
        )
        return self._executor

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


def _start_locally(pipe: Any, parcel: worker.Parcel) -> None:
    global _parcel
    _parcel = parcel
    start_worker(pipe)


def _work_locally(task: Callable[[Trainer], T]) -> tuple[T, list[str]]:
    return worker.work(_parcel, task)


class Cluster:
    """Dask itself gives a dead worker's job to another."""

    def __init__(self, trainer: Trainer, client: Any) -> None:
        self.store, self.client = trainer.schedule.store, client
        # As a task, the parcel goes to each worker once, and the scheduler can make it again.
        self.parcel = client.submit(bytes, pickle.dumps(worker.pack(trainer)), pure=False)

    def run(self, groups: Sequence[Group], *, wait: bool) -> Finished:
        from distributed import KilledWorker

        if not self.client.nthreads():
            log.info("Waiting for the cluster's first worker")
        executor = self.client.get_executor(pure=False)
        for group, future in _submitted(executor, _work_on_cluster, groups, wait, self.parcel):
            try:
                yield group, worker.result_of(future)
            except KilledWorker:
                yield group, lost(self.store, group)

    def close(self) -> None:
        self.parcel.cancel()  # and so every job that has not begun


def _work_on_cluster(task: Callable[[Trainer], T], parcel: bytes) -> tuple[T, list[str]]:
    from distributed import get_worker

    if "jax" not in sys.modules:  # or it has counted the cores already
        os.environ.setdefault("NPROC", str(get_worker().state.nthreads))
    return worker.work(pickle.loads(parcel), task)


def _submitted(
    executor: Executor, work: Callable[..., Any], groups: Sequence[Group], wait: bool, *more: Any
) -> Iterator[tuple[Group, "Future[Any]"]]:
    futures = {
        executor.submit(work, functools.partial(run_group, group=group, wait=wait), *more): group
        for group in groups
    }
    return ((futures[future], future) for future in as_completed(futures))


Pool = InProcess | LocalWorkers | Cluster


@contextlib.contextmanager
def pool_for(trainer: Trainer, jobs: int | None, client: Any = None) -> Iterator[Pool]:
    pool: Pool = InProcess(trainer)
    if client is not None:
        pool = Cluster(trainer, client)
    elif (count := jobs or usual_jobs(trainer.schedule)) > 1:
        try:
            pool = LocalWorkers(trainer, count, cores := max(core_count() // count, 1))
            log.info("It runs in %d workers, each with %d of the cores", count, cores)
        except ScratchnetError:
            if jobs:
                raise
            log.info("Your own parts can't be sent to workers, so it runs in this process")
    with contextlib.closing(pool):
        yield pool


@contextlib.contextmanager
def client_at(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, if there is one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address)
    except ModuleNotFoundError:
        remedy = 'In a clone: pip install ".[cluster]"'
        raise ScratchnetError(f"--scheduler needs Dask. {remedy}") from None
    except (OSError, ValueError) as error:
        raise ScratchnetError(f"No Dask scheduler answers at {address} ({error}).") from None
    with client:
        yield client
