"""Train the referee, or find it in the cache: it depends on no label, and takes the longest."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import safetensors.numpy

from scratchnet.config.streams import Streams
from scratchnet.data.files.cache import Files, cached_files
from scratchnet.data.files.manifests import (
    array_bytes,
    json_bytes,
    value_hash,
)
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.provenance import machine, versions
from scratchnet.unlabelled.knowledge import TOO_LITTLE_ENGLISH
from scratchnet.verdict.builder import Builder
from scratchnet.verdict.groups import SeedGroup
from scratchnet.verdict.referee import REFEREE, Referee
from scratchnet.verdict.stance_training import StanceTrainer


def trained_referee(builder: Builder, trainer: StanceTrainer, once: Once) -> Referee | None:
    """None if the config has none, or if there is nothing to teach it with.

    Its seed is that of its contrasts, so all the seeds of a study share it, as they would share a
    pretrained model.
    """
    config, count = builder.config, builder.contrasts(builder.config.referee.contrasts)
    if builder.learns_labels and not count:
        return None
    seed, start = config.contrast_seed, trainer.start.part(REFEREE)
    streams = Streams(seed, seed, seed)
    trainer = replace(trainer, streams=streams, group=SeedGroup([streams]), start=start)

    def learn() -> Learned:
        contrasts = trainer.unlabelled.contrasts(count, seed)
        if not (contrasts or trainer.is_warm):
            return Learned()
        return builder.referee().fit(replace(trainer, pairs=contrasts)).networks.learned()

    corpora = [(ix.content_hash, ix.tokenizer.identity()) for ix in trainer.unlabelled.indexes]
    keys = [config.text, replace(config.referee, threshold=0, given_threshold=0), seed]
    inputs, devices = value_hash(corpora, keys, _hash_of(start)), config.training.devices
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
