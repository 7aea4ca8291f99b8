"""Progress on standard error. Silent unless the `scratchnet` logger is set to INFO."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("scratchnet")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar while `items` are consumed, if someone is there to see it."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        return items
    from rich import console, progress

    stderr = console.Console(stderr=True)
    return progress.track(items, description, total=total, console=stderr, transient=True)
