"""Teach the referee, or find it in the cache: it depends on no label, and takes the longest."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.numpy

from scratchnet.data.records import Pair
from scratchnet.files.cache import ReadOnlyCacheError, cache_dir, cached
from scratchnet.files.manifests import (
    array_bytes,
    json_bytes,
    read_manifest,
    value_hash,
    write_manifest,
)
from scratchnet.files.writing import atomic
from scratchnet.messages import ScratchnetError
from scratchnet.models.learned import Learned
from scratchnet.once import Once
from scratchnet.provenance import machine, versions
from scratchnet.unlabelled.knowledge import TOO_LITTLE_ENGLISH
from scratchnet.verdict.opinion import Material
from scratchnet.verdict.plan import Plan
from scratchnet.verdict.referee import Referee


def taught_referee(
    plan: Plan, material: Material, further: list[Pair], once: Once
) -> Referee | None:
    """None if the plan has none, or if there is nothing to teach it with."""
    config, count = plan.config, plan.contrasts().for_referee
    if plan.learns_labels and not count:
        return None
    material = material._replace(inherited=material.inherited.part(plan.referee_prefix))

    # Where there are labels, further pairs without contrasts teach the panel instead.
    further_will_do = bool(further) and not plan.learns_labels

    def learn() -> Learned:
        contrasts = plan.generated(material.unlabelled, count)
        if not (contrasts or further_will_do or "stems" in material.inherited.vocabulary):
            return Learned()
        return plan.referee().fit(material._replace(pairs=contrasts + further)).networks.learned()

    inputs = value_hash(
        [(index.content_hash, index.analyzer.identity()) for index in material.unlabelled.indexes],
        [
            config.text,
            replace(config.referee, threshold=0, given_threshold=0),
            config.verdict.version,
            count,
        ],
        [
            config.streams,
            config.contrast_seed,
            further,
            further_will_do,
            _hash_of(material.inherited),
        ],
    )
    devices = config.training.devices
    if plan.referee_prefix:
        learned = once(lambda: _kept(learn, devices, inputs), "referee", inputs, devices)
    else:  # it may hold a user's own parts, which no key could stand for
        learned = learn()
    if not (learned.weights or plan.learns_labels):
        raise ScratchnetError(f"There are no labels to learn from. {_remedy(count)}")
    if not learned.weights:
        return None
    referee = plan.referee()
    referee.networks.restore(learned)
    return referee


def _kept(learn: Callable[[], Learned], devices: int, *depends_on: Any) -> Learned:
    """What `learn` gives, or gave for the same inputs, code and hardware."""
    import jax

    from scratchnet.training.devices import describe_devices

    def read(folder: Path) -> Learned:
        read_manifest(folder, "referee")
        weights = safetensors.numpy.load_file(folder / "weights.safetensors")
        return Learned(weights, json.loads((folder / "names.json").read_bytes()))

    def build(folder: Path) -> None:
        learned = learn()
        with atomic(folder) as draft:
            draft.mkdir()
            (draft / "weights.safetensors").write_bytes(array_bytes(learned.weights))
            (draft / "names.json").write_bytes(json_bytes(learned.vocabulary))
            write_manifest(draft, "referee", {})

    if jax.process_count() > 1:  # a host that found it would leave the others waiting
        return learn()
    key = value_hash(depends_on, versions(), machine(), describe_devices(devices))
    try:
        return cached(cache_dir() / "referees" / key[:32], read, build)
    except ReadOnlyCacheError:
        return learn()


def _hash_of(learned: Learned) -> str:
    return value_hash(hashlib.sha256(array_bytes(learned.weights)).hexdigest(), learned.vocabulary)


def _remedy(contrasts: int) -> str:
    if contrasts:
        return TOO_LITTLE_ENGLISH
    return "Give labelled claims with --data, or take a preset with contrasts, such as default."
