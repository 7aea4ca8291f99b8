"""Measure training speed on this machine's devices, with random tokens."""

import statistics
import time
from typing import Any

import jax
import numpy as np
from flax import nnx

from scratchnet.config import Config
from scratchnet.errors import ScratchnetError
from scratchnet.models.classifier import SequenceClassifier
from scratchnet.training import devices, loop
from scratchnet.training.batches import Examples, epoch_batches
from scratchnet.training.config import TrainingConfig
from scratchnet.training.losses import cross_entropy
from scratchnet.training.step import Stepper


def make_stepper(model: SequenceClassifier, config: TrainingConfig) -> Stepper:
    """The very step that training takes."""
    return Stepper(
        *loop.start(model, cross_entropy, config), devices.choose_devices(config.devices)
    )


def random_batch(config: Config, devices: int = 1) -> Examples:
    rng, size, length = (
        np.random.default_rng(0),
        config.training.batch_size,
        config.verdict.max_length,
    )
    examples = {
        "tokens": rng.integers(1, config.verdict.vocabulary_size, (size, length), np.int32),
        "segments": rng.integers(0, 2, (size, length), np.int32),
        "labels": rng.integers(0, 4, size, np.int32),
        "weights": np.ones(size, np.float32),
    }
    return next(
        epoch_batches(examples, np.full(size, length), rng, batch_size=size, devices=devices)
    )


def measure(config: Config, steps: int) -> dict[str, Any]:
    """The median time of a full-length training step, after the one that compiles."""
    if not config.model.is_network or steps < 1:
        raise ScratchnetError("bench needs a Transformer or an LSTM, and at least one step.")
    devices.prepare(config.training.devices)
    hardware = devices.describe_hardware(config.training.devices)
    model = SequenceClassifier(config.model, config.verdict.vocabulary_size, 4, rngs=nnx.Rngs(0))
    step, batch = make_stepper(model, config.training), random_batch(config, hardware["devices"])
    seconds = []
    for _ in range(1 + steps):
        start = time.perf_counter()
        step(batch, config.training.learning_rate)  # returns the loss, and so waits for it
        seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds[1:])
    return hardware | {
        "parameters": sum(x.size for x in jax.tree.leaves(nnx.state(model, nnx.Param))),
        "batch": f"{config.training.batch_size} x {config.verdict.max_length}",
        "first_step_seconds": seconds[0],
        "step_ms": median * 1e3,
        "tokens_per_second": config.training.batch_size * config.verdict.max_length / median,
    }
