import errno
import functools
import itertools
import json
import os
import pickle
import shutil
import signal
from pathlib import Path

import pytest
from helpers import (
    FULL_DISK,
    LINEAR,
    ROOT,
    SAMPLES,
    contents,
    edit_json,
    finish,
    forge,
    signal_at,
    start,
)

from scratchnet import FactChecker, Prediction, ScratchnetError
from scratchnet.cli.main import main
from scratchnet.data.files.json_stream import read_json_entries
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.writing import locked
from scratchnet.data.predictions import write_predictions

DATA = SAMPLES / "course"
FAULTS = {
    "kill": (signal_at("os.fsync"), -signal.SIGKILL),
    "ctrl-c": (signal_at("os.fsync", name="SIGINT"), 130),
    "full-disk": (FULL_DISK, 2),
}


@pytest.fixture
def run(cli, course, tmp_path, monkeypatch):
    """A run with a cache of its own, on data that the test may change."""
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / "cache"))
    cli("train", "--data", course, "--out", tmp_path / "run", *LINEAR)
    return tmp_path / "run"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("job", ["index", "train", "predict"])
def test_a_fault_leaves_the_earlier_result_whole_and_the_next_command_working(
    cli, run, tmp_path, job, fault
):
    out = tmp_path / "out" / "result.json"
    command = {
        "index": ["index", DATA],
        "train": ["train", "--data", DATA, "--model.kind", "majority"],
        "predict": ["predict", run, DATA / "dev-claims.json"],
    }[job] + ["--out", out, "--overwrite"]

    def result():
        return contents(out) if out.is_dir() else out.read_bytes()

    cli(*command)
    before, (code, status) = result(), FAULTS[fault]
    if job == "train":  # aim past the small file that marks a training as begun
        code = code.replace("os.fsync", "safetensors.numpy.save").replace("150, 150", "1500, 1500")
    error = finish(start(*command, before=code), status).err
    assert fault != "full-disk" or "result.json" in error
    assert result() == before
    cli(*command)
    left = {path.name for path in out.parent.iterdir() if path.suffix != ".lock"}
    assert left == ({out.name, "result.cost.json"} if "predict" in command else {out.name})


def test_a_kill_between_the_two_renames_of_a_swap_loses_nothing(cli, tmp_path):
    command = ["index", DATA, "--out", tmp_path / "index", "--overwrite"]
    cli(*command)
    finish(start(*command, before=signal_at("pathlib.Path.replace")), -signal.SIGKILL)
    assert "harbour" in cli("search", tmp_path / "index", "harbour").out


def test_two_processes_build_one_cached_index_once(course, tmp_path):
    edit_json(
        course / "evidence.json",
        lambda corpus: corpus.update({n: f"word{n} filler" for n in range(30_000)}),
    )
    processes = [
        start("inspect", course, "--json", SCRATCHNET_CACHE=str(tmp_path / "cache"))
        for _ in range(2)
    ]
    first, second = map(finish, processes)
    assert first.json == second.json
    assert (first.err + second.err).count("Indexing") == 1


def test_a_mistake_while_resuming_keeps_the_checkpoint(cli, tmp_path, monkeypatch):
    def fail(self, data, checkpoints, callback):
        (checkpoints / "verdict.bin").write_bytes(b"work")
        raise ScratchnetError("too few devices")

    monkeypatch.setattr(FactChecker, "fit", fail)
    cli("train", "--data", DATA, "--out", tmp_path / "run", "--resume", *LINEAR, status=2)
    assert (tmp_path / "run.partial" / "verdict.bin").read_bytes() == b"work"


def test_two_trainings_cannot_share_a_folder(cli, tmp_path):
    with locked(tmp_path / "run.partial"):
        assert (
            "Another process" in finish(start("train", "--out", tmp_path / "run", *LINEAR), 2).err
        )


def test_nothing_is_overwritten_unasked_and_other_files_never(cli, run, course, tmp_path):
    before = contents(run), contents(course)
    assert "--overwrite" in cli("train", "--data", course, "--out", run, *LINEAR, status=2).err
    assert (
        "--overwrite"
        in cli(
            "predict", run, DATA / "dev-claims.json", "--out", course / "dev-claims.json", status=2
        ).err
    )
    for command in (["train", *LINEAR], ["index", DATA], ["study", "default"]):
        assert "Choose a new folder" in cli(*command, "--out", course, "--overwrite", status=2).err
    assert "not a scratchnet index" in cli("index", DATA, "--out", run, "--overwrite", status=2).err
    assert (contents(run), contents(course)) == before


@pytest.mark.parametrize("name", ["notes.txt", ".git"])
@pytest.mark.parametrize(
    "command", [["train"], ["study", "default", "--split", "dev"]], ids=["run", "study"]
)
def test_overwriting_does_not_delete_the_users_files_inside(cli, tmp_path, command, name):
    command = [*command, "--data", DATA, "--out", tmp_path / "out", "--overwrite", *LINEAR]
    cli(*command)
    (tmp_path / "out" / name).write_text("mine")
    assert f"would delete {name}" in cli(*command, status=2).err
    assert (tmp_path / "out" / name).read_text() == "mine"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_damage_to_any_file_of_a_run_is_detected(cli, run, tmp_path):
    for file in run.iterdir():
        copy = shutil.copytree(run, tmp_path / f"copy-{file.stem}")
        flip_a_bit(copy / file.name)
        assert "damaged" in cli("check", copy, "harbour", status=2).err


def test_a_damaged_cache_is_rebuilt(cli, run, tmp_path):
    expected = cli("check", run, "harbour").out
    for name in ("postings.rows.npy", "texts.bin", "manifest.json"):
        flip_a_bit(next((tmp_path / "cache" / "indexes").rglob(name)))
        result = cli("check", run, "harbour")
        assert (result.out, "rebuilt" in result.err) == (expected, True)


def test_a_changed_corpus_never_meets_a_stale_index(cli, run, course):
    corpus = course / "evidence.json"
    stamp = corpus.stat()
    corpus.write_bytes(corpus.read_bytes().replace(b"harbour", b"airport"))
    os.utime(corpus, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert "has changed" in cli("check", run, "airport", status=2).err
    result = cli("check", run, "airport", "--corpus", corpus)
    assert "The *airport* of" in result.out
    assert "is not the corpus" in result.err


def test_a_moved_run_works_once_it_is_pointed_at_the_corpus(cli, run, course, tmp_path):
    expected = cli("check", run, "harbour")
    moved, data = run.rename(tmp_path / "moved"), course.rename(tmp_path / "elsewhere")
    assert cli("check", moved, "harbour") == expected, "the cached index is enough"
    shutil.rmtree(tmp_path / "cache")
    assert "--corpus" in cli("check", moved, "harbour", status=2).err
    result = cli("check", moved, "harbour", "--corpus", data / "evidence.json")
    assert (result.out, "warning" in result.err) == (expected.out, False)
    assert "--data" in cli("eval", moved, status=2).err
    assert cli("eval", moved, "--data", data, "--json").json["claims"] == 4


def test_a_newer_format_gets_a_clear_message(cli, run, tmp_path):
    cli("index", DATA, "--out", tmp_path / "index")
    cli("study", "default", "--data", DATA, "--out", tmp_path / "study", "--split", "dev", *LINEAR)
    for command, folder, *rest in (
        ["check", run, "x"],
        ["search", tmp_path / "index", "x"],
        ["report", tmp_path / "study", "--out", tmp_path / "r.md"],
    ):
        edit_json(folder / "manifest.json", lambda manifest: manifest.update(format_version=99))
        assert "Upgrade scratchnet" in cli(command, folder, *rest, status=2).err


def test_loading_a_run_executes_nothing_from_it(cli, run, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    monkeypatch.syspath_prepend(run)
    (run / "trap.py").write_text(f"import os; os.mkdir({str(tmp_path / 'executed')!r})")
    forge(run, lambda manifest: manifest.update(own_parts={"encoder": "trap:Encoder"}))
    assert "--encoder MODULE:NAME" in cli("check", run, "harbour", status=2).err
    (run / "verdict.safetensors").write_bytes(pickle.dumps(Trap()))
    forge(run, lambda manifest: manifest.update(own_parts={}))
    assert "damaged" in cli("check", run, "harbour", status=2).err
    assert not (tmp_path / "executed").exists()


WRITERS = {
    "index": ["index", DATA],
    "train": ["train", "--data", DATA, *LINEAR],
    "worthiness": ["worthiness", "train", SAMPLES / "checkthat.tsv", "--members", "words"],
    "predict": ["predict", "RUN", DATA / "dev-claims.json"],
    "report": ["report", "RUN"],
}


@pytest.mark.parametrize("job", WRITERS)
def test_what_appears_at_the_output_meanwhile_is_kept_and_so_is_the_result(
    cli, run, tmp_path, monkeypatch, job
):
    out, sync = tmp_path / "out" / "result.csv", os.fsync
    theirs = out if "RUN" in WRITERS[job] else out / "thesis.txt"

    def appear(descriptor):
        if list(out.parent.glob(".result.csv.draft")):
            theirs.parent.mkdir(exist_ok=True)
            theirs.write_text("mine")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", appear)
    error = cli(*(run if a == "RUN" else a for a in WRITERS[job]), "--out", out, status=2).err
    assert theirs.read_text() == "mine"
    assert "result-2.csv" in error
    assert out.with_name("result-2.csv").exists()


def test_of_two_commands_with_one_output_one_fails_and_neither_result_is_lost(tmp_path):
    together = """
import os, time
def wait_for_the_other(lock, **options):
    open(f"{folder}/ready{os.getpid()}", "w").close()
    while sum(name.startswith("ready") for name in os.listdir(folder)) < 2:
        time.sleep(0.05)
    return acquire(lock, **options)
import filelock
acquire = filelock.FileLock.acquire
filelock.FileLock.acquire = wait_for_the_other
"""
    code = f"folder = {str(tmp_path)!r}{together}"
    processes = [
        start("index", SAMPLES / name, "--out", tmp_path / "index", before=code)
        for name in ("course", "beir")
    ]
    for process in processes:
        process.communicate(timeout=120)
    assert sorted(process.returncode for process in processes) == [0, 2]
    assert contents(tmp_path / "index") != contents(tmp_path / "index-2") != {}


def test_no_command_writes_over_a_file_that_it_reads(cli, run, course, tmp_path):
    index, dev, corpus = tmp_path / "index", course / "dev-claims.json", course / "evidence.json"
    cli("index", course, "--out", index)
    cli("predict", run, dev, "--out", ours := tmp_path / "ours.csv")
    os.link(dev, tmp_path / "link.json")
    before = contents(course), contents(run), ours.read_bytes()
    for command in (
        ["search", index, "--claims", dev, "--out", dev],
        ["search", index, "--claims", dev, "--out", tmp_path / "link.json"],
        ["search", index, "--claims", course, "--out", dev],
        ["predict", run, dev, "--out", corpus],
        ["predict", run, dev, "--out", run / "vocabulary.json"],
        ["report", ours, "--groundtruth", dev, "--out", ours],
        ["index", index / "texts.bin", "--out", index],
    ):
        assert "the input" in cli(*command, "--overwrite", status=2).err
    assert all(contents(course)[name] == data for name, data in before[0].items())
    assert all(contents(run)[name] == data for name, data in before[1].items())
    assert ours.read_bytes() == before[2]


def test_a_cost_record_of_the_users_own_is_not_replaced_unasked(cli, run, tmp_path):
    (tmp_path / "ours.cost.json").write_text('{"parameters": 1}')
    command = "predict", run, DATA / "dev-claims.json", "--out", tmp_path / "ours.json"
    assert "ours.cost.json already exists" in cli(*command, status=2).err


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of maps")
def test_no_file_of_an_index_is_mapped_when_its_folder_is_renamed(cli, tmp_path, monkeypatch):
    rename, mapped = Path.replace, []

    def as_on_windows(draft, target):
        mapped.append(str(draft) in Path("/proc/self/maps").read_text())
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    cli("index", DATA, "--out", tmp_path / "index")
    assert mapped == [False]


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_works(cli, tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    cli("train", "--data", DATA, "--out", tmp_path / "run", *LINEAR)
    assert "harbour" in cli("check", tmp_path / "run", "harbour").out


def test_a_read_only_cache_serves_what_it_holds(cli, run, course, tmp_path, monkeypatch):
    cache, open_file, access = str(tmp_path / "cache"), os.open, os.access
    expected = cli("check", run, "harbour").out
    shutil.rmtree(tmp_path / "cache" / "vectors")

    def read_only(path, flags, *more, **options):  # permissions would not stop root
        if str(path).startswith(cache) and flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, "Read-only file system")
        return open_file(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", read_only)
    monkeypatch.setattr(
        os, "access", lambda p, mode: not str(p).startswith(cache) and access(p, mode)
    )
    assert cli("check", run, "harbour").out == expected
    cli("train", "--data", course, "--out", tmp_path / "another", *LINEAR)
    assert "SCRATCHNET_CACHE" in cli("inspect", SAMPLES / "scifact", status=2).err


def test_damaged_compiled_code_is_rebuilt(trained, tmp_path):
    def check():
        return finish(start("check", trained, "harbour", SCRATCHNET_CACHE=str(tmp_path)))

    expected = check().out
    for entry in tmp_path.glob("compiled/*/*"):
        entry.write_bytes(entry.read_bytes()[:50])
    assert (check().out, check().err) == (expected, "")


def field_paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key != "sha256":
            yield (*path, key)
            yield from field_paths(inner, (*path, key)) if key != "files" else ()


@pytest.mark.parametrize("kind", ["linear", "index", "study", "worthiness"])
def test_a_manifest_with_a_missing_or_absurd_field_gives_a_result_or_a_message(cli, tmp_path, kind):
    source, folder = ROOT / "tests" / "fixtures" / "format-1" / kind, tmp_path / kind
    command = {
        "linear": [
            "predict",
            folder,
            DATA / "dev-claims.json",
            "--out",
            tmp_path / "a.json",
            "--overwrite",
        ],
        "index": ["search", folder, "harbour"],
        "study": ["report", folder, "--out", tmp_path / "a.csv", "--overwrite"],
        "worthiness": ["worthiness", "eval", folder, "--json"],
    }[kind]
    paths = list(field_paths(json.loads((source / "manifest.json").read_text())))
    statuses = []
    for path, value in itertools.product(paths, ["missing", None, -1, "x", [[]], {}]):
        if kind == "worthiness" and path[0] not in ("members", "names", "thresholds", "files"):
            continue

        def change(manifest, path=path, value=value):
            owner = functools.reduce(dict.get, path[:-1], manifest)
            owner[path[-1]] = value
            if value == "missing":
                del owner[path[-1]]

        shutil.copytree(source, folder, dirs_exist_ok=True)
        forge(folder, change)
        statuses.append(main(list(map(str, command))))
    assert 2 in statuses and set(statuses) <= {0, 2}


def test_an_id_that_a_table_would_change_is_not_written(tmp_path):
    with pytest.raises(ScratchnetError, match="can't hold the id"):
        write_predictions(
            Output(tmp_path / "p.csv"), [Prediction("a\x1bb", "text", "SUPPORTS", ())]
        )


def test_a_streamed_file_keeps_long_integers_and_floats(tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.data.files.json_stream._SMALL", 1)
    (path := tmp_path / "rows.json").write_text(json.dumps(rows := [{"id": 10**20, "p": [0.1]}]))
    assert repr([row for _, row in read_json_entries(path)]) == repr(rows)
