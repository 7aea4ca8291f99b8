"""What scratchnet tells its user: one error, one warning, progress, and measures."""

import contextlib
import difflib
import html
import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TextIO, TypeVar

T = TypeVar("T")
Callback = Callable[[dict[str, Any]], object]
_callback: ContextVar[Callback | None] = ContextVar("callback", default=None)
log = logging.getLogger("scratchnet")  # silent unless it is set to INFO
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class ScratchnetError(ValueError):
    """Bad input or a bad setting. The message names the place and the remedy."""


class ScratchnetWarning(UserWarning):
    """The work went on, but its result may not be what the user expects."""


def warn(message: str) -> None:
    warnings.warn(message, ScratchnetWarning, stacklevel=3)


def some(names: Sequence[str], limit: int = 10) -> str:
    """List names in a message without flooding it."""
    shown = ", ".join(name[:80] for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or all of them if none is close."""
    choices = list(choices)
    if close := difflib.get_close_matches(word, choices, n=1, cutoff=0.75):
        return f"Did you mean {close[0]}?"
    return f"Choose from {some(choices, 20)}."


def spelled_out(text: str) -> str:
    """Escape codes and direction overrides as plain characters, so that they can't act."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text)


def require_finite(values: Any, what: str) -> None:
    """NaN wins an argmax and loses every comparison, so it would pass for an answer."""
    import numpy as np

    if not np.isfinite(values).all():
        raise ScratchnetError(f"{what}: a value is NaN or infinite, so there is no result.")


def is_out_of_memory(error: Exception) -> bool:
    """XLA says so only in the text of a `RuntimeError`."""
    said = re.search("RESOURCE_EXHAUSTED|Out of memory", str(error))
    return isinstance(error, MemoryError) or said is not None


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


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """For a notebook, which would also take text between dollar signs for mathematics."""

    def element(tag: str, value: Any) -> str:
        text = f"{value:.3f}" if isinstance(value, float) else spelled_out(str(value))
        return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'

    lines = ["".join(element("th", name) for name in header)]
    lines += ["".join(element("td", cell) for cell in row) for row in rows]
    body = element("caption", caption) + "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
