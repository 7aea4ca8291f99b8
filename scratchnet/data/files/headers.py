"""Find a text table's separator and its header row."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scratchnet.config.data import Dialect
from scratchnet.data.files.columns import (
    Columns,
    MissingColumnError,
    has_numbers,
    matched,
    missing,
)
from scratchnet.data.files.reading import binary_format, read_lines
from scratchnet.data.files.sheets import sheet_lines
from scratchnet.messages import ScratchnetError, some, warn

_DELIMITERS = ",\t;|"
_RARE_DELIMITERS = "@^~#$*\\¦§\x01\x1f"  # considered only where they divide most lines alike
HEADER_WITHIN = 20  # rows of title that may stand above the header
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
ID_LIKE = re.compile(r"[\w.:#/-]*\d[\w.:#/-]*")


DETECTED = Dialect()


class Header(NamedTuple):
    """A line that may be the header, split by one delimiter."""

    delimiter: str
    line: int  # from 0
    names: list[str]
    is_data: bool = False  # there is no header, and the names are made up


def table_lines(path: Path, encoding: str) -> Iterator[str]:
    return sheet_lines(path) if binary_format(path) == "sheet" else read_lines(path, encoding)


def first_rows(path: Path, dialect: Dialect) -> list[Header]:
    """Each of the first lines that is not blank, split by each delimiter that it may have."""
    lines = list(itertools.islice(table_lines(path, dialect.encoding), HEADER_WITHIN))
    separator = dialect.separator
    # The setting applies to all of a data set's files, and this one may have another separator.
    if separator and (separator == "," or any(separator in line for line in lines)):
        return _split(lines, separator)
    rows = [row for delimiter in _DELIMITERS for row in _split(lines, delimiter)]
    for delimiter in _RARE_DELIMITERS:
        split = _split(lines, delimiter)
        widths = Counter(len(row.names) for row in split if len(row.names) > 1)
        if len(split) > 1 and max(widths.values(), default=0) >= 0.8 * len(split):
            rows += split
    return rows


def _split(lines: Sequence[str], delimiter: str) -> list[Header]:
    rows = []
    for number, line in enumerate(lines):
        text = line[:10_000].rstrip("\n")
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        if any(map(str.strip, cells)):
            rows.append(Header(delimiter, number, cells))
    return rows


def _looks_like_data(row: Header, rows: Sequence[Header]) -> bool:
    """Whether the row has a number, a long text, or a cell like those below it."""
    cells = [cell.strip() for cell in row.names]
    named = list(filter(None, cells))
    if len(named) > 1 and named == [str(n) for n in range(len(named))]:
        return False  # pandas' header for columns without names
    if any(_NUMBER.fullmatch(cell) or len(cell.split()) > 3 for cell in cells):
        return True
    later = [other for other in rows if other.delimiter == row.delimiter and other.line > row.line]
    below = [other.names for other in later if other.names != row.names]
    recurs = any(a and a == b for names in below for a, b in zip(cells, names, strict=False))
    series = {re.sub(r"\d+", "0", names[0]) for names in (cells, *below[:1])}  # q1, then q2
    return recurs or bool(below and len(series) == 1 and ID_LIKE.fullmatch(cells[0]))


def named_header(rows: Sequence[Header], columns: Columns) -> Header | None:
    """The first row that names the most of `columns`, and all that are required by name."""
    by_name = {
        role: replace(c, number=None, required=c.required and c.number is None)
        for role, c in columns.items()
    }
    candidates = []
    for row in rows:
        found = matched(row.names, by_name)
        if found and not missing(found, by_name) and (len(found) > 1 or _can_be_header(row, rows)):
            candidates.append((len(found), -row.line, len(row.names), row))
    return max(candidates, key=lambda candidate: candidate[:3])[-1] if candidates else None


def _can_be_header(row: Header, rows: Sequence[Header]) -> bool:
    """Whether a row with one known name is a header, and not data that happens to say `text`."""
    above = [r for r in rows if r.delimiter == row.delimiter and r.line < row.line]
    if len(row.names) > 1 and any(sum(map(bool, r.names)) >= len(row.names) for r in above):
        return False
    return not ID_LIKE.fullmatch(row.names[0].strip()) or not _looks_like_data(row, rows)


def are_ids_and_texts(rows: Sequence[Header]) -> bool:
    """Whether each line is an id, a tab and a text, as in MS MARCO, which has no header."""
    by_tabs = [row.names for row in rows if row.delimiter == "\t"]
    return bool(by_tabs) and all(len(row) == 2 and ID_LIKE.fullmatch(row[0]) for row in by_tabs)


def has_tabs_throughout(rows: Sequence[Header]) -> bool:
    by_tabs = [row.names for row in rows if row.delimiter == "\t"]
    widths = set(map(len, by_tabs))
    return len(by_tabs) > 1 and len(widths) == 1 and sum(map(bool, by_tabs[-1])) > 1


def find_header(path: Path, columns: Columns, dialect: Dialect) -> Header:
    header, rows = dialect.header, first_rows(path, dialect)
    if not rows:
        raise ScratchnetError(f"{path} is empty. Give a file with data in it.")
    if header != "no" and (named := named_header(rows, columns)):
        return named
    by_number = has_numbers(columns)
    if header != "yes" and not by_number and "text" in columns and are_ids_and_texts(rows):
        return Header("\t", 0, ["id", columns["text"].names[0]], is_data=True)
    # No row names the columns. Take the likeliest first row, to read by number or for a message.
    first = max(
        (row for row in rows if row.line < rows[0].line + 5),
        key=lambda r: (
            0 if by_number else len(matched(r.names, columns)),
            -r.line,
            r.delimiter == "\t" and len(r.names) > 1,
            len(r.names),
        ),
    )
    if first.delimiter not in (*_DELIMITERS, dialect.separator):
        raise MissingColumnError(
            f"{path}: {first.delimiter!r} seems to separate its columns. If so, pass "
            f"--data.separator {first.delimiter!r}; if not, --data.separator ','."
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
