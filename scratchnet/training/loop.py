"""What happens around the engine: epochs, held-out scores, the best epoch, and checkpoints."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Int

from scratchnet.cli.hosts import agree, is_writer, writers_checkpoint
from scratchnet.config.parts import TrainingConfig
from scratchnet.devices import choose_devices, vmap_is_faster
from scratchnet.learned import History, Outcome
from scratchnet.messages import ScratchnetError
from scratchnet.networks import Loss, Module, member_of, with_params
from scratchnet.progress import log, tell, track
from scratchnet.training.batches import (
    CHUNK,
    Examples,
    Steps,
    Weights,
    choose_buckets,
    plan_epoch,
    rounded_lengths,
    steps_in_epoch,
    usual_epochs,
)
from scratchnet.training.checkpoints import save_checkpoint, to_arrays
from scratchnet.training.engine import Engine, Inputs, State, Task, engine_for, first_state

Validate = Callable[[list[Any]], dict[str, float]]
SAVE_SECONDS = 60  # within an epoch; its end is always saved


class Team(NamedTuple):
    """The networks of one run, which are scored, kept and stopped as one."""

    networks: Sequence[Any]
    order_seeds: Sequence[int]  # one for each network
    dropout_seeds: Sequence[int]


class Progress(NamedTuple):
    """All that a checkpoint holds."""

    state: State
    best: Any  # the parameters of each team's best epoch so far, where an epoch is being chosen
    histories: list[History]  # of each team
    losses: list[list[float]]  # for each step of the epoch under way, each team's


def fit_networks(
    networks: Sequence[Module],
    loss: Loss,
    examples: Examples,
    weights: Weights,
    config: TrainingConfig,
    *,
    seeds: Sequence[int],
    name: str = "verdict",
    validate: Validate | None = None,
    checkpoint: Path | None = None,
) -> tuple[list[Module], History]:
    """`fit_teams` for a single run, whose failure is raised."""
    [outcome] = fit_teams(
        [Team(networks, seeds, seeds)],
        loss,
        examples,
        weights,
        config,
        name=name,
        validate=validate,
        checkpoint=checkpoint,
    )
    if isinstance(outcome, ScratchnetError):
        raise outcome
    return outcome


def fit_teams(
    teams: Sequence[Team],
    loss: Loss,
    examples: Examples,
    weights: Weights,
    config: TrainingConfig,
    *,
    name: str,
    optimizer: Any = None,
    validate: Validate | None = None,
    checkpoint: Path | None = None,
) -> list[Outcome]:
    """Train networks of one shape side by side. A team that diverges does not affect the others.

    Args:
        weights: A row for each network of a team.
        name: What a callback is told that these networks are.
        optimizer: A user's own, in place of AdamW.
        validate: Scores a team on held-out data. Without it the last epoch wins.
        checkpoint: A file to write now and then, and to continue from if it exists.
    """
    networks = [network for team in teams for network in team.networks]
    order_seeds = [seed for team in teams for seed in team.order_seeds]
    dropout_seeds = [seed for team in teams for seed in team.dropout_seeds]
    members = np.arange(len(networks)).reshape(len(teams), -1)
    weights = np.tile(weights, (len(teams), 1))
    steps = steps_in_epoch(weights, config.batch_size)
    epochs = config.epochs or usual_epochs(steps)
    task, inputs, state = prepare_task(networks, loss, examples, config, epochs * steps, optimizer)
    buckets = np.searchsorted(task.lengths, rounded_lengths(examples, 8))
    is_choosing = validate is not None and config.select_by != "last"
    best = jax.tree.map(np.array, state.params) if is_choosing else None
    progress = Progress(state, best, [[] for _ in teams], [])
    if checkpoint:
        progress = _resumed(checkpoint, progress)
    engine = engine_for(task, inputs, choose_devices(config.devices))

    def save(progress: Progress) -> None:
        if checkpoint and is_writer():
            record = {"histories": progress.histories, "losses": progress.losses}
            save_checkpoint(checkpoint, (progress.state, progress.best), record)

    def merged(params: Any, team: int) -> list[Any]:
        return [with_params(networks[n], member_of(params, n)) for n in members[team]]

    while going := [
        team for team, past in enumerate(progress.histories) if not _finished(past, epochs, config)
    ]:
        epoch = len(progress.histories[going[0]]) + 1
        plan = plan_epoch(weights, buckets, order_seeds, epoch, config, dropout_seeds)
        progress = _run_epoch(engine, plan, epoch, progress, save, name)
        params, losses = progress.state.params, np.mean(progress.losses, axis=0)
        for team in going:
            history = progress.histories[team]
            history.append(_measured(epoch, float(losses[team]), merged(params, team), validate))
            if is_choosing and best_epoch(history, config) == epoch:
                _copy_members(params, progress.best, members[team])
        progress = progress._replace(losses=[])
        save(progress)
        for measures in (progress.histories[team][-1] for team in going):
            if "failure" not in measures:
                tell({"network": name, "event": "epoch", "step": epoch * steps, **measures})
    kept = progress.best if is_choosing else progress.state.params
    return [
        _outcome(merged(kept, team), history, config)
        for team, history in enumerate(progress.histories)
    ]


def prepare_task(
    networks: Sequence[Any],
    loss: Loss,
    examples: Examples,
    config: TrainingConfig,
    steps: int,
    optimizer: Any = None,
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
        optimizer,
        lengths=choose_buckets(rounded_lengths(examples, 8), config.buckets),
        precision=first.config.precision,
        schedule=config.schedule,
        clips=config.clip > 0,
        vmapped=vmap_is_faster(),
    )
    each = [nnx.state(network, nnx.Param) for network in networks]
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *each)
    rates = np.full(len(networks), config.learning_rate, np.float32)
    decay, clip = np.float32(config.weight_decay), np.float32(config.clip)
    inputs = Inputs(examples, rates, decay, clip, np.int32(steps), random)  # type: ignore[arg-type]
    return task, inputs, first_state(task, inputs, params)


def best_epoch(history: History, config: TrainingConfig) -> int:
    """The first epoch with the best held-out measure, or the last if there is none."""
    if config.select_by not in history[-1]:
        return len(history)
    scores = [epoch[config.select_by] for epoch in history]
    best = min(scores) if config.select_by == "loss" else max(scores)
    return scores.index(best) + 1


def _run_epoch(
    engine: Engine,
    plan: Steps,
    epoch: int,
    progress: Progress,
    save: Callable[[Progress], None],
    name: str,
) -> Progress:
    teams, losses = len(progress.histories), list(progress.losses)
    state, saved_at = engine.place(progress.state), time.monotonic()
    unread: list[tuple[Array, int]] = []

    def read_losses(*, leave: int) -> None:
        while len(unread) > leave:
            by_member, count = unread.pop(0)
            by_team = engine.fetch(by_member)[:, :count].reshape(teams, -1, count).mean(axis=1)
            for of_teams in by_team.T.tolist():
                losses.append(of_teams)
                place = {"step": (epoch - 1) * len(plan.buckets) + len(losses), "epoch": epoch}
                tell({"network": name, "event": "step", **place, "train_loss": of_teams[0]})

    for start in track(range(len(losses), len(plan.buckets), CHUNK), f"Epoch {epoch}"):
        chunk = plan.between(start, start + CHUNK)
        state, by_member = engine(state, chunk)
        unread.append((by_member, len(chunk.buckets)))
        read_losses(leave=1)  # a chunk late, so that the device never waits for the host
        if losses and not np.isfinite(losses[-1]).any():
            break  # every team has diverged
        if time.monotonic() - saved_at > SAVE_SECONDS:
            read_losses(leave=0)
            save(progress._replace(state=engine.fetch(state), losses=losses))
            saved_at = time.monotonic()
    read_losses(leave=0)
    return progress._replace(state=engine.fetch(state), losses=losses)


def _measured(
    epoch: int, train_loss: float, networks: list[Any], validate: Validate | None
) -> dict[str, Any]:
    """A team's entry in its history: its measures, or why it failed."""
    weights = jax.tree.leaves(nnx.state(networks, nnx.Param))
    if not all(np.isfinite(values).all() for values in (train_loss, *weights)):
        return {
            "failure": f"Training stopped in epoch {epoch}: the loss or a weight is not finite. "
            "Lower training.learning_rate, or set training.clip."
        }
    try:
        scores = agree(validate(networks)) if validate else {}
    except ScratchnetError as error:
        return {"failure": str(error)}
    held_out = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
    log.info(
        "Epoch %d: training loss %.3f%s", epoch, train_loss, held_out and f"; held out: {held_out}"
    )
    return {"epoch": epoch, "train_loss": train_loss, **scores}


def _copy_members(source: Any, target: Any, members: Int[np.ndarray, " some"]) -> None:
    for new, old in zip(jax.tree.leaves(source), jax.tree.leaves(target), strict=True):
        old[members] = new[members]


def _outcome(networks: list[Any], history: History, config: TrainingConfig) -> Outcome:
    if "failure" in history[-1]:
        return ScratchnetError(history[-1]["failure"])
    history[best_epoch(history, config) - 1]["chosen"] = True
    return networks, history


def _resumed(checkpoint: Path, fresh: Progress) -> Progress:
    if (saved := writers_checkpoint(checkpoint, (fresh.state, fresh.best))) is None:
        return fresh
    (state, best), record = saved
    log.info("Resuming after step %d", state.step)
    return Progress(state, jax.tree.map(np.array, best), record["histories"], record["losses"])


def _finished(history: History, epochs: int, config: TrainingConfig) -> bool:
    if not history:
        return False
    waited = len(history) - best_epoch(history, config)
    return "failure" in history[-1] or len(history) >= epochs or 0 < config.patience <= waited
