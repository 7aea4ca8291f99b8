"""The records that flow through scratchnet."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple


class Passage(NamedTuple):
    id: str
    text: str


@dataclass(frozen=True)
class Claim:
    """A claim. `evidence` holds the ids of its gold passages.

    `passages` holds evidence that came as text in the claim's own file, not from a corpus.
    `grades` says how relevant each gold passage is, where the data set grades them.
    `stances` holds the label of each of `passages`, where the data set labels them one by one.
    """

    id: str
    text: str
    label: str | None = None
    evidence: tuple[str, ...] = ()
    _: KW_ONLY
    passages: tuple[Passage, ...] = ()
    grades: tuple[int, ...] = ()
    stances: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """A passage chosen for a claim. Passages that were given, not retrieved, have no score.

    `stance` is the label that the model gives the claim on this passage alone.
    """

    id: str
    text: str = ""
    score: float | None = None
    stance: str | None = None


@dataclass(frozen=True)
class Prediction:
    """The verdict on one claim, with its passages, best first."""

    id: str
    text: str
    label: str | None
    evidence: tuple[Evidence, ...] = ()
    probabilities: Mapping[str, float] = field(default_factory=dict)

    @property
    def evidence_ids(self) -> list[str]:
        return [passage.id for passage in self.evidence]
