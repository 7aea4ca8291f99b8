"""What every format is read into: blocks of text in reading order, and what was left out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

LONGEST_HEADING = 200  # characters; a longer one is a paragraph in a heading's style
LOWEST_LEVEL = 7  # of a heading that is only bold, or stands alone
FORMULA = "[formula]"
STRUCK = "struck-out text"
# Unlike navigation or struck text, these may hold facts, so their loss is warned of.
FORMULAS, UNREADABLE = "formulas", "parts that can't be read"
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f\u0964][\"'\u2019\u201d)\]]{0,2}$")
_STATES = re.compile(
    r"""\b(?:is|are|was|were|has|have|had|do|does|did|will|can|cannot|must|shall|should
        |not|no|never)\b
    | n['\u2019]t\b | \s\w{3,}ed\b | :\s*\w""",
    re.VERBOSE | re.IGNORECASE,
)
_EXPONENT = re.compile(r"[-+\u2212\u2013]?[\w.]{1,6}[-+]?|[-+]")
_ENDING = re.compile(r"st|nd|rd|th|e|er|re|me|\u00e8me|o|a")  # of an ordinal number


class Block(NamedTuple):
    """A paragraph, a heading, a table's row, or the row that names a table's columns.

    A line break in `text` advances `line`, or in a PDF `page`. `context` is what a table says of it
    elsewhere, such as the name of its column.
    """

    text: str
    line: int | None = None
    page: int | None = None
    kind: Literal["paragraph", "heading", "row", "columns"] = "paragraph"
    level: int = 0  # of a heading, from 1
    is_bold: bool = False
    context: tuple[str, ...] = ()


@dataclass
class Document:
    blocks: list[Block]
    title: str = ""
    left_out: Counter[str] = field(default_factory=Counter)  # how many of each kind


def one_line(text: str) -> str:
    return " ".join(text.split())


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text.rstrip()[-3:]))


def superscript(before: str, raised: str) -> str:
    """Raised text as plain text: 10^6 and 1st. After a full stop it is a note's mark, and goes."""
    if re.fullmatch(r"\[.*\]|\W*", raised) and raised not in ("+", "-"):
        return " "
    if not before[-1:].strip():  # a fraction, or an isotope
        return raised
    if not before[-1:].isalnum() and before[-1:] != ")":
        return " " if re.fullmatch(r"[\d\W]*|\w", raised) and before[-1] != "(" else raised
    if before[-1:].isdigit() and _ENDING.fullmatch(raised):
        return raised
    return f"^{raised}" if _EXPONENT.fullmatch(raised) else f"^({raised})"


def could_be_title(text: str) -> bool:
    """For a line that only looks like a heading. One that states something must stay a passage."""
    return len(text) <= 80 and not ends_sentence(text) and not _STATES.search(text.strip())


def with_bold_headings(blocks: Sequence[Block]) -> Iterator[Block]:
    """People make a heading by setting a short line in bold, above text that is not."""
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        is_title = block.is_bold and could_be_title(block.text)
        if is_title and block.kind == "paragraph" and after and _is_plain(after):
            block = block._replace(kind="heading", level=LOWEST_LEVEL)
        yield block


def _is_plain(block: Block) -> bool:
    if block.kind == "paragraph":
        return not block.is_bold and not block.text.lstrip()[:1].islower()
    return block.kind != "heading"
