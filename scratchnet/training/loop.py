"""The one training loop. Whoever has a model, a loss and examples can use it."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

from scratchnet.errors import ScratchnetError
from scratchnet.progress import log, track
from scratchnet.training import batches, checkpoints, hosts
from scratchnet.training.checkpoints import History
from scratchnet.training.config import TrainingConfig
from scratchnet.training.devices import choose_devices
from scratchnet.training.losses import Loss
from scratchnet.training.step import State, Stepper, Task


def train(
    model: nnx.Module,
    loss: Loss,
    examples: batches.Examples,
    config: TrainingConfig,
    *,
    seed: int,
    validate: Callable[[], dict[str, float]] | None = None,
    chances: Float[np.ndarray, " examples"] | None = None,
    checkpoint: Path | None = None,
) -> History:
    """Train `model` in place, and leave it at its best epoch.

    Args:
        examples: Arrays with a row for each example, among them `tokens` and `weights`.
        validate: Scores the model as it stands on held-out data. Without it the last epoch wins.
        chances: Draw examples with these probabilities, instead of taking each once.
        checkpoint: A file to write after each epoch, and to continue from if it exists.
    """
    devices = choose_devices(config.devices)
    task, state = start(model, loss, config)
    best = jax.tree.map(np.asarray, state.params)
    history: History = []
    if checkpoint and (saved := hosts.load_checkpoint(checkpoint, (*state[:2], best))):
        (params, optimizer, best), history = saved
        state = State(params, optimizer, state.random)
    stepper = Stepper(task, state, devices)
    padded = batches.bucket_lengths(batches.lengths_of(examples), config.buckets)
    steps = math.ceil(len(padded) / config.batch_size)
    if not config.epochs:  # small data sets need many passes; a thousand claims overfit after three
        config = dataclasses.replace(config, epochs=min(max(round(450 / steps), 3), 100))

    while not _finished(history, config):
        epoch = len(history) + 1
        rng = np.random.default_rng([seed, epoch])  # so an epoch needs no state from the last
        drawn = batches.epoch_batches(
            examples,
            padded,
            rng,
            batch_size=config.batch_size,
            devices=len(devices),
            chances=chances,
        )
        losses = [
            _finite(stepper(batch, learning_rate(config, (epoch - 1) * steps + i, steps)), epoch)
            for i, batch in enumerate(track(drawn, f"Epoch {epoch}", steps))
        ]
        params, optimizer = stepper.learned()
        _finite(sum(float(np.abs(x).max(initial=0)) for x in jax.tree.leaves(params)), epoch)
        nnx.update(model, params)
        scores = hosts.agree(validate()) if validate else {}
        history.append({"epoch": epoch, "train_loss": float(np.mean(losses)), **scores})
        if best_epoch(history, config) == epoch:
            best = params
        if checkpoint and jax.process_index() == 0:
            checkpoints.save_checkpoint(checkpoint, (params, optimizer, best), history)
        held_out = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
        held_out = held_out and f"; held out: {held_out}"
        log.info("Epoch %d: training loss %.3f%s", epoch, np.mean(losses), held_out)
    nnx.update(model, best)
    return history


def learning_rate(config: TrainingConfig, step: int, steps_per_epoch: int) -> float:
    if config.schedule == "constant":
        return config.learning_rate
    done = (step + 0.5) / (config.epochs * steps_per_epoch)
    return config.learning_rate * min(done / 0.1, (1 - done) / 0.9)


def best_epoch(history: History, config: TrainingConfig) -> int:
    """The first epoch with the best held-out measure, or the last if there is none."""
    if config.select_by not in history[-1]:
        return len(history)
    sign = -1 if config.select_by == "loss" else 1
    return int(np.argmax([sign * epoch[config.select_by] for epoch in history])) + 1


def _finished(history: History, config: TrainingConfig) -> bool:
    waited = len(history) - best_epoch(history, config) if history else 0
    return len(history) >= config.epochs or 0 < config.patience <= waited


def start(model: nnx.Module, loss: Loss, config: TrainingConfig) -> tuple[Task, State]:
    """Split the model once; from here on it is plain JAX, which dispatches faster than NNX."""
    model.train()
    graph, state = nnx.split(model)
    params, random, other = nnx.split_state(state, nnx.Param, nnx.RngState, ...)
    model.eval()
    if names := list(checkpoints.to_arrays(other)):
        raise ScratchnetError(
            f"The model keeps state that is not a parameter ({names[0]}), and it would not be "
            "trained or saved. Use nnx.Param, and LayerNorm in place of BatchNorm."
        )
    task = Task(graph, loss, config.clip, config.weight_decay)
    return task, State(params, jax.jit(task.optimizer().init)(params), random)


def _finite(value: float, epoch: int) -> float:
    if not math.isfinite(value):
        raise ScratchnetError(
            f"Training stopped in epoch {epoch}: the loss or a weight is not finite ({value}). "
            "Lower training.learning_rate, or set training.clip."
        )
    return float(value)
