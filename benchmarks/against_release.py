"""Time whole commands in this checkout and in an earlier release, in turns."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

ROOT = Path(__file__).parent.parent.resolve()
_ROUNDS = 3  # of the quick commands


def timed(code: Path, scratch: Path, *arguments: object) -> float:
    """Python with these arguments, in a folder and with a cache that are this side's own."""
    environment = os.environ | {"PYTHONPATH": str(code), "SCRATCHNET_CACHE": str(scratch / "cache")}
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def commands(data: Path, claims: Path, pairs: Path | None) -> dict[str, list[object]]:
    """Each may use the runs and the cache that those before it left."""
    train = ["train", "default", "--data", data]
    found = {
        "index": ["index", data, "--out", "index", "--overwrite"],
        "cold": [*train, "--out", "run"],
        "again": [*train, "--training.learning-rate", 7e-4, "--out", "again"],
        "predict": ["predict", "run", claims, "--out", "out.json", "--overwrite"],
        "check": ["check", "run", "Water vapour is not a greenhouse gas"],
    }
    if pairs:
        found["reader"] = ["train", "reader", "--data", pairs.resolve(), "--out", "reader"]
    return found


def main(
    data: Path,
    release: Path,
    /,
    pairs: Path | None = None,
    skip: tuple[str, ...] = (),
    keep: Path | None = None,
) -> None:
    """Print the time of each command on both sides; of a quick one, the median of three.

    Args:
        data: A folder in the course's format.
        release: A checkout of an earlier release, as from `git worktree add RELEASE ad16a1f`.
        pairs: FEVER's pairs, to time `reader` as well.
        skip: Commands to leave out, of index, again, predict and check.
        keep: A new folder for both sides' runs and caches, so that the runs can be scored too.
    """
    data, claims = data.resolve(), {}
    for split in ("train", "dev"):
        claims |= json.loads((data / f"{split}-claims.json").read_bytes())
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (keep or Path(temporary)).resolve()
        sides = (release.resolve(), scratch / "then"), (ROOT, scratch / "now")
        for _, folder in sides:
            folder.mkdir(parents=True)
        (file := scratch / "claims.json").write_text(json.dumps(claims))
        for name, command in commands(data, file, pairs).items():
            if name in skip:
                continue
            rounds = [
                [timed(*side, "-m", "scratchnet", *command) for side in sides]
                for _ in range(1 if command[0] == "train" else _ROUNDS)
            ]
            then, now = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name}: {then:.1f} s then, {now:.1f} s now, {now / then:.2f} of it", flush=True)
        imports = [timed(*sides[1], "-c", "import jax, flax.nnx") for _ in range(_ROUNDS)]
        print(f"Importing JAX and Flax: {statistics.median(imports):.1f} s")


if __name__ == "__main__":
    tyro.cli(main)
