"""Run a scratchnet command, and write how often it compiled and waited for the training engine.

Usage: python counted_command.py COUNTS.json COMMAND...
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from scratchnet.cli.main import main
from scratchnet.training.engine import Engine, EngineOnCores

Fetch = Callable[[Any, Any], Any]
counts = {"compilations": 0, "round_trips": 0}


def counted(fetch: Fetch) -> Fetch:
    def counted_fetch(engine: Any, tree: Any) -> Any:
        counts["round_trips"] += 1
        return fetch(engine, tree)

    return counted_fetch


def count_compilation(event: str, _seconds: float, **_: Any) -> None:
    counts["compilations"] += event == "/jax/core/compile/backend_compile_duration"


if __name__ == "__main__":
    for kind in (Engine, EngineOnCores):
        kind.fetch = counted(kind.fetch)
    jax.monitoring.register_event_duration_secs_listener(count_compilation)
    status = main(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps(counts))
    sys.exit(status)
