"""Tune, train and score one system, and keep what it said in a folder of its own."""

import json
import os
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from task import Kind, Recipe, Task

from scratchnet import Claim, Dataset, FactChecker, Prediction, ScratchnetError
from scratchnet.cores import core_count
from scratchnet.data.files.csv_text import csv_text
from scratchnet.data.files.manifests import json_text, value_hash
from scratchnet.data.files.writing import write_text
from scratchnet.data.labels import REFUTES, SUPPORTS
from scratchnet.data.records import claims_hash
from scratchnet.data.seen import Seen
from scratchnet.devices import describe_devices, keep_freed_memory, tune_process
from scratchnet.evaluation.outcomes import outcomes
from scratchnet.evaluation.probe import probe_judge, read_minimal_pairs
from scratchnet.progress import log, showing_progress
from scratchnet.provenance import peak_memory, processor
from scratchnet.study.trainer import tuning_split

Record = dict[str, Any]
ABOUT = "system.json"
_HELD_OUT = "held out"  # a trial's only split


class Trained(NamedTuple):
    system: Any  # with a FactChecker's `predict`
    parameters: int
    seconds: float
    gpu: str | None
    precision: str  # of the products in training


def run_system(task: Task, kind: Kind) -> None:
    """Do whatever its folder still lacks."""
    folder = _folder_of(task, kind)
    recipe = _tuned(task, kind, folder)
    for seed in task.settings.seeds[:1] if kind == "linear" else task.settings.seeds:
        record_path = folder / f"seed{seed}.json"
        if record_path.exists():
            continue
        log.info("%s: seed %d", folder.name, seed)
        record, predictions = _measured_apart(task, kind, recipe, seed, record_path)
        for split, of_split in predictions.items():
            write_text(folder / f"seed{seed}-{split}.csv", _table(of_split, task.evidence))
        write_text(record_path, json_text(record, indent=1) + "\n")


def _folder_of(task: Task, kind: Kind) -> Path:
    rows, contrasts = len(task.training), 0 if kind == "linear" else len(task.contrasts)
    size = f"{rows}+{contrasts}" if contrasts else str(rows)
    folder = task.settings.out / f"{task.name(kind)}-{size}"
    about = {
        "name": task.name(kind),
        "kind": kind,
        "rows": rows,
        "contrasts": contrasts,
        "recipes": [list(recipe) for recipe in task.recipes(kind)],
        "training": claims_hash([*task.training, *task.contrasts[:contrasts]])[:16],
        "scored": task.scored_hash(),
        "source": task.settings.model if kind == "peer" else value_hash(task.config)[:16],
    }
    if kind != "linear":  # which reads every word
        about["text"] = task.text()
    if kind == "scratchnet" and task.unlabelled:
        about["unlabelled"] = [corpus.sha256[:16] for corpus in task.unlabelled]
    if all(path.name == ABOUT for path in folder.glob("*")):  # nothing was learned yet
        write_text(folder / ABOUT, json_text(about) + "\n")
    stored = json.loads((folder / ABOUT).read_bytes())
    if changed := [key for key in about if stored.get(key) != about[key]]:
        raise ScratchnetError(
            f"{folder} was begun with other settings or data ({', '.join(changed)}). "
            "Remove it, or use another --out."
        )
    return folder


def _tuned(task: Task, kind: Kind, folder: Path) -> Recipe:
    """The best on a fifth of the training claims. No trial sees a scored claim."""
    recipes = task.recipes(kind)
    if len(recipes) == 1:
        return recipes[0]
    training, held_out = tuning_split(task.training, task.config, Seen())
    trial = replace(task, training=training, scored={_HELD_OUT: held_out})
    scores = []
    for number, recipe in enumerate(recipes, 1):
        path = folder / f"trial{number}.json"
        if not path.exists():
            log.info("%s: trial %d, rate %g for %d epochs", folder.name, number, *recipe)
            write_text(path, json_text(_tried(trial, kind, recipe, number, path), indent=1) + "\n")
        scores.append(json.loads(path.read_bytes())["held_out_macro_f1"])
    return recipes[scores.index(max(scores))]


def _tried(trial: Task, kind: Kind, recipe: Recipe, number: int, path: Path) -> Record:
    """A bolder recipe than the usual one may diverge, and then it just loses."""
    seed = 1_000_000 + number  # so that no scored run repeats a trial's luck
    try:
        record, predictions = _measured_apart(trial, kind, recipe, seed, path)
    except ScratchnetError as error:
        if number == 1 or "not finite" not in str(error):
            raise
        return {**recipe._asdict(), "failure": str(error), "held_out_macro_f1": 0}
    measures = outcomes([predictions[_HELD_OUT]], trial.scored[_HELD_OUT]).measures()
    # Accuracy would favour a recipe that learns only the commonest label.
    return record | {"held_out_macro_f1": float(measures["macro_f1"][0])}


def _measured_apart(
    task: Task, kind: Kind, recipe: Recipe, seed: int, record_path: Path
) -> tuple[Record, dict[str, list[Prediction]]]:
    """In a new process, whose time and memory are this run's alone. A spawned one would
    inherit the peak memory of this one."""
    checkpoints = record_path.with_suffix(".checkpoints")
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        measured = process.submit(_measured, task, kind, recipe, seed, checkpoints).result()
    shutil.rmtree(checkpoints, ignore_errors=True)
    return measured


def _measured(
    task: Task, kind: Kind, recipe: Recipe, seed: int, checkpoints: Path
) -> tuple[Record, dict[str, list[Prediction]]]:
    is_trial = _HELD_OUT in task.scored
    if kind != "peer" and not is_trial:  # or its seconds would depend on what ran before
        shutil.rmtree(checkpoints, ignore_errors=True)
        os.environ["SCRATCHNET_CACHE"] = str(checkpoints)
    with showing_progress(True):
        if kind == "peer":
            trained = _trained_peer(task, recipe, seed, checkpoints)
        else:
            trained = _trained_checker(task, kind, recipe, seed)
    clock = time.perf_counter if trained.gpu else _cpu_seconds
    start = clock()
    predictions = {
        split: list(trained.system.predict(claims, evidence=task.evidence))
        for split, claims in task.scored.items()
    }
    cost = {
        "parameters": trained.parameters,
        "training_seconds": trained.seconds,
        "seconds_per_claim": (clock() - start) / sum(map(len, task.scored.values())),
        "peak_memory_bytes": peak_memory(),
    }
    hardware = trained.gpu or f"{processor()}, cores: {core_count()}"
    record = {**recipe._asdict(), "cost": cost, "hardware": hardware}
    record |= {"on_gpu": bool(trained.gpu), "precision": trained.precision}
    if kind == "peer":
        record["inputs_cut"] = sum(model.inputs_cut for model in trained.system.models)
    if not is_trial and {SUPPORTS, REFUTES} <= {claim.label for claim in task.training}:
        record["minimal_pairs"] = _probed(trained.system)
    return record, predictions


def _trained_peer(task: Task, recipe: Recipe, seed: int, checkpoints: Path) -> Trained:
    import peers  # stored results are reported without PyTorch
    import torch

    keep_freed_memory()  # as scratchnet does; it saves PyTorch a fifth of a step
    torch.set_num_threads(core_count())
    peer = (peers.PairJudge if task.evidence == "given" else peers.SystemA)(task, seed)
    seconds = peer.fit(recipe, checkpoints)
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    precision = "bfloat16" if peer.classifier.in_bfloat16 else "float32"
    return Trained(peer, sum(model.parameters for model in peer.models), seconds, gpu, precision)


def _trained_checker(task: Task, kind: Kind, recipe: Recipe, seed: int) -> Trained:
    """Its seconds include indexing, any referee, preparing the text and compiling."""
    tune_process()
    keys = {"training.learning_rate": recipe.rate, "training.epochs": recipe.epochs, "seed": seed}
    config = task.config.override({"model.kind": "linear"} if kind == "linear" else keys)
    has_contrasts = task.contrasts and kind != "linear"
    also = [Dataset(task.corpus, {"train": task.contrasts})] if has_contrasts else []
    data = Dataset(task.corpus, {"train": task.training}, evidence=task.evidence, also=also)
    data.unlabelled = () if kind == "linear" else task.unlabelled
    started_at, cpu_at_start = time.perf_counter(), _cpu_seconds()
    checker = FactChecker(config).fit(data, shared={})
    parameters, devices = checker.run.manifest.cost.parameters, describe_devices(0)
    if kind == "linear" or devices["platform"] == "cpu":
        seconds, gpu = _cpu_seconds() - cpu_at_start, None
    else:
        seconds, gpu = time.perf_counter() - started_at, devices["device_kind"]
    return Trained(checker, parameters, seconds, gpu, config.model.dtype)


def _cpu_seconds() -> float:
    """Of this process and its workers, ended or not."""
    this = psutil.Process()
    times = [process.cpu_times() for process in (this, *this.children())]
    return sum(one.user + one.system + one.children_user + one.children_system for one in times)


def _probed(system: Any) -> dict[str, int]:
    def judge(claims: Sequence[Claim]) -> list[str]:
        return [prediction.label for prediction in system.predict(claims, evidence="given")]

    probed = probe_judge(judge, read_minimal_pairs())
    return {"right": probed["right"], "pairs": probed["pairs"]}


def _table(predictions: Sequence[Prediction], evidence: str) -> str:
    """Without the claims' text, which may not be ours to pass on."""
    if evidence == "given":
        return csv_text([["id", "prediction"], *([p.id, p.label] for p in predictions)])
    rows = ([p.id, p.label, p.evidence_ids] for p in predictions)
    return csv_text([["id", "prediction", "evidences"], *rows])
