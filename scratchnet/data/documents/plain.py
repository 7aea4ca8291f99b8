"""Plain text, in which a heading shows only by its form."""

import re
from pathlib import Path

from scratchnet.data.documents.blocks import (
    LOWEST_LEVEL,
    Block,
    Document,
    could_be_title,
    ends_sentence,
)
from scratchnet.data.files.reading import MAX_RECORD, read_text
from scratchnet.data.sentences import paragraphs

_UNDERLINE = re.compile(r"\s*(={3,}|-{3,})\s*")


def read_plain(path: Path, encoding: str, language: str) -> Document:
    text = read_text(path, "Split it.", MAX_RECORD, encoding)
    lines, found = ["", *text.splitlines(), ""], paragraphs(text)  # lines count from 1
    blocks: list[Block] = []
    for (line, paragraph), (_, after) in zip(found, [*found[1:], (0, "")], strict=False):
        level = 0
        if after and not lines[line - 1].strip() and could_be_title(paragraph):
            if underline := _UNDERLINE.fullmatch(lines[line + 1]):
                level = 1 if "=" in underline[1] else 2
            elif (
                paragraph == lines[line].strip()
                and ends_sentence(after)
                and _is_title(paragraph, lines[line + 1])
            ):
                level = 1 if not blocks else LOWEST_LEVEL
        blocks.append(Block(paragraph, line, None, "heading" if level else "paragraph", level))
    return Document(blocks)


def _is_title(text: str, next_line: str) -> bool:
    """A short note such as "Open until 5" is a fact, so a title has no number after its start."""
    words = text.lstrip("0123456789.# ").split()
    is_capitalised = all(word[0].isupper() for word in words if len(word) > 3)
    has_number = any(character.isdigit() for word in words for character in word)
    stands_alone = len(words) <= 4 and not next_line.strip()
    return bool(words) and not has_number and (is_capitalised or stands_alone)
