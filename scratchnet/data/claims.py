"""Read claims, in any supported format."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from scratchnet.config.data import DataConfig
from scratchnet.data import labels
from scratchnet.data.evidence import Gold, holds_ids, read_gold
from scratchnet.data.records import Claim
from scratchnet.data.splits import twin_key
from scratchnet.files.cells import as_id, as_text
from scratchnet.files.columns import Column
from scratchnet.files.reading import is_unicode
from scratchnet.files.records import Source, as_frame
from scratchnet.files.tables import has_columns, read_rows
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log

ID = Column(("id", "claim_id", "query_id", "qid", "uid"), flag="--data.id-column")
TEXT = Column(
    (
        "claim_text",
        "claim",
        "claims",
        "statement",
        "hypothesis",
        "text",
        "query",
        "sentence",
        "sentence2",
    ),
    required=True,
    flag="--data.claim-column",
)
LABEL = Column(
    ("claim_label", "label", "labels", "verdict", "gold_label", "class_label", "class", "stance"),
    flag="--data.label-column",
)
EVIDENCE = Column(
    (
        "evidence",
        "evidence_text",
        "evidence_texts",
        "passage",
        "passages",
        "premise",
        "context",
        "sentence1",
        "questions",
    ),
    flag="--data.evidence-column",
)
EVIDENCE_IDS = Column(("evidences", "evidence_ids"))
_AVERITEC = {"text": Column(("claim",), required=True), "questions": Column(("questions",))}
_NLI = {
    "text": Column(("hypothesis", "sentence2"), required=True),
    "evidence": Column(("premise", "sentence1"), required=True),
}


def read_claims(
    path: Any,
    config: DataConfig | None = None,
    *,
    fields: Literal["auto", "text", "evidence", "all", "any"] = "auto",
) -> list[Claim]:
    """The claims of a file, in order.

    Args:
        path: JSON, JSONL, a table, or one claim a line; plain or compressed. Or a pandas
            DataFrame or a Hugging Face Dataset.
        config: Names the columns, where their names are unusual.
        fields: `all` requires labels. `evidence` never looks at labels, and `text` looks at
            neither, so that they can't affect a prediction. `auto` is `all` if the file has labels,
            and else `evidence`. `any` is the same, but requires labels beside any evidence.
    """
    path, config = as_frame(path) or Path(path), config or DataConfig()
    rows = list(read_rows(path, _columns(config, fields), config.header))
    if not rows:
        raise ScratchnetError(f"{path} holds no claims. Add at least one.")
    if fields == "auto" and not any(map(_has_label, (row for _, row in rows))):
        fields = "evidence"
    elif fields in ("auto", "any"):
        fields = _fields_of([row for _, row in rows])
    by_id, ids = holds_ids([row for _, row in rows]), _Ids(path)
    claims: list[Claim] = []
    places: dict[str, str] = {}  # where each label is first used
    for number, (place, row) in enumerate(rows, 1):
        text = as_text(row["text"], path, place, "claim")
        id = as_id(row["id"], path, place) if "id" in row else f"claim-{number}"
        if not text and fields == "all" and has_columns(path, _AVERITEC):
            warn(f"{path}, {place}: the claim is empty, as one of AVeriTeC's is, and is left out.")
            continue
        if not text:
            name = "the claim" if id == place or "id" not in row else f"the claim {id}"
            raise ScratchnetError(f"{path}, {place}: {name} is empty. Fill it in or remove it.")
        label = as_text(row.get("label"), path, place, "label")
        gold = Gold() if fields == "text" else read_gold(row, label, path, place, ids=by_id)
        if fields == "all":
            label = label or gold.label
            if not label:
                elsewhere = f"Add it, or name its field with {LABEL.flag}"
                remedy = "Fill it in" if "label" in row else elsewhere
                raise ScratchnetError(f"{path}, {place}: the claim has no label. {remedy}.")
            places.setdefault(label, f"{path}, {place}")
        id = ids.unique(id, text, place)
        claims.append(
            Claim(
                id,
                text,
                label or None,
                gold.ids,
                passages=gold.passages,
                stances=gold.stances,
                rationales=gold.rationales,
            )
        )
    bare = sum(not claim.evidence for claim in claims)
    if bare and any(claim.passages for claim in claims):
        log.info("%s: the evidence of %d of the %d claims is empty", path, bare, len(claims))
    return _with_plain_labels(claims, places, path) if fields == "all" else claims


def _has_label(row: dict[str, Any]) -> bool:
    """SciFact's labels are inside its evidence, which is a dict."""
    return "label" in row or isinstance(row.get("evidence"), dict)


def _fields_of(rows: Sequence[dict[str, Any]]) -> Literal["text", "evidence", "all"]:
    if all("label" in row and row["label"] in ("", None) for row in rows):  # a blind test set
        return "evidence"
    # Evidence alone counts, since SciFact's labels are inside it.
    return "all" if any(row.keys() - {"id", "text"} for row in rows) else "text"


def _columns(config: DataConfig, fields: str) -> dict[str, Column]:
    columns = {"id": ID.named(config.id_column), "text": TEXT.named(config.claim_column)}
    if fields != "text":
        columns["evidence"] = EVIDENCE.named(config.evidence_column)
        columns["evidence_ids"] = EVIDENCE_IDS
    if fields in ("all", "any", "auto"):
        columns["label"] = LABEL.named(config.label_column)
    return columns


def _with_plain_labels(claims: list[Claim], places: dict[str, str], path: Source) -> list[Claim]:
    """One spelling for each label, and no row that is marked as having none."""
    if set(places) <= {"-", "-1"} and (len(claims) >= 20 or has_columns(path, _NLI)):
        warn(f"{path} hides its gold labels: every row has {some(list(places))}.")
        return [replace(claim, label=None) for claim in claims]
    if marks := _marks_of_no_label(set(places), path):
        skipped = [claim.id for claim in claims if claim.label in marks]
        warn(
            f"{path}: {len(skipped):,} rows have no gold label, and are left out: "
            f"{some(skipped, 3)}."
        )
        claims = [claim for claim in claims if claim.label not in marks]
    counts = Counter(str(claim.label) for claim in claims)
    labels.check_typos({label: places[label] for label in counts}, counts)
    plain = labels.spellings(counts.elements())
    return [
        c
        if plain[str(c.label)] == c.label
        else replace(c, label=plain[str(c.label)], spelling=c.label)
        for c in claims
    ]


def _marks_of_no_label(found: set[str], path: Source) -> set[str]:
    """NLI files write `-` or `-1` where the annotators disagreed. Elsewhere -1 is a label."""
    marks = {label for label in found if labels.identity(label) in ("-", "-1")}
    others = {labels.identity(label) for label in found - marks}
    if not (marks and others):
        return set()
    numbered_nli = others == {"0", "1", "2"} and has_columns(path, _NLI)
    return marks if others <= set(labels.LABELS) or numbered_nli else set()


def as_claims(claims: Any, fields: Literal["text", "evidence", "any"]) -> Any:
    """The claims of a DataFrame or a Hugging Face Dataset; anything else as it is."""
    frame = as_frame(claims)
    return read_claims(frame, fields=fields) if frame else claims


def as_listed(claims: Any, fields: Literal["text", "evidence"]) -> list[Claim]:
    """A checked list, from one or many claims or texts, or from a table in memory."""
    claims = as_claims(claims, fields)
    items = [claims] if isinstance(claims, str | Claim) else claims
    listed = [Claim(f"claim-{n}", c) if isinstance(c, str) else c for n, c in enumerate(items, 1)]
    check_claims(listed)
    return listed


def check_claims(claims: Sequence[Claim]) -> None:
    """The reader's guarantees, for claims that a program made."""
    if empty := [claim.id for claim in claims if not claim.text.strip()]:
        raise ScratchnetError(f"The claim {some(empty)} is empty. Fill it in or remove it.")
    if twice := [id for id, count in Counter(c.id for c in claims).items() if count > 1]:
        raise ScratchnetError(f"The claim id {some(twice)} is used twice. Make the ids unique.")
    if broken := [claim.id for claim in claims if not is_unicode(claim.text)]:
        raise ScratchnetError(f"The claim {some(broken)} is not valid Unicode. Decode it again.")
    if uneven := [c.id for c in claims if c.stances and len(c.stances) != len(c.passages)]:
        raise ScratchnetError(f"The claim {some(uneven)} needs one stance for each passage.")


def check_given(claims: Sequence[Claim]) -> None:
    """Gold ids are the answer, and never stand in for given passages."""
    if only_ids := [claim.id for claim in claims if claim.evidence and not claim.passages]:
        raise ScratchnetError(
            f"The evidence of {some(only_ids, 3)} is gold ids, not texts, so it can't be judged as "
            "given. Leave out --evidence given to retrieve, or put the passages' texts in the file."
        )
    if claims and not any(claim.passages for claim in claims):
        raise ScratchnetError(
            "No claim comes with evidence. Name it with --data.evidence-column, or leave out "
            "--evidence given to retrieve."
        )


def training_labels(claims: Sequence[Claim], where: str) -> tuple[str, ...]:
    """The labels to learn, each of which has at least two distinct claims."""
    check_claims(claims)
    if unlabelled := [claim.id for claim in claims if not claim.label]:
        raise ScratchnetError(
            f"{where}: training needs labels, and {some(unlabelled, 3)} have none."
        )
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    for claim in claims:
        examples[str(claim.label)].setdefault(twin_key(claim.text), claim.id)
    if len(examples) < 2:
        raise ScratchnetError(
            f"{where}: training needs two or more labels, "
            f"but found {some(list(examples)) or 'no claims'}."
        )
    for label, ids in examples.items():
        if len(ids) == 1:
            raise ScratchnetError(
                f"{where}: the label {label!r} has only one example ({some(list(ids.values()))}). "
                "Correct it if it is mistyped, add more examples, or remove that claim."
            )
    return labels.ordered(examples)


class _Ids:
    """One claim may repeat over rows under one id; its later rows become `id#2`, `id#3`."""

    def __init__(self, path: Source) -> None:
        self.path = path
        self.first: dict[str, tuple[str, str]] = {}
        self.uses: Counter[str] = Counter()

    def unique(self, id: str, text: str, place: str) -> str:
        if not id:
            raise ScratchnetError(f"{self.path}, {place}: the id is empty. Fill it in.")
        first_text, first_place = self.first.setdefault(id, (text, place))
        self.uses[id] += 1
        if self.uses[id] == 1:
            return id
        if text != first_text or place == first_place:  # a JSON key is its own place
            also = "" if place == first_place else f" (first at {first_place})"
            raise ScratchnetError(
                f"{self.path}, {place}: the id {id} is a duplicate{also}. Make the ids unique."
            )
        return self.unique(f"{id}#{self.uses[id]}", text, place)
