"""Cut a document into the sentences that a person would see in it."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from scratchnet.text.stems import LANGUAGES

_BULLET = re.compile(r"[-*\u2022\u25aa\u25cf\u25e6\uf0b7](?:\s+|$)")
_SPEAKER = re.compile(r"[A-Z][A-Z.'-]+(?: [A-Z][A-Z.'-]*){0,3}:(?:\s+|$)")
_FULL_LINE = 60  # a line this long was broken by wrapping, and a shorter one by its writer
_NARROW_LINE = 24  # unless it is at least this long, and fills a column of prose
_RULE = re.compile(r"[-=_*~]{3,}")
_OPEN_ENDS = frozenset(
    """
    a an the that which whose whether if because although than and or nor but of at by for with
    into from in to as is are was were has have had not no never
    """.split()  # noqa: SIM905
)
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


def document_sentences(text: str, language: str = "english") -> list[str]:
    """The claims of an article, in order, without bullets and speakers' names ("HOST:")."""
    found = []
    for _, paragraph in paragraphs(text):
        said = paragraph[speaker.end() :] if (speaker := _SPEAKER.match(paragraph)) else paragraph
        found += [sentence for _, sentence in sentences_of(said, language)]
    return [sentence for sentence in found if any(map(str.isalpha, sentence))]


def sentences_of(paragraph: str, language: str) -> Iterator[tuple[int, str]]:
    """Each with the number of line breaks before it. A bare number joins its neighbour."""
    from sentencex import segment

    # It never cuts between two quotation marks, so it must not see those that are apostrophes or
    # inches, as in "the '90s" and "the farmers' union".
    one_line = re.sub(r"\s", " ", paragraph)
    masked = _QUOTE_MARKS.sub(lambda found: found["speech"] or _NO_QUOTE, one_line)
    spans: list[tuple[int, int]] = []
    stop, lacks_letters = 0, False
    for piece in filter(None, map(str.strip, segment(LANGUAGES[language], masked))):
        start = masked.index(piece, stop)
        stop, has_letters = start + len(piece), any(map(str.isalpha, piece))
        if has_letters or any(map(str.isdigit, piece)):
            joins = bool(spans) and (lacks_letters or not has_letters)
            spans.append((spans.pop()[0] if joins else start, stop))
            lacks_letters = not has_letters and (lacks_letters or not joins)
    before = line_breaks = 0
    for start, stop in spans:
        before, line_breaks = start, line_breaks + paragraph.count("\n", before, start)
        yield line_breaks, " ".join(paragraph[start:stop].split())


def bullet_of(line: str, before: str) -> re.Match[str] | None:
    """A dash before a number, within a sentence, is its sign."""
    is_sign = re.match(r"- \d", line) and asks_for_more(before)
    return None if is_sign else _BULLET.match(line)


def asks_for_more(line: str) -> bool:
    """Whether it ends as no sentence or title does: in a comma, a hyphen or a word like "that"."""
    return line.endswith((",", "-")) or line.rpartition(" ")[2] in _OPEN_ENDS


def paragraphs(text: str) -> list[tuple[int, str]]:
    """Each with the number of its first line. Hard-wrapped lines stay in one paragraph."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    lines = ["" if _RULE.fullmatch(line) else line for line in lines]
    # Where much of the text is in lines far longer than a page is wide, nothing was wrapped.
    long = [line for line in lines if line.rfind(" ") > 2 * _FULL_LINE]
    wrapped = 4 * sum(map(len, long)) <= sum(map(len, lines))
    found: list[tuple[int, list[str]]] = []
    for has_text, run in itertools.groupby(enumerate(lines, 1), lambda line: bool(line[1])):
        numbered, before = list(run) if has_text else [], ""
        width = _column_width([line for _, line in numbered])
        for number, line in numbered:
            bullet = bullet_of(line, before)
            did_not_fit = len(before) + 1 + len(line.partition(" ")[0]) > 0.85 * width
            is_full = wrapped and (len(before) >= _FULL_LINE or did_not_fit)
            goes_on = line[:1].islower() or asks_for_more(before) or is_full
            if bullet or _SPEAKER.match(line) or not before or not goes_on:
                found.append((number, []))
            found[-1][1].append(line[bullet.end() if bullet else 0 :])
            before = line
    return [(number, "\n".join(parts)) for number, parts in found]


def _column_width(lines: Sequence[str]) -> float:
    """Of lines between two empty ones. Infinite, unless they end as prose does."""
    width = max(map(len, lines), default=0)
    is_prose = width >= _NARROW_LINE and lines[-1].rstrip("\"')").endswith((".", "!", "?"))
    return width if is_prose else math.inf
