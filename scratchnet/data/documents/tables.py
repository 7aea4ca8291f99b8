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


def table_blocks(cells: Sequence[Sequence[Cell]], *, trust_first: bool = True) -> Iterator[Block]:
    """`trust_first` takes the first of several unmarked rows of words to name the columns."""
    placed = [(row, above) for row, above in _placed(cells) if row]
    rows = [row for row, _ in placed]
    first = next((n for n, row in enumerate(rows) if not _is_banner(row)), 0)
    is_sure = _looks_like_header(rows[first:])
    is_guess = trust_first and not is_sure and _could_be_header(rows[first:])
    names: dict[int, str] = {}
    section: tuple[str, ...] = ()
    stacked = 0  # rows of names right above this one
    for number, (row, above) in enumerate(placed):
        is_marked = _is_marked(row) and not _is_banner(row) and number + 1 < len(rows)
        if is_marked or (number == first and (is_sure or is_guess)):
            names, stacked = names if 0 < stacked < _MOST_NAME_ROWS else {}, stacked + 1
            for start, cell in row.items():
                for column in range(start, start + cell.columns):
                    names[column] = f"{names.get(column, '')} {cell.text}".lstrip()
            # A guess may be wrong, so that row stays a passage.
            yield _joined(row, {})._replace(kind="row" if is_guess and not is_marked else "columns")
            continue
        stacked = 0
        if _is_banner(row):
            section = (row[0].text,) if _is_name(row[0]) else ()
        yield from _row_blocks(row, names, above, () if _is_banner(row) else section)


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
    """Whether it is one cell across the table, such as its title or that of a section."""
    return len(row) == 1 and 0 in row and row[0].columns > 1


def _looks_like_header(rows: Sequence[Row]) -> bool:
    """Few tables mark it, least of all in Word. But it is bold, or has words above numbers."""
    if not _has_names(rows):
        return False
    if _is_bold(rows[0]) and not _is_bold(rows[1]):
        return True
    columns = ([row[column] for row in rows[1:4] if column in row] for column in rows[0])
    numeric = sum(len(below) for below in columns if all(map(_has_digit, below)))
    return numeric > 1 and _is_worded(rows[0])  # one number may be a field of a form


def _could_be_header(rows: Sequence[Row]) -> bool:
    return _has_names(rows) and len(rows[0]) > 2 and _is_worded(rows[0])


def _has_names(rows: Sequence[Row]) -> bool:
    first = rows[0].values() if len(rows) > 1 else ()
    return len(first) > 1 and all(_is_name(cell) and not cell.is_header for cell in first)


def _is_worded(row: Row) -> bool:
    return not any(_has_digit(cell) or ends_sentence(cell.text) for cell in row.values())


def _is_name(cell: Cell) -> bool:
    is_flat = all(block.kind == "paragraph" for block in cell.blocks)
    return is_flat and len(cell.blocks) <= 3 and len(cell.text) <= _LONGEST_NAME


def _is_marked(row: Row) -> bool:
    return all(cell.is_header and _is_name(cell) for cell in row.values())


def _is_bold(row: Row) -> bool:
    return all(block.is_bold for cell in row.values() for block in cell.blocks)


def _has_digit(cell: Cell) -> bool:
    return any(map(str.isdigit, cell.text))


def _row_blocks(
    row: Row, names: dict[int, str], above: Row, section: tuple[str, ...]
) -> Iterator[Block]:
    merged = [_named(at, cell, names) for at, cell in above.items() if _is_name(cell)]
    context = (*section, *merged[:3])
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
