"""benchmarks/bert, as far as it goes without PyTorch. A stored run stands for the peer."""

import csv
import json
import shutil
import subprocess
import sys

from helpers import ROOT, SAMPLES, contents, edit_json

from scratchnet import load_dataset


def compared(out, *flags, status=0):
    command = [sys.executable, ROOT / "benchmarks/bert/compare.py", SAMPLES / "course", *flags]
    done = subprocess.run([*command, "--out", out], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def test_runs_are_kept_and_reported_with_their_own_scores(tmp_path):
    flags = ["--preset", "plain", "--train", "linear"]
    compared(tmp_path, *flags)
    ours = tmp_path / "linear-12"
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
    oracle, linear = (next(x for x in lines if name in x) for name in ("oracle, 6", "linear, 12"))
    assert oracle.count("| 1.000 (") == 4 > linear.count("| 1.000 (")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")

    for others in (["--train"], ["--train", "linear", "--rows", "8"]):
        refused = compared(tmp_path, "--scored", "2", *others, status=2)
        assert "is a run on other claims" in refused.stderr
    assert not (tmp_path / "linear-8").exists()
