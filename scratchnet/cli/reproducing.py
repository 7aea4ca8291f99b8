"""reproduce."""

import os
from pathlib import Path

from scratchnet.cli.common import NO_FLAGS, Parts, start_jax
from scratchnet.cli.display import say
from scratchnet.messages import some
from scratchnet.runs.train import reproduce_run
from scratchnet.store.run import load_run


def reproduce(run: Path, /, *, data: str | None = None, parts: Parts = NO_FLAGS) -> int:
    """Train a run again from its manifest, and say whether it matches. Exits with 1 if not.

    Args:
        run: The run's folder, which is left as it is.
        data: Where the data is now, if it has moved.
    """
    stored = load_run(run)
    if stored.config.has_network:
        hardware = stored.facts["hardware"]
        os.environ.setdefault("PJRT_NPROC", str(int(hardware["cores"])))  # rounding depends on it
        start_jax(stored.config.override({"training.devices": hardware["devices"]}))
    results, conditions, other_code = reproduce_run(run, data, parts.for_one_run())
    if other_code:
        say(f"{run} was trained by {other_code}. Only the same code promises the same bytes.")
    say(
        f"{run} does not match. What differs: {some(results, 5)}."
        if results
        else f"{run} matches: the weights are byte-identical."
    )
    if conditions:
        say("Conditions that differ:", *(f"  {line}" for line in conditions))
    elif results:
        say("The data, the library versions and the recorded hardware are all the same.")
    return 1 if results else 0
