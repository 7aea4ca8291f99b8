"""What happens around the engine: epochs, held-out scores, the best epoch, and checkpoints."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from scratchnet.config.parts import TrainingConfig
from scratchnet.messages import ScratchnetError, log, track
from scratchnet.models.learned import History
from scratchnet.training.batches import (
    CHUNK,
    Examples,
    Steps,
    Weights,
    choose_buckets,
    plan_epoch,
    rounded_lengths,
    steps_in_epoch,
)
from scratchnet.training.checkpoints import save_checkpoint, to_arrays
from scratchnet.training.devices import choose_devices, vmap_is_faster
from scratchnet.training.engine import Engine, Inputs, State, Task, first_state
from scratchnet.training.hosts import agree, is_writer, writers_checkpoint
from scratchnet.training.networks import Loss, Module, member_of, with_params

Validate = Callable[[list[Any]], dict[str, float]]
SAVE_SECONDS = 60  # within an epoch; its end is always saved


class Progress(NamedTuple):
    """All that a checkpoint holds."""

    state: State
    best: Any  # the parameters of the best epoch so far, where an epoch is being chosen
    history: History
    losses: list[float]  # of the steps of the epoch under way


def fit_networks(
    networks: Sequence[Module],
    loss: Loss,
    examples: Examples,
    weights: Weights,
    config: TrainingConfig,
    *,
    seeds: Sequence[int],
    validate: Validate | None = None,
    checkpoint: Path | None = None,
) -> tuple[list[Module], History]:
    """Train networks of one shape side by side. Returns new ones, as they were at the best epoch.

    Args:
        weights: A row for each network.
        seeds: Of each network's batches and dropout.
        validate: Scores the networks on held-out data. Without it the last epoch wins.
        checkpoint: A file to write now and then, and to continue from if it exists.
    """
    steps = steps_in_epoch(weights, config.batch_size)
    # Small data sets need many passes; a thousand claims overfit after three.
    epochs = config.epochs or min(max(round(450 / steps), 3), 100)
    task, inputs, state = prepare_task(networks, loss, examples, config, epochs * steps)
    buckets = np.searchsorted(task.lengths, rounded_lengths(examples, 8))
    is_choosing = validate is not None and config.select_by != "last"
    progress = Progress(state, state.params if is_choosing else None, [], [])
    if checkpoint:
        progress = _resumed(checkpoint, progress)
    engine = Engine(task, inputs, choose_devices(config.devices))

    def save(progress: Progress) -> None:
        if checkpoint and is_writer():
            record = {"history": progress.history, "losses": progress.losses}
            save_checkpoint(checkpoint, (progress.state, progress.best), record)

    def merged(params: Any) -> list[Module]:
        return [with_params(network, member_of(params, n)) for n, network in enumerate(networks)]

    while not _finished(progress.history, epochs, config):
        epoch = len(progress.history) + 1
        plan = plan_epoch(weights, buckets, seeds, epoch, config)
        progress = _run_epoch(engine, plan, progress, save)
        scores = agree(validate(merged(progress.state.params))) if validate else {}
        train_loss = float(np.mean(progress.losses))
        history = [*progress.history, {"epoch": epoch, "train_loss": train_loss, **scores}]
        is_best = is_choosing and best_epoch(history, config) == epoch
        best = progress.state.params if is_best else progress.best
        progress = Progress(progress.state, best, history, [])
        save(progress)
        held_out = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
        log.info(
            "Epoch %d: training loss %.3f%s",
            epoch,
            train_loss,
            held_out and f"; held out: {held_out}",
        )
    history = [dict(epoch) for epoch in progress.history]
    history[best_epoch(history, config) - 1]["chosen"] = True
    return merged(progress.best if is_choosing else progress.state.params), history


def prepare_task(
    networks: Sequence[Any], loss: Loss, examples: Examples, config: TrainingConfig, steps: int
) -> tuple[Task, Inputs, State]:
    """Split the networks once; from here on it is plain JAX, which dispatches faster than NNX."""
    first = nnx.clone(networks[0])
    first.train()
    graph, variables = nnx.split(first)
    _, random, other = nnx.split_state(variables, nnx.Param, nnx.RngState, ...)
    if names := list(to_arrays(other)):
        raise ScratchnetError(
            f"The model keeps state that is not a parameter ({names[0]}), and it would not be "
            "trained or saved. Use nnx.Param, and LayerNorm in place of BatchNorm."
        )
    task = Task(
        graph,
        loss,
        lengths=choose_buckets(rounded_lengths(examples, 8), config.buckets),
        precision=first.config.precision,
        schedule=config.schedule,
        clip=config.clip,
        weight_decay=config.weight_decay,
        vmapped=vmap_is_faster(),
    )
    each = [nnx.state(network, nnx.Param) for network in networks]
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *each)
    rates = np.full(len(networks), config.learning_rate, np.float32)
    return task, Inputs(examples, rates, np.int32(steps), random), first_state(task, params)  # type: ignore[arg-type]


def best_epoch(history: History, config: TrainingConfig) -> int:
    """The first epoch with the best held-out measure, or the last if there is none."""
    if config.select_by not in history[-1]:
        return len(history)
    scores = [epoch[config.select_by] for epoch in history]
    best = min(scores) if config.select_by == "loss" else max(scores)
    return scores.index(best) + 1


def _run_epoch(
    engine: Engine, plan: Steps, progress: Progress, save: Callable[[Progress], None]
) -> Progress:
    epoch, losses = len(progress.history) + 1, list(progress.losses)
    state, saved_at = engine.place(progress.state), time.monotonic()
    unread: list[tuple[Array, int]] = []

    def read_losses(*, leave: int) -> None:
        while len(unread) > leave:
            by_member, count = unread.pop(0)
            losses.extend(engine.fetch(by_member)[:, :count].mean(axis=0).tolist())
            _require_finite(losses[-count:], epoch)

    for start in track(range(len(losses), len(plan.buckets), CHUNK), f"Epoch {epoch}"):
        chunk = plan.between(start, start + CHUNK)
        state, by_member = engine(state, chunk)
        unread.append((by_member, len(chunk.buckets)))
        read_losses(leave=1)  # a chunk late, so that the device never waits for the host
        if time.monotonic() - saved_at > SAVE_SECONDS:
            read_losses(leave=0)
            save(progress._replace(state=engine.fetch(state), losses=losses))
            saved_at = time.monotonic()
    read_losses(leave=0)
    state = engine.fetch(state)
    for weights in jax.tree.leaves(state.params):
        _require_finite(weights, epoch)
    return progress._replace(state=state, losses=losses)


def _resumed(checkpoint: Path, fresh: Progress) -> Progress:
    if (saved := writers_checkpoint(checkpoint, (fresh.state, fresh.best))) is None:
        return fresh
    (state, best), record = saved
    log.info("Resuming after step %d", state.step)
    return Progress(state, best, record["history"], record["losses"])


def _finished(history: History, epochs: int, config: TrainingConfig) -> bool:
    waited = len(history) - best_epoch(history, config) if history else 0
    return len(history) >= epochs or 0 < config.patience <= waited


def _require_finite(values: Any, epoch: int) -> None:
    if not np.isfinite(values).all():
        raise ScratchnetError(
            f"Training stopped in epoch {epoch}: the loss or a weight is not finite. "
            "Lower training.learning_rate, or set training.clip."
        )
