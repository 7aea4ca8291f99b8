"""How work under way is shown: the log, progress bars, and measures for a user's callback."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TextIO, TypeVar

T = TypeVar("T")
Callback = Callable[[dict[str, Any]], object]
_callback: ContextVar[Callback | None] = ContextVar("callback", default=None)
log = logging.getLogger("scratchnet")  # silent unless it is set to INFO


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar while `items` are consumed, if someone is there to see it."""
    if not (log.isEnabledFor(logging.INFO) and (screen := _screen())):
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, file=screen, delay=1)  # type: ignore[no-any-return]


def _screen() -> TextIO | None:
    """A terminal or a notebook, where a notebook would show standard error as an error."""
    if "ipykernel" in sys.modules:
        return sys.stdout
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None


@contextlib.contextmanager
def showing_progress(is_wanted: bool) -> Iterator[None]:
    """Log to the screen, unless the program has set the logger's level itself."""
    if not (is_wanted and log.level == logging.NOTSET and (screen := _screen())):
        yield
        return
    handler, propagated = logging.StreamHandler(screen), log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = propagated


@contextlib.contextmanager
def watched_by(callback: Callback | None) -> Iterator[None]:
    """Send `callback` the measures of every network that trains meanwhile."""
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def tell(measures: dict[str, Any]) -> None:
    if callback := _callback.get():
        callback(measures)
