"""Run one group of a study's jobs, and store each result or why it failed."""

import shutil
from typing import NamedTuple

from scratchnet.data.files.writing import locked, write_text
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log
from scratchnet.study.schedule import Group
from scratchnet.study.store import Job, Store
from scratchnet.study.trainer import Trainer


class Done(NamedTuple):
    failures: dict[Job, str | None]  # of each job that was run; None if it succeeded


def run_group(trainer: Trainer, group: Group, *, wait: bool) -> Done | None:
    """None if another process is at it, unless it is to `wait` for that."""
    store = trainer.schedule.store
    with locked(store.path(group[0], ".job"), wait=wait) as hold:
        if hold == "taken":
            return None
        # These outlive the first job, since the others take their networks from them too.
        checkpoints = store.path(group[0], ".group")
        trainer.begin(group, checkpoints)
        failures = {job: _run_job(trainer, job) for job in group if not store.result(job)}
        shutil.rmtree(checkpoints, ignore_errors=True)
    return Done(failures)


def _run_job(trainer: Trainer, job: Job) -> str | None:
    log.info("Training %s", job)
    store, failure = trainer.schedule.store, None
    checkpoints = store.path(job, ".checkpoints")
    try:
        store.write(store.path(job), trainer.result(job, trainer.schedule.config(job), checkpoints))
        store.path(job, ".failed.txt").unlink(missing_ok=True)
    except OSError:  # a full disk would fail every other run too
        raise
    except Exception as error:
        kind = "" if isinstance(error, ScratchnetError) else f"{type(error).__name__}: "
        write_text(store.path(job, ".failed.txt"), failure := f"{kind}{error}")
    shutil.rmtree(checkpoints, ignore_errors=True)
    return failure


def lost(store: Store, group: Group) -> Done:
    """For a group whose worker dies each time that it is tried."""
    failure = "Its worker died each time, perhaps out of memory. Try fewer --jobs."
    unfinished = [job for job in group if not store.result(job)]
    for job in unfinished:
        write_text(store.path(job, ".failed.txt"), failure)
    return Done(dict.fromkeys(unfinished, failure))
