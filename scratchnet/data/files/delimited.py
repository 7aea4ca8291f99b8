"""Read the rows of CSV, TSV and other delimited text."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from scratchnet.config.data import Dialect
from scratchnet.data.files.columns import Columns, Row, positions_of
from scratchnet.data.files.headers import ID_LIKE, find_header, table_lines
from scratchnet.data.files.reading import MAX_RECORD
from scratchnet.messages import ScratchnetError, warn
from scratchnet.progress import log


def table_rows(path: Path, columns: Columns, dialect: Dialect) -> Iterator[Row]:
    csv.field_size_limit(MAX_RECORD)
    delimiter, line, names, is_data = find_header(path, columns, dialect)
    positions = positions_of(names, columns, f"{path}, line {line + 1}")
    if line:
        log.info(
            "%s: the table starts on line %d; what stands above it is not data", path, line + 1
        )
    if len(names) == 1:  # one column has no delimiter, so commas in it are text
        delimiter = "\0"
    skip, encoding = line if is_data else line + 1, dialect.encoding
    quoted = delimiter not in "\t\0" or _quotes_enclose_cells(path, encoding, delimiter, skip)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, cells in _cells(path, encoding, delimiter, skip, quoted=quoted):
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
    """Refuse a row with too many cells, and warn if a quote seems to have swallowed rows."""
    if any(cell.strip() for cell in cells[width:]):
        raise ScratchnetError(
            f"{place}: the row has {len(cells)} cells but the table has {width} columns. "
            f"Put quotes around text that contains {delimiter!r}."
        )
    for cell in cells:
        if "\n" in cell and ID_LIKE.fullmatch(cells[0]):
            inner = [line.split(delimiter) for line in cell.split("\n")[1:]]
            if all(len(row) > 1 and ID_LIKE.fullmatch(row[0]) for row in inner):
                rows = len(inner) + 1
                warn(f"{place}: one cell spans what look like {rows} rows. Is a quote stray?")


def _cells(
    path: Path, encoding: str, delimiter: str, skip: int, *, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        itertools.islice(table_lines(path, encoding), skip, None),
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


def _quotes_enclose_cells(path: Path, encoding: str, delimiter: str, skip: int) -> bool:
    """Whether a TSV file quotes its cells, as spreadsheets do. Published ones often don't."""
    try:
        rows = _cells(path, encoding, delimiter, skip, quoted=True)
        if not any("\n" in cell and "\t" in cell for _, cells in rows for cell in cells):
            return True
    except ScratchnetError as error:
        if not isinstance(error.__cause__, csv.Error):
            raise
    warn(f"{path} has quotes that don't enclose cells, so all its quotes are read as text.")
    return False
