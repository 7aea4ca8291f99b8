"""Time five seeds of a model as one study, and as five `train` commands."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

SEEDS = ("1", "2", "3", "4", "5")


def timed(*arguments: str | Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "scratchnet", *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main(data: Path, config: str = "default", /) -> None:
    """The study also scores dev, fits two baselines and writes its report."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        train = ["train", config, "--data", data]
        timed(*train, "--out", out / "warm-up")  # both then find the caches full
        apart = sum(timed(*train, "--out", out / s, "--seed", s) for s in SEEDS)
        study = ["study", config, "--split", "dev", "--seeds", *SEEDS]
        together = timed(*study, "--data", data, "--out", out / "study")
    print(f"five commands {apart:.1f} s, one study {together:.1f} s: {apart / together:.2f} times")


if __name__ == "__main__":
    tyro.cli(main)
