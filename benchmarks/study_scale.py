"""What a study costs besides its trainings: each job's overhead, and a report of many runs."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from distributed import Client, LocalCluster

from scratchnet import load_dataset, run_study
from scratchnet.study.plan import load_plan
from scratchnet.study.pools import pool_for
from scratchnet.study.runner import prepare

_REPORT = """
import sys
from scratchnet.cli.main import main
assert main(["report", sys.argv[1], "--out", sys.argv[2], "--overwrite"]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])  # rusage has the parent's
"""


def plan_of(seeds: int) -> dict[str, Any]:
    variants = {kind: {"model.kind": kind} for kind in ("transformer", "lstm")}
    return {"preset": "plain", "split": "dev", "seeds": list(range(seeds)), "variants": variants}


def overhead(data: Any, folder: Path, jobs: int | None, client: Any = None) -> float:
    """Seconds for a job that is stored already: it is sent, locked, read and answered."""
    trainer = prepare(load_plan(plan_of(250)), {}, data, folder, overwrite=False)
    groups = trainer.schedule.run_groups()
    with pool_for(trainer, jobs, client) as pool:
        list(pool.run(groups[:8], wait=True))  # the workers start
        start = time.perf_counter()
        assert not any(done and done.failures for _, done in pool.run(groups, wait=True))
        return (time.perf_counter() - start) / len(groups)


def grow(folder: Path, data: Any, seeds: int) -> None:
    """Fill a plan of more seeds with copies of the first two seeds' results."""
    schedule = prepare(load_plan(plan_of(seeds)), {}, data, folder, overwrite=False).schedule
    for [job] in schedule.run_groups():
        if not (file := schedule.store.path(job)).exists():
            shutil.copy(schedule.store.path(job._replace(seed=job.seed % 2)), file)


def main(source: str = "data/samples/course", /, runs: tuple[int, ...] = (1000, 10_000)) -> None:
    """Train two seeds of two networks, and copy their results to make larger ones. It needs Linux.

    Args:
        source: A data set with a dev split. Everything grows with that split, too.
    """
    data = load_dataset(source)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "study")
        run_study(plan_of(2), data, folder, progress=False)
        grow(folder, data, 250)
        print(f"A job in this process: {overhead(data, folder, 1) * 1e3:.1f} ms")
        print(f"A job in local workers: {overhead(data, folder, 2) * 1e3:.1f} ms")
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
            print(f"A job on Dask: {overhead(data, folder, None, client) * 1e3:.1f} ms", flush=True)
        for count in runs:
            grow(folder, data, count // 2)
            start, page = time.perf_counter(), Path(scratch, "report.html")
            command = [sys.executable, "-c", _REPORT, str(folder), str(page)]
            peak = 1024 * int(subprocess.check_output(command).split()[-1])
            size = sum(file.stat().st_size for file in folder.glob("results/*"))
            print(
                f"{count:,} runs of {len(data.split('dev')):,} claims: the folder has "
                f"{size / 1e6:,.0f} MB. The report takes {time.perf_counter() - start:.0f} s and "
                f"{peak / 1e6:,.0f} MB, and its page has {page.stat().st_size / 1e6:.1f} MB",
                flush=True,
            )
