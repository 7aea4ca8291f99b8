import json
import os
import signal
import socket

import numpy as np
import pytest
from helpers import ONE_NETWORK, QUICK, SAMPLES, edit_json, finish, signal_at, start, weights

from scratchnet import devices

STEPS = "scratchnet.nn.members.Trainer.run"  # called once an epoch, at this size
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
        (signal_at(STEPS, 1), -signal.SIGKILL, None),
        (signal_at(STEPS, 3, "SIGINT"), 130, 2),
        (signal_at("pathlib.Path.replace", 3), -signal.SIGKILL, 1),
        (signal_at("scratchnet.store.run.write_folder"), -signal.SIGKILL, 4),
    ],
    ids=["first-epoch", "ctrl-c", "while-checkpointing", "before-saving"],
)
def test_a_killed_training_resumes_to_the_same_bytes(cli, tmp_path, moment, status, resumed):
    train = [
        *TRAIN,
        *ONE_NETWORK,
        "--training.held-out",
        0.3,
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
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    devices.prepare_devices()
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert os.environ["XLA_FLAGS"] == "--xla_cpu_ftz=true --xla_gpu_deterministic_ops=true"


@pytest.mark.usefixtures("on_cpu")
def test_a_run_trained_on_8_devices_loads_on_1(cli, tmp_path):
    assert "8 devices (simulated" in cli(*TRAIN, "--out", tmp_path / "run", "--devices", 0).err
    check = ["check", tmp_path / "run", "The harbour freezes", "--json"]
    assert finish(start(*check)).json == cli(*check).json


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


@pytest.mark.usefixtures("on_cpu")
def test_two_hosts_survive_each_ones_death_and_match_one_host_with_one_writer(trained, tmp_path):
    # Both die in the second epoch, which is the first that a resumed run takes.
    for dying, call, name, flags in ((0, 2, "SIGKILL", []), (1, 1, "SIGTERM", ["--resume"])):
        faults = ["", ""]
        faults[dying] = signal_at(STEPS, call, name)
        processes = cluster(tmp_path, *flags, faults=faults)
        finish(processes[dying], -getattr(signal, name))
        survivor = processes[1 - dying]
        _, said = survivor.communicate(timeout=240)
        if dying == 0 and survivor.returncode == -signal.SIGABRT:  # JAX noticed before we did
            assert "another task died" in said
        else:
            assert (survivor.returncode, "lost contact with a peer" in said) == (1, True)
    for process in cluster(tmp_path, "--resume"):
        assert finish(process).err.count("training loss") == 1
    np.testing.assert_allclose(losses(tmp_path / "host0"), losses(trained), atol=1e-5)
    assert not list(tmp_path.glob("*host1*"))
