"""Measure training speed on this machine's devices, with random tokens."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.config.presets import Config
from scratchnet.devices import describe_devices, prepare_devices
from scratchnet.messages import ScratchnetError
from scratchnet.networks import Architecture
from scratchnet.nn.batches import plan_epoch, rounded_lengths
from scratchnet.nn.devices import choose_devices
from scratchnet.nn.epochs import Settings, prepare
from scratchnet.nn.losses import Classification, Objective
from scratchnet.nn.members import CHUNK, Trainer
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.vocabulary import Inputs
from scratchnet.training import settings_of

_CLASSES = 4


def timed_steps(
    members: Sequence[Any],
    examples: Inputs,
    settings: Settings,
    *,
    objective: Objective | None = None,
) -> Callable[[int], float]:
    """A function that takes so many of the very steps that training takes, and returns seconds."""
    weights, seeds = np.ones((len(members), len(examples["tokens"]))), range(len(members))
    program, constants, state = prepare(
        members, objective or Classification(), examples, settings, 10**6
    )
    buckets = np.searchsorted(program.lengths, rounded_lengths(examples, 8))
    plan = plan_epoch(weights, buckets, seeds, seeds, epoch=1, batch_size=settings.batch_size)
    trainer = Trainer(program, constants, state, choose_devices(settings.devices))

    def take(steps: int) -> float:
        begun = time.perf_counter()
        for start in range(0, steps, CHUNK):
            wait = trainer.run(plan.between(start, min(start + CHUNK, steps)))
        wait()
        return time.perf_counter() - begun

    return take


def full_architecture(config: Config) -> Architecture:
    """The verdict's network, with as many stems as it may have."""
    empty = Architecture.of(config.model, config.verdict, config.text.tokenizer)
    stems = list(map(str, range(config.verdict.vocabulary_size)))
    return replace(empty.with_stems(stems), classes=_CLASSES)


def random_examples(config: Config, count: int) -> Inputs:
    rng, shape = np.random.default_rng(0), (count, config.verdict.max_length)
    return {
        "tokens": rng.integers(1, config.verdict.vocabulary_size, shape, np.int32),
        "segments": rng.integers(0, 2, shape, np.int32),
        "labels": rng.integers(0, _CLASSES, count, np.int32),
    }


def measure_training(config: Config, steps: int) -> dict[str, Any]:
    """The time of a full-length training step: the median of three rounds, after compiling."""
    if not config.model.is_network or steps < 1:
        raise ScratchnetError("bench needs a Transformer or an LSTM, and at least one step.")
    prepare_devices(config.training.devices)
    size, length = config.training.batch_size, config.verdict.max_length
    network, settings = full_architecture(config).new(0), settings_of(config.training, config.model)
    take = timed_steps([network], random_examples(config, steps * size), settings)
    first = take(1)
    seconds = statistics.median(take(steps) for _ in range(3)) / steps
    return describe_devices(config.training.devices) | {
        "parameters": sum(array.size for array in weights_of(network).values()),
        "batch": f"{size} x {length}",
        "first_step_seconds": first,
        "step_ms": seconds * 1e3,
        "tokens_per_second": size * length / seconds,
    }
