"""A study gives the same results in one process, in local workers and on a Dask cluster."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import SAMPLES, TINY, finish, start

from scratchnet import ScratchnetError, load_dataset, reproduce, run_study
from scratchnet.importing import imported_part
from scratchnet.study import pools
from scratchnet.study.plan import load_plan
from scratchnet.study.runner import prepare

COURSE = SAMPLES / "course"
NETWORK = [x for key, value in TINY.items() if "ranker" not in key for x in (f"--{key}", value)]
# Linear models need no JAX, so that their workers start quickly.
QUICK = {
    "preset": "plain",
    "folds": 3,
    "variants": {"mine": {"model.kind": "linear", "verdict.linear_c": 0.3}},
}


def results(folder):
    """Without what a clock measured."""
    stored = {file.name: json.loads(file.read_bytes()) for file in folder.glob("results/*.json")}
    return {name: one | {"cost": None, "sha256": None} for name, one in stored.items()}


@pytest.fixture(scope="module")
def client():
    # Even without a dashboard Dask takes the port 8787, which another test process may have.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["local", "cluster"])
def where(request):
    return (
        {"jobs": 2} if request.param == "local" else {"client": request.getfixturevalue("client")}
    )


def test_every_back_end_gives_the_same_bytes_with_a_part_of_ones_own(client, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from flax import nnx\n"
        "class Head(nnx.Module):\n"
        "    def __init__(self, width, classes, *, rngs):\n"
        "        self.out = nnx.Linear(width, classes, rngs=rngs)\n"
        "    def __call__(self, x):\n"
        "        return 2 * self.out(x)\n"
    )
    study = ["study", "plain", "--data", COURSE, "--split", "dev", "--seeds", 0, 1, *NETWORK]
    study += ["--head", f"{tmp_path / 'mine.py'}:Head"]
    ways = {
        "one": ["--jobs", 1],
        "two": ["--jobs", 2],
        "dask": ["--scheduler", client.scheduler.address],
    }
    for name, flags in ways.items():
        finish(start(*study, *flags, "--out", tmp_path / name, NPROC="1"))
    assert len(results(tmp_path / "one")) == 4
    again = reproduce(
        tmp_path / "two", parts={"*": {"head": imported_part("head", study[-1])}}, runs=1
    )
    assert again.matches
    assert not [condition for condition in again.conditions if "cores" in condition]
    assert results(tmp_path / "one") == results(tmp_path / "two") == results(tmp_path / "dask")


def ranker_that(act):
    def rank(claim, passages):
        act()
        return {passage.id: len(passage.text) for passage in passages}

    return {"mine": {"ranker": rank}}


def test_a_killed_worker_loses_no_run(where, tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    data, folder = load_dataset(COURSE), tmp_path / "study"
    summary = run_study(QUICK, data, folder, parts=ranker_that(die_once), **where)
    assert (tmp_path / "died").exists()
    assert (summary.failed, summary.pending, len(results(folder))) == ([], 0, 9)


def test_a_failing_run_is_named_and_the_others_go_on(where, tmp_path):
    summary = run_study(
        QUICK, load_dataset(COURSE), tmp_path, parts=ranker_that(lambda: 1 / 0), **where
    )
    assert summary.failed[0].startswith("mine, seed 0, fold 1: ZeroDivisionError")
    assert [system.name for system in summary.systems] == ["linear", "majority"]


def test_a_run_that_kills_every_worker_is_named(tmp_path):
    parts = ranker_that(lambda: os.kill(os.getpid(), signal.SIGKILL))
    summary = run_study(
        QUICK | {"split": "dev"}, load_dataset(COURSE), tmp_path, parts=parts, jobs=2
    )
    [failure] = summary.failed
    assert failure.startswith("mine, seed 0, fold 1: Its worker died")
    assert [system.name for system in summary.systems] == ["linear", "majority"]


def test_a_killed_driver_leaves_no_worker_and_keeps_what_was_finished(cli, tmp_path):
    study = ["study", "plain", "--data", COURSE, "--model.kind", "linear", "--out", tmp_path]
    driver = start(*study, "--jobs", 2)
    next(line for line in driver.stderr if "is done" in line)
    workers = psutil.Process(driver.pid).children(recursive=True)
    driver.kill()
    driver.communicate()
    deadline = time.monotonic() + 30
    while any(one.is_running() and one.status() != "zombie" for one in workers):
        assert time.monotonic() < deadline
    finished = {file: file.read_bytes() for file in tmp_path.glob("results/*.json")}
    assert f"of which {len(finished)} are stored" in cli(*study).err
    assert finished
    assert all(file.read_bytes() == content for file, content in finished.items())


def test_a_worker_with_other_code_is_refused(client, tmp_path, monkeypatch):
    pack = pools.worker.pack

    def from_other_code(trainer):
        parcel = pack(trainer)
        return parcel._replace(versions=parcel.versions | {"code": "other"})

    monkeypatch.setattr(pools.worker, "pack", from_other_code)
    with pytest.raises(ScratchnetError, match="is refused: it differs in code"):
        run_study(QUICK, load_dataset(COURSE), tmp_path, client=client)
    assert not results(tmp_path)


@pytest.mark.parametrize("change", [lambda file: file.write_text("{}"), Path.unlink])
def test_a_worker_with_other_data_is_refused(client, course, tmp_path, change):
    trainer = prepare(load_plan(QUICK), {}, load_dataset(course), tmp_path / "study", False)
    with pools.pool_for(trainer, None, client) as pool:
        change(course / "evidence.json")
        with pytest.raises(ScratchnetError, match=r"The worker on .*evidence"):
            list(pool.run(trainer.schedule.run_groups(), wait=True))


def test_workers_make_what_needs_no_labels_once(tmp_path, monkeypatch):
    from scratchnet.data.files.cache import cached_files

    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / "cache"))

    def make():
        with (tmp_path / "made").open("a") as file:
            file.write("x")
        time.sleep(1)
        return {"a": b""}

    parts = ranker_that(lambda: cached_files("vectors", "key", make))
    assert not run_study(QUICK, load_dataset(COURSE), tmp_path / "s", parts=parts, jobs=2).failed
    assert (tmp_path / "made").read_text() == "x"
    assert len(list((tmp_path / "cache" / "indexes").glob("[!.]*"))) == 1


def test_by_default_only_a_study_that_is_worth_it_gets_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("NPROC", "2")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    lock, data = threading.Lock(), load_dataset(COURSE)
    plans = [{"preset": "plain", "seeds": list(range(count))} for count in (2, 200)]
    few, many = (prepare(load_plan(plan), {}, data, tmp_path, True) for plan in plans)
    assert [pools.usual_jobs(trainer.schedule) for trainer in (few, many)] == [1, 2]

    many.own = {name: own._replace(ranker=lambda *_: lock) for name, own in many.own.items()}
    with pools.pool_for(many, None) as pool:
        assert isinstance(pool, pools.InProcess)
    with pytest.raises(ScratchnetError, match="can't be sent"), pools.pool_for(many, 2):
        pass


def test_a_dry_run_lists_what_is_left_and_writes_nothing(cli, tmp_path):
    study = ["study", "plain", "--data", COURSE, "--model.kind", "linear", "--out", tmp_path / "s"]
    said = cli(*study, "--dry-run").out
    assert (said.count("to do"), "takes about 0:00:" in said, list(tmp_path.iterdir())) == (
        15,
        True,
        [],
    )
    cli(*study, "--shard", "1/3")
    said = cli(*study, "--dry-run").out
    assert (said.count("to do"), "of which 5 are stored" in said) == (10, True)
    assert "jobs must be from 1" in cli(*study, "--jobs", 0, status=2).err
