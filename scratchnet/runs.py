"""Train into a run's folder, safely and resumably; and train a run again, to see if it matches."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from scratchnet.checker import FactChecker
from scratchnet.config.own import IN_NETWORK, NO_PARTS, OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.section import flatten
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import (
    file_hash,
    kind_of,
    read_manifest,
    typed,
    value_hash,
    write_manifest,
)
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.reading import noting_inputs
from scratchnet.data.files.writing import discard, locked
from scratchnet.data.further import all_training_claims
from scratchnet.data.labels import LABELS, identity
from scratchnet.data.loading import load_dataset
from scratchnet.data.records import claims_hash
from scratchnet.evaluation.runs import data_source
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import Callback, log
from scratchnet.provenance import other_code
from scratchnet.store.configs import read_toml
from scratchnet.store.describing import conditions, further_hash
from scratchnet.store.lineage import ancestor_hash
from scratchnet.store.migrations import renamed_keys
from scratchnet.store.own_parts import check_own_parts
from scratchnet.store.run import Run, load_run, save_run
from scratchnet.verdict.advice import check_further_data

NO_LABELS = (
    "It learned from no labelled claims of yours, so nobody knows how often it is right about them."
)


class _Begun(msgspec.Struct):
    """The manifest of an unfinished training."""

    fingerprint: dict[str, Any]
    conditions: dict[str, Any]
    parts: str | None = None


def fingerprint(config: Config, data: Dataset) -> dict[str, Any]:
    """All that must be the same for a training to be the same."""
    return config.flat() | {
        "the training claims": claims_hash(data.split("train")),
        "the corpus": data.corpus.sha256,
        "the further data": further_hash(data),
        "the run that it starts from": ancestor_hash(config),
    }


def parts_hash(config: Config, own: OwnParts, data: Dataset) -> str | None:
    """Equal only where a user's parts are known to compute the same. That can't be known of a
    Python function that gives features or ranks."""
    if not own.given:
        return None
    if own.features or callable(own.ranker):
        return uuid.uuid4().hex
    hashes = [file_hash(Path(own.ranker))] if own.ranker else []
    if not own.given.keys().isdisjoint(IN_NETWORK):
        labels = {identity(str(claim.label)) for claim in all_training_claims(data)}
        generated = set(LABELS[:3]) if config.verdict.contrasts else set()
        hashes.append(_network_hash(config, own.bound(config.own), len(labels | generated)))
    return value_hash(hashes)


def _network_hash(config: Config, own: OwnParts, classes: int) -> str:
    from scratchnet.devices import prepare_devices
    from scratchnet.networks import Architecture, computation_hash

    prepare_devices(config.training.devices)
    empty = Architecture.of(config.model, config.verdict, config.text.tokenizer, own)
    stems = [str(number) for number in range(config.verdict.vocabulary_size)]
    try:
        return computation_hash(replace(empty.with_stems(stems), classes=classes))
    except Exception:  # what it computes is unknown, so no stored result can be its own
        return uuid.uuid4().hex


def train_run(
    config: Config,
    data: Dataset,
    folder: Path,
    *,
    resume: bool,
    overwrite: bool,
    own: OwnParts = NO_PARTS,
    callback: Callback | None = None,
) -> None:
    check_further_data([config], data)
    checker = FactChecker(config, **own.given)
    config = checker.config
    wanted = fingerprint(config, data)
    parts = parts_hash(config, own, data)
    if resume and not overwrite and is_finished(folder, "run"):
        _confirm_finished(folder, wanted, own, parts)
        return
    output = Output(folder, overwrite or (resume and kind_of(folder) == "run"), "run")
    now = conditions(config.training, config.has_network) | {"parts": parts}
    with unfinished(output, wanted, now, resume=resume) as checkpoints:
        checker.fit(data, checkpoints=checkpoints, callback=callback)
        manifest = msgspec.structs.replace(checker.run.manifest, own_parts_sha256=parts)
        save_run(replace(checker.run, manifest=manifest), output, data.corpus)


def is_finished(folder: Path, kind: str) -> bool:
    return kind_of(folder) == kind and not kind_of(_partial(folder))


def _partial(folder: Path) -> Path:
    return folder.resolve().with_name(f"{folder.resolve().name}.partial")


@contextlib.contextmanager
def unfinished(
    output: Output, wanted: dict[str, Any], now: dict[str, Any], *, resume: bool
) -> Iterator[Path]:
    """The folder beside `output` that holds a training's checkpoints, until the result is whole.

    Args:
        wanted: What must not have changed, for the training to be continued.
        now: The versions and the hardware.
    """
    output.check()
    partial = _partial(output.path)
    partial.parent.mkdir(parents=True, exist_ok=True)
    with locked(partial, wait=False) as hold:
        if hold == "taken":
            raise ScratchnetError(
                f"Another process is training {output.path}. Wait, or use another --out."
            )
        if not (resume and _can_continue(partial, wanted, now)):
            _begin(partial, wanted, now, resume)
        try:
            yield partial
        except ScratchnetError:
            if not any(partial.glob("*.bin")):  # else there is work worth resuming
                discard(partial)
            raise
        discard(partial)


def assist_run(config: Config, data: Dataset, own: OwnParts) -> None:
    """Train on a host that is not the writer. It gets any checkpoint from the writer."""
    FactChecker(config, **own.given).fit(data, checkpoints=Path(os.devnull))


def _confirm_finished(
    folder: Path, wanted: dict[str, Any], own: OwnParts, parts: str | None
) -> None:
    run = load_run(folder)
    check_own_parts(run, own, folder, to_train=True)
    manifest = run.manifest
    written = renamed_keys(read_toml(folder / "config.toml"))
    written["the training claims"] = manifest.data.claims_sha256
    written["the corpus"] = manifest.data.corpus_sha256
    written["the further data"] = manifest.data.further_sha256
    require_same(written, wanted, folder)
    if other := other_code(manifest.versions):
        warn(f"{folder} was trained by {other}. Pass --overwrite to train it again.")
    if manifest.own_parts_sha256 != parts:
        warn(f"Your parts may have changed since {folder} was trained. --overwrite trains again.")
    log.info("%s is already finished", folder)


def _can_continue(partial: Path, wanted: dict[str, Any], now: dict[str, Any]) -> bool:
    if kind_of(partial) != "training":
        return False
    with noting_inputs():  # apart from the command's inputs, since this one may be replaced
        begun = typed(read_manifest(partial, "training"), _Begun, partial)
    require_same(begun.fingerprint, wanted, partial)
    if other := other_code(begun.conditions):
        warn(f"{partial} was begun by {other}, so training starts again.")
        return False
    if begun.parts != now.get("parts"):
        warn(f"Your own parts may have changed since {partial} began, so training starts again.")
        return False
    present = now["versions"] | now["hardware"]
    if changed := [key for key, value in present.items() if begun.conditions.get(key) != value]:
        warn(f"{some(changed)} changed since it began, so the run won't reproduce exactly.")
    return True


def _begin(partial: Path, wanted: dict[str, Any], now: dict[str, Any], resume: bool) -> None:
    if any(partial.glob("*.bin")) and not resume:
        log.info("Starting afresh; --resume would have continued from %s", partial)
    output = Output(partial, True, "training", unlisted=("*.bin",))
    output.check()
    with output.draft() as draft:
        draft.mkdir()
        begun = _Begun(wanted, now["versions"] | now["hardware"], now.get("parts"))
        write_manifest(draft, "training", begun)


def require_same(old: dict[str, Any], new: dict[str, Any], folder: Path) -> None:
    if changed := [key for key in new if old.get(key, new[key]) != new[key]]:
        raise ScratchnetError(
            f"{folder} can't be resumed, because {some(changed)} changed. "
            "Repeat the original command, or start again without --resume."
        )


class Reproduction(NamedTuple):
    results: list[str]  # what came out differently
    conditions: list[str]  # what was different beforehand
    other_code: str | None


def reproduce_run(folder: Path, source: str | None, own: OwnParts) -> Reproduction:
    old = load_run(folder)
    check_own_parts(old, own, folder, to_train=True)
    config = old.config
    if config.has_network:
        config = config.override({"training.devices": old.manifest.hardware["devices"]})
    also, unlabelled = old.manifest.data.also, old.manifest.data.unlabelled
    if not all([*also, *unlabelled]):
        raise ScratchnetError(
            f"{folder} learned from data that has no file. Fit it again in Python."
        )
    corpus = old.manifest.data.named_corpus
    if source or old.manifest.data.source or not corpus:
        source = data_source(old, source)
    data = load_dataset(source, config.data, corpus=corpus, also=also, unlabelled=unlabelled)
    new = FactChecker(config, **own.given).fit(data).run
    was, now = _conditions_of(old), _conditions_of(new)
    changed = [
        f"{key} was {was.get(key, 'not recorded')}, and is {now.get(key, 'not set')}"
        for key in now | was
        if was.get(key) != now.get(key)
    ]
    results = _differences(Learned.of(old.learned), Learned.of(new.learned))
    if was["data.passages_sha256"] != now["data.passages_sha256"]:
        results.insert(0, "the passages")
    return Reproduction(results, changed, other_code(old.manifest.versions))


def _conditions_of(run: Run) -> dict[str, Any]:
    fields = msgspec.to_builtins(run.manifest)
    data = {
        key: fields["data"][key] for key in ("claims_sha256", "passages_sha256", "further_sha256")
    }
    kept = {key: fields[key] for key in ("stemmer", "tokenizer", "rules", "versions", "hardware")}
    return flatten(kept | {"data": data})


def _differences(old: Learned, new: Learned) -> list[str]:
    found = []
    if any(old.vocabulary.get(name) != list(words) for name, words in new.vocabulary.items()):
        found.append("the vocabulary")
    for name in old.weights | new.weights:
        before, after = old.weights.get(name), new.weights.get(name)
        if not any(array is not None and array.size for array in (before, after)):
            continue  # an empty array is as good as none
        if before is None or after is None or after.shape != before.shape:
            found.append(f"{name} (its shape)")
        elif after.tobytes() != before.tobytes():
            found.append(f"{name} (by up to {np.abs(after - before).max():.1e})")
    return found
