"""benchmarks/bert, as far as it goes without PyTorch. A stored run stands for the peer."""

import csv
import importlib
import json
import re
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, SAMPLES, contents, edit_json
from hypothesis import example, given
from hypothesis import strategies as st

from scratchnet import Claim, load_config, load_dataset

PLAIN = ["--preset", "plain"]


def compared(out, *flags, status=0):
    command = [sys.executable, ROOT / "benchmarks/bert/compare.py", SAMPLES / "course", *flags]
    done = subprocess.run([*command, "--out", out], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def linear_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("compared")
    compared(out, *PLAIN, "--train", "linear")
    return out / "linear-12"


@pytest.fixture(scope="module")
def excerpts():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks/bert")
        return importlib.import_module("excerpts").Excerpts


def stand_in(run, out, name, kind, record=(), **about):
    folder = shutil.copytree(run, out / f"{name}-12")
    edit_json(folder / "system.json", lambda stored: stored.update(about, name=name, kind=kind))
    edit_json(folder / "seed0.json", lambda stored: stored.update(record))
    return folder


def test_runs_are_kept_and_reported_with_their_own_scores(linear_run, tmp_path):
    flags = [*PLAIN, "--train", "linear"]
    ours = shutil.copytree(linear_run, tmp_path / "linear-12")
    stored, dev = contents(ours), load_dataset(SAMPLES / "course").split("dev")
    assert not any(claim.text.encode() in b"".join(stored.values()) for claim in dev)

    peer = shutil.copytree(ours, tmp_path / "oracle-6")
    edit_json(peer / "system.json", lambda about: about.update(name="oracle", kind="peer", rows=6))
    rows = [[claim.id, claim.label, json.dumps(claim.evidence)] for claim in dev]
    with (peer / "seed0-dev.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "prediction", "evidences"], *rows])
    compared(tmp_path, *flags)
    assert contents(ours) == stored  # with its seconds, so it was not run again
    lines = (tmp_path / "report.md").read_text().splitlines()
    oracle, linear = (next(x for x in lines if name in x) for name in ("oracle", "linear, 12"))
    assert oracle.count("| 1.000 (") == 4 > linear.count("| 1.000 (")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")

    for others in (["--train"], ["--train", "linear", "--rows", "8"]):
        refused = compared(tmp_path, "--scored", "2", *others, status=2)
        assert "is a run on other claims" in refused.stderr
    assert not (tmp_path / "linear-8").exists()


def test_the_report_says_which_runs_are_not_like_for_like(linear_run, tmp_path):
    text = {"max_length": 96, "words": "all", "passages": "joined", "long_passages": "sentences"}
    stand_in(linear_run, tmp_path, "ours", "scratchnet", {"on_gpu": False}, text=text)
    stand_in(linear_run, tmp_path, "fair", "peer", {"on_gpu": False, "inputs_cut": 0}, text=text)
    alike = compared(tmp_path, "--train").stdout
    assert not any(caveat in alike for caveat in ("0.3.0", "GPU", "were cut"))

    record, longer = {"on_gpu": True, "inputs_cut": 3}, text | {"max_length": 200}
    stand_in(linear_run, tmp_path, "longer", "peer", record, text=longer)
    stand_in(linear_run, tmp_path, "old", "peer")
    shown, written = compared(tmp_path, "--train").stdout, (tmp_path / "report.md").read_text()
    for report in (shown, written.replace("\\", "")):
        assert "GPU (longer, 12)" in report
        assert "longer, 12: 3 scored inputs" in report
        assert "128 word pieces" in report
        assert "old, 12" not in report
        tests = "".join(x for x in report.splitlines() if "ours, 12" in x and "GPU" not in x)
        assert "fair, 12" in tests
        assert "old (0.3.0), 12" in tests
        assert "longer, 12" not in tests


@pytest.mark.parametrize("about", [{}, {"text": {"max_length": 8}}])
def test_a_peer_that_read_other_text_is_not_continued(linear_run, tmp_path, about):
    about = about | {"recipes": [[5e-5, 2]], "source": "old"}
    folder = stand_in(linear_run, tmp_path, "old", "peer", **about)
    stored, flags = contents(folder), ["--model", "old", "--trials", "1", "--epochs", "2"]
    refused = compared(tmp_path, *PLAIN, *flags, "--train", "peer", status=2)
    assert "other settings or data (text)" in refused.stderr
    assert contents(folder) == stored


def test_the_peer_gets_the_sentences_that_we_pick_as_they_were_written(excerpts):
    claim, late = "The ice melts.", "The ice -LRB- all of it -RRB- melts, they say!"
    passages = ["Sheep graze here. Cows don't. " * 20, f"Goats climb. {late}"]
    config = load_config("reader", {"verdict.max_length": 16})
    expected = "Sheep graze here. The ice ( all of it ) melts, they say!"
    assert excerpts(config).pair(claim, passages) == (claim, expected)
    assert excerpts(config).pair(claim, ["Goats climb."]) == (claim, "Goats climb.")
    assert excerpts(config).pair(claim, []) == (claim, "")
    whole = excerpts(config.override({"model.kind": "linear"})).pair(claim, passages)[1]
    assert whole.startswith(" ".join([passages[0], "Goats climb."]))


_WORDS = st.sampled_from(
    ["the", "of", "ice,", "melts", "not", "1.5", *(f"w{n}" for n in range(40))]
)
_SENTENCES = st.lists(_WORDS, min_size=1, max_size=20).map(lambda w: f"{' '.join(w).capitalize()}.")


@example(claim="No.", passages=["No. Of no no no no no."], length=8, words="all", rule="sentences")
@given(
    claim=_SENTENCES,
    passages=st.lists(st.lists(_SENTENCES, min_size=1, max_size=5).map(" ".join), max_size=3),
    length=st.integers(8, 60),
    words=st.sampled_from(["all", "content"]),
    rule=st.sampled_from(["sentences", "cut"]),
)
def test_the_peers_text_has_just_the_stems_that_our_network_reads(
    excerpts, claim, passages, length, words, rule
):
    keys = {"verdict.max_length": length, "verdict.words": words, "verdict.long_passages": rule}
    config = load_config("reader", keys)
    layout = config.verdict.layout(config.text.tokenizer)
    ours = [stem for stem in layout.input(claim, passages).stems if stem != "<separator>"]
    assert layout.stems(" ".join(excerpts(config).pair(claim, passages))) == ours


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(
    ("cuda", "usable", "expected"),
    [("13.0", True, ["13"]), ("12.8", True, ["12"]), ("13.0", False, []), (None, True, [])],
)
def test_make_bert_gives_jax_the_cuda_that_pytorch_has(tmp_path, cuda, usable, expected):
    """The environment's Python is this one, with stand-ins for pip and PyTorch."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").symlink_to(sys.executable)
    (tmp_path / "pip.py").write_text("import sys; print(*sys.argv, file=open('installed', 'a'))")
    (tmp_path / "torch.py").write_text(
        "from types import SimpleNamespace as Names\n"
        f"version, cuda = Names(cuda={cuda!r}), Names(is_available=lambda: {usable})"
    )
    command = ["make", "bert", "PYTHON=true", "BERT_VENV=env", f"PYTHONPATH={tmp_path}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    installed = (tmp_path / "installed").read_text()
    assert "--group bert" in installed
    assert re.findall(r"\[cuda(\d*)\]", installed) == expected


def test_a_sample_is_the_one_that_the_stored_peers_had(monkeypatch):
    """These ids are from release 0.3.0."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks/bert")
    claims = [Claim(str(n), f"It has {n}.5 mills.", "ab"[n % 2]) for n in range(40)]
    sample = importlib.import_module("task").sample_of(claims, 6)
    assert [claim.id for claim in sample] == ["5", "17", "24", "26", "29", "36"]


def test_our_side_has_no_passage_of_a_row_outside_the_sample(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "bert")
    module = importlib.import_module("task")
    for split, numbers in (("train", range(40)), ("dev", range(40, 50))):
        rows = "".join(f"claim {n},passage {n},{'ab'[n % 2]}\n" for n in numbers)
        (tmp_path / f"{split}.csv").write_text(f"claim,evidence,label\n{rows}")
    task = module.Task.of(module.Settings(str(tmp_path), rows=10), load_dataset(tmp_path))
    expected = [claim.text.replace("claim", "passage") for claim in task.training]
    assert sorted(text for _, text in task.corpus) == sorted(expected)
    assert len(expected) == 10
