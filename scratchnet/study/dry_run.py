"""What a study would train and how long that would take, without touching its folder."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from scratchnet.cores import core_count
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import kind_of
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log
from scratchnet.study.parts import PartsByVariant
from scratchnet.study.plan import Plan
from scratchnet.study.pools import InProcess, LocalWorkers, usual_jobs
from scratchnet.study.runner import prepare
from scratchnet.study.schedule import Group, Schedule
from scratchnet.study.store import Job, Store
from scratchnet.study.trainer import Trainer

_WORTH_REPEATING = 300  # seconds


class Forecast(NamedTuple):
    is_stored: dict[Job, bool]
    workers: int
    timed: Job | None = None
    seconds_each: float = 0  # once it is compiled, and the cache has what needs no labels
    seconds: float = 0  # of all that is left, if every training is like that one


def forecast(
    plan: Plan, parts: PartsByVariant, data: Dataset, folder: Path | None, jobs: int | None
) -> Forecast:
    """What the study in `folder` holds is counted as done."""
    with tempfile.TemporaryDirectory() as scratch:
        trainer = prepare(plan, parts, data, Path(scratch, "study"), overwrite=False)
        schedule = stored = trainer.schedule
        if folder and kind_of(folder) == "study":
            if Store(folder).manifest["identity"] != schedule.store.manifest["identity"]:
                raise ScratchnetError(f"{folder} has other data or splits. Use another --out.")
            stored = Schedule(Store(folder), schedule.plan)
        groups = stored.trial_groups() + stored.run_groups()
        is_stored = {job: stored.store.path(job).exists() for group in groups for job in group}
        left = [group for group in groups if not all(map(is_stored.get, group))]
        slow = [group for group in left if schedule.variants[group[0].variant]["network"]] or left
        workers = jobs or usual_jobs(schedule)
        if not (ready := [group for group in slow if group[0].settings is not None]):
            return Forecast(is_stored, workers)
        first, again = _timed(trainer, ready[0], workers)
    rounds = -(-len(slow) // workers)
    return Forecast(is_stored, workers, ready[0][0], again, first + (rounds - 1) * again)


def _timed(trainer: Trainer, group: Group, workers: int) -> tuple[float, float]:
    """Seconds the first time, with all that is done only once, and the second time."""
    log.info("Timing %s", group[0])
    cores = max(core_count() // workers, 1)
    pool = LocalWorkers(trainer, 1, cores) if workers > 1 else InProcess(trainer)
    seconds: list[float] = []
    try:
        while len(seconds) < 2 and sum(seconds) < _WORTH_REPEATING:
            for job in group:
                trainer.schedule.store.path(job).unlink(missing_ok=True)
            start = time.perf_counter()
            [(_, done)] = pool.run([group], wait=True)
            seconds.append(time.perf_counter() - start)
            if done and (failure := next(filter(None, done.failures.values()), None)):
                raise ScratchnetError(f"{group[0]} failed: {failure}")
    finally:
        pool.close()
    return seconds[0], seconds[-1]
