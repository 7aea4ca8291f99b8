"""SciFact (Wadden et al., 2020). Its folder is laid out like the course's."""

from pathlib import Path
from typing import Any

from scratchnet.data.evidence import Gold, known_stance
from scratchnet.data.labels import overall


def nested_evidence(value: Any, label: str, path: Path, place: str) -> Gold | None:
    """Labelled rationales by abstract. They imply the claim's label."""
    if not isinstance(value, dict):
        return None
    rationales = [rationale for own in value.values() for rationale in own]
    stances = [known_stance(rationale["label"], path, place) for rationale in rationales]
    return Gold(tuple(value), label=overall(stances))
