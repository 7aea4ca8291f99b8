"""The one table reader: rows with named fields, from JSON, JSONL, CSV, TSV or lines of text."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scratchnet.files.json_stream import read_json_entries, read_json_lines
from scratchnet.files.reading import (
    MAX_RECORD,
    MAX_TEXT,
    is_unicode,
    read_lines,
    read_start,
    suffix,
)
from scratchnet.messages import ScratchnetError, log, some, warn

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 20  # rows of title that may stand above the header


class MissingColumnError(ScratchnetError):
    """A required field is not in the file."""


@dataclass(frozen=True)
class Column:
    """A field to look for: its usual names, best first, and the flag that names another."""

    names: tuple[str, ...]
    required: bool = False
    flag: str = ""

    def named(self, name: str) -> "Column":
        return Column((name,), True, self.flag) if name else self


class Header(NamedTuple):
    delimiter: str
    line: int  # from 0
    names: list[str]


Columns = Mapping[str, Column]
Row = tuple[str, dict[str, Any]]  # where it stands ("line 3"), and its values by role


def read_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """Every row of the file, keeping the fields that `columns` asks for.

    A bare string (a line of text, a JSON string) is the role `text`; an object's key is `id`.
    """
    match file_format(path, columns):
        case "json":
            yield from _json_rows(path, columns, _keyed(path, columns))
        case "jsonl":
            lines = ((f"line {n}", None, value) for n, value in read_json_lines(path))
            yield from _json_rows(path, columns, lines)
        case "table":
            yield from _table_rows(path, columns)
        case "lines":
            for number, line in enumerate(read_lines(path), 1):
                if line.strip():
                    yield f"line {number}", {"text": line.strip()}


def file_format(path: Path, columns: Columns) -> Literal["json", "jsonl", "table", "lines"]:
    """Judge by content first: people do save JSON Lines as `.json`, and tables as `.txt`."""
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
    if extension in (".csv", ".tsv", ".tab"):
        return "table"
    # Prose has commas too, so here it takes two known names, or one that fills the first line.
    if (header := _find_header(path, columns)) is None:
        return "lines"
    on_top = header.line == 0 and (len(header.names) == 1 or header.delimiter == "\t")
    return "table" if on_top or len(_match(header.names, columns)) > 1 else "lines"


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether the file's first row has named fields for all of `columns`."""
    try:
        return (
            file_format(path, columns) != "lines"
            and next(read_rows(path, columns))[1].keys() >= columns.keys()
        )
    except (ScratchnetError, StopIteration):
        return False


def as_text(value: Any, path: Path, place: str, what: str) -> str:
    """A field as stripped text. Numbers count as text, so that 7, 7.0 and "7" are one id."""
    if type(value) is not str:
        if isinstance(value, list | dict):
            raise ScratchnetError(
                f"{path}, {place}: the {what} must be text, not a list or object."
            )
        if value is None or value != value:  # pandas writes a missing value as NaN
            return ""
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if len(value) > MAX_TEXT:
        raise ScratchnetError(
            f"{path}, {place}: the {what} has {len(value):,} characters, over the limit of "
            f"{MAX_TEXT:,}. Split it."
        )
    if not is_unicode(value):  # half an emoji, as cut-off tweets have
        value = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(value.strip())


def as_id(value: Any, path: Path, place: str) -> str:
    """`as_text`, but a whole number that a spreadsheet wrote as "7.0" is 7."""
    id = as_text(value, path, place, "id")
    return id[:-2] if id.endswith(".0") and id[:-2].isdecimal() else id


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _match(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position of each role among `names`. No name serves two roles."""
    plain = [_plain(name) for name in names]
    found: dict[str, int] = {}
    for role, column in sorted(columns.items(), key=lambda item: len(item[1].names)):
        free = (plain.index(name) for name in map(_plain, column.names) if name in plain)
        if (position := next((p for p in free if p not in found.values()), None)) is not None:
            found[role] = position
    return found


def _missing(found: Mapping[str, int], columns: Columns) -> list[Column]:
    return [column for role, column in columns.items() if column.required and role not in found]


def _positions(names: Sequence[str], columns: Columns, where: str) -> dict[str, int]:
    found, plain = _match(names, columns), [_plain(name) for name in names]
    for column in _missing(found, columns):
        remedy = f"Add it, or name another with {column.flag}" if column.flag else "Add it"
        raise MissingColumnError(
            f"{where}: no field is called {' or '.join(column.names[:3])}; "
            f"found {some(names) or 'none'}. {remedy}."
        )
    for position in found.values():
        if plain.count(plain[position]) > 1:
            raise ScratchnetError(f"{where}: two fields are called {names[position]}. Rename one.")
    return found


def _keyed(path: Path, columns: Columns) -> Iterator[tuple[str, str | None, Any]]:
    entries = read_json_entries(path)
    start = list(itertools.islice(entries, 64))
    keys = [key for key, _ in start if key is not None]
    if 0 < len(keys) < 64 and "text" in _match(keys, columns):
        yield "line 1", None, dict(start)  # one record on its own, not records by id
        return
    for number, (key, value) in enumerate(itertools.chain(start, entries), 1):
        yield f"item {number}" if key is None else key or f"item {number}", key, value


def _json_rows(
    path: Path, columns: Columns, entries: Iterable[tuple[str, str | None, Any]]
) -> Iterator[Row]:
    keys: tuple[str, ...] | None = None
    for place, key, value in entries:
        if type(value) is str:
            row = {"text": value}
        elif type(value) is dict:
            if tuple(value) != keys:
                keys = tuple(value)
                positions = _positions(keys, columns, f"{path}, {place}")
            row = {role: value[keys[position]] for role, position in positions.items()}
        else:
            raise ScratchnetError(
                f"{path}, {place}: expected an object or a text, but found {str(value)[:40]}. "
                "Give one entry for each claim or passage."
            )
        if key is not None:
            row["id"] = key
        yield place, row


def _first_rows(path: Path) -> list[Header]:
    """Each of the first lines, split by each delimiter."""
    lines = read_start(path).split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    rows = []
    for delimiter in _DELIMITERS:
        for number, line in enumerate(lines):
            reader = csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
            rows.append(Header(delimiter, number, next(reader, [])))
    return rows


def _find_header(path: Path, columns: Columns) -> Header | None:
    """The first row that names the most of `columns`, and all that are required."""
    best, most = None, 0
    for row in _first_rows(path):
        found = _match(row.names, columns)
        if len(found) > most and not _missing(found, columns):
            best, most = row, len(found)
    return best


def _table_rows(path: Path, columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(MAX_RECORD)
    header = _find_header(path, columns)
    if header is None:  # name the columns of the row that looks most like a header
        rows = [row for row in _first_rows(path) if row.line < 5]
        header = max(rows, key=lambda r: (len(_match(r.names, columns)), -r.line, len(r.names)))
    delimiter, skip, names = header
    positions = _positions(names, columns, f"{path}, line {skip + 1}")
    if skip:
        log.info("%s: the header is on line %d; what stands above it is not data", path, skip + 1)
    if len(names) == 1:  # one column has no delimiter, so commas in it are text
        delimiter = "\0"
    quoted = delimiter not in "\t\0" or _quotes_enclose_cells(path, delimiter, skip)
    for line, cells in _cells(path, delimiter, skip + 1, quoted=quoted):
        if cells == names or not any(cell.strip() for cell in cells):
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ScratchnetError(
                f"{path}, line {line}: the row has {len(cells)} cells but the header has "
                f"{len(names)}. Put quotes around text that contains {delimiter!r}."
            )
        yield (
            f"line {line}",
            {role: cells[p] if p < len(cells) else None for role, p in positions.items()},
        )


def _cells(
    path: Path, delimiter: str, skip: int, *, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        itertools.islice(read_lines(path), skip, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = skip + 1
    try:
        for cells in reader:
            yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise ScratchnetError(
            f"{path}, line {line}: a quote is misplaced or never closed ({error}). "
            "Enclose the cell in quotes, and double each quote inside it."
        ) from error


def _quotes_enclose_cells(path: Path, delimiter: str, skip: int) -> bool:
    """Spreadsheets quote TSV cells, but in published TSV files a quote is just text."""
    try:
        rows = _cells(path, delimiter, skip + 1, quoted=True)
        if not any("\n" in cell and "\t" in cell for _, cells in rows for cell in cells):
            return True
    except ScratchnetError as error:
        if not isinstance(error.__cause__, csv.Error):
            raise
    warn(f"{path} has quotes that don't enclose cells, so all its quotes are read as text.")
    return False
