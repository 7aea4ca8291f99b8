"""Time whole commands on this machine's GPU or TPU, and print them as a table."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tyro
from flax import nnx

from scratchnet import load_config
from scratchnet.devices import describe_devices, prepare_devices
from scratchnet.evaluation.speed import random_examples, timed_steps
from scratchnet.networks import new_pooler
from scratchnet.training import settings_of
from scratchnet.unlabelled.masked import MaskedModel, masked_loss

ROOT = Path(__file__).parent.parent
SMALL = {"model.width": 16, "model.layers": 1, "model.heads": 2, "model.feed_forward": 16}
SMALL |= {"training.epochs": 1, "training.batch_size": 16, "training.buckets": 1}
Row = tuple[str, ...]


def timed(scratch: Path, *arguments: object) -> Row:
    """One command as a process of its own: its time, compilations and round trips."""
    counts = scratch / "counts.json"
    command = [sys.executable, ROOT / "benchmarks" / "counted_command.py", counts, *arguments]
    environment = os.environ | {"SCRATCHNET_CACHE": str(scratch / "cache")}
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
        return "failed", "", ""
    return f"{seconds:.0f} s", *map(str, json.loads(counts.read_text()).values())


def commands(data: str, scratch: Path, *, small: bool) -> Iterator[Row]:
    flags = [f"--{key}={value}" for key, value in SMALL.items()] if small else []
    flags += ["--data", data]
    run, count = scratch / "run", 4 if small else 100
    train = ["train", "default", "--referee.contrasts", 0, "--out", run]
    yield "The default without its referee, cold", "45 s", *timed(scratch, *train, *flags)
    yield "The same bytes again", "Not failed", *timed(scratch, "reproduce", run)
    seeds = ["--seeds", *range(count), "--seeds-together", count]
    study = ["study", "plain", "--split", "dev", *seeds, "--out", scratch / "plain"]
    yield f"{count} seeds of `plain`, with the report", "60 s", *timed(scratch, *study, *flags)
    study = ["study", "system-b", "--seeds-together", 5, "--out", scratch / "system-b"]
    yield "The study `system-b`", "90 s", *timed(scratch, *study, *flags)


def tests(*, small: bool) -> Row:
    """Those whose results depend on the device."""
    chosen = ["tests/nn", "tests/test_release.py"]
    only = ["-k", "format_1 and lstm"] if small else []
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:benchmark", *chosen, *only],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    return "Tests", "All pass", (done.stdout or done.stderr).strip().splitlines()[-1], "", ""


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


def main(data: str, /, *, small: bool = False) -> None:
    """Print the table.

    Args:
        data: A folder in the course's format.
        small: Tiny networks and few seeds, to try the script on a CPU. The aims don't apply.
    """
    print("| Work | Aim on an H100 | Measured | Compilations | Round trips |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in commands(data, Path(scratch), small=small):
            print(f"| {' | '.join(row)} |", flush=True)
    print(f"| {' | '.join(tests(small=small))} |", flush=True)
    prepare_devices()  # only now, since a TPU serves one process at a time
    print(f"| {' | '.join(masked_stems(small=small))} |")
    print(f"\n{describe_devices(0)}")


if __name__ == "__main__":
    tyro.cli(main)
