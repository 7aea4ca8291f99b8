"""Read an .xlsx workbook as lines of CSV."""

import csv
import functools
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from scratchnet.data.files.manifests import file_hash
from scratchnet.data.files.reading import MAX_RATIO, check_unpacked_size
from scratchnet.messages import ScratchnetError, warn

# calamine holds every cell of the rectangle around a sheet's values, the empty ones too.
MAX_AREA = 8_000_000
_CELL_NAME = re.compile(r"([A-Z]{1,3})(\d{1,7})")


class _Extent(NamedTuple):
    cells: int  # that have a value
    rows: int
    columns: int
    characters: int  # of shared texts, which the file holds once however often they are used


def sheet_lines(path: Path) -> Iterator[str]:
    """The lines of the first visible sheet that has cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        name = _chosen_sheet(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except ScratchnetError:
        raise
    except (
        CalamineError,
        ElementTree.ParseError,
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        ValueError,
    ) as error:
        raise ScratchnetError(f"{path} is cut off or damaged ({error}). Copy it again.") from None
    text = io.StringIO(newline=None)
    writer = csv.writer(text)
    for row in rows:
        is_blank = row.count("") == len(row)
        writer.writerow([] if is_blank else map(_as_shown, row))
    text.seek(0)
    return text


def _as_shown(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _chosen_sheet(path: Path) -> str:
    sheets = _visible_sheets(path, file_hash(path))
    filled = [name for name, extent in sheets.items() if extent.cells]
    if not filled:
        raise ScratchnetError(f"{path} has no visible sheet with cells. Unhide or fill in one.")
    name, extent = filled[0], sheets[filled[0]]
    if len(filled) > 1:
        warn(f"{path} has several sheets, and only {name!r} is read.")
    if extent.rows * extent.columns > max(MAX_AREA, MAX_RATIO * extent.cells):
        raise ScratchnetError(
            f"{path}, sheet {name!r}: only {extent.cells:,} cells are filled, but they reach row "
            f"{extent.rows:,} and column {extent.columns:,}, over the limit of {MAX_AREA:,} cells. "
            "Delete the stray ones (Ctrl+End finds them), or save the table as CSV."
        )
    check_unpacked_size(path, extent.characters)
    return name


@functools.lru_cache(8)
def _visible_sheets(path: Path, content_hash: str) -> dict[str, _Extent]:
    """Measure each visible sheet before calamine loads any. `content_hash` keys the cache."""
    with zipfile.ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.attrib["Id"]: _member(link.attrib["Target"]) for link in links}
        lengths = [
            sum(map(len, text.itertext()))
            for part in archive.namelist()
            if part.lower() == "xl/sharedstrings.xml"
            for text in _elements(archive, part, "si")
        ]
        extents = {}
        for sheet in _elements(archive, "xl/workbook.xml", "sheet"):
            if sheet.get("state", "visible") == "visible":
                [link_id] = (value for key, value in sheet.items() if key.endswith("}id"))
                rows = _elements(archive, parts[link_id], "row")
                extents[sheet.attrib["name"]] = _extent(rows, lengths)
        return extents


def _member(target: str) -> str:
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _elements(archive: zipfile.ZipFile, part: str, tag: str) -> Iterator[ElementTree.Element]:
    with archive.open(part) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _extent(rows: Iterator[ElementTree.Element], shared_lengths: list[int]) -> _Extent:
    """Measure one sheet. A row or a cell without a position follows the one before it."""
    cells = height = width = characters = row_number = 0
    for row in rows:
        row_number, column = int(row.get("r", row_number + 1)), 0
        for cell in row:
            column += 1
            if place := _CELL_NAME.fullmatch(cell.get("r", "").upper()):
                column, row_number = _column_number(place[1]), int(place[2])
            if len(cell):  # a cell that has only a style has no value inside it
                cells, height, width = cells + 1, max(height, row_number), max(width, column)
            if cell.get("t") == "s" and (shared := cell.findtext("{*}v")):
                characters += shared_lengths[int(shared)]
    return _Extent(cells, height, width, characters)


def _column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
