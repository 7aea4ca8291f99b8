"""Tune, train and score one system, and keep what it said in a folder of its own."""

import json
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from task import Kind, Recipe, Task

from scratchnet import Claim, Dataset, FactChecker, Prediction, ScratchnetError
from scratchnet.cores import core_count
from scratchnet.data.labels import REFUTES, SUPPORTS
from scratchnet.data.records import claims_hash
from scratchnet.evaluation.costs import peak_memory
from scratchnet.evaluation.outcomes import outcomes
from scratchnet.files.csv_text import csv_text
from scratchnet.files.manifests import json_text, value_hash
from scratchnet.files.writing import write_text
from scratchnet.progress import log, showing_progress
from scratchnet.provenance import processor
from scratchnet.runs.probe import probe_judge, read_minimal_pairs
from scratchnet.study.trainer import tuning_split
from scratchnet.training.devices import describe_devices, keep_freed_memory, tune_process

Record = dict[str, Any]
ABOUT = "system.json"


class Trained(NamedTuple):
    system: Any  # with a FactChecker's `predict`
    parameters: int
    seconds: float
    gpu: str | None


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
    claims = [task.training, task.contrasts[:contrasts], *task.scored.values()]
    about = {
        "name": task.name(kind),
        "kind": kind,
        "rows": rows,
        "contrasts": contrasts,
        "recipes": [list(recipe) for recipe in task.recipes(kind)],
        "claims": value_hash(list(map(claims_hash, claims)))[:16],
        "source": task.settings.model if kind == "peer" else value_hash(task.config)[:16],
    }
    if not (folder / ABOUT).exists():
        write_text(folder / ABOUT, json_text(about) + "\n")
    stored = json.loads((folder / ABOUT).read_bytes())
    if changed := [key for key in about if stored[key] != about[key]]:
        raise ScratchnetError(
            f"{folder} was begun with other {' and '.join(changed)}. "
            "Remove it, or use another --out."
        )
    return folder


def _tuned(task: Task, kind: Kind, folder: Path) -> Recipe:
    """The best on a fifth of the training claims. No trial sees a scored claim."""
    recipes = task.recipes(kind)
    if len(recipes) == 1:
        return recipes[0]
    training, held_out = tuning_split(task.training, task.config)
    trial = replace(task, training=training, scored={"held out": held_out})
    scores = []
    for number, recipe in enumerate(recipes, 1):
        path = folder / f"trial{number}.json"
        if not path.exists():
            log.info("%s: trial %d, rate %g for %d epochs", folder.name, number, *recipe)
            seed = 1_000_000 + number  # so that no scored run repeats a trial's luck
            record, predictions = _measured_apart(trial, kind, recipe, seed, path)
            measures = outcomes([predictions["held out"]], held_out).measures()
            # Accuracy would favour a recipe that learns only the commonest label.
            record["held_out_macro_f1"] = float(measures["macro_f1"][0])
            write_text(path, json_text(record, indent=1) + "\n")
        scores.append(json.loads(path.read_bytes())["held_out_macro_f1"])
    return recipes[scores.index(max(scores))]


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
    with showing_progress(True):
        if kind == "peer":
            trained = _trained_peer(task, recipe, seed, checkpoints)
        else:
            trained = _trained_checker(task, kind, recipe, seed)
    clock = time.perf_counter if trained.gpu else time.process_time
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
    is_trial = "held out" in task.scored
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
    return Trained(peer, peer.parameters, seconds, gpu)


def _trained_checker(task: Task, kind: Kind, recipe: Recipe, seed: int) -> Trained:
    """Its seconds include preparing the text and compiling, which the peer's hardly need."""
    tune_process()
    keys = {"training.learning_rate": recipe.rate, "training.epochs": recipe.epochs, "seed": seed}
    config = task.config.override({"model.kind": "linear"} if kind == "linear" else keys)
    has_contrasts = task.contrasts and kind != "linear"
    also = [Dataset(task.corpus, {"train": task.contrasts})] if has_contrasts else []
    data = Dataset(task.corpus, {"train": task.training}, evidence=task.evidence, also=also)
    started_at, cpu_at_start = time.perf_counter(), time.process_time()
    checker = FactChecker(config).fit(data, shared={})
    parameters, devices = checker.run.facts["cost"]["parameters"], describe_devices(0)
    if kind == "linear" or devices["platform"] == "cpu":
        return Trained(checker, parameters, time.process_time() - cpu_at_start, None)
    return Trained(checker, parameters, time.perf_counter() - started_at, devices["device_kind"])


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
