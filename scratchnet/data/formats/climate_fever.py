"""CLIMATE-FEVER (Diggelmann et al., 2020): five sentences a claim, each with a label."""

from typing import Any

from scratchnet.data.evidence import Gold, known_stance
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.records import Source
from scratchnet.data.labels import LABELS, NOT_ENOUGH_INFO, identity
from scratchnet.data.records import Passage

# The numbers that Hugging Face's copy has for the labels of claims and of sentences.
_NUMBERED = {str(number): label for number, label in enumerate(LABELS)}


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Gold is what takes a side, or all five sentences where nothing does, as in the course."""
    if isinstance(value, dict) and isinstance(value.get("evidence_label"), list):  # by columns
        value = [dict(zip(value, row, strict=False)) for row in zip(*value.values(), strict=False)]
    if not (
        isinstance(value, list)
        and value
        and isinstance(value[0], dict)
        and "evidence_label" in value[0]
    ):
        return None
    if str(value[0]["evidence_label"]) in _NUMBERED:
        label = _NUMBERED.get(label, label)
    passages = tuple(
        Passage(
            as_id(s["evidence_id"], path, place), as_text(s["evidence"], path, place, "evidence")
        )
        for s in value
    )
    written = [as_text(s["evidence_label"], path, place, "label") for s in value]
    stances = tuple(known_stance(_NUMBERED.get(name, name), path, place) for name in written)
    takes_side = [stance != NOT_ENOUGH_INFO for stance in stances]
    keep_all = identity(label) == NOT_ENOUGH_INFO or not any(takes_side)
    gold = [p.id for p, side in zip(passages, takes_side, strict=True) if side or keep_all]
    return Gold(tuple(dict.fromkeys(gold)), passages, label, stances)
