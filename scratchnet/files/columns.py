"""The fields that a caller looks for, and which of a file's names they are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scratchnet.messages import ScratchnetError, some


class MissingColumnError(ScratchnetError):
    """A required field is not in the file."""


@dataclass(frozen=True)
class Column:
    """A field to look for: its usual names, best first, and the flag that names another."""

    names: tuple[str, ...]
    required: bool = False
    flag: str = ""
    number: int | None = None  # from 1, where the user gave it by its place

    def named(self, name: str) -> "Column":
        if name.isdecimal():
            return Column(self.names, True, self.flag, int(name))
        return Column((name,), True, self.flag) if name else self


Columns = Mapping[str, Column]
Row = tuple[str, dict[str, Any]]  # where it stands ("line 3"), and its values by role


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def matched(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position of each role among `names`. No name serves two roles."""
    plain = [_plain(name) for name in names]
    found = {}
    for role, column in columns.items():
        if column.number is not None and str(column.number) in names:  # a name before a place
            found[role] = names.index(str(column.number))
        elif column.number and column.number <= len(names):
            found[role] = column.number - 1
    for role, column in sorted(columns.items(), key=lambda item: len(item[1].names)):
        free = (plain.index(name) for name in map(_plain, column.names) if name in plain)
        position = next((p for p in free if p not in found.values()), None)
        if position is not None and column.number is None:
            found[role] = position
    return found


def has_numbers(columns: Columns) -> bool:
    return any(column.number is not None for column in columns.values())


def missing(found: Mapping[str, int], columns: Columns) -> list[Column]:
    return [column for role, column in columns.items() if column.required and role not in found]


def names_a_record(keys: list[str], columns: Columns) -> bool:
    by_name = {role: replace(column, number=None) for role, column in columns.items()}
    needed = [role for role, column in columns.items() if column.required]
    found = matched(keys, by_name)
    if not needed:  # as in a prediction file
        return "text" in found or len(found) > 1
    return ("text" if "text" in columns else needed[0]) in found


def positions_of(names: Sequence[str], columns: Columns, where: str) -> dict[str, int]:
    found, plain = matched(names, columns), [_plain(name) for name in names]
    for column in missing(found, columns):
        if column.number is not None:
            raise MissingColumnError(
                f"{where}: {column.flag} is {column.number}, but the columns are 1 to {len(names)}."
            )
        remedy = f"Add it, or name another with {column.flag}" if column.flag else "Add it"
        raise MissingColumnError(
            f"{where}: no field is called {' or '.join(column.names[:3])}; "
            f"found {some([name or '(no name)' for name in names]) or 'none'}. {remedy}."
        )
    for position in found.values():
        if plain[position] and plain.count(plain[position]) > 1:
            raise ScratchnetError(f"{where}: two fields are called {names[position]}. Rename one.")
    return found
