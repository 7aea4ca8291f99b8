"""Printing. Text from claims and passages can't act on the terminal."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from scratchnet.config.section import Described
from scratchnet.data.files.manifests import json_text
from scratchnet.data.records import Evidence
from scratchnet.messages import spelled_out
from scratchnet.retrieval.searcher import matched_words
from scratchnet.text.stems import Tokenizer


def safe(text: str) -> str:
    """On one line, with escape codes and direction overrides spelled out."""
    return spelled_out(text).replace("\n", " ").replace("\t", " ")


def say(*lines: str) -> None:
    print("\n".join(map(safe, lines)))


def print_json(value: Any) -> None:
    print(json_text(value, indent=1))


def print_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else safe(str(cell)) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_keys(keys: Iterable[Described]) -> None:
    say("", "Config keys, each set with --KEY VALUE:")
    for key, value, doc in keys:
        say(f"  --{key} {value!r}", f"      {doc}")


def print_passages(passages: Sequence[Evidence], claim: str, tokenizer: Tokenizer) -> None:
    """Words that match the claim are bold on a terminal, and between asterisks elsewhere."""
    before, after = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else ("*", "*")
    for rank, passage in enumerate(passages, 1):
        score = None if passage.score is None else f"score {passage.score:.2f}"
        notes = ", ".join(filter(None, [score, passage.stance]))
        head = safe(f"{rank}. [{passage.id}]" + (f" ({notes})" if notes else ""))
        pieces = matched_words(safe(passage.text), claim, tokenizer)
        print(head, "".join(before + text + after if hit else text for text, hit in pieces))
        if passage.source:
            say(f"   From {passage.source}")


def print_overlap(found: Mapping[str, Any]) -> None:
    say(f"Claims with a near duplicate in training: {found['near_twins']:,}.")
    groups = {"Gold was training gold": found["known_gold"], "Other gold": found["new_gold"]}
    titles = {
        "claims": "Claims",
        "top_1": "Top-1",
        "first_stage_top_1": "Top-1 without a ranker",
        "evidence_f": "F",
        "fever_score": "FEVER score",
        "abstract_label_only_f1": "Abstract F1",
    }
    keys = [key for key in titles if any(key in group for group in groups.values())]
    rows = [[name, *(group.get(key, "") for key in keys)] for name, group in groups.items()]
    print_table([["", *(titles[key] for key in keys)], *rows])
