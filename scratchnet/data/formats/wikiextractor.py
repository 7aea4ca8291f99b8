"""WikiExtractor's articles. Each is a passage under its title, and its id is the page's.

An article that is too long for one passage goes on in further ones: `12`, `12#2` and so on.
"""

import html
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from scratchnet.data.files.cells import as_text
from scratchnet.data.files.reading import (
    MAX_RECORD,
    MAX_TEXT,
    binary_format,
    read_lines,
    read_start,
    too_large,
)
from scratchnet.messages import ScratchnetError

_OPENING = re.compile(r'<doc id="(?P<id>[^"]+)"(?: (?:url|revid)="[^"]*")* title="(?P<title>.*)">')


def read_passages(path: Path, encoding: str) -> Iterator[tuple[str, str]] | None:
    is_articles = not binary_format(path) and _OPENING.match(read_start(path).lstrip())
    return _articles(path, encoding) if is_articles else None


def _articles(path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    lines = enumerate(map(str.strip, read_lines(path, encoding)), 1)
    for number, line in lines:
        if not line:
            continue
        if not (opening := _OPENING.fullmatch(line)):
            raise ScratchnetError(f"{path}, line {number}: expected `<doc`. Extract it again.")
        place, title = f"line {number}", html.unescape(opening["title"])
        body = _body(lines, f"{path}, {place}")
        paragraphs = body if body[:1] == [title] else [title, *body]
        text, room = " ".join(paragraphs[1:]), max(MAX_TEXT - len(title) - 1, 1)
        for part, piece in enumerate([text] if len(text) <= room else textwrap.wrap(text, room), 1):
            id = opening["id"] if part == 1 else f"{opening['id']}#{part}"
            yield id, as_text(f"{title}\n{piece}", path, place, "article")


def _body(lines: Iterator[tuple[int, str]], where: str) -> list[str]:
    """The paragraphs up to the end of the article."""
    paragraphs: list[str] = []
    size = 0
    for _, line in lines:
        if line == "</doc>":
            return paragraphs
        if (size := size + len(line)) > MAX_RECORD:
            raise too_large(where)
        if _OPENING.fullmatch(line):
            break
        if line:
            paragraphs.append(html.unescape(line))
    raise ScratchnetError(f"{where}: the article is cut off before `</doc>`. Extract it again.")
