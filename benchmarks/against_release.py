"""Time three commands in this checkout and in an earlier release, in turns."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

ROOT = Path(__file__).parent.parent.resolve()


def timed(code: Path, scratch: Path, *arguments: object) -> float:
    environment = os.environ | {"PYTHONPATH": str(code), "SCRATCHNET_CACHE": str(scratch / "cache")}
    command = [sys.executable, "-m", "scratchnet", *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def main(data: Path, release: Path, /, seeds: int = 20, seeds_together: int = 20) -> None:
    """Each side has a cache of its own, which is empty for the first command.

    Args:
        data: A folder in the course's format.
        release: A checkout of release 0.1.0, as from `git worktree add RELEASE 0221f79`.
        seeds: Seeds in the study.
        seeds_together: How many of them this checkout trains as one group.
    """
    data, claims = data.resolve(), {}
    for split in ("train", "dev"):
        claims |= json.loads((data / f"{split}-claims.json").read_bytes())
    with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
        (file := Path(theirs, "claims.json")).write_text(json.dumps(claims))
        predict = ["predict", "run", file, "--out", "out.json", "--overwrite"]
        study = ["study", "plain", "--data", data, "--split", "dev", "--out", "study"]
        work = {  # the command, and what this checkout adds to it
            "The release's default, cold": (
                ["train", "--data", data, "--out", "run"],
                ["--reader.contrasts", 0],
            ),
            f"Predicting {len(claims):,} claims": (predict, []),
            f"{seeds} seeds of plain": (
                [*study, "--seeds", *range(seeds)],
                ["--seeds-together", seeds_together],
            ),
        }
        for name, (command, flags) in work.items():
            then = timed(release.resolve(), Path(theirs), *command)
            now = timed(ROOT, Path(ours), *command, *flags)
            print(f"{name}: {then:.1f} s then, {now:.1f} s now, {then / now:.2f} times", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
