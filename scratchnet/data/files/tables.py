"""Read rows with named fields from any table, JSON file or lines of text."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from scratchnet.config.data import Dialect
from scratchnet.data.files.columns import (
    Column,
    Columns,
    Row,
    are_record_keys,
    has_numbers,
    matched,
    nested_names,
    nested_value,
    positions_of,
)
from scratchnet.data.files.delimited import table_rows
from scratchnet.data.files.headers import (
    DETECTED,
    HEADER_WITHIN,
    are_ids_and_texts,
    first_rows,
    has_tabs_throughout,
    named_header,
)
from scratchnet.data.files.json_stream import read_json_lines
from scratchnet.data.files.parquet import parquet_records
from scratchnet.data.files.reading import (
    ANY_BYTES,
    binary_format,
    read_lines,
    read_start,
    suffix,
)
from scratchnet.data.files.records import Entries, Frame, Source, json_records, numbered
from scratchnet.messages import ScratchnetError

_BOOLEANS = {"0", "1", "0.0", "1.0", "true", "false"}


def read_rows(source: Source, columns: Columns, dialect: Dialect = DETECTED) -> Iterator[Row]:
    """Every row, keeping the fields that `columns` asks for.

    A bare string (a line of text, a JSON string) is the role `text`; an object's key is `id`.
    """
    rows = _rows(source, columns, dialect)
    start = list(itertools.islice(rows, HEADER_WITHIN))
    texts = {str(row.get("text")).strip().lower() for _, row in start}
    if len(start) > 1 and texts <= _BOOLEANS and columns["text"].flag:
        names = columns["text"].names
        taken = (
            n for n in names if has_columns(source, {"text": Column((n,), required=True)}, dialect)
        )
        raise ScratchnetError(
            f"{source}: the column `{next(taken, names[0])}` holds only "
            f"{' and '.join(sorted(texts))}, so it is not the text. "
            f"Name the right one with {columns['text'].flag}."
        )
    yield from start
    yield from rows


def _rows(source: Source, columns: Columns, dialect: Dialect) -> Iterator[Row]:
    if isinstance(source, Frame):
        return _record_rows(source, columns, numbered(source.records))
    encoding = dialect.encoding
    match file_format(source, columns, dialect):
        case "parquet":
            return _record_rows(source, columns, numbered(parquet_records(source)))
        case "json":
            entries = json_records(source, lambda keys: are_record_keys(keys, columns), encoding)
            return _record_rows(source, columns, entries)
        case "jsonl":
            lines = ((f"line {n}", None, value) for n, value in read_json_lines(source, encoding))
            return _record_rows(source, columns, lines)
        case "table":
            return table_rows(source, columns, dialect)
    texts = enumerate(map(str.strip, read_lines(source, encoding)), 1)
    return ((f"line {number}", {"text": text}) for number, text in texts if text)


def file_format(
    path: Path, columns: Columns, dialect: Dialect = DETECTED
) -> Literal["parquet", "json", "jsonl", "table", "lines"]:
    """Detect the format by content first: people save JSON Lines as `.json`, tables as `.txt`."""
    if binary := binary_format(path):
        return "parquet" if binary == "parquet" else "table"
    start, extension = read_start(path).lstrip(), suffix(path)
    if not start:
        raise ScratchnetError(f"{path} is empty. Give a file with data in it.")
    first, _, rest = start.partition("\n")
    first, says_lines = first.strip(), extension in (".jsonl", ".ndjson")
    if re.match(r'\{\s*["}]|\[\s*([{"]|\]\s*$)', start) or extension == ".json" or says_lines:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(json.loads(first), dict | str) and (rest.strip() or says_lines):
                return "jsonl"
        return "jsonl" if says_lines and first != "{" and first[0] != "[" else "json"
    if extension in (".csv", ".tsv", ".tab") or has_numbers(columns):
        return "table"
    # Prose has commas too, so a header needs two known names, or one that fills the first line.
    rows = first_rows(path, dialect)
    if (found := named_header(rows, columns)) is None:
        is_table = has_tabs_throughout(rows) or (
            dialect.header != "yes" and are_ids_and_texts(rows)
        )
        return "table" if is_table else "lines"
    on_top = found.line == 0 and (len(found.names) == 1 or found.delimiter == "\t")
    return "table" if on_top or len(matched(found.names, columns)) > 1 else "lines"


def has_columns(source: Source, columns: Columns, dialect: Dialect = DETECTED) -> bool:
    """Whether the first row has named fields for all of `columns`."""
    dialect = dialect._replace(header="yes", encoding=dialect.encoding or ANY_BYTES)
    try:
        if isinstance(source, Path) and file_format(source, columns, dialect) == "lines":
            return False
        return next(_rows(source, columns, dialect))[1].keys() >= columns.keys()
    except (ScratchnetError, StopIteration):
        return False


def _record_rows(path: Source, columns: Columns, entries: Entries) -> Iterator[Row]:
    keys: tuple[str, ...] | None = None
    nested = nested_names(columns)
    for place, key, value in entries:
        if type(value) is str:
            row = {"text": value}
        elif type(value) is dict:
            for name in nested:
                if (inner := nested_value(value, name.split("."))) is not None:
                    value = {name: inner} | value
                elif keys and name in keys:  # the rows above have it, so here it is left blank
                    value = {name: None} | value
            if tuple(value) != keys:
                keys = tuple(value)
                positions = positions_of(keys, columns, f"{path}, {place}", value)
            row = {role: value[keys[position]] for role, position in positions.items()}
        else:
            raise ScratchnetError(
                f"{path}, {place}: expected an object or a text, but found {str(value)[:40]}. "
                "Give one entry for each claim or passage."
            )
        if key is not None:
            row["id"] = key
        yield place, row
