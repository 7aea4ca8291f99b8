"""The records that flow through scratchnet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from scratchnet.data.files.manifests import value_hash
from scratchnet.messages import some
from scratchnet.notebook import data_frame, html_table

_SHOWN = 20  # rows in a notebook


class Passage(NamedTuple):
    id: str
    text: str


class Rationale(NamedTuple):
    """Gold evidence that settles a claim only together: FEVER's set of sentences, each a passage;
    or SciFact's numbered sentences of one abstract, with their label."""

    passages: tuple[str, ...]
    sentences: tuple[int, ...] = ()
    label: str = ""


@dataclass(frozen=True)
class Claim:
    """A claim. `evidence` holds the ids of its gold passages.

    `passages` holds evidence that came as text in the claim's file, not from a corpus.
    `grades` says how relevant each gold passage is, where the data set grades them.
    `stances` holds the label of each of `passages`, where the data set labels them one by one.
    `weight` says how much the claim counts when a verdict is learned.
    """

    id: str
    text: str
    label: str | None = None
    evidence: tuple[str, ...] = ()
    _: KW_ONLY
    passages: tuple[Passage, ...] = ()
    grades: tuple[int, ...] = ()
    stances: tuple[str, ...] = ()
    rationales: tuple[Rationale, ...] = ()
    weight: float = 1.0
    # The label as its file spells it, where that differs. Other scorers compare the letters.
    spelling: str | None = field(default=None, compare=False, repr=False)


class Query(NamedTuple):
    """All that prediction sees of a claim, so that a label or a gold id can't reach it."""

    id: str
    text: str
    passages: tuple[Passage, ...] = ()


class Pair(NamedTuple):
    """A further training pair for a network: from `--also`, or generated. It is never held out."""

    claim: str
    passages: tuple[str, ...]
    label: str
    among: tuple[str, ...]  # the labels that its source chooses from


@dataclass(frozen=True)
class Source:
    """Where a passage stands. For a table's passage, `file` is its `source` or `url`.

    `heading` holds the headings above it, the outermost first. They help to find it and to
    understand it, but no verdict reads them.
    """

    file: str
    title: str = ""
    line: int | None = None
    page: int | None = None
    heading: str = ""

    def __str__(self) -> str:
        place = self.file
        if self.line:
            place += f", line {self.line}"
        if self.page:
            place += f", page {self.page}"
        above = self.heading
        if not above.startswith(self.title):
            above = f"{self.title} > {above}" if above else self.title
        return f"{above} ({place})" if above else place


@dataclass(frozen=True)
class Evidence:
    """A passage chosen for a claim. Passages that were given, not retrieved, have no score.

    `stance` is the label that the model gives the claim on this passage alone. `sentences`
    numbers those that show it, from 0, where the model learned from such rationales.
    """

    id: str
    text: str = ""
    score: float | None = None
    stance: str | None = None
    sentences: tuple[int, ...] = ()
    source: Source | None = None

    @property
    def cited(self) -> str:
        """The text, followed by its source."""
        return f"{self.text} [{self.source}]" if self.source else self.text


@dataclass(frozen=True)
class Prediction:
    """The verdict on one claim, with its passages, best first.

    `settled` says whether a passage settled the claim; if not, the verdict is a guess from wording.
    It is None if the model can't tell, because it has no referee.
    A model that abstains gives probabilities, but no label. `seen` says that the model, or one that
    it started from, learned from this very claim.
    """

    id: str
    text: str
    label: str | None
    evidence: tuple[Evidence, ...] = ()
    probabilities: Mapping[str, float] = field(default_factory=dict)
    settled: bool | None = None  # None where that is unknown, as for another system's file
    seen: bool = False

    @property
    def abstained(self) -> bool:
        return self.label is None and bool(self.probabilities)

    @property
    def verdict(self) -> str:
        """The label, with what it rests on."""
        if self.abstained:
            return "no answer (not sure enough)"
        if self.settled is None:
            return self.label or ""
        ground = "settled by a passage" if self.settled else "a guess: no passage settles the claim"
        return f"{self.label} ({ground})"

    @property
    def evidence_ids(self) -> list[str]:
        return [passage.id for passage in self.evidence]

    def _repr_html_(self) -> str:
        chances = ", ".join(f"{label} {p:.2f}" for label, p in self.probabilities.items())
        rows = [
            [p.id, "" if p.score is None else p.score, p.stance or "", p.cited]
            for p in self.evidence
        ]
        caption = f"{self.text} Verdict: {self.verdict}. {chances}" if self.verdict else self.text
        return html_table(caption, ["Passage", "Score", "Stance", "Text"], rows)


class Predictions(list[Prediction]):
    """A list that a notebook shows as a table."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return Predictions(found) if isinstance(at, slice) else found

    def to_pandas(self) -> Any:
        """A row for each claim, with a column `p_LABEL` for each label's probability.
        Where the model abstained, the label is missing."""
        labels = list(dict.fromkeys(label for one in self for label in one.probabilities))
        header = ["id", "claim", "label", "settled", "seen", "evidence_ids", "evidence"]
        rows = [
            [
                p.id,
                p.text,
                p.label,
                p.settled,
                p.seen,
                p.evidence_ids,
                [e.text for e in p.evidence],
                *map(p.probabilities.get, labels),
            ]
            for p in self
        ]
        return data_frame([*header, *(f"p_{label}" for label in labels)], rows)

    def _repr_html_(self) -> str:
        rows = [
            [
                p.id,
                p.text,
                p.verdict,
                p.probabilities.get(p.label or "", ""),
                some(p.evidence_ids),
            ]
            for p in self[:_SHOWN]
        ]
        caption = f"{len(rows)} of {len(self):,} predictions"
        return html_table(caption, ["Id", "Claim", "Verdict", "Probability", "Evidence"], rows)


def claim_fields(claim: Claim) -> dict[str, Any]:
    """What is stored and hashed of a claim. A new field must not change an old study's hash."""
    names = ("id", "text", "label", "evidence", "passages", "grades", "stances")
    return {name: getattr(claim, name) for name in names}


def claims_hash(claims: Iterable[Claim]) -> str:
    return value_hash([claim_fields(claim) for claim in claims])


def are_pairs(claims: Sequence[Claim]) -> bool:
    """Whether these are a table's rows: all of a row's texts are its evidence, and its label is
    about those texts."""
    all_gold = all(len(c.evidence) == len(c.passages) and not c.stances for c in claims)
    return all_gold and any(claim.passages for claim in claims)
