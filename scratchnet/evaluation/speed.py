"""Measure training speed on this machine's devices, with random tokens."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from scratchnet.config.parts import TrainingConfig
from scratchnet.config.presets import Config
from scratchnet.devices import choose_devices, describe_devices, prepare_devices
from scratchnet.messages import ScratchnetError
from scratchnet.models.classifier import SequenceClassifier
from scratchnet.networks import Loss, cross_entropy
from scratchnet.training.batches import CHUNK, Examples, plan_epoch, rounded_lengths
from scratchnet.training.engine import engine_for
from scratchnet.training.loop import prepare_task


def timed_steps(
    networks: Sequence[Any],
    examples: Examples,
    config: TrainingConfig,
    *,
    loss: Loss = cross_entropy,
    vmapped: bool | None = None,
) -> Callable[[int], float]:
    """A function that takes so many of the very steps that training takes, and returns seconds."""
    weights = np.ones((len(networks), len(examples["tokens"])))
    task, inputs, state = prepare_task(networks, loss, examples, config, steps=10**6)
    task = task if vmapped is None else task._replace(vmapped=vmapped)
    buckets = np.searchsorted(task.lengths, rounded_lengths(examples, 8))
    plan = plan_epoch(weights, buckets, range(len(networks)), 1, config)
    engine = engine_for(task, inputs, choose_devices(config.devices))
    state = engine.place(jax.device_get(state))

    def take(steps: int) -> float:
        nonlocal state
        begun = time.perf_counter()
        for start in range(0, steps, CHUNK):
            state, _ = engine(state, plan.between(start, min(start + CHUNK, steps)))
        jax.block_until_ready(state)
        return time.perf_counter() - begun

    return take


def random_examples(config: Config, count: int) -> Examples:
    rng, shape = np.random.default_rng(0), (count, config.verdict.max_length)
    return {
        "tokens": rng.integers(1, config.verdict.vocabulary_size, shape, np.int32),
        "segments": rng.integers(0, 2, shape, np.int32),
        "labels": rng.integers(0, 4, count, np.int32),
    }


def measure_training(config: Config, steps: int) -> dict[str, Any]:
    """The time of a full-length training step: the median of three rounds, after compiling."""
    if not config.model.is_network or steps < 1:
        raise ScratchnetError("bench needs a Transformer or an LSTM, and at least one step.")
    prepare_devices(config.training.devices)
    size, length = config.training.batch_size, config.verdict.max_length
    network = SequenceClassifier(config.model, config.verdict.vocabulary_size, 4, rngs=nnx.Rngs(0))
    take = timed_steps([network], random_examples(config, steps * size), config.training)
    first = take(1)
    seconds = statistics.median(take(steps) for _ in range(3)) / steps
    return describe_devices(config.training.devices) | {
        "parameters": sum(x.size for x in jax.tree.leaves(nnx.state(network, nnx.Param))),
        "batch": f"{size} x {length}",
        "first_step_seconds": first,
        "step_ms": seconds * 1e3,
        "tokens_per_second": size * length / seconds,
    }
