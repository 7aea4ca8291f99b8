"""Does the verdict follow the evidence? Minimal pairs: one passage, a true and a false claim."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from scratchnet.checker import FactChecker
from scratchnet.config.data import DataConfig
from scratchnet.config.shipped import shipped
from scratchnet.data.claims import LABEL, TEXT
from scratchnet.data.files.cells import as_text
from scratchnet.data.files.columns import Column
from scratchnet.data.files.tables import has_columns, read_rows
from scratchnet.data.labels import NOT_ENOUGH_INFO, REFUTES, SUPPORTS, identity
from scratchnet.data.records import Claim, Passage, Prediction
from scratchnet.messages import ScratchnetError, some

_KIND = Column(("kind", "type", "category", "phenomenon"))
_PASSAGE = Column(("passage", "evidence", "premise", "context", "text"), required=True)
_IN_ONE_ROW = {
    "kind": _KIND,
    "passage": _PASSAGE,
    "supported": Column(
        ("supported", "true", "true_claim", "supports", "supported_claim"), required=True
    ),
    "refuted": Column(
        ("refuted", "false", "false_claim", "refutes", "refuted_claim"), required=True
    ),
}
_IN_TWO_ROWS = {
    "kind": _KIND,
    "passage": _PASSAGE,
    "claim": TEXT,
    "label": replace(LABEL, required=True),
}


class MinimalPair(NamedTuple):
    kind: str
    passage: str
    supported: str
    refuted: str


def read_minimal_pairs(path: Path | None = None, encoding: str = "") -> list[MinimalPair]:
    """The shipped set; or a table with a row for each pair, or for each claim."""
    path = path or shipped("data/minimal-pairs.jsonl")
    in_two_rows = has_columns(path, {role: _IN_TWO_ROWS[role] for role in ("claim", "label")})
    columns, rows = _IN_TWO_ROWS if in_two_rows else _IN_ONE_ROW, []
    for place, row in read_rows(path, columns, DataConfig(encoding=encoding).dialect):
        cells = {role: as_text(_joined(row.get(role)), path, place, role) for role in columns}
        cells["kind"] = cells["kind"] or "other"
        if empty := [role for role, text in cells.items() if not text]:
            raise ScratchnetError(f"{path}, {place}: the field {empty[0]} is empty. Fill it in.")
        rows.append(cells)
    if not rows:
        raise ScratchnetError(f"{path} holds no pairs. Add at least one.")
    return _paired(rows, path) if in_two_rows else [MinimalPair(**cells) for cells in rows]


def _joined(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def _paired(rows: Sequence[dict[str, str]], path: Path) -> list[MinimalPair]:
    """A passage's first supported claim goes with its first refuted one, and so on."""
    by_passage: dict[str, dict[str, list[dict[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        by_passage[row["passage"]][identity(row["label"])].append(row)
    pairs = []
    for passage, by_label in by_passage.items():
        if by_label.keys() != {SUPPORTS, REFUTES} or len(by_label[SUPPORTS]) != len(
            by_label[REFUTES]
        ):
            raise ScratchnetError(
                f"{path}: the passage {passage!r:.60} needs as many SUPPORTS as REFUTES, "
                "and no other label."
            )
        for true, false in zip(by_label[SUPPORTS], by_label[REFUTES], strict=True):
            pairs.append(MinimalPair(true["kind"], passage, true["claim"], false["claim"]))
    return pairs


def can_probe(checker: FactChecker) -> bool:
    return {SUPPORTS, REFUTES} <= set(map(identity, checker.labels))


def probe_run(checker: FactChecker, pairs: Sequence[MinimalPair]) -> dict[str, Any]:
    if not can_probe(checker):
        raise ScratchnetError(
            f"A probe needs the labels SUPPORTS and REFUTES, not {some(checker.labels)}."
        )

    def judge(claims: Sequence[Claim]) -> list[str]:
        return [str(prediction.label) for prediction in checker.predict(claims, evidence="given")]

    return probe_judge(judge, pairs)


def probe_shipped(checker: FactChecker) -> dict[str, Any]:
    """The minimal pairs; and, counted apart, the unsettling passages and the everyday claims."""
    found = probe_run(checker, read_minimal_pairs()) | {"unsettling": _unsettling(checker)}
    return found | ({"everyday": everyday(checker)} if checker.can_settle else {})


def everyday(checker: FactChecker, chosen: slice = slice(None)) -> dict[str, Any]:
    """How often a plain claim with one passage is settled rightly, and how often wrongly."""
    labels = {"supported": SUPPORTS, "refuted": REFUTES, "open": NOT_ENOUGH_INFO}
    lines = shipped("data/everyday-claims.jsonl").read_text("utf-8").splitlines()[chosen]
    rows = [
        (row[kind], row["passage"], labels[kind])
        for row in map(json.loads, lines)
        for kind in labels
    ]
    predictions, gold = _judged(checker, rows), np.array([label for *_, label in rows])
    is_settled = np.array([prediction.settled for prediction in predictions])
    is_right = gold == [identity(str(prediction.label)) for prediction in predictions]
    return {
        "settled_rightly": _share((is_settled & is_right)[gold != NOT_ENOUGH_INFO]),
        "never_settled_wrongly": _share(~is_settled | is_right),
    }


def _judged(checker: FactChecker, rows: Sequence[Sequence[str]]) -> list[Prediction]:
    """Each row starts with a claim and its passage."""
    claims = [
        Claim(f"passage {number}", claim, passages=(Passage("given", passage),))
        for number, (claim, passage, *_) in enumerate(rows, 1)
    ]
    return checker.predict(claims, evidence="given")


def _unsettling(checker: FactChecker) -> dict[str, Any]:
    """Passages that have a claim's words and don't support it. A denial must not be taken for
    support. Any other must not settle the claim, or support it if the run can't settle any."""
    columns = {"kind": _KIND, "passage": _PASSAGE, "claim": TEXT}
    rows = [row for _, row in read_rows(shipped("data/unsettling-passages.jsonl"), columns)]
    predictions, passed = _judged(checker, [(row["claim"], row["passage"]) for row in rows]), []
    for row, prediction in zip(rows, predictions, strict=True):
        label = identity(str(prediction.label))
        is_harmless = label != SUPPORTS if prediction.settled is None else not prediction.settled
        passed.append(is_harmless or (row["kind"] == "denial" and label == REFUTES))
    return _by_kind(np.array(passed), [row["kind"] for row in rows])


def probe_judge(
    judge: Callable[[Sequence[Claim]], Sequence[str]], pairs: Sequence[MinimalPair]
) -> dict[str, Any]:
    """The share of pairs with both claims right. Guessing between the two labels gets a quarter."""
    claims = []
    for number, pair in enumerate(pairs, 1):
        given = (Passage("given", pair.passage),)
        claims.append(Claim(f"pair {number}, supported", pair.supported, passages=given))
        claims.append(Claim(f"pair {number}, refuted", pair.refuted, passages=given))
    said = np.array([identity(label) for label in judge(claims)])
    passed = (said[::2] == SUPPORTS) & (said[1::2] == REFUTES)
    return _by_kind(passed, [pair.kind for pair in pairs])


def _by_kind(passed: Bool[np.ndarray, " pairs"], kinds: Sequence[str]) -> dict[str, Any]:
    by_kind = {kind: _share(passed[np.array(kinds) == kind]) for kind in dict.fromkeys(kinds)}
    return _share(passed) | {"kinds": by_kind}


def _share(passed: Bool[np.ndarray, " pairs"]) -> dict[str, Any]:
    from scratchnet.evaluation.statistics import wilson  # SciPy's statistics are slow to import

    right, count = int(passed.sum()), len(passed)
    return {
        "pairs": count,
        "right": right,
        "accuracy": right / count,
        "interval": wilson(right, count),
    }
