"""Match a file's column names to the fields that a caller looks for.

A role is the caller's own name for a field, such as `text` or `label`, whatever the file calls it.
"""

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
    number: int | None = None  # its position from 1, if the user gave that in place of a name
    may_be_numbered: bool = False  # `evidence_1`, `evidence_2` and so on may stand in for it

    def named(self, name: str) -> "Column":
        """This column under the name or number that the user gave, if any."""
        if name.isdecimal():
            return Column(self.names, True, self.flag, int(name))
        return Column((name,), True, self.flag) if name else self


Columns = Mapping[str, Column]  # by role
Row = tuple[str, dict[str, Any]]  # where it stands ("line 3"), and its values by role


def _normalised(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def matched(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position of each role among `names`. No name serves two roles."""
    plain = [_normalised(name) for name in names]
    found = {}
    for role, column in columns.items():
        if column.number is not None and str(column.number) in names:  # a column is called so
            found[role] = names.index(str(column.number))
        elif column.number and column.number <= len(names):
            found[role] = column.number - 1
    for role, column in sorted(columns.items(), key=lambda item: len(item[1].names)):
        free = (plain.index(name) for name in map(_normalised, column.names) if name in plain)
        position = next((p for p in free if p not in found.values()), None)
        if position is not None and column.number is None:
            found[role] = position
    for role, column in columns.items():
        if column.may_be_numbered and role not in found:
            free_names = {p: name for p, name in enumerate(plain) if p not in found.values()}
            found |= _numbered(role, column, free_names)
    return found


def _numbered(role: str, column: Column, names: Mapping[int, str]) -> dict[str, int]:
    """The roles `evidence 1`, `evidence 2` and so on, for the best name that has such a series."""
    for stem in map(_normalised, column.names):
        series = [p for p, name in names.items() if re.fullmatch(rf"{stem}\d+", name)]
        if series:
            return {f"{role} {number}": position for number, position in enumerate(series, 1)}
    return {}


def has_numbers(columns: Columns) -> bool:
    return any(column.number is not None for column in columns.values())


def missing(found: Mapping[str, int], columns: Columns) -> list[Column]:
    return [column for role, column in columns.items() if column.required and role not in found]


def are_record_keys(keys: list[str], columns: Columns) -> bool:
    """Whether the keys of a JSON object are a record's fields, and not ids or a wrapper's."""
    by_name = {role: replace(column, number=None) for role, column in columns.items()}
    needed = [role for role, column in columns.items() if column.required]
    nested = [path for path in nested_names(columns) if path.partition(".")[0] in keys]
    found = matched([*keys, *nested], by_name)
    if not needed:  # as in a prediction file
        return "text" in found or len(found) > 1
    return ("text" if "text" in columns else needed[0]) in found


def positions_of(
    names: Sequence[str], columns: Columns, where: str, record: Any = None
) -> dict[str, int]:
    """`matched`, but a missing or repeated column is an error."""
    found, plain = matched(names, columns), [_normalised(name) for name in names]
    for column in missing(found, columns):
        if column.number is not None:
            raise MissingColumnError(
                f"{where}: {column.flag} is {column.number}, but the columns are 1 to {len(names)}."
            )
        remedy = f"Add it, or name another with {column.flag}" if column.flag else "Add it"
        shown = list(dict.fromkeys(leaf_names(record))) if record else names
        if len(shown) == 1 and not record and column.flag.startswith("--data."):
            remedy += ". If these are several columns, give their --data.separator"
        raise MissingColumnError(
            f"{where}: no field is called {' or '.join(column.names[:3])}; "
            f"found {some([name or '(no name)' for name in shown]) or 'none'}. {remedy}."
        )
    for position in found.values():
        if plain[position] and plain.count(plain[position]) > 1:
            raise ScratchnetError(f"{where}: two fields are called {names[position]}. Rename one.")
    return found


def nested_names(columns: Columns) -> list[str]:
    """Those of the user's names that may be a path into a record, such as `data.claim`."""
    return [name for column in columns.values() for name in column.names if "." in name]


def nested_value(value: Any, steps: Sequence[str]) -> Any:
    """Follow a path. In a list, a number picks an item, from 0, and a name goes into each item.

    A list of one item stands for that item, and a path that leads nowhere gives None.
    """
    if isinstance(value, list) and steps and steps[0].isdecimal():
        position = int(steps[0])
        return nested_value(value[position], steps[1:]) if position < len(value) else None
    if isinstance(value, list):
        found = [nested_value(item, steps) for item in value]
        found = [item for item in found if item is not None]
        return found if len(found) > 1 else next(iter(found), None)
    if not steps:
        return value
    return nested_value(value.get(steps[0]), steps[1:]) if isinstance(value, dict) else None


def leaf_names(value: Any, name: str = "") -> list[str]:
    """The path of each plain value in a record, to show what can be named."""
    if isinstance(value, list) and value:
        return leaf_names(value[0], name)
    if not isinstance(value, dict):
        return [name]
    paths = {key: f"{name}.{key}" if name else key for key in value}
    return [leaf for key, path in paths.items() for leaf in leaf_names(value[key], path)]
