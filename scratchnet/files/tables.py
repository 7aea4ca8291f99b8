"""The one table reader: rows with named fields, from any table, JSON file or lines of text."""

import contextlib
import csv
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scratchnet.files.json_stream import read_json_lines
from scratchnet.files.reading import (
    MAX_RECORD,
    MAX_TEXT,
    is_unicode,
    packed_table,
    read_lines,
    read_start,
    sheet_lines,
    suffix,
)
from scratchnet.files.records import Entries, Frame, json_records, numbered, parquet_records
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log

Source = Path | Frame
_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 20  # rows of title that may stand above the header
_FLAGS = {"0", "1", "0.0", "1.0", "true", "false"}
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_ID = re.compile(r"[\w.:#/-]*\d[\w.:#/-]*")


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


class Header(NamedTuple):
    delimiter: str
    line: int  # from 0
    names: list[str]
    is_data: bool = False  # there is no header, and the names are made up


Columns = Mapping[str, Column]
Row = tuple[str, dict[str, Any]]  # where it stands ("line 3"), and its values by role


def read_rows(source: Source, columns: Columns, header: str = "auto") -> Iterator[Row]:
    """Every row, keeping the fields that `columns` asks for.

    A bare string (a line of text, a JSON string) is the role `text`; an object's key is `id`.
    `header` says whether a table has one: `yes`, `no` or `auto`.
    """
    rows = _rows(source, columns, header)
    start = list(itertools.islice(rows, _HEADER_WITHIN))
    texts = {str(row.get("text")).strip().lower() for _, row in start}
    if len(start) > 1 and texts <= _FLAGS and columns["text"].flag:
        names = columns["text"].names
        taken = (n for n in names if has_columns(source, {"text": Column((n,), required=True)}))
        raise ScratchnetError(
            f"{source}: the column `{next(taken, names[0])}` holds only "
            f"{' and '.join(sorted(texts))}, so it is not the text. "
            f"Name the right one with {columns['text'].flag}."
        )
    yield from start
    yield from rows


def _rows(source: Source, columns: Columns, header: str) -> Iterator[Row]:
    if isinstance(source, Frame):
        return _record_rows(source, columns, numbered(source.records))
    match file_format(source, columns, header):
        case "parquet":
            return _record_rows(source, columns, numbered(parquet_records(source)))
        case "json":
            entries = json_records(source, lambda keys: _names_a_record(keys, columns))
            return _record_rows(source, columns, entries)
        case "jsonl":
            lines = ((f"line {n}", None, value) for n, value in read_json_lines(source))
            return _record_rows(source, columns, lines)
        case "table":
            return _table_rows(source, columns, header)
    texts = enumerate(map(str.strip, read_lines(source)), 1)
    return ((f"line {number}", {"text": text}) for number, text in texts if text)


def file_format(
    path: Path, columns: Columns, header: str = "auto"
) -> Literal["parquet", "json", "jsonl", "table", "lines"]:
    """Judge by content first: people do save JSON Lines as `.json`, and tables as `.txt`."""
    if packed := packed_table(path):
        return "parquet" if packed == "parquet" else "table"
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
    if extension in (".csv", ".tsv", ".tab") or _has_numbers(columns):
        return "table"
    # Prose has commas too, so here it takes two known names, or one that fills the first line.
    rows = _first_rows(path)
    if (found := _named_header(rows, columns)) is None:
        is_table = _has_tabs_throughout(rows) or (header != "yes" and _are_ids_and_texts(rows))
        return "table" if is_table else "lines"
    on_top = found.line == 0 and (len(found.names) == 1 or found.delimiter == "\t")
    return "table" if on_top or len(_match(found.names, columns)) > 1 else "lines"


def has_columns(source: Source, columns: Columns) -> bool:
    """Whether the first row has named fields for all of `columns`."""
    try:
        if isinstance(source, Path) and file_format(source, columns, "yes") == "lines":
            return False
        return next(_rows(source, columns, "yes"))[1].keys() >= columns.keys()
    except (ScratchnetError, StopIteration):
        return False


def as_text(value: Any, path: Source, place: str, what: str) -> str:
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


def as_id(value: Any, path: Source, place: str) -> str:
    """`as_text`, but a whole number that a spreadsheet wrote as "7.0" is 7."""
    id = as_text(value, path, place, "id")
    return id[:-2] if id.endswith(".0") and id[:-2].isdecimal() else id


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _match(names: Sequence[str], columns: Columns) -> dict[str, int]:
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


def _has_numbers(columns: Columns) -> bool:
    return any(column.number is not None for column in columns.values())


def _missing(found: Mapping[str, int], columns: Columns) -> list[Column]:
    return [column for role, column in columns.items() if column.required and role not in found]


def _names_a_record(keys: list[str], columns: Columns) -> bool:
    by_name = {role: replace(column, number=None) for role, column in columns.items()}
    needed = [role for role, column in columns.items() if column.required]
    found = _match(keys, by_name)
    if not needed:  # as in a prediction file
        return "text" in found or len(found) > 1
    return ("text" if "text" in columns else needed[0]) in found


def _positions(names: Sequence[str], columns: Columns, where: str) -> dict[str, int]:
    found, plain = _match(names, columns), [_plain(name) for name in names]
    for column in _missing(found, columns):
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


def _record_rows(path: Source, columns: Columns, entries: Entries) -> Iterator[Row]:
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


def _lines(path: Path) -> Iterator[str]:
    return iter(sheet_lines(path)) if packed_table(path) == "sheet" else read_lines(path)


def _first_rows(path: Path) -> list[Header]:
    """Each of the first lines that is not blank, split by each delimiter."""
    lines, rows = list(itertools.islice(_lines(path), _HEADER_WITHIN)), []
    for delimiter in _DELIMITERS:
        for number, line in enumerate(lines):
            text = line[:10_000].rstrip("\n")
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            if any(map(str.strip, cells)):
                rows.append(Header(delimiter, number, cells))
    return rows


def _looks_like_data(row: Header, rows: Sequence[Header]) -> bool:
    """It has a number, a long text, or a cell like those below it."""
    cells = [cell.strip() for cell in row.names]
    named = list(filter(None, cells))
    if len(named) > 1 and named == [str(n) for n in range(len(named))]:
        return False  # pandas' header for columns without names
    if any(_NUMBER.fullmatch(cell) or len(cell.split()) > 3 for cell in cells):
        return True
    below = [
        own.names
        for own in rows
        if own.delimiter == row.delimiter and own.line > row.line and own.names != row.names
    ]
    recurs = any(a and a == b for own in below for a, b in zip(cells, own, strict=False))
    series = {re.sub(r"\d+", "0", own[0]) for own in (cells, *below[:1])}  # q1, then q2
    return recurs or bool(below and len(series) == 1 and _ID.fullmatch(cells[0]))


def _named_header(rows: Sequence[Header], columns: Columns) -> Header | None:
    """The first row that names the most of `columns`, and all that are required by name."""
    by_name = {
        role: replace(c, number=None, required=c.required and c.number is None)
        for role, c in columns.items()
    }
    candidates = []
    for row in rows:
        found = _match(row.names, by_name)
        if found and not _missing(found, by_name) and (len(found) > 1 or _can_be_header(row, rows)):
            candidates.append((len(found), -row.line, len(row.names), row))
    return max(candidates, key=lambda own: own[:3])[-1] if candidates else None


def _can_be_header(row: Header, rows: Sequence[Header]) -> bool:
    """One known name could be a cell of data that happens to say `text` or `claim`."""
    above = [own for own in rows if own.delimiter == row.delimiter and own.line < row.line]
    if len(row.names) > 1 and any(sum(map(bool, own.names)) >= len(row.names) for own in above):
        return False
    return not _ID.fullmatch(row.names[0].strip()) or not _looks_like_data(row, rows)


def _are_ids_and_texts(rows: Sequence[Header]) -> bool:
    """As in MS MARCO: no header, and on each line an id, a tab and a text."""
    by_tabs = [row.names for row in rows if row.delimiter == "\t"]
    return bool(by_tabs) and all(len(own) == 2 and _ID.fullmatch(own[0]) for own in by_tabs)


def _has_tabs_throughout(rows: Sequence[Header]) -> bool:
    by_tabs = [row.names for row in rows if row.delimiter == "\t"]
    widths = set(map(len, by_tabs))
    return len(by_tabs) > 1 and len(widths) == 1 and sum(map(bool, by_tabs[-1])) > 1


def _find_header(path: Path, columns: Columns, header: str) -> Header:
    rows = _first_rows(path)
    if not rows:
        raise ScratchnetError(f"{path} is empty. Give a file with data in it.")
    if header != "no" and (named := _named_header(rows, columns)):
        return named
    by_number = _has_numbers(columns)
    if header != "yes" and not by_number and "text" in columns and _are_ids_and_texts(rows):
        return Header("\t", 0, ["id", columns["text"].names[0]], is_data=True)
    # What remains is to read by number, or to say what the likeliest header holds.
    first = max(
        (row for row in rows if row.line < rows[0].line + 5),
        key=lambda r: (
            0 if by_number else len(_match(r.names, columns)),
            -r.line,
            r.delimiter == "\t" and len(r.names) > 1,
            len(r.names),
        ),
    )
    if header == "yes" or (header == "auto" and not _looks_like_data(first, rows)):
        if by_number and header == "auto":
            warn(f"{path}: line {first.line + 1} is taken for a header; see --data.header.")
        return first
    if not by_number:
        flags = [column.flag for column in columns.values() if column.flag]
        remedy = f"Give its columns by number, from 1, with {some(flags)}" if flags else "Add one"
        raise MissingColumnError(f"{path} has no header row. {remedy}.")
    return Header(first.delimiter, first.line, [""] * len(first.names), is_data=True)


def _table_rows(path: Path, columns: Columns, header: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_RECORD)
    delimiter, line, names, is_data = _find_header(path, columns, header)
    positions = _positions(names, columns, f"{path}, line {line + 1}")
    if line:
        log.info(
            "%s: the table starts on line %d; what stands above it is not data", path, line + 1
        )
    if len(names) == 1:  # one column has no delimiter, so commas in it are text
        delimiter = "\0"
    skip = line if is_data else line + 1
    quoted = delimiter not in "\t\0" or _quotes_enclose_cells(path, delimiter, skip)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, cells in _cells(path, delimiter, skip, quoted=quoted):
            if cells != names and any(cell.strip() for cell in cells):
                yield number, cells

    is_unnamed = not is_data and not names[0].strip()
    if is_unnamed and "id" in columns and "id" not in positions and 0 not in positions.values():
        uses = Counter(cells[0].strip() for _, cells in rows())
        if "" not in uses and max(uses.values(), default=1) == 1:
            log.info("%s: the first column has no name, and is taken for the ids", path)
            positions["id"] = 0
    for number, cells in rows():
        _check_cells(cells, len(names), delimiter, f"{path}, line {number}")
        yield (
            f"line {number}",
            {r: cells[p] if p < len(cells) else None for r, p in positions.items()},
        )


def _check_cells(cells: Sequence[str], width: int, delimiter: str, place: str) -> None:
    if any(cell.strip() for cell in cells[width:]):
        raise ScratchnetError(
            f"{place}: the row has {len(cells)} cells but the table has {width} columns. "
            f"Put quotes around text that contains {delimiter!r}."
        )
    for cell in cells:
        if "\n" in cell and _ID.fullmatch(cells[0]):
            inner = [line.split(delimiter) for line in cell.split("\n")[1:]]
            if all(len(own) > 1 and _ID.fullmatch(own[0]) for own in inner):
                rows = len(inner) + 1
                warn(f"{place}: one cell spans what look like {rows} rows. Is a quote stray?")


def _cells(
    path: Path, delimiter: str, skip: int, *, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        itertools.islice(_lines(path), skip, None),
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
        rows = _cells(path, delimiter, skip, quoted=True)
        if not any("\n" in cell and "\t" in cell for _, cells in rows for cell in cells):
            return True
    except ScratchnetError as error:
        if not isinstance(error.__cause__, csv.Error):
            raise
    warn(f"{path} has quotes that don't enclose cells, so all its quotes are read as text.")
    return False
