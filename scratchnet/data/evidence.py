"""The evidence field of a claim, in each shape that data sets give it."""

import ast
import contextlib
import hashlib
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.data import labels
from scratchnet.data.records import Passage
from scratchnet.data.tables import as_id, as_text
from scratchnet.errors import ScratchnetError

_ID_LIKE = re.compile(r"[\w.:-]*\d[\w.:-]*", re.ASCII)
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Gold(NamedTuple):
    ids: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()  # every text in the row, gold or not
    label: str = ""  # where the evidence itself implies one
    stances: tuple[str, ...] = ()  # of the passages, where each has a label


def holds_ids(rows: Sequence[dict[str, Any]]) -> bool:
    """Whether a file's evidence is ids or texts. `evidences` is ids, unless it is plainly prose."""
    items = [str(item) for row in rows for item in _as_list(_value(row)) if item]
    pieces = [piece.strip() for item in items for piece in re.split(r"[;,]", item)]
    if any("evidence" in row for row in rows):
        return all(_ID_LIKE.fullmatch(piece) for piece in pieces)
    return not any(len(p.split()) > 3 and not re.search(r":\d+$", p) for p in pieces)


def _value(row: dict[str, Any]) -> Any:
    return row.get("evidence", row.get("evidence_ids"))


def read_gold(row: dict[str, Any], label: str, path: Path, place: str, *, ids: bool) -> Gold:
    value = _value(row)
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
    if ids:
        return Gold(tuple(dict.fromkeys(read_ids(value, path, place))))
    return _from_texts([as_text(item, path, place, "evidence") for item in _as_list(value)])


def _from_texts(texts: list[str]) -> Gold:
    passages = {_name_of(text): text for text in texts if text}
    return Gold(tuple(passages), tuple(map(Passage._make, passages.items())))


def _name_of(text: str) -> str:
    """An id from the text, so that it means the same in every file, however that was typed."""
    plain = " ".join(unicodedata.normalize("NFKC", text).translate(_STRAIGHT).split())
    return f"passage-{hashlib.sha256(plain.encode()).hexdigest()[:16]}"


def read_ids(value: Any, path: Path, place: str) -> list[str]:
    """Passage ids from a list, or from a cell that separates them with `;` or `,`."""
    items = _as_list(value)
    if isinstance(value, str) and items == [value]:
        items = re.split(r"[;,]", value)
    return [id for item in items if (id := as_id(item, path, place))]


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


def _stance(label: str) -> str:
    if (stance := labels.identity(label)) not in labels.LABELS:
        raise KeyError(f"unknown label {label}")
    return stance


def _scifact(abstracts: dict[str, Any]) -> Gold:
    stances = [_stance(part["label"]) for parts in abstracts.values() for part in parts]
    return Gold(tuple(abstracts), label=labels.overall(stances))


def _climate_fever(sentences: list[dict[str, Any]], label: str, path: Path, place: str) -> Gold:
    """Gold is what takes a side, or all five sentences where nothing does, as in the course."""
    passages = tuple(
        Passage(
            as_id(s["evidence_id"], path, place),
            as_text(s["evidence"], path, place, "evidence"),
        )
        for s in sentences
    )
    stances = tuple(_stance(s["evidence_label"]) for s in sentences)
    takes_side = [stance != labels.NOT_ENOUGH_INFO for stance in stances]
    keep_all = labels.identity(label) == labels.NOT_ENOUGH_INFO or not any(takes_side)
    gold = [p.id for p, side in zip(passages, takes_side, strict=True) if side or keep_all]
    return Gold(tuple(dict.fromkeys(gold)), passages, stances=stances)
