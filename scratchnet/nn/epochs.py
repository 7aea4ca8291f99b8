"""The loop around the steps: epochs, held-out scores, the best epoch, and checkpoints."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from scratchnet.messages import ScratchnetError, require_choice
from scratchnet.nn.batches import (
    Plan,
    Weights,
    choose_buckets,
    plan_epoch,
    rounded_lengths,
    steps_in_epoch,
)
from scratchnet.nn.checkpoints import fingerprint, load_checkpoint, save_checkpoint
from scratchnet.nn.devices import agree, choose_devices, log
from scratchnet.nn.losses import Objective
from scratchnet.nn.members import CHUNK, Constants, Program, Trainer, vmap_is_faster
from scratchnet.nn.optimizers import OPTIMIZERS, SCHEDULES, Hyperparameters, UpdateRule
from scratchnet.nn.parameters import with_params
from scratchnet.nn.step import State, split_model
from scratchnet.nn.vocabulary import Inputs

History = list[dict[str, Any]]  # each epoch's loss and held-out scores; one is `chosen`
Validate = Callable[[list[Any]], dict[str, float]]
Callback = Callable[[dict[str, Any]], object]
SAVE_SECONDS = 60  # between checkpoints within an epoch; its end is always saved


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a model is trained.

    Args:
        epochs: With 0 it takes enough for about 450 steps, between 3 and 100.
        batch_size: The examples of one step, over all devices together.
        learning_rate: The step size, at the schedule's peak.
        weight_decay: That of `adamw` or `muon`.
        schedule: `constant`; or `linear`, which rises over a tenth of the steps and falls to zero.
        clip: Gradients are scaled down to this norm. With 0 they are left alone.
        optimizer: `adamw`, `muon`, or a function of the rate, such as `optax.lion`.
            A ready transformation, such as `optax.sgd(0.1)`, keeps its own rate.
        balanced_sampling: Examples are drawn by their weights, and then count alike.
        select_by: The held-out measure that chooses the epoch, or `last`. The loss breaks a tie.
        patience: Training stops after so many epochs without a gain. With 0 it never does.
        buckets: Batches are padded to one of this many lengths, each of which is compiled.
        devices: How many to use on each host. With 0 it takes all.
        precision: JAX's name for that of matrix products. GPUs and TPUs default to a lower one.
    """

    epochs: int = 0
    batch_size: int = 32
    learning_rate: float = 1e-3
    schedule: str = "linear"
    weight_decay: float = 0.0
    clip: float = 1.0
    optimizer: Any = "adamw"
    balanced_sampling: bool = False
    select_by: str = "macro_f1"
    patience: int = 10
    buckets: int = 3
    devices: int = 0
    precision: str = "highest"

    def __post_init__(self) -> None:
        require_choice("schedule", self.schedule, SCHEDULES)
        if not (callable(self.optimizer) or hasattr(self.optimizer, "init")):
            require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("select_by", self.select_by, ("macro_f1", "accuracy", "loss", "last"))
        if min(self.batch_size, self.buckets, self.learning_rate) <= 0 or self.epochs < 0:
            raise ScratchnetError(
                "batch_size, buckets and learning_rate must be above 0, and epochs at least 0."
            )


class Ensemble(NamedTuple):
    """Members that are scored, kept and stopped as one. Each has its own seeds."""

    members: Sequence[Any]
    order_seeds: Sequence[int]
    dropout_seeds: Sequence[int]


class Progress(NamedTuple):
    """All that a checkpoint holds."""

    training: str  # its fingerprint
    state: State
    best: Any  # each ensemble's parameters at its best epoch so far, if an epoch is being chosen
    histories: list[History]  # of each ensemble
    losses: list[list[float]]  # for each step of the epoch under way, each ensemble's


def train(
    ensembles: Sequence[Ensemble],
    objective: Objective,
    examples: Inputs,
    weights: Weights,
    settings: Settings,
    *,
    validate: Validate | None = None,
    callback: Callback = lambda measures: None,
    checkpoint: Path | None = None,
    progress_bar: Callable[[range, str], Iterable[int]] = lambda chunks, title: chunks,
) -> list[tuple[list[Any], History] | ScratchnetError]:
    """Train ensembles of one shape side by side.

    Returns each one's members at its best epoch, with its history; or the error that stopped it,
    since one that diverges does not affect the others.

    Args:
        weights: A row for each member of an ensemble.
        validate: Scores an ensemble's members on held-out data. Without it the last epoch wins.
        callback: Gets the measures of each step and each epoch.
        checkpoint: A file to write now and then, and to continue from if it exists.
    """
    members = [member for one in ensembles for member in one.members]
    order_seeds = [seed for one in ensembles for seed in one.order_seeds]
    dropout_seeds = [seed for one in ensembles for seed in one.dropout_seeds]
    places = np.arange(len(members)).reshape(len(ensembles), -1)
    weights = np.tile(weights, (len(ensembles), 1))
    steps = steps_in_epoch(weights, settings.batch_size)
    epochs = settings.epochs or usual_epochs(steps)
    program, constants, state = prepare(members, objective, examples, settings, epochs * steps)
    buckets = np.searchsorted(program.lengths, rounded_lengths(examples, 8))
    is_choosing = validate is not None and settings.select_by != "last"
    best = jax.tree.map(np.array, state.params) if is_choosing else None
    progress = Progress("", state, best, [[] for _ in ensembles], [])
    if checkpoint:
        plain = (
            replace(settings, optimizer="adamw", devices=0),  # the state tells optimisers apart
            order_seeds,
            dropout_seeds,
            is_choosing,
        )
        training = fingerprint((examples, weights, state), plain)
        progress = _resumed(checkpoint, progress._replace(training=training))
    trainer = Trainer(program, constants, progress.state, choose_devices(settings.devices))

    def models(params: Any, ensemble: int) -> list[Any]:
        return [with_params(members[n], _member_of(params, n)) for n in places[ensemble]]

    while going := _unfinished(progress.histories, epochs, settings):
        epoch = len(progress.histories[going[0]]) + 1
        plan = plan_epoch(
            weights,
            buckets,
            order_seeds,
            dropout_seeds,
            epoch=epoch,
            batch_size=settings.batch_size,
            balanced_sampling=settings.balanced_sampling,
        )
        chunks = progress_bar(range(len(progress.losses), steps, CHUNK), f"Epoch {epoch}")
        losses = _run_epoch(trainer, plan, chunks, epoch, progress, callback, checkpoint)
        progress = progress._replace(state=trainer.state(), losses=[])
        for n in going:
            history, params = progress.histories[n], progress.state.params
            history.append(_measured(epoch, float(losses[n]), models(params, n), validate))
            if is_choosing and best_epoch(history, settings.select_by) == epoch:
                _copy_members(params, progress.best, places[n])
        _save(checkpoint, progress)
        for measures in (progress.histories[n][-1] for n in going):
            if "failure" not in measures:
                callback({"event": "epoch", "step": epoch * steps, **measures})

    kept = progress.best if is_choosing else progress.state.params
    return [_outcome(models(kept, n), past, settings) for n, past in enumerate(progress.histories)]


def prepare(
    members: Sequence[nnx.Module],
    objective: Objective,
    examples: Inputs,
    settings: Settings,
    steps: int,
) -> tuple[Program, Constants, State]:
    """What `Trainer` needs, to take these members through so many steps."""
    graph, _, rng_state = split_model(members[0])
    rule = UpdateRule(settings.schedule, settings.clip > 0, settings.optimizer)
    lengths = choose_buckets(rounded_lengths(examples, 8), settings.buckets)
    program = Program(graph, objective, rule, lengths, settings.precision, vmap_is_faster())
    numbers = settings.learning_rate, settings.weight_decay, settings.clip
    values = Hyperparameters(*map(np.float32, numbers), np.int32(steps))  # type: ignore[call-arg, arg-type]
    each = [nnx.state(member, nnx.Param) for member in members]
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *each)

    def first_state(params: Any, values: Hyperparameters) -> Any:
        return rule.with_rate(values.learning_rate, values).init(params)  # Rprop keeps the rate

    optimizer = jax.device_get(jax.jit(jax.vmap(first_state, (0, None)))(params, values))
    state = State(np.zeros(len(members), np.int32), params, optimizer)  # type: ignore[arg-type]
    return program, Constants(examples, values, rng_state), state  # type: ignore[arg-type]


def usual_epochs(steps: int) -> int:
    """The epochs to take. Few examples need many, and a thousand overfit after three."""
    return min(max(round(450 / steps), 3), 100)


def best_epoch(history: History, measure: str) -> int:
    """The epoch with the best held-out measure, or the last if there is none."""
    if measure not in history[-1]:
        return len(history)
    sign = -1 if measure == "loss" else 1
    scores = [(sign * epoch[measure], -epoch.get("loss", 0)) for epoch in history]
    return scores.index(max(scores)) + 1


def _run_epoch(
    trainer: Trainer,
    plan: Plan,
    chunks: Iterable[int],
    epoch: int,
    progress: Progress,
    callback: Callback,
    checkpoint: Path | None,
) -> np.ndarray:
    """Take the chunks that start at these steps. Returns each ensemble's mean loss."""
    losses, saved_at = list(progress.losses), time.monotonic()
    unread: list[Callable[[], np.ndarray]] = []

    def read_losses(*, leave: int) -> None:
        while len(unread) > leave:
            by_member = unread.pop(0)()
            by_ensemble = by_member.reshape(len(progress.histories), -1, by_member.shape[1])
            for of_step in by_ensemble.mean(axis=1).T.tolist():
                losses.append(of_step)
                step = (epoch - 1) * len(plan.buckets) + len(losses)
                callback({"event": "step", "step": step, "epoch": epoch, "train_loss": of_step[0]})

    for start in chunks:
        unread.append(trainer.run(plan.between(start, start + CHUNK)))
        read_losses(leave=1)  # a chunk late, so that the device never waits for the host
        if losses and not np.isfinite(losses[-1]).any():
            break  # every ensemble has diverged
        if checkpoint and time.monotonic() - saved_at > SAVE_SECONDS:
            read_losses(leave=0)
            _save(checkpoint, progress._replace(state=trainer.state(), losses=losses))
            saved_at = time.monotonic()
    read_losses(leave=0)
    return np.mean(losses, axis=0)  # type: ignore[no-any-return]


def _measured(
    epoch: int, train_loss: float, members: list[Any], validate: Validate | None
) -> dict[str, Any]:
    """An ensemble's entry in its history: its measures, or why it failed."""
    weights = jax.tree.leaves(nnx.state(members, nnx.Param))
    if not all(np.isfinite(values).all() for values in (train_loss, *weights)):
        return {
            "failure": f"Training stopped in epoch {epoch}: the loss or a weight is not finite. "
            "Lower the learning_rate."
        }
    try:
        scores = agree(validate(members)) if validate else {}
    except ScratchnetError as error:
        return {"failure": str(error)}
    held_out = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
    log.info(
        "Epoch %d: training loss %.3f%s", epoch, train_loss, held_out and f"; held out: {held_out}"
    )
    return {"epoch": epoch, "train_loss": train_loss, **scores}


def _unfinished(histories: list[History], epochs: int, settings: Settings) -> list[int]:
    return [number for number, past in enumerate(histories) if _goes_on(past, epochs, settings)]


def _goes_on(history: History, epochs: int, settings: Settings) -> bool:
    if not history:
        return True
    has_stalled = 0 < settings.patience <= len(history) - best_epoch(history, settings.select_by)
    return not ("failure" in history[-1] or len(history) >= epochs or has_stalled)


def _outcome(
    members: list[Any], history: History, settings: Settings
) -> tuple[list[Any], History] | ScratchnetError:
    if "failure" in history[-1]:
        return ScratchnetError(history[-1]["failure"])
    history[best_epoch(history, settings.select_by) - 1]["chosen"] = True
    return members, history


def _member_of(stacked: Any, member: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[member], stacked)


def _copy_members(source: Any, target: Any, members: np.ndarray) -> None:
    for new, old in zip(jax.tree.leaves(source), jax.tree.leaves(target), strict=True):
        old[members] = new[members]


def _save(checkpoint: Path | None, progress: Progress) -> None:
    if checkpoint:
        record = {
            "training": progress.training,
            "histories": progress.histories,
            "losses": progress.losses,
        }
        save_checkpoint(checkpoint, (progress.state, progress.best), record)


def _resumed(checkpoint: Path, fresh: Progress) -> Progress:
    if not (saved := load_checkpoint(checkpoint, (fresh.state, fresh.best), fresh.training)):
        return fresh
    (state, best), record = saved
    log.info("Resuming after step %d", state.step[0])
    return Progress(
        fresh.training, state, jax.tree.map(np.array, best), record["histories"], record["losses"]
    )
