"""Time two choices of the step: how members share a CPU, and each hand-derived gradient."""

import contextlib
import statistics
import sys
from collections.abc import Callable
from unittest import mock

import jax
import tyro

from scratchnet import devices, load_config
from scratchnet.evaluation.speed import full_architecture, random_examples, timed_steps
from scratchnet.nn import gradients, lstm
from scratchnet.nn.members import compiled
from scratchnet.training import settings_of

Timer = Callable[[int], float]
PLAIN = {
    "softmax": (gradients.softmax, jax.nn.softmax),
    "standardize": (gradients.standardize, jax.nn.standardize),
    "fast_recur": (lstm.fast_recur, lstm.recur),
}


def timer(preset: str, members: int, steps: int, *, vmapped: bool = False) -> Timer:
    config = load_config(preset, {"verdict.max_length": 64})
    networks = [full_architecture(config).new(0)] * members
    examples = random_examples(config, steps * config.training.batch_size)
    compiled.cache_clear()
    take = timed_steps(
        networks, examples, settings_of(config.training, config.model), vmapped=vmapped
    )
    take(1)  # compiles
    return take


def timer_with_autodiff(name: str, preset: str, steps: int) -> Timer:
    fast, plain = PLAIN[name]
    with contextlib.ExitStack() as patches:
        for module in list(sys.modules.values()):
            if module.__name__.startswith("scratchnet.") and vars(module).get(name) is fast:
                patches.enter_context(mock.patch.object(module, name, plain))
        return timer(preset, 1, steps)


def compare(title: str, timers: dict[str, Timer], steps: int, rounds: int) -> None:
    """They take turns, so that a busy moment falls on all."""
    taken = [{name: take(steps) for name, take in timers.items()} for _ in range(rounds)]
    for name in timers:
        median = statistics.median(times[name] for times in taken) / steps
        print(f"{title}, {name}: {median * 1e3:.1f} ms a step", flush=True)


def main(rounds: int = 7, members_only: bool = False) -> None:
    devices.tune_process()
    timers = {"on cores": timer("default", 5, 16), "vmapped": timer("default", 5, 16, vmapped=True)}
    compare("five default networks", timers, 16, rounds)
    if members_only:
        return
    for preset, names in (
        ("system-b-transformer", ("softmax", "standardize")),
        ("system-b-lstm", ("fast_recur",)),
    ):
        timers = {"as it is": timer(preset, 1, 4)}
        timers |= {f"autodiff for {name}": timer_with_autodiff(name, preset, 4) for name in names}
        compare(preset, timers, 4, rounds)


if __name__ == "__main__":
    tyro.cli(main)
