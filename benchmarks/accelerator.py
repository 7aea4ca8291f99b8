"""Run the device tests and whole commands on this machine's GPU or TPU, within a time limit."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flax import nnx

from scratchnet import load_config
from scratchnet.cores import core_count
from scratchnet.devices import describe_devices, prepare_devices
from scratchnet.evaluation.speed import random_examples, timed_steps
from scratchnet.networks import new_pooler
from scratchnet.training import settings_of
from scratchnet.unlabelled.masked import MaskedModel, masked_loss

ROOT = Path(__file__).parent.parent
SMALL = {"model.width": 16, "model.layers": 1, "model.heads": 2, "model.feed_forward": 16}
SMALL |= {"training.epochs": 1, "training.batch_size": 16, "training.buckets": 1}
Row = tuple[str, ...]


def within(deadline: float, command: list[object], **options: Any) -> tuple[bool, str]:
    """Whether it succeeded, and its last line."""
    try:
        seconds, arguments = deadline - time.monotonic(), list(map(str, command))
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=seconds, **options)
    except subprocess.TimeoutExpired:
        return False, "Failed: out of time"
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    last = ["", *(done.stdout.strip() or done.stderr.strip()).splitlines()][-1]
    return not done.returncode, f"Failed: {last}" if done.returncode else last


def timed(deadline: float, scratch: Path, *arguments: object) -> Row:
    """One command as a process of its own: its time, compilations and round trips."""
    counts = scratch / "counts.json"
    command = [sys.executable, ROOT / "benchmarks" / "counted_command.py", counts, *arguments]
    environment, start = os.environ | {"SCRATCHNET_CACHE": str(scratch / "cache")}, time.monotonic()
    succeeded, last = within(deadline, command, env=environment)
    if not succeeded:
        return last, "", ""
    return f"{time.monotonic() - start:.0f} s", *map(str, json.loads(counts.read_text()).values())


def commands(data: str, scratch: Path, deadline: float, *, small: bool) -> Iterator[Row]:
    took = functools.partial(timed, deadline, scratch)
    flags = [f"--{key}={value}" for key, value in SMALL.items()] if small else []
    flags += ["--data", data]
    run, count = scratch / "run", 4 if small else 100
    train = ["train", "default", "--referee.contrasts", 0, "--out", run]
    yield "The default without its referee, cold", "45 s", *took(*train, *flags)
    yield "The same bytes again", "Not failed", *took("reproduce", run)
    seeds = ["--seeds", *range(count), "--seeds-together", count]
    study = ["study", "plain", "--jobs", 1, "--split", "dev", *seeds, "--out", scratch / "plain"]
    yield f"{count} seeds of `plain`, with the report", "60 s", *took(*study, *flags)
    study = ["study", "system-b", "--jobs", 1, "--seeds-together", 5, "--out", scratch / "system-b"]
    yield "The study `system-b`", "90 s", *took(*study, *flags)


def tests(deadline: float, *, small: bool) -> Row:
    """Those whose results depend on the device."""
    chosen = ["tests/nn", "tests/test_release.py"]
    only = ["-k", "format_1 and lstm"] if small else []
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:benchmark", *chosen, *only]
    workers = [] if small else ["-n", min(core_count(), 8)]  # compiling is most of their time
    return "Tests", "All pass", within(deadline, [*command, *workers], cwd=ROOT)[1], "", ""


def masked_stems(*, small: bool) -> Row:
    config, steps = load_config("reader-gpu", SMALL if small else {}), 2 if small else 32
    size, batch = config.verdict.vocabulary_size, config.training.batch_size
    rngs = nnx.Rngs(0)
    model = MaskedModel(new_pooler(config.model, size, rngs=rngs), size, rngs=rngs)
    examples = random_examples(config, steps * batch)
    take = timed_steps(
        [model], examples, settings_of(config.training, config.model), objective=masked_loss
    )
    take(1)  # compiles
    seconds = statistics.median(take(steps) for _ in range(3))
    rate = examples["tokens"].size / seconds
    return "Masked stems, as in `reader-gpu`", "2,600,000", f"{rate:,.0f} tokens a second", "", ""


def main(
    data: str = "synthetic",
    /,
    *,
    out: Path = Path("runs/accelerator.md"),
    minutes: float = 10,
    small: bool = False,
) -> None:
    """Write a table, row by row, and exit with 1 if anything fails or runs out of time.

    Args:
        data: A folder in the course's format. The aims are for the climate data.
        minutes: The limit. The tests get up to half, and the last minute is for masked stems.
        small: Tiny networks and few seeds, to try it on a CPU. The aims don't apply.
    """
    start = time.monotonic()
    asking = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    if not small and within(start + 60, asking)[1] not in ("gpu", "tpu"):
        sys.exit("JAX finds no GPU or TPU. Check the driver, or try --small on the CPU.")

    def rows(scratch: Path) -> Iterator[Row]:
        yield "Work", "Aim on an H100", "Measured", "Compilations", "Round trips"
        yield ("---",) * 5
        yield tests(start + 30 * minutes, small=small)
        yield from commands(data, scratch, start + 60 * (minutes - 1), small=small)
        prepare_devices()  # only now, since a TPU serves one process at a time
        yield masked_stems(small=small)
        yield "Data and devices", "", f"{Path(data).name}; {describe_devices(0)}", "", ""

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, out.open("w") as file:
        for row in rows(Path(scratch)):
            for target in (file, sys.stdout):
                print(f"| {' | '.join(row)} |", file=target, flush=True)
    sys.exit("| Failed" in out.read_text())
