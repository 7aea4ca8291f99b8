"""Claims with their passages, from a DataFrame or a list of pairs. Every row is kept, in order."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import EVIDENCE, ID, LABEL, TEXT
from scratchnet.data.files.columns import matched
from scratchnet.data.files.records import as_frame
from scratchnet.data.records import Claim, Passage
from scratchnet.messages import ScratchnetError, some

_MISSING = ("None", "nan", "<NA>")  # as Python, NumPy and pandas print it
_SHAPE = "Give a DataFrame with the columns claim and evidence, or a list of (claim, evidence)."


def read_pairs(rows: Any, config: DataConfig) -> list[Claim]:
    """A row's evidence is a text, a list of texts, or missing."""
    if frame := as_frame(rows):
        claim, evidence = _columns(list(map(str, getattr(rows, "column_names", rows))), config)
        rows = [
            (row[claim], [text for name in evidence for text in _listed(row[name])])
            for row in frame.records
        ]
    elif isinstance(rows, str) or not isinstance(rows, Sequence | np.ndarray):
        raise ScratchnetError(f"The rows can't be a {type(rows).__name__}. {_SHAPE}")
    if not len(rows):
        raise ScratchnetError(f"There are no rows. {_SHAPE}")
    return [_claim(number, row) for number, row in enumerate(rows)]


def _columns(names: list[str], config: DataConfig) -> tuple[str, list[str]]:
    """The claims' column and the evidence's. Two columns of unknown names are taken in order."""
    asked = [name.strip() for name in config.evidence_column.split(",")]
    wanted = {f"evidence {n}": EVIDENCE.named(name) for n, name in enumerate(asked)}
    wanted["claim"] = TEXT.named(config.claim_column)
    found = matched(names, wanted | {"label": LABEL, "id": ID})
    if len(names) == 2 and not (config.claim_column or config.evidence_column):
        if found.keys() == {"claim"} and "claim" not in names[found["claim"]].lower():
            found = {}  # beside an unknown name, a "text" may as well be the evidence
        unused = [place for place in (0, 1) if place not in found.values()]
        found |= zip(
            [role for role in ("claim", "evidence 0") if role not in found], unused, strict=False
        )
    if not config.evidence_column:  # `evidence2` counts beside `evidence` too
        others = [name if place not in found.values() else "" for place, name in enumerate(names)]
        found |= matched(others, {"evidence too": replace(EVIDENCE, names=("evidence",))})
    evidence = [names[place] for role, place in found.items() if role.startswith("evidence")]
    if "claim" not in found or len(evidence) < len(asked):
        raise ScratchnetError(
            f"The claims or their evidence can't be found among the columns {some(names)}. Rename "
            "them to claim and evidence, or set data.claim_column and data.evidence_column."
        )
    return names[found["claim"]], evidence


def _claim(number: int, row: Any) -> Claim:
    if (
        not isinstance(row, tuple | list | np.ndarray) or len(row) != 2
    ):  # a third cell may be the label
        raise ScratchnetError(f"Row {number} is not a pair, but {row!r:.40}. {_SHAPE}")
    text, evidence = row
    if not (isinstance(text, str) and text.strip()):
        raise ScratchnetError(f"Row {number}: the claim must be a text, and not {text!r:.40}.")
    texts = [one for one in _listed(evidence) if isinstance(one, str) or str(one) not in _MISSING]
    if wrong := [one for one in texts if not isinstance(one, str)]:
        raise ScratchnetError(f"Row {number}: the evidence must be texts, not {wrong[0]!r:.40}.")
    passages = {_id_of(one): str(one).strip() for one in texts if one.strip()}
    given = tuple(map(Passage._make, passages.items()))
    return Claim(f"row {number}", str(text).strip(), None, tuple(passages), passages=given)


def _listed(cell: Any) -> Iterable[Any]:
    return cell if isinstance(cell, tuple | list | np.ndarray) else [cell]


def _id_of(text: str) -> str:
    """Equal passages share an id, so that their rows stay on one side of a split."""
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]
