"""The evidence field of a claim, in each shape that data sets give it."""

import ast
import contextlib
import hashlib
import json
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.data import labels
from scratchnet.data.records import Passage
from scratchnet.data.tables import as_text
from scratchnet.errors import ScratchnetError


class Gold(NamedTuple):
    ids: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()  # every text in the row, gold or not
    label: str = ""  # where the evidence itself implies one


def read_gold(row: dict[str, Any], label: str, path: Path, place: str) -> Gold:
    value = row.get("evidence", row.get("evidence_ids"))
    try:
        if isinstance(value, dict):
            return _scifact(value)
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return _climate_fever(value, label, path, place)
    except (KeyError, TypeError, AttributeError) as error:
        raise ScratchnetError(
            f"{path}, {place}: the evidence is neither texts nor ids, nor in SciFact's or "
            f"CLIMATE-FEVER's form ({type(error).__name__}: {error}). See docs/data.md."
        ) from None
    if "evidence" not in row:
        return Gold(tuple(dict.fromkeys(read_ids(value, path, place))))
    return from_texts([as_text(item, path, place, "evidence") for item in _as_list(value)])


def from_texts(texts: list[str]) -> Gold:
    """Passages named after their text, so that an id means the same in every file."""
    ids = {
        text: f"passage-{hashlib.sha256(text.encode()).hexdigest()[:16]}" for text in texts if text
    }
    return Gold(tuple(ids.values()), tuple(Passage(id, text) for text, id in ids.items()))


def read_ids(value: Any, path: Path, place: str) -> list[str]:
    """Passage ids from a list, or from a cell that separates them with `;` or `,`."""
    items = _as_list(value)
    if isinstance(value, str) and items == [value]:
        items = re.split(r"[;,]", value)
    return [id for item in items if (id := as_text(item, path, place, "passage id"))]


def _as_list(value: Any) -> list[Any]:
    """A cell holds a list as JSON, or as pandas prints it."""
    if isinstance(value, str) and re.match(r"""\s*\[\s*(["'\d]|\]\s*$)""", value):
        for parse in (json.loads, ast.literal_eval):
            failures = contextlib.suppress(
                ValueError, SyntaxError, MemoryError, RecursionError, TypeError
            )
            with failures, warnings.catch_warnings(action="ignore"):
                if isinstance(parsed := parse(value.strip()), list):
                    return parsed
    return value if isinstance(value, list) else [value]


def _scifact(abstracts: dict[str, Any]) -> Gold:
    stances = [labels.identity(part["label"]) for parts in abstracts.values() for part in parts]
    return Gold(tuple(abstracts), label=labels.overall(stances))


def _climate_fever(sentences: list[dict[str, Any]], label: str, path: Path, place: str) -> Gold:
    """Gold is what takes a side, or all five sentences where nothing does, as in the course."""
    passages = tuple(
        Passage(
            as_text(s["evidence_id"], path, place, "id"),
            as_text(s["evidence"], path, place, "evidence"),
        )
        for s in sentences
    )
    takes_side = [labels.identity(s["evidence_label"]) != labels.NOT_ENOUGH_INFO for s in sentences]
    keep_all = labels.identity(label) == labels.NOT_ENOUGH_INFO or not any(takes_side)
    gold = [p.id for p, side in zip(passages, takes_side, strict=True) if side or keep_all]
    return Gold(tuple(dict.fromkeys(gold)), passages)
