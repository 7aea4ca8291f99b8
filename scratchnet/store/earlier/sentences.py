"""How release 0.3.0 cut a document into sentences, which stored runs know by their numbers."""

import re
from collections.abc import Iterator

from scratchnet.text.stems import LANGUAGES

_SPEAKER_OR_BULLET = re.compile(r"(?:[A-Z][A-Z.'-]+(?: [A-Z][A-Z.'-]*){0,3}:|[-*\u2022])(?:\s+|$)")
_FULL_LINE = 60  # a line this long was broken by wrapping, and a shorter one by its writer
_QUOTE_MARKS = re.compile(
    r"""
      (?P<speech>
          (?<!\w) ['\u2018] (?=[A-Z]) (?:[^'\u2019]|['\u2019]\w){1,500}? [.,!?] ['\u2019]
        | (?<!\w) " [^"]{1,500} "
      )
    | ['\u2018\u2019]
    | (?<=\d) "
    """,
    re.VERBOSE,
)
_NO_QUOTE = "\u02bc"  # an apostrophe that counts as a letter


def sentences_of(paragraph: str, language: str) -> Iterator[tuple[int, str]]:
    """Each with the number of line breaks before it."""
    from sentencex import segment

    # It never cuts between two quotation marks, so it must not see those that are apostrophes or
    # inches, as in "the '90s" and "the farmers' union".
    one_line = re.sub(r"\s", " ", paragraph)
    masked = _QUOTE_MARKS.sub(lambda found: found["speech"] or _NO_QUOTE, one_line)
    start = line_breaks = 0
    for piece in filter(None, map(str.strip, segment(LANGUAGES[language], masked))):
        before, start = start, masked.index(piece, start)
        line_breaks += paragraph.count("\n", before, start)
        sentence = paragraph[start : start + len(piece)]
        if any(map(str.isalpha, sentence)):
            yield line_breaks, " ".join(sentence.split())
        start += len(piece)
        line_breaks += sentence.count("\n")


def paragraphs(text: str) -> list[tuple[int, str]]:
    """Each with the number of its first line. Hard-wrapped lines stay in one paragraph."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    # Where much of the text is in lines far longer than a page is wide, nothing was wrapped.
    long = [line for line in lines if line.rfind(" ") > 2 * _FULL_LINE]
    wrapped = 4 * sum(map(len, long)) <= sum(map(len, lines))
    found: list[tuple[int, list[str]]] = []
    before = ""
    for number, line in enumerate(lines, 1):
        opening = _SPEAKER_OR_BULLET.match(line)
        goes_on = line[:1].islower() or (wrapped and len(before) >= _FULL_LINE)
        if opening or not before or not goes_on:
            found.append((number, []))
        found[-1][1].append(line[opening.end() if opening else 0 :])
        before = line
    return [(number, "\n".join(parts)) for number, parts in found]
