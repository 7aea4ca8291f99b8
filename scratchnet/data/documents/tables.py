"""A table's rows as passages that carry their columns' names: "Year: 1820; Sacks: 12,500"."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scratchnet.data.documents.blocks import Block, ends_sentence, one_line

_LONGEST_NAME = 100  # characters of a cell that can name a column or a row
_LONGEST_ROW = 400  # characters; the cells of a longer row are prose, and are read one by one
_MOST_NAME_ROWS = 3
_MOST_COLUMNS = 1000  # that a cell can span, as in HTML


class Cell(NamedTuple):
    blocks: Sequence[Block]
    is_header: bool = False
    columns: int = 1
    rows: int = 1

    @property
    def text(self) -> str:
        return one_line(" ".join(block.text for block in self.blocks))


Row = dict[int, Cell]  # the cells with text that start in it, by their first column


def table_blocks(cells: Sequence[Sequence[Cell]]) -> Iterator[Block]:
    placed = [(row, above) for row, above in _placed(cells) if row]
    rows = [row for row, _ in placed]
    first = next((n for n, row in enumerate(rows) if not _is_banner(row)), 0)
    header = _header_rows(rows[first:])
    names: dict[int, str] = {}
    for number, (row, above) in enumerate(placed):
        if not first <= number < first + header:
            yield from _row_blocks(row, names, above)
            continue
        for start, cell in row.items():
            for column in range(start, start + cell.columns):
                names[column] = f"{names.get(column, '')} {cell.text}".lstrip()
        yield _joined(row, {})._replace(kind="columns")


def _placed(cells: Sequence[Sequence[Cell]]) -> Iterator[tuple[Row, Row]]:
    """Each row, and the merged cells that reach down into it."""
    reaching: Row = {}
    for of_row in cells:
        above, row, column = reaching, {}, 0
        for cell in of_row:
            while column in above:
                column += above[column].columns
            row[column] = cell._replace(columns=min(cell.columns, _MOST_COLUMNS))
            column += row[column].columns
        merged = itertools.islice((above | row).items(), _MOST_COLUMNS)
        reaching = {at: cell._replace(rows=cell.rows - 1) for at, cell in merged if cell.rows > 1}
        yield _with_text(row), _with_text(above)


def _with_text(row: Row) -> Row:
    return {column: cell for column, cell in row.items() if cell.blocks}


def _is_banner(row: Row) -> bool:
    """Whether it is one cell across the table, such as a title above the columns' names."""
    return len(row) == 1 and 0 in row and row[0].columns > 1


def _header_rows(rows: Sequence[Row]) -> int:
    """How many of the first rows name the columns. Few tables say so, least of all in Word."""
    if len(rows) < 2 or not all(map(_is_name, rows[0].values())):
        return 0
    first, marked = rows[0].values(), rows[: min(_MOST_NAME_ROWS, len(rows) - 1)]
    if count := len(list(itertools.takewhile(_is_marked, marked))):
        return count
    if len(first) < 2 or any(cell.is_header for cell in first):
        return 0
    if _is_bold(rows[0]) and not _is_bold(rows[1]):
        return 1
    if any(_has_digit(cell) or ends_sentence(cell.text) for cell in first):
        return 0
    columns = ([row[column] for row in rows[1:4] if column in row] for column in rows[0])
    has_numbers = any(below and all(map(_has_digit, below)) for below in columns)
    return int(has_numbers or len(first) > 2)


def _is_name(cell: Cell) -> bool:
    is_flat = all(block.kind == "paragraph" for block in cell.blocks)
    return is_flat and len(cell.blocks) <= 3 and len(cell.text) <= _LONGEST_NAME


def _is_marked(row: Row) -> bool:
    return all(cell.is_header and _is_name(cell) for cell in row.values())


def _is_bold(row: Row) -> bool:
    return all(block.is_bold for cell in row.values() for block in cell.blocks)


def _has_digit(cell: Cell) -> bool:
    return any(map(str.isdigit, cell.text))


def _row_blocks(row: Row, names: dict[int, str], above: Row) -> Iterator[Block]:
    context = tuple(_named(at, cell, names) for at, cell in above.items() if _is_name(cell))[:3]
    blocks = [block for cell in row.values() for block in cell.blocks]
    is_short = sum(len(block.text) for block in blocks) <= _LONGEST_ROW
    is_flat = all(block.kind == "paragraph" for block in blocks)
    if is_short and is_flat and (len(row) > 1 or names):
        yield _joined(row, names)._replace(context=context)
        return
    [(start, lead), *_] = row.items()
    for column, cell in row.items():
        about = [*context, *([lead.text] if column != start and _is_name(lead) else [])]
        about += [names[column]] if column in names else []
        yield from (block._replace(context=(*about, *block.context)) for block in cell.blocks)


def _joined(row: Row, names: dict[int, str]) -> Block:
    first = next(iter(row.values())).blocks[0]
    text = "; ".join(_named(column, cell, names) for column, cell in row.items())
    return Block(text if not _is_banner(row) else row[0].text, first.line, first.page, "row")


def _named(column: int, cell: Cell, names: dict[int, str]) -> str:
    spanned = dict.fromkeys(names.get(at) for at in range(column, column + min(cell.columns, 3)))
    name = " and ".join(filter(None, spanned))
    return f"{name}: {cell.text}" if name else cell.text
