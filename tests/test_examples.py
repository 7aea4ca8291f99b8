"""The notebooks and the manual's Python, as they are written."""

import functools
import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient

from scratchnet import FactChecker, ScratchnetError


def outputs_of(name, folder, monkeypatch):
    monkeypatch.delenv("DATA_DIR", raising=False)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder / "compiled"))
    notebook = nbformat.read(ROOT / "examples" / name, 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_course_project_goes_from_files_to_a_submission(tmp_path, monkeypatch):
    outputs = outputs_of("course-project.ipynb", tmp_path, monkeypatch)
    assert {"text/html", "image/png"} <= {kind for own in outputs for kind in own.get("data", ())}
    assert any("Epoch 1: training loss" in own.get("text", "") for own in outputs)
    asked = json.loads((tmp_path / "my-data" / "test-claims-unlabelled.json").read_text())
    answered = json.loads((tmp_path / "submission" / "test-output.json").read_text())
    assert answered.keys() == asked.keys()
    assert "the encoder Convolution" in (tmp_path / "submission" / "report.html").read_text("utf-8")


def test_the_seeded_study_ends_in_a_table(tmp_path, monkeypatch):
    outputs_of("seeded-study.ipynb", tmp_path, monkeypatch)
    assert re.search(r"smoothing=0.1 & 3 & .*\\pm", (tmp_path / "table.tex").read_text())


@pytest.mark.parametrize("name", ["course-project.ipynb", "seeded-study.ipynb"])
@pytest.mark.parametrize(
    ("plugin", "extras"),
    [
        ("jaxlib", []),
        ("jax_cuda12_plugin", ["jax[cuda12]"]),
        ("jax_cuda13_plugin", ["jax[cuda13]"]),
        ("libtpu", ["jax[tpu]"]),
    ],
)
def test_the_first_cell_upgrades_jax_together_with_its_accelerator(
    tmp_path, monkeypatch, name, plugin, extras
):
    (tmp_path / f"{plugin}-0.7.2.dist-info").mkdir()
    installed, commands = functools.partial(importlib.metadata.distributions, path=[tmp_path]), []
    monkeypatch.setattr(importlib.metadata, "distributions", installed)
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(ROOT)
    exec(nbformat.read(ROOT / "examples" / name, 4).cells[0].source, {})
    assert commands == [[sys.executable, "-m", "pip", "install", "--quiet", Path.cwd(), *extras]]


def run_python(*pages):
    """Run the pages' Python in turn, and return the names that it made."""
    names = {}
    for page in pages:
        for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(code, names)
    return names


@pytest.mark.usefixtures("on_cpu")
def test_the_manuals_networks_learn_and_its_own_loop_is_the_same_on_every_device():
    names = run_python("docs/networks.md")
    assert names["history"][-1]["train_loss"] < names["history"][0]["train_loss"]
    assert names["accuracy"] == 1
    assert jax.device_count("cpu") > 1
    assert names["on_all"] == pytest.approx(names["on_one"], abs=1e-3)
    short = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert short in (ROOT / "docs" / "networks.md").read_text()
    exec(
        re.search(
            r"```python\n(.*?)```", (ROOT / "docs" / "scikit-learn.md").read_text(), re.DOTALL
        )[1],
        names,
    )
    assert (
        names["search"].score(names["frame"][["claim", "evidence"]], names["frame"]["label"]) > 0.9
    )


@pytest.mark.filterwarnings("ignore:Never predicted")
def test_the_manuals_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_python("docs/api.md", "docs/own-parts.md")
    assert names["whole"].name == "Averages"
    assert names["loaded"].check(names["claim"]) == names["mine"].check(names["claim"])
    assert names["search"].best_value == max(trial.value for trial in names["search"].trials)
    assert all(trial.intermediate_values for trial in names["search"].trials)
    assert {row["event"] for row in names["rows"]} == {"step", "epoch"}
    with pytest.raises(ScratchnetError, match="encoder Convolution"):
        FactChecker.load("runs/convolution")
