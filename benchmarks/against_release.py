"""Time whole commands in this checkout and in an earlier release, in turns."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scratchnet import load_dataset
from scratchnet.data.splits import nested_sample

ROOT = Path(__file__).parent.parent.resolve()
_ROUNDS = 3  # of the commands that train nothing
_SEEDS = 8
_STUDY = f"""
preset = "plain"
split = "dev"
seeds = {list(range(_SEEDS))}
data.train_size = 1000
variants.transformer.model.kind = "transformer"
variants.lstm.model.kind = "lstm"
"""


def timed(code: Path, scratch: Path, cache: str, *arguments: object) -> float:
    """Python with these arguments, in a folder and with a cache that are this side's own."""
    environment = os.environ | {"PYTHONPATH": str(code), "SCRATCHNET_CACHE": str(scratch / cache)}
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def few_pairs(pairs: Path, folder: Path) -> Path:
    """A data set of a thousand training pairs and a thousand of dev's."""
    folder.mkdir()
    data = load_dataset(pairs)
    for split in ("train", "dev"):
        rows = (
            {"claim": c.text, "evidence": [p.text for p in c.passages], "label": c.label}
            for c in nested_sample(data.split(split), 1000, 0)
        )
        (folder / f"{split}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return folder


def commands(climate: Path, pairs: Path, few: Path) -> dict[str, tuple[str, list[object]]]:
    """Each with the name of its cache, which is cold the first time that it is named."""
    dev, plain = next(pairs.glob("dev.*")), ["train", "plain", "--data", few]
    reader = ["train", "reader", "--data", few, "--training.epochs", 1, "--out", "reader"]
    reader += ["--verdict.contrasts", 0]
    out = ["--out", "out.jsonl", "--overwrite"]
    return {
        "plain": ("a", [*plain, "--out", "plain"]),
        "plain-again": ("a", [*plain, "--out", "again"]),
        "study": ("b", ["study", "study.toml", "--data", few, "--out", "study"]),
        "default": ("c", ["train", "default", "--data", climate, "--out", "default"]),
        "check": ("c", ["check", "default", "Water vapour is not a greenhouse gas"]),
        "reader-alone": ("d", [*reader, "--referee.contrasts", 0]),
        "predict": ("d", ["predict", "reader", dev, *out]),
        "reader-with-referee": ("d", [*reader, "--referee.contrasts", 3000, "--overwrite"]),
        "predict-settled": ("d", ["predict", "reader", dev, *out]),
    }


def main(
    climate: Path, pairs: Path, release: Path, /, skip: tuple[str, ...] = (), torch: str = ""
) -> None:
    """Print the seconds of each command on both sides; of a quick one, the median of three.

    Args:
        climate: A folder in the course's format.
        pairs: A folder of FEVER's pairs.
        release: A checkout of an earlier release, as from `git worktree add RELEASE ad16a1f`.
        skip: Commands to leave out, by the names that are printed.
        torch: A Python that has PyTorch, to time the same study there.
    """
    with tempfile.TemporaryDirectory() as temporary:
        scratch, pairs = Path(temporary), pairs.resolve()
        sides = (release.resolve(), scratch / "then"), (ROOT, scratch / "now")
        for _, folder in sides:
            folder.mkdir()
            (folder / "study.toml").write_text(_STUDY)
        few = few_pairs(pairs, scratch / "few")
        for name, (cache, command) in commands(climate.resolve(), pairs, few).items():
            if name in skip:
                continue
            # Release 0.3.0's `reader` had no referee, and called that section otherwise.
            then = command
            if name.startswith("reader"):
                then = [*command[: command.index("--referee.contrasts")], "--overwrite"]
            rounds = [
                [
                    timed(*side, cache, "-m", "scratchnet", *arguments)
                    for side, arguments in zip(sides, (then, command), strict=True)
                ]
                for _ in range(1 if command[0] in ("train", "study") else _ROUNDS)
            ]
            before, now = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name}: {before:.1f} s then, {now:.1f} s now, {now / before:.2f}", flush=True)
        imports = [timed(*sides[1], "a", "-c", "import jax, flax.nnx") for _ in range(_ROUNDS)]
        print(f"Importing JAX and Flax: {statistics.median(imports):.2f} s")
        if torch:
            start = time.perf_counter()
            command = [torch, "-m", "benchmarks.torch_study", str(few), str(_SEEDS)]
            subprocess.run(command, cwd=ROOT, check=True)
            print(f"The study in PyTorch: {time.perf_counter() - start:.1f} s")
