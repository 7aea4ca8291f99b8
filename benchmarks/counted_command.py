"""Run a scratchnet command, and write how often it compiled and fetched the state of a training.

Usage: python counted_command.py COUNTS.json COMMAND...
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from scratchnet.cli.main import main
from scratchnet.nn.members import Trainer

Fetch = Callable[[Trainer], Any]
counts = {"compilations": 0, "round_trips": 0}


def counted(fetch: Fetch) -> Fetch:
    def counted_fetch(trainer: Trainer) -> Any:
        counts["round_trips"] += 1
        return fetch(trainer)

    return counted_fetch


def count_compilation(event: str, _seconds: float, **_: Any) -> None:
    counts["compilations"] += event == "/jax/core/compile/backend_compile_duration"


if __name__ == "__main__":
    Trainer.state = counted(Trainer.state)
    jax.monitoring.register_event_duration_secs_listener(count_compilation)
    status = main(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps(counts))
    sys.exit(status)
