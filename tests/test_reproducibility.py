import json
import os
import shutil
import signal
import socket

import numpy as np
import pytest
from helpers import QUICK, ROOT, SAMPLES, edit_json, finish, signal_at, start, weights

from scratchnet import FactChecker
from scratchnet.training import devices

TRAIN = ["train", "--data", SAMPLES / "course", *QUICK]


def test_weights_and_predictions_do_not_depend_on_the_hash_seed(cli, trained, tmp_path):
    finish(start(*TRAIN, "--out", tmp_path / "run", PYTHONHASHSEED="1"))
    assert weights(tmp_path / "run") == weights(trained)
    check = ["check", tmp_path / "run", "Rainfall in the harbour has risen", "--json"]
    assert finish(start(*check, PYTHONHASHSEED="2")).out == cli(*check).out


def test_another_seed_gives_other_weights_on_the_same_split(cli, trained, tmp_path):
    cli(*TRAIN, "--out", tmp_path / "run", "--seed", 1)
    assert weights(tmp_path / "run") != weights(trained)
    assert (tmp_path / "run/vocabulary.json").read_text() == (
        trained / "vocabulary.json"
    ).read_text()


@pytest.mark.parametrize(
    ("moment", "status", "resumed"),
    [
        (signal_at("scratchnet.training.step.Stepper.__call__", 2), -signal.SIGKILL, None),
        (signal_at("scratchnet.training.step.Stepper.__call__", 10, "SIGINT"), 130, 2),
        (signal_at("pathlib.Path.replace", 3), -signal.SIGKILL, 1),
        (signal_at("scratchnet.runs.save_run"), -signal.SIGKILL, 4),
    ],
    ids=["first-epoch", "ctrl-c", "while-checkpointing", "before-saving"],
)
def test_a_killed_training_resumes_to_the_same_bytes(cli, tmp_path, moment, status, resumed):
    train = [
        *TRAIN,
        "--training.epochs",
        4,
        "--training.select-by",
        "loss",
        "--training.schedule",
        "linear",
    ]
    cli(*train, "--out", tmp_path / "whole")
    finish(start(*train, "--out", tmp_path / "run", before=moment), status)
    assert (
        "seed changed"
        in cli(*train, "--out", tmp_path / "run", "--resume", "--seed", 1, status=2).err
    )
    progress = cli(*train, "--out", tmp_path / "run", "--resume").err
    assert progress.count("training loss") == 4 - (resumed or 0)
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
    assert (tmp_path / "run/history.json").read_text() == (
        tmp_path / "whole/history.json"
    ).read_text()
    assert not (tmp_path / "run.partial").exists()
    assert "already finished" in cli(*train, "--out", tmp_path / "run", "--resume").err


def test_reproduce_says_whether_a_run_matches_and_what_differs(cli, trained, course, monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", str(devices.core_count()))
    assert "byte-identical" in cli("reproduce", trained).out
    edit_json(
        course / "train-claims.json", lambda claims: claims["claim-1"].update(claim_label="REFUTES")
    )
    out = cli("reproduce", trained, "--data", course, status=1).out
    assert "does not match" in out
    assert "data.claims_sha256 was" in out


def test_the_determinism_flag_is_set_when_a_gpu_plugin_is_installed(monkeypatch, tmp_path):
    (tmp_path / "jax_plugins").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_ftz=true")
    devices.prepare()
    assert os.environ["XLA_FLAGS"] == "--xla_cpu_ftz=true --xla_gpu_deterministic_ops=true"


def test_a_run_trained_on_8_devices_loads_on_1(cli, tmp_path):
    assert "8 devices (simulated" in cli(*TRAIN, "--out", tmp_path / "run", "--devices", 0).err
    check = ["check", tmp_path / "run", "The harbour freezes", "--json"]
    assert finish(start(*check)).json == cli(*check).json


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize("name", ["transformer", "lstm", "linear"])
def test_runs_of_format_1_still_give_the_same_answers(tmp_path, name):
    """Never regenerate these fixtures: they stand for the runs that users have stored."""
    fixtures = ROOT / "tests" / "fixtures" / "format-1"
    expected = json.loads((fixtures / "expected.json").read_text())[name]
    checker = FactChecker.load(shutil.copytree(fixtures / name, tmp_path / name))
    for claim, answer in expected.items():
        result = checker.check(claim)
        assert (result.label, result.evidence_ids) == (answer["label"], answer["evidence"])
        assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)


def test_indexes_and_studies_of_format_1_still_open(cli, tmp_path):
    fixtures = ROOT / "tests" / "fixtures" / "format-1"
    expected = json.loads((fixtures / "expected.json").read_text())
    found = cli("search", fixtures / "index", "harbour of Avrel", "--json").json
    assert [(p["id"], pytest.approx(p["score"])) for p in found] == [
        tuple(p) for p in expected["index"]
    ]
    cli("report", fixtures / "study", "--out", tmp_path / "results.csv")
    row = (tmp_path / "results.csv").read_text().splitlines()[1].split(",")
    assert [row[0], float(row[2]), float(row[5])] == pytest.approx(expected["study"])


def cluster(tmp_path, *arguments, faults=("", "")):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [
        start(
            *TRAIN,
            *arguments,
            "--out",
            tmp_path / f"host{n}",
            "--coordinator",
            address,
            "--processes",
            2,
            "--process-id",
            n,
            before=fault,
        )
        for n, fault in enumerate(faults)
    ]


def losses(run):
    return [epoch["train_loss"] for epoch in json.loads((run / "history.json").read_text())]


def test_two_hosts_survive_each_ones_death_and_match_one_host_with_one_writer(trained, tmp_path):
    # Both die in the second epoch of four steps, which is the first that a resumed run takes.
    for dying, step, flags in ((0, 6, []), (1, 2, ["--resume"])):
        faults = ["", ""]
        faults[dying] = signal_at("scratchnet.training.step.Stepper.__call__", step)
        processes = cluster(tmp_path, *flags, faults=faults)
        finish(processes[dying], -signal.SIGKILL)
        assert "lost contact with a peer" in finish(processes[1 - dying], 1).err
    for process in cluster(tmp_path, "--resume"):
        assert finish(process).err.count("training loss") == 1
    np.testing.assert_allclose(losses(tmp_path / "host0"), losses(trained), atol=1e-5)
    assert not list(tmp_path.glob("*host1*"))
