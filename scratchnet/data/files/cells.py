"""A field's value as text or as an id."""

from typing import Any

from scratchnet.data.files.reading import MAX_TEXT, is_unicode
from scratchnet.data.files.records import Source
from scratchnet.messages import ScratchnetError


def as_text(value: Any, path: Source, place: str, what: str) -> str:
    """A field as stripped text. Numbers count as text, so that 7, 7.0 and "7" are one id."""
    if type(value) is not str:
        if isinstance(value, list | dict):
            raise ScratchnetError(
                f"{path}, {place}: the {what} must be text, not a list or object."
            )
        if isinstance(value, bytes):
            raise ScratchnetError(f"{path}, {place}: the {what} is binary data. Store it as UTF-8.")
        if value is None or value != value:  # pandas writes a missing value as NaN
            return ""
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if len(value) > MAX_TEXT:
        raise ScratchnetError(
            f"{path}, {place}: the {what} has {len(value):,} characters, over the limit of "
            f"{MAX_TEXT:,}. Split it."
        )
    if not is_unicode(value):  # a lone surrogate, as in a tweet that was cut inside an emoji
        value = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(value.strip())


def as_id(value: Any, path: Source, place: str) -> str:
    """`as_text`, but a whole number that a spreadsheet wrote as "7.0" is 7."""
    id = as_text(value, path, place, "id")
    return id[:-2] if id.endswith(".0") and id[:-2].isdecimal() else id
