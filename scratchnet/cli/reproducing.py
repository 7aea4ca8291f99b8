"""reproduce."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scratchnet.cli.common import NO_FLAGS, Parts, start_devices
from scratchnet.cli.display import say
from scratchnet.data.files.manifests import kind_of
from scratchnet.messages import some
from scratchnet.store.run import load_run
from scratchnet.study.reproduce import recorded_hardware, reproduce_folder


def reproduce(
    run: Path, /, *, data: str | None = None, runs: int | None = None, parts: Parts = NO_FLAGS
) -> int:
    """Train a run or a study again, and say whether it matches. Exits with 1 if not.

    Args:
        run: The folder of a run or a study, which is left as it is.
        data: Where the data is now, if it has moved.
        runs: For a study: train only a sample of so many of its runs.
    """
    is_study = kind_of(run) == "study"
    if hardware := recorded_hardware(run) if is_study else _hardware_of_run(run):
        os.environ.setdefault("PJRT_NPROC", str(int(hardware["cores"])))  # rounding depends on it
        start_devices(hardware["devices"])
    own = parts.by_variant() if is_study else parts.for_one_run().given
    found = reproduce_folder(run, data, own, runs)
    if found.other_code:
        say(f"{run} was trained by {found.other_code}. Only the same code promises the same bytes.")
    sample = f"{found.trained:,} of its {found.planned:,} runs were trained again"
    if found.matches and is_study:
        say(f"{run} matches: {sample}, and their predictions are identical to the last bit.")
    elif found.matches:
        say(f"{run} matches: the weights are byte-identical.")
    elif is_study:
        say(f"{run} does not match: {sample}, and {len(found.differences):,} differ.")
        say(*(f"  {line}" for line in found.differences))
    else:
        say(f"{run} does not match. What differs: {some(found.differences, 5)}.")
    if found.conditions:
        say("Conditions that differ:", *(f"  {line}" for line in found.conditions))
    elif not found.matches:
        say("The data, the library versions and the recorded hardware are all the same.")
    return 0 if found.matches else 1


def _hardware_of_run(folder: Path) -> Mapping[str, Any] | None:
    stored = load_run(folder)
    return stored.manifest.hardware if stored.config.has_network else None
