"""Train the referee, or find it in the cache: it depends on no label, and takes the longest."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import safetensors.numpy

from scratchnet.data.files.cache import Files, cached_files
from scratchnet.data.files.manifests import (
    array_bytes,
    json_bytes,
    value_hash,
)
from scratchnet.data.records import Pair
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.provenance import machine, versions
from scratchnet.unlabelled.knowledge import TOO_LITTLE_ENGLISH
from scratchnet.verdict.builder import Builder
from scratchnet.verdict.referee import Referee
from scratchnet.verdict.stance_training import StanceTrainer


def trained_referee(
    builder: Builder, trainer: StanceTrainer, further: list[Pair], once: Once
) -> Referee | None:
    """None if the builder has none, or if there is nothing to teach it with."""
    config, count = builder.config, builder.contrasts().for_referee
    if builder.learns_labels and not count:
        return None
    trainer = trainer.for_part(builder.referee_prefix)

    # Where there are labels, further pairs without contrasts teach the ensemble instead.
    further_will_do = bool(further) and not builder.learns_labels

    def learn() -> Learned:
        contrasts = trainer.unlabelled.contrasts(count, config.contrast_seed)
        if not (contrasts or further_will_do or trainer.is_warm):
            return Learned()
        return builder.referee().fit(replace(trainer, pairs=contrasts + further)).networks.learned()

    corpora = [(ix.content_hash, ix.tokenizer.identity()) for ix in trainer.unlabelled.indexes]
    keys = [config.text, replace(config.referee, threshold=0, given_threshold=0), count]
    seeds, start = [config.streams, config.contrast_seed], _hash_of(trainer.start)
    inputs = value_hash(corpora, keys, seeds, further, further_will_do, start)
    devices = config.training.devices
    if not builder.referee_prefix:  # it may hold a user's own parts, which no key could stand for
        learned = learn()
    elif len(trainer.group.runs) > 1:  # it is rounded otherwise than the cache's
        learned = once(learn, "referee", inputs, devices, trainer.group.runs)
    else:
        learned = once(lambda: _kept(learn, devices, inputs), "referee", inputs, devices)
    if not (learned.weights or builder.learns_labels):
        raise ScratchnetError(f"There are no labels to learn from. {_remedy(count)}")
    if not learned.weights:
        log.info("Without contrasts from English text, this run has no referee")
        return None
    referee = builder.referee()
    referee.networks.restore(learned)
    return referee


def _kept(learn: Callable[[], Learned], devices: int, *depends_on: Any) -> Learned:
    """What `learn` gives, or gave for the same inputs, code and hardware."""
    import jax

    from scratchnet.devices import describe_devices

    def make() -> Files:
        learned = learn()
        names = json_bytes(learned.vocabulary)
        return {"weights.safetensors": array_bytes(learned.weights), "names.json": names}

    if jax.process_count() > 1:  # a host that found it would leave the others waiting
        return learn()
    key = value_hash(depends_on, versions(), machine(), describe_devices(devices))
    files = cached_files("referees", key, make)
    weights = safetensors.numpy.load(files["weights.safetensors"])
    return Learned(weights, json.loads(files["names.json"]))


def _hash_of(learned: Learned) -> str:
    return value_hash(hashlib.sha256(array_bytes(learned.weights)).hexdigest(), learned.vocabulary)


def _remedy(contrasts: int) -> str:
    if contrasts:
        return TOO_LITTLE_ENGLISH
    return "Give labelled claims with --data, or take a preset with contrasts, such as default."
