"""Sources whose rows are records with named fields: JSON, Parquet, and tables in memory."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scratchnet.files.json_stream import read_json_entries
from scratchnet.files.reading import check_unpacked_size
from scratchnet.messages import ScratchnetError

Entries = Iterable[tuple[str, str | None, Any]]  # where each stands, any key, and its value
PANDAS_INDEX = "__index_level_0__"  # its name in Parquet, unless it just counts from 0
_FEW = 64  # keys of a JSON object that may be one record, a wrapper or columns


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
        table = table.reset_index() if table.index.name else table
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        return Frame("The DataFrame", [_plain_record(record, {}) for record in records])
    if hasattr(table, "features") and hasattr(table, "column_names"):
        names = {key: getattr(feature, "names", None) for key, feature in table.features.items()}
        return Frame("The Dataset", [_plain_record(record, names) for record in table])
    return None


def _plain_record(record: Mapping[Any, Any], class_names: Mapping[str, Any]) -> dict[str, Any]:
    """Arrays become lists, and a class's number becomes its name."""
    plain = {}
    for key, value in record.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        names = class_names.get(key) or ()
        plain[str(key)] = names[value] if type(value) is int and 0 <= value < len(names) else value
    return plain


def numbered(records: Iterable[Any], word: str = "row") -> Entries:
    return ((f"{word} {number}", None, record) for number, record in enumerate(records, 1))


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ScratchnetError(
            f"{path} is a Parquet file. To read it: pip install pyarrow"
        ) from None
    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            check_unpacked_size(path, sum(group.total_byte_size for group in groups))
            about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = about.get("info", {}).get("features", {})
            names = {
                key: own.get("names") for key, own in features.items() if isinstance(own, dict)
            }
            for batch in file.iter_batches(1024):
                yield from (_plain_record(record, names) for record in batch.to_pylist())
    except (ArrowException, OSError) as error:
        raise ScratchnetError(f"{path} is cut off or damaged ({error}). Copy it again.") from None


def json_records(path: Path, has_text: Callable[[list[str]], bool]) -> Entries:
    """A list, records by id, one record, a list inside a wrapper, or pandas' columns.

    `has_text` says whether some keys name the field that every record needs.
    """
    entries = read_json_entries(path)
    start = list(itertools.islice(entries, _FEW))
    whole = {key: value for key, value in start if key is not None} if len(start) < _FEW else {}
    if (records := _unwrapped(whole, has_text)) is not None:
        return numbered(records, "item")
    if whole and has_text(list(whole)):
        return [("line 1", None, whole)]
    every = enumerate(itertools.chain(start, entries), 1)
    return ((key or f"item {number}", key, value) for number, (key, value) in every)


def _unwrapped(whole: dict[str, Any], has_text: Callable[[list[str]], bool]) -> list[Any] | None:
    values = list(whole.values())
    lists = [value for value in values if value and isinstance(value, list)]
    of_records = [own for own in lists if isinstance(own[0], dict) and has_text(list(own[0]))]
    is_one_record = any(isinstance(whole[key], str) and has_text([key]) for key in whole)
    if len(of_records) == 1 and not is_one_record:
        return of_records[0]
    if {"columns", "data"} <= whole.keys() and all(isinstance(value, list) for value in values):
        rows = (row if isinstance(row, list) else [row] for row in whole["data"])
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in rows]
    if values and all(isinstance(own, dict) and own.keys() == values[0].keys() for own in values):
        return _from_pandas(whole, is_named=has_text(list(whole)))
    if has_text(list(whole)) and len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    return None


def _from_pandas(columns: dict[str, Any], *, is_named: bool) -> list[Any] | None:
    """Each column's values by the rows' index. Records by id have this shape too."""
    index = list(next(iter(columns.values())))
    records = [{name: column[row] for name, column in columns.items()} for row in index]
    if index and index == list(map(str, range(len(index)))):
        return records
    if is_named or (index and all(map(str.isdecimal, index))):
        return [record | {PANDAS_INDEX: row} for record, row in zip(records, index, strict=True)]
    return None
