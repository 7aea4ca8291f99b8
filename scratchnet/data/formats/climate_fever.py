"""CLIMATE-FEVER (Diggelmann et al., 2020): five sentences a claim, each with its own label."""

from typing import Any

from scratchnet.data.evidence import Gold, known_stance
from scratchnet.data.labels import NOT_ENOUGH_INFO, identity
from scratchnet.data.records import Passage
from scratchnet.files.cells import as_id, as_text
from scratchnet.files.records import Source


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Gold is what takes a side, or all five sentences where nothing does, as in the course."""
    if not (
        isinstance(value, list) and isinstance(value[0], dict) and "evidence_label" in value[0]
    ):
        return None
    passages = tuple(
        Passage(
            as_id(s["evidence_id"], path, place), as_text(s["evidence"], path, place, "evidence")
        )
        for s in value
    )
    stances = tuple(known_stance(str(s["evidence_label"]), path, place) for s in value)
    takes_side = [stance != NOT_ENOUGH_INFO for stance in stances]
    keep_all = identity(label) == NOT_ENOUGH_INFO or not any(takes_side)
    gold = [p.id for p, side in zip(passages, takes_side, strict=True) if side or keep_all]
    return Gold(tuple(dict.fromkeys(gold)), passages, stances=stances)
