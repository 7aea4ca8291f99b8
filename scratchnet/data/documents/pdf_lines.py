"""A PDF's lines of text, page by page, without running headers and page numbers."""

import bisect
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from pdfminer.layout import LTChar, LTCurve, LTFigure, LTPage, LTTextBox, LTTextLine

from scratchnet.data.documents.blocks import ends_sentence, one_line, superscript

T = TypeVar("T")
_HEIGHT = attrgetter("y0")
_THIN = 2  # points; some programs draw a line as a flat rectangle
_MARGIN = 0.12  # of a page's height, at its top and its bottom; twice that for its outermost line
_LIST_NUMBERS = re.compile(r"(?:\d{1,2}[.)]\s+)+")
_LIGATURES = str.maketrans(
    dict(zip("\ufb00\ufb01\ufb02\ufb03\ufb04", ["ff", "fi", "fl", "ffi", "ffl"], strict=True))
)
# TeX sets an accent before its letter.
_ACCENTS = {"\u00b4": "\u0301", "\u00a8": "\u0308", "\u02c6": "\u0302", "\u02dc": "\u0303"}
_LOOSE_ACCENT = re.compile(f"([{''.join(_ACCENTS)}])([aeiounAEIOU])")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?(?:\d{1,3}|[ivx]{1,5})(?: ?(?:of|/) ?\d+)?\W*", re.I)


class Line(NamedTuple):
    text: str
    page: int
    box: int  # lines of one box stand right under one another
    left: float
    right: float
    baseline: int
    size: float
    is_bold: bool
    in_margin: bool
    struck: int  # stretches of its text that a line is drawn through, and that `text` is without


def lines_of(page: LTPage, number: int) -> Iterator[Line]:
    boxes = [box for box in _all(page, LTTextBox) if not _LIST_NUMBERS.fullmatch(box.get_text())]
    strokes = sorted((one for one in _all(page, LTCurve) if one.height < _THIN), key=_HEIGHT)
    heights = [line.y0 for box in boxes for line in box]
    for box, lines in enumerate(boxes):
        for line in lines:
            letters = [one for one in line if isinstance(one, LTChar) and one.get_text().strip()]
            if not letters:
                continue
            [(size, _)] = Counter(round(one.size, 1) for one in letters).most_common(1)
            floor = min(one.y0 for one in letters if round(one.size, 1) == size)
            is_bold = all(re.search("bold|black|cmbx", one.fontname, re.I) for one in letters)
            edge = min(line.y0, page.height - line.y1) / page.height
            is_outermost = min(line.y0 - min(heights), max(heights) - line.y0) < size / 2
            is_near_edge = edge < _MARGIN * (2 if is_outermost else 1) and len(lines) <= 2
            # The body's first line may be as near, but has the next one right under it.
            in_margin = is_near_edge and not any(
                size / 2 < abs(other.y0 - line.y0) < 1.7 * size
                for others in boxes
                if others is not lines
                for other in others
            )
            place = line.x0, line.x1, round(floor)
            through = _strokes_through(line, size, floor, strokes)
            text = _text([one for one in line if not _is_under(one, through)], size, floor)
            yield Line(text, number, box, *place, size, is_bold, in_margin, len(through))


def _all(container: Iterable[Any], kind: type[T]) -> Iterator[T]:
    for item in container:
        if isinstance(item, kind):
            yield item
        elif isinstance(item, LTFigure):
            yield from _all(item, kind)


def _strokes_through(
    line: LTTextLine, size: float, floor: float, strokes: Sequence[LTCurve]
) -> list[LTCurve]:
    """Those at the height of its small letters. A chart's or a table's lines reach past it."""
    low, high = (bisect.bisect(strokes, floor + share * size, key=_HEIGHT) for share in (0.3, 0.7))
    within = (
        one
        for one in strokes[low:high]
        if line.x0 - size / 2 < one.x0 < one.x1 < line.x1 + size / 2
    )
    letters = [one for one in line if one.get_text().strip()] if low < high else []
    return [one for one in within if any(_is_under(letter, [one]) for letter in letters)]


def _is_under(letter: Any, strokes: Sequence[LTCurve]) -> bool:
    return isinstance(letter, LTChar) and any(
        one.x0 < letter.x0 + letter.width / 4 and letter.x1 - letter.width / 4 < one.x1
        for one in strokes
    )


def _text(line: Iterable[Any], size: float, floor: float) -> str:
    def is_raised(one: Any) -> bool:
        return isinstance(one, LTChar) and one.size < 0.9 * size and one.y0 > floor + 0.2 * size

    text = ""
    for raised, run in groupby(line, is_raised):
        part = "".join(one.get_text() for one in run)
        if raised:  # at a line's start it is a footnote's number
            part = superscript(text, part.strip()) + ("" if text else " ")
        text += part
    text = _LOOSE_ACCENT.sub(lambda found: found[2] + _ACCENTS[found[1]], text)
    return one_line(unicodedata.normalize("NFC", text).translate(_LIGATURES))


def running_lines(lines: Sequence[Line]) -> set[Line]:
    """Page numbers, and the lines of a margin that stand at the same height on another page."""
    alike: dict[tuple[Any, ...], set[Line]] = defaultdict(set)
    found, outer = set(), [line for line in lines if line.in_margin]
    beside = Counter((line.page, line.baseline) for line in outer)
    in_box = Counter((line.page, line.box) for line in lines)
    for line in outer:
        is_alone = beside[line.page, line.baseline] == in_box[line.page, line.box] == 1
        if is_alone and _PAGE_NUMBER.fullmatch(line.text):
            found.add(line)
        alike[line.baseline, line.text].add(line)
        for number in re.finditer(r"\d{1,6}", "" if ends_sentence(line.text) else line.text):
            before, after = line.text[: number.start()], line.text[number.end() :]
            alike[line.baseline, before, int(number[0]) - line.page, after].add(line)
    for group in alike.values():
        if len({line.page for line in group}) > 1:
            first = min(group, key=lambda line: line.page)
            found |= group - {first} if ends_sentence(first.text) else group  # it may be a fact
    return found
