"""Sources whose rows are records with named fields: JSON, and tables in memory."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scratchnet.data.files.json_stream import read_json_entries

Entries = Iterable[tuple[str, str | None, Any]]  # where each stands, any key, and its value
PANDAS_INDEX = "__index_level_0__"  # its name in Parquet, unless it just counts from 0
_FEW = 64  # a JSON object with this many keys or more can only be records by id


@dataclass(frozen=True)
class Frame:
    """A table in memory. In a message it stands where a file's path would."""

    name: str
    records: Sequence[dict[str, Any]]

    def __str__(self) -> str:
        return self.name


Source = Path | Frame


def as_frame(table: Any) -> Frame | None:
    """A pandas DataFrame or a Hugging Face Dataset, recognised without importing either."""
    if isinstance(table, Frame):
        return table
    if hasattr(table, "to_dict") and hasattr(table, "iloc") and hasattr(table, "columns"):
        table = _with_index(table)
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        return Frame("The DataFrame", [plain_record(record, {}) for record in records])
    if hasattr(table, "features") and hasattr(table, "column_names"):
        names = {key: getattr(feature, "names", None) for key, feature in table.features.items()}
        return Frame("The Dataset", [plain_record(record, names) for record in table])
    return None


def _with_index(frame: Any) -> Any:
    """The frame with its index as a column, if the index has a name or could be ids."""
    if frame.index.name:
        return frame if frame.index.name in frame.columns else frame.reset_index()
    only_counts = list(frame.index) == list(range(len(frame)))
    if only_counts or frame.index.nlevels > 1 or not frame.index.is_unique:
        return frame
    return frame.assign(**{PANDAS_INDEX: frame.index})


def plain_record(record: Mapping[Any, Any], class_names: Mapping[str, Any]) -> dict[str, Any]:
    """The record in Python's own types, with each class's name in place of its number."""
    plain = {}
    for key, value in record.items():
        value, names = _plain_value(value), class_names.get(key) or ()
        plain[str(key)] = names[value] if type(value) is int and 0 <= value < len(names) else value
    return plain


def _plain_value(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [_plain_value(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain_value(item) for key, item in value.items()}
    if isinstance(value, bytes):
        with contextlib.suppress(UnicodeError):  # a column that nobody reads may hold images
            return value.decode()
    return value


def numbered(records: Iterable[Any], word: str = "row") -> Entries:
    return ((f"{word} {number}", None, record) for number, record in enumerate(records, 1))


def json_records(path: Path, has_text: Callable[[list[str]], bool], encoding: str) -> Entries:
    """Read a JSON file's records.

    It may hold a list, records by id, one record, a list inside a wrapper, or pandas' columns.
    `has_text` says whether some keys name the field that every record needs.
    """
    entries = read_json_entries(path, encoding)
    start = list(itertools.islice(entries, _FEW))
    whole = {key: value for key, value in start if key is not None} if len(start) < _FEW else {}
    if (records := _unwrapped(whole, has_text)) is not None:
        return numbered(records, "item")
    if whole and has_text(list(whole)):
        return [("line 1", None, whole)]
    every = enumerate(itertools.chain(start, entries), 1)
    return ((key or f"item {number}", key, value) for number, (key, value) in every)


def _unwrapped(whole: dict[str, Any], has_text: Callable[[list[str]], bool]) -> list[Any] | None:
    """The records of an object that wraps a list or holds columns, and None for any other."""
    values = list(whole.values())
    lists = [value for value in values if value and isinstance(value, list)]
    of_records = [rows for rows in lists if isinstance(rows[0], dict) and has_text(list(rows[0]))]
    is_one_record = any(isinstance(whole[key], str) and has_text([key]) for key in whole)
    if len(of_records) == 1 and not is_one_record:
        return of_records[0]
    if {"columns", "data"} <= whole.keys() and all(isinstance(value, list) for value in values):
        rows = (row if isinstance(row, list) else [row] for row in whole["data"])
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in rows]
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return _from_pandas(whole, is_named=has_text(list(whole)))
    if has_text(list(whole)) and len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    return None


def _from_pandas(columns: dict[str, Any], *, is_named: bool) -> list[Any] | None:
    """The records of `DataFrame.to_json`, or None if the object is really records by id."""
    index = list(next(iter(columns.values())))
    records = [{name: column[row] for name, column in columns.items()} for row in index]
    if index and index == list(map(str, range(len(index)))):
        return records
    if is_named or (index and all(map(str.isdecimal, index))):
        return [record | {PANDAS_INDEX: row} for record, row in zip(records, index, strict=True)]
    return None
