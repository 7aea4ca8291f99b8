"""What scratchnet says when something is wrong: one error, one warning, and their wording."""

import contextlib
import difflib
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
    "\ud800-\udfff]"  # Python holds the bytes of a file name that is not UTF-8 as these
)
_noting: ContextVar[tuple[list[str], ...]] = ContextVar("noting", default=())


class ScratchnetError(ValueError):
    """Bad input or a bad setting. The message names the place and the remedy."""


class ScratchnetWarning(UserWarning):
    """The work went on, but its result may not be what the user expects."""


def warn(message: str) -> None:
    for noted in _noting.get():
        noted.append(message)
    warnings.warn(message, ScratchnetWarning, stacklevel=3)


@contextlib.contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Collect the warnings that are given meanwhile, so that a stored result can repeat them."""
    noted: list[str] = []
    token = _noting.set((*_noting.get(), noted))
    try:
        yield noted
    finally:
        _noting.reset(token)


def noted_warnings() -> list[str]:
    """Those since the outermost `noting_warnings` began, for a score to carry with it."""
    return list(dict.fromkeys(next(iter(_noting.get()), ())))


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


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise ScratchnetError(f"{name} can't be {value!r}. {suggest(str(value), choices)}")


def spelled_out(text: str) -> str:
    """Escape codes and direction overrides as plain characters, so that they can't act;
    and so too what UTF-8 can't hold."""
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
