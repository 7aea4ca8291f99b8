import json
import os
import pickle
import shutil
import signal

import pytest
from helpers import FULL_DISK, LINEAR, SAMPLES, contents, edit_json, finish, signal_at, start

from scratchnet import FactChecker, ScratchnetError, storage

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
        code = code.replace("os.fsync", "scratchnet.storage.array_bytes").replace(
            "150, 150", "1500, 1500"
        )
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
    def fail(self, data, checkpoints):
        (checkpoints / "verdict.bin").write_bytes(b"work")
        raise ScratchnetError("too few devices")

    monkeypatch.setattr(FactChecker, "fit", fail)
    cli("train", "--data", DATA, "--out", tmp_path / "run", "--resume", *LINEAR, status=2)
    assert (tmp_path / "run.partial" / "verdict.bin").read_bytes() == b"work"


def test_two_trainings_cannot_share_a_folder(cli, tmp_path):
    with storage.locked(tmp_path / "run.partial"):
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


def forge(run, **changes):
    """Re-sign a run, as someone who hands over a crafted one could."""
    manifest = json.loads((run / "manifest.json").read_text())
    (run / "manifest.json").unlink()
    storage.write_manifest(
        run, "run", {k: v for k, v in manifest.items() if k not in ("files", "sha256")} | changes
    )


def test_loading_a_run_executes_nothing_from_it(cli, run, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    monkeypatch.syspath_prepend(run)
    (run / "trap.py").write_text(f"import os; os.mkdir({str(tmp_path / 'executed')!r})")
    forge(run, encoder="trap.Encoder")
    assert "encoder=that_class" in cli("check", run, "harbour", status=2).err
    (run / "verdict.safetensors").write_bytes(pickle.dumps(Trap()))
    forge(run, encoder=None)
    assert "damaged" in cli("check", run, "harbour", status=2).err
    assert not (tmp_path / "executed").exists()
