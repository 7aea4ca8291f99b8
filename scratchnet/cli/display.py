"""Printing. Text from claims and passages can't act on the terminal."""

import json
import re
import sys
from collections.abc import Container, Iterable, Sequence
from typing import Any

from scratchnet.data.records import Evidence
from scratchnet.settings import Settings, describe
from scratchnet.text.stems import Analyzer

_WORD = re.compile(r"\w(?:\S*\w)?")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    """On one line, with escape codes and direction overrides spelled out."""
    return _CONTROL.sub(lambda m: " " if m[0] in "\n\t" else ascii(m[0])[1:-1], text)


def say(*lines: str) -> None:
    print("\n".join(map(safe, lines)))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, default=vars))


def print_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else safe(str(cell)) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_settings(config: Settings, without: Container[str] = ()) -> None:
    say("", "Config keys, each set with --KEY VALUE:")
    for key, value, doc in describe(config):
        if key not in without:
            say(f"  --{key} {value!r}", f"      {doc}")


def print_passages(passages: Sequence[Evidence], claim: str, analyzer: Analyzer) -> None:
    """Words that match the claim are bold on a terminal, and between asterisks elsewhere."""
    keywords = set(analyzer.keywords(claim))
    before, after = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else "**"

    def mark(word: re.Match[str]) -> str:
        matched = not keywords.isdisjoint(analyzer.keywords(word[0]))
        return before + word[0] + after if matched else word[0]

    for rank, passage in enumerate(passages, 1):
        stance = f", {passage.stance}" if passage.stance else ""
        head = safe(f"{rank}. [{passage.id}] (score {passage.score:.2f}{stance})")
        print(head, _WORD.sub(mark, safe(passage.text)))
