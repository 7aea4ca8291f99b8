"""Jobs on run folders: train into one, safely and resumably; score one; reproduce one."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from scratchnet import runs, storage
from scratchnet.config import Config
from scratchnet.data.config import DataConfig
from scratchnet.data.costs import peak_memory
from scratchnet.data.dataset import Dataset, load_dataset
from scratchnet.data.records import Claim
from scratchnet.data.splits import warn_if_seen
from scratchnet.errors import ScratchnetError, some, warn
from scratchnet.evaluation.baselines import label_by_count
from scratchnet.evaluation.metrics import recall_at
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.evaluation.scores import evaluate
from scratchnet.pipeline import FactChecker
from scratchnet.progress import log
from scratchnet.settings import flatten
from scratchnet.training.learned import Learned


def fingerprint(config: Config, data: Dataset) -> dict[str, Any]:
    """All that must be the same for a training to be the same."""
    claims = storage.value_hash(data.split("train"))
    return config.flat() | {"the training claims": claims, "the corpus": data.corpus.sha256}


def train_run(
    config: Config, data: Dataset, folder: Path, *, resume: bool, overwrite: bool
) -> None:
    """Train into `folder`. Until it is whole, the work is kept beside it in `folder.partial`."""
    wanted, resolved = fingerprint(config, data), folder.resolve()
    partial = resolved.with_name(f"{resolved.name}.partial")
    finished = (
        resume
        and not overwrite
        and storage.kind_of(folder) == "run"
        and not storage.kind_of(partial)
    )
    if finished:
        run = runs.load_run(folder)
        old = run.facts["data"]
        hashes = {"the training claims": old["claims_sha256"], "the corpus": old["corpus_sha256"]}
        _require_same(run.config.flat() | hashes, wanted, folder)
        log.info("%s is already finished", folder)
        return
    storage.check_target(folder, overwrite=overwrite or resume, kind="run")
    replacing = overwrite or storage.kind_of(folder) == "run"
    resolved.parent.mkdir(parents=True, exist_ok=True)
    with storage.locked(partial, wait=False) as ours:
        if not ours:
            raise ScratchnetError(
                f"Another process is training {folder}. Wait, or use another --out."
            )
        conditions = runs.versions() | runs.hardware(config.training, config.has_network)
        if resume and storage.kind_of(partial) == "training":
            begun = storage.read_manifest(partial, "training")
            _require_same(begun["fingerprint"], wanted, partial)
            if changed := [k for k, v in conditions.items() if begun["conditions"].get(k) != v]:
                warn(f"{some(changed)} changed since it began, so the run won't reproduce exactly.")
        else:
            storage.check_target(partial, overwrite=True, kind="training")
            if any(partial.glob("*.bin")):
                log.info("Starting afresh; --resume would have continued from %s", partial)
            with storage.atomic(partial) as draft:
                draft.mkdir()
                storage.write_manifest(
                    draft, "training", {"fingerprint": wanted, "conditions": conditions}
                )
        try:
            checker = FactChecker(config).fit(data, checkpoints=partial)
        except ScratchnetError:
            if not any(partial.glob("*.bin")):  # else there is work worth resuming
                storage.discard(partial)
            raise
        checker.save(folder, overwrite=replacing)
        storage.discard(partial)


def assist_run(config: Config, data: Dataset) -> None:
    """Train on a host that is not the writer. It gets any checkpoint from the writer."""
    FactChecker(config).fit(data, checkpoints=Path(os.devnull))


def _require_same(old: dict[str, Any], new: dict[str, Any], folder: Path) -> None:
    if changed := [key for key in new if old.get(key, new[key]) != new[key]]:
        raise ScratchnetError(
            f"{folder} can't be resumed, because {some(changed)} changed. "
            "Repeat the original command, or start again without --resume."
        )


def run_dataset(run: runs.Run, source: str | None, config: DataConfig) -> Dataset:
    """The data set that a run was trained on, or the one that the user names instead."""
    if source is None:
        source = run.facts["data"]["source"]
        if not source or (Path(source).is_absolute() and not Path(source).exists()):
            where = f"is not at {source}" if source else "has no file"
            raise ScratchnetError(f"The run's data {where}. Say where it is with --data.")
    return load_dataset(source, config)


def run_cost(folder: Path, checker: FactChecker) -> dict[str, float]:
    """All of a cost record but the time for a claim. The corpus and its index are not counted."""
    files = [file for file in folder.iterdir() if file.is_file() and file.name != runs.CORPUS]
    cost: dict[str, float] = checker._fitted.facts["cost"]
    return cost | {
        "disk_bytes": sum(file.stat().st_size for file in files),
        "peak_memory_bytes": max(cost["peak_memory_bytes"], peak_memory()),
    }


def training_claims(data: Dataset) -> list[Claim]:
    """Those that a baseline could learn from: none, if the data has no labelled ones."""
    claims = data.split("train") if "train" in data.split_names else []
    return [claim for claim in claims if claim.label]


def score_run(
    checker: FactChecker,
    claims: Sequence[Claim],
    training: Sequence[Claim],
    evidence: Literal["retrieved", "given"],
) -> dict[str, Any]:
    """`evaluate`, with the recall of the candidates and the diagnostics that need the model."""
    warn_if_seen(claims, checker._fitted.seen)
    scores = evaluate(checker.predict(claims, evidence=evidence), claims) | {"evidence": evidence}
    if not (judged := [claim for claim in claims if claim.evidence]) or evidence == "given":
        return scores
    searcher = checker._retriever.searcher
    found = [[searcher.index.ids[row] for row in searcher.candidates(c.text).rows] for c in judged]
    for k in sorted({min(100, depth := checker.config.retrieval.candidates), depth}):
        recalls = [
            recall_at(ids, claim.evidence, k) for ids, claim in zip(found, judged, strict=True)
        ]
        scores[f"recall@{k}"] = float(np.mean(recalls))
    if "accuracy" in scores:
        try:
            scores["diagnostics"] = {
                name: accuracy(labels, claims)
                for name, labels in diagnose(checker, claims, training).items()
            }
        except ScratchnetError as error:
            warn(f"There are no diagnostics. {error}")
    return scores


def diagnose(
    checker: FactChecker, claims: Sequence[Claim], training: Sequence[Claim]
) -> dict[str, list[str]]:
    """Labels under conditions that are not results, but show what a result rests on."""
    labels = {
        "gold_evidence": [str(p.label) for p in checker.predict(claims, evidence="gold")],
        "claim_alone": [str(p.label) for p in checker.predict(claims, evidence="none")],
    }
    return labels | ({"passage_count_alone": label_by_count(training, claims)} if training else {})


def reproduce(folder: Path, source: str | None) -> tuple[list[str], list[str]]:
    """Train a run again. Returns how the result differs, and how the conditions do."""
    old = runs.load_run(folder)
    if old.facts["encoder"]:
        raise ScratchnetError(
            f"{folder} uses the encoder {old.facts['encoder']}. Fit it again in Python."
        )
    config = old.config
    if config.has_network:
        config = config.override({"training.devices": old.facts["hardware"]["devices"]})
    with tempfile.TemporaryDirectory() as scratch:
        FactChecker(config).fit(run_dataset(old, source, config.data)).save(Path(scratch, "run"))
        new = runs.load_run(Path(scratch, "run"))

    def conditions(run: runs.Run) -> dict[str, Any]:
        data = {key: run.facts["data"][key] for key in ("claims_sha256", "passages_sha256")}
        return flatten(
            {key: run.facts[key] for key in ("stemmer", "versions", "hardware")} | {"data": data}
        )

    was, now = conditions(old), conditions(new)
    changed = [
        f"{key} was {was.get(key)}, and is {now[key]}" for key in now if was.get(key) != now[key]
    ]
    before_all, after_all = Learned.of(old.learned), Learned.of(new.learned)
    results = ["the vocabulary"] * (before_all.vocabulary != after_all.vocabulary)
    results += ["the passages"] * (was["data.passages_sha256"] != now["data.passages_sha256"])
    for name, before in before_all.weights.items():
        after = after_all.weights.get(name)
        if after is None or after.shape != before.shape:
            results.append(f"{name} (its shape)")
        elif after.tobytes() != before.tobytes():
            results.append(f"{name} (by up to {np.abs(after - before).max():.1e})")
    return results, changed
