"""The one error and the one warning that scratchnet raises for a user's mistake."""

import difflib
import warnings
from collections.abc import Iterable, Sequence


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
