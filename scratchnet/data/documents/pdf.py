"""A PDF says only where its letters stand, so paragraphs, headings and tables are inferred."""

import functools
import itertools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pdfminer.high_level import extract_pages
from pdfminer.layout import LAParams
from pdfminer.pdfdocument import PDFDocument
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import resolve1
from pdfminer.utils import decode_text

from scratchnet.data.documents.blocks import (
    LONGEST_HEADING,
    STRUCK,
    UNREADABLE,
    Block,
    Document,
    ends_sentence,
    with_bold_headings,
)
from scratchnet.data.documents.pdf_lines import Line, lines_of, running_lines
from scratchnet.data.documents.tables import Cell, table_blocks
from scratchnet.data.sentences import asks_for_more, bullet_of
from scratchnet.text.stems import LANGUAGES

_LARGER = 1.15  # times the size of the body, from which a line is a heading
_CELL_WORDS = 3  # the lines of a table's column have at most so many, on average
_BROKEN_WORD = re.compile(r"\b([^\W\d_]{1,40})[-\u00ad\u2010]\0(\n*)([^\W\d_]+)")
_UNKNOWN_LETTERS = re.compile(r"(?:\(cid:\d+\))+")
_NUMBERED = re.compile(r"\d{1,2}[.)] ")
_LOOK_BACK = 8  # blocks, such as footnotes and captions, that may stand within a sentence


def read_pdf(path: Path, encoding: str, language: str) -> Document:
    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it notes every flaw that it mends
    layouts = extract_pages(path, laparams=LAParams(all_texts=True))
    pages = [list(lines_of(page, number)) for number, page in enumerate(layouts, 1)]
    running = running_lines(list(itertools.chain(*pages)))
    sizes = Counter[float]()
    for line in itertools.chain(*pages):
        sizes[line.size] += len(line.text)
    flow = _Flow(body_size=max(sizes, key=sizes.__getitem__, default=0))
    for lines in pages:
        flow.add_page([line for line in lines if line.text and line not in running])

    blocks, unknown = flow.blocks(), 0
    mend = _word_mender(" ".join(block.text for block in blocks), language)
    for number, block in enumerate(blocks):
        text, count = _UNKNOWN_LETTERS.subn("\ufffd", _BROKEN_WORD.sub(mend, block.text))
        blocks[number], unknown = block._replace(text=text.replace("\0", " ")), unknown + count
    left_out = {"running headers and page numbers": len(running), UNREADABLE: unknown}
    left_out[STRUCK] = sum(line.struck for line in itertools.chain(*pages))
    left_out["pages without text"] = pages.count([])
    return Document(list(with_bold_headings(blocks)), _title(path), Counter(left_out))


class _Flow:
    """Joins lines into paragraphs, over the ends of columns and pages."""

    def __init__(self, body_size: float) -> None:
        self.body_size = body_size
        self._items: list[list[Line] | Block] = []  # a paragraph's lines, or a table's row

    def add_page(self, lines: Sequence[Line]) -> None:
        boxes = [list(box) for _, box in itertools.groupby(lines, lambda line: line.box)]
        tables = _tables(boxes)
        in_tables = {line for rows in tables.values() for row in rows for line in row}
        for box in boxes:
            before = None
            for line in box:
                if line in tables:
                    cells = [[Cell([_block([one])]) for one in row] for row in tables[line]]
                    self._items += table_blocks(
                        cells, trust_first=False
                    )  # it may go on from another page
                if line not in in_tables:
                    self._add(line, before)
                before = None if line in in_tables else line

    def _add(self, line: Line, above: Line | None) -> None:
        paragraphs = (
            item for item in self._items[: -_LOOK_BACK - 1 : -1] if isinstance(item, list)
        )
        alike = next((one for one in paragraphs if abs(one[-1].size - line.size) < 0.3), None)
        before = alike[-1].text if alike else ""
        if _NUMBERED.match(line.text) and alike and _NUMBERED.match(alike[0].text):
            self._items.append([line])
        elif bullet := bullet_of(line.text, before):
            self._items.append([line._replace(text=line.text[bullet.end() :])])
        elif alike and self._goes_on(alike, line, is_below=alike[-1][1:] == (above or ())[1:]):
            alike.append(line)
        else:
            self._items.append([line])

    def _goes_on(self, paragraph: list[Line], line: Line, *, is_below: bool) -> bool:
        last = paragraph[-1]
        is_asked = line.text[:1].islower() or asks_for_more(last.text)
        if is_below:
            return is_asked or last.is_bold == line.is_bold or len(paragraph) > 1
        if ends_sentence(last.text) or line.size >= _LARGER * self.body_size:
            return False
        words = " ".join(one.text for one in paragraph[-2:]).split()
        widest = max(one.right - one.left for one in [*paragraph[-3:], line])
        is_full = last.right - last.left > 0.8 * widest and len(words) >= 2 * _CELL_WORDS
        return is_asked or (is_full and last.is_bold == line.is_bold)

    def blocks(self) -> list[Block]:
        paragraphs = [item for item in self._items if isinstance(item, list)]
        sizes = sorted({round(lines[0].size) for lines in paragraphs}, reverse=True)
        blocks = []
        for item in self._items:
            block = _block(item) if isinstance(item, list) else item
            is_large = isinstance(item, list) and item[0].size >= _LARGER * self.body_size
            if is_large and len(block.text) <= LONGEST_HEADING and not block.text.endswith("."):
                level = min(sizes.index(round(item[0].size)) + 1, 6)  # type: ignore[union-attr]
                block = block._replace(kind="heading", level=level)
            blocks.append(block)
        return blocks


def _block(lines: Sequence[Line]) -> Block:
    """Each line ends in a NUL for now, so that a broken word can be told."""
    pieces = ("\0" + "\n" * (b.page - a.page) + b.text for a, b in itertools.pairwise(lines))
    is_bold = all(line.is_bold for line in lines)
    return Block(lines[0].text + "".join(pieces), page=lines[0].page, is_bold=is_bold)


def _tables(boxes: Sequence[Sequence[Line]]) -> dict[Line, list[list[Line]]]:
    """The rows of each table, by its first cell. pdfminer gives a table column by column."""
    by_height: dict[int, list[Line]] = defaultdict(list)
    for box in boxes:
        if sum(len(line.text.split()) for line in box) <= _CELL_WORDS * len(box):
            for line in box:
                by_height[line.baseline].append(line)
    rows = [sorted(by_height[y], key=lambda line: line.left) for y in sorted(by_height)[::-1]]
    return {table[0][0]: table for table in _runs(rows) if len(table) > 1}


def _runs(rows: Sequence[list[Line]]) -> Iterator[list[list[Line]]]:
    """Rows of equally many cells that stand close under one another."""
    run: list[list[Line]] = []
    for row in filter(lambda row: len(row) > 1, rows):
        if run and (
            len(row) != len(run[0]) or run[-1][0].baseline - row[0].baseline > 4 * row[0].size
        ):
            yield run
            run = []
        run.append(row)
    yield run


def _word_mender(text: str, language: str) -> Callable[[re.Match[str]], str]:
    """ "mu-seum" is joined, and "steam-driven" keeps its hyphen, as the document or a dictionary
    spells them elsewhere."""
    import simplemma

    spelled = set(re.findall(r"\w+(?:-\w+)?", text.lower()))

    @functools.cache
    def is_known(word: str) -> bool:
        try:
            return simplemma.is_known(word, LANGUAGES[language])
        except ValueError:  # it has no dictionary of this language
            return False

    def mend(broken: re.Match[str]) -> str:
        start, page_breaks, end = broken.groups()
        whole, hyphenated = start + end, f"{start}-{end}"
        is_compound = hyphenated.lower() in spelled or (end[0].isupper() and not start.isupper())
        if not is_compound and whole.lower() not in spelled and not is_known(whole):
            is_compound = min(len(start), len(end)) > 2 and is_known(start) and is_known(end)
        return (hyphenated if is_compound else whole) + page_breaks

    return mend


def _title(path: Path) -> str:
    with path.open("rb") as file:
        titles = [resolve1(info.get("Title")) for info in PDFDocument(PDFParser(file)).info]
    return next((decode_text(title) for title in titles if isinstance(title, bytes)), "")
