"""What is judged: a claim with its passages, and never its label."""

from collections.abc import Sequence
from typing import NamedTuple

from scratchnet.data.records import Evidence, Passage
from scratchnet.messages import ScratchnetError


class Case(NamedTuple):
    claim: str
    evidence: tuple[Evidence, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [passage.text for passage in self.evidence]


def as_evidence(passages: str | Sequence[str | Passage | Evidence]) -> tuple[Evidence, ...]:
    """Passages that were given and not retrieved. A bare text gets an id from its place."""
    evidence = []
    for number, passage in enumerate([passages] if isinstance(passages, str) else passages, 1):
        if isinstance(passage, str):
            if not passage.strip():
                raise ScratchnetError(f"Passage {number} is empty. Give its text, or leave it out.")
            evidence.append(Evidence(f"given-{number}", passage))
        elif isinstance(passage, Evidence):
            score = None if passage.score is None else float(passage.score)
            evidence.append(Evidence(passage.id, passage.text, score, source=passage.source))
        else:
            evidence.append(Evidence(passage.id, passage.text))
    return tuple(evidence)


def passage_ids(cases: Sequence[Case]) -> set[str]:
    return {passage.id for case in cases for passage in case.evidence}
