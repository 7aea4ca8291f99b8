"""Read claims, in any supported format."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from scratchnet.config.data import DataConfig
from scratchnet.data.checks import check_claims
from scratchnet.data.evidence import Gold, holds_ids, parsed_cell, read_gold, table_texts
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.columns import Column, Row
from scratchnet.data.files.records import Source, as_frame
from scratchnet.data.files.tables import has_columns, read_rows
from scratchnet.data.labels import LABELS, check_typos, identity, renaming, spellings, with_labels
from scratchnet.data.records import Claim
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
        "table_content_values",
    ),
    flag="--data.evidence-column",
    may_be_numbered=True,
)
EVIDENCE_IDS = Column(("evidences", "evidence_ids"))
_CITED = Column((*EVIDENCE_IDS.names, "cord_id"))  # Check-COVID's claims name one abstract each
INDEX = Column(("index", "idx"))  # GLUE's ids; in other tables, numbers that may repeat
_TABLE = {  # of evidence that is a table's rows, as SciTab has them
    "table_header": Column(("table_column_names", "table_header")),
    "table_caption": Column(("table_caption",)),
}
_DECISION = Column(("answer",))  # Prodigy's, on whether the row's label is right
_NO_EVIDENCE = "<DUMMY_EVIDENCE>"  # fills X-Fact's spare columns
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
    labels: Mapping[Any, str] | str | None = None,
    corpus: Iterable[tuple[str, str]] = (),
) -> list[Claim]:
    """The claims of a file, in order.

    Args:
        path: JSON, JSONL, a table, or one claim a line; plain or compressed. Or a pandas
            DataFrame or a Hugging Face Dataset.
        config: Names the columns, where their names are unusual.
        fields: `all` requires labels. `evidence` never looks at labels, and `text` looks at
            neither, so that they can't affect a prediction. `auto` is `all` if the file has labels,
            and else `evidence`. `any` is the same, but requires labels beside any evidence.
        labels: New names for the file's labels, such as `{0: "SUPPORTS", 1: "REFUTES"}`.
        corpus: The ids and texts that the evidence may point into, if its ids look like words.
    """
    path, config = as_frame(path) or Path(path), with_labels(config or DataConfig(), labels)
    rows = _rows(path, config, fields)
    if not rows:
        raise ScratchnetError(f"{path} holds no claims. Add at least one.")
    if fields == "auto" and not any(map(_has_label, (row for _, row in rows))):
        fields = "evidence"
    elif fields in ("auto", "any"):
        fields = _fields_of([row for _, row in rows])
    by_id, ids = holds_ids([row for _, row in rows], corpus), _Ids(path)
    rejected = _rejected(rows, path) if fields == "all" else set()
    new_names = renaming(config)
    written: set[str] = set()  # the labels before they are renamed
    claims: list[Claim] = []
    places: dict[str, str] = {}  # where each label is first used
    for number, (place, row) in enumerate(rows, 1):
        if place in rejected:
            continue
        text = as_text(row["text"], path, place, "claim")
        id = as_id(row["id"], path, place) if "id" in row else f"claim-{number}"
        if not text and fields == "all" and has_columns(path, _AVERITEC):
            warn(f"{path}, {place}: the claim is empty, as one of AVeriTeC's is, and is left out.")
            continue
        if not text:
            name = "the claim" if id == place or "id" not in row else f"the claim {id}"
            raise ScratchnetError(f"{path}, {place}: {name} is empty. Fill it in or remove it.")
        label = as_text(_alone(row.get("label")), path, place, "label")
        written.add(identity(label))
        label = new_names.get(identity(label), label)
        gold = Gold() if fields == "text" else read_gold(row, label, path, place, ids=by_id)
        if fields == "all":
            label = gold.label or label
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
    _warn_of_unused_names(new_names, written, path)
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
    return "all" if any(row.keys() - {"id", "text", "decision"} for row in rows) else "text"


def _rows(path: Source, config: DataConfig, fields: str) -> list[Row]:
    """Evidence that is spread over several columns comes as one list."""
    columns = {"id": ID.named(config.id_column), "text": TEXT.named(config.claim_column)}
    columns["index"] = INDEX
    if fields != "text":
        columns |= _evidence_columns(path, config) | {"evidence_ids": _CITED} | _TABLE
    if fields in ("all", "any", "auto"):
        columns |= {"label": LABEL.named(config.label_column), "decision": _DECISION}
    rows = list(read_rows(path, columns, config.dialect))
    _take_index_for_ids([row for _, row in rows])
    for place, row in rows:
        header, caption = row.pop("table_header", None), row.pop("table_caption", None)
        if header or caption or config.evidence_column:
            _spell_out_table(row, parsed_cell(header), caption, path, place)
        cells = [parsed_cell(row.pop(role)) for role in list(row) if role.startswith("evidence ")]
        if cells and "evidence_ids" not in row:
            lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
            row["evidence"] = [item for items in lists for item in items if item != _NO_EVIDENCE]
    return rows


def _take_index_for_ids(rows: Sequence[dict[str, Any]]) -> None:
    """Only if the rows have no other id, and each has an index of its own."""
    index = [row.pop("index", None) for row in rows]
    distinct = {str(value).strip() for value in index if isinstance(value, str | int | float)}
    if len(distinct - {"", "nan"}) == len(rows) and not any("id" in row for row in rows):
        for row, value in zip(rows, index, strict=True):
            row["id"] = value


def _spell_out_table(
    row: dict[str, Any], header: Any, caption: Any, path: Source, place: str
) -> None:
    """Without a header or a caption, lists of lists may be pointers, which have numbers in them."""
    cells = parsed_cell(row.get("evidence"))
    texts = table_texts(cells, header, caption, path, place)
    if texts is not None and (header or caption or all(type(c) is str for r in cells for c in r)):
        row["evidence"] = texts


def _evidence_columns(path: Source, config: DataConfig) -> dict[str, Column]:
    """Commas part several names, unless one column has all of that as its name."""
    whole, names = EVIDENCE.named(config.evidence_column), config.evidence_column.split(",")
    if len(names) == 1 or has_columns(path, {"text": whole}, config.dialect):
        return {"evidence": whole}
    named = filter(None, map(str.strip, names))
    return {f"evidence {n}": EVIDENCE.named(name) for n, name in enumerate(named, 1)}


def _alone(value: Any) -> Any:
    """Annotation tools write a chosen label as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _rejected(rows: Sequence[Row], path: Source) -> set[str]:
    """The places of the rows that an annotator rejected or ignored."""
    decisions = {place: str(row.get("decision")).strip().lower() for place, row in rows}
    if not set(decisions.values()) <= {"accept", "reject", "ignore"}:
        return set()
    places = [place for place, decision in decisions.items() if decision != "accept"]
    if len(places) == len(rows):
        raise ScratchnetError(f"{path}: no row has the answer `accept`. Export accepted rows.")
    if places:
        warn(
            f"{path}: {len(places):,} rows have the answer `reject` or `ignore`, and are left out: "
            f"{some(places, 3)}."
        )
    return set(places)


def _warn_of_unused_names(new_names: Mapping[str, str], found: set[str], path: Source) -> None:
    """A name that renames nothing, beside a label that nothing renames, is likely mistyped."""
    unused = sorted(new_names.keys() - found)
    left = sorted(found - {*new_names, *map(identity, new_names.values()), *LABELS, "", "-", "-1"})
    if unused and left:
        warn(f"{path}: data.labels renames {some(unused)}, which no row has, but not {some(left)}.")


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
    check_typos({label: places[label] for label in counts}, counts)
    plain = spellings(counts.elements())
    return [
        c
        if plain[str(c.label)] == c.label
        else replace(c, label=plain[str(c.label)], spelling=c.label)
        for c in claims
    ]


def _marks_of_no_label(found: set[str], path: Source) -> set[str]:
    """NLI files write `-` or `-1` where the annotators disagreed. Elsewhere -1 is a label."""
    marks = {label for label in found if identity(label) in ("-", "-1")}
    others = {identity(label) for label in found - marks}
    if not (marks and others):
        return set()
    numbered_nli = others == {"0", "1", "2"} and has_columns(path, _NLI)
    return marks if others <= set(LABELS) or numbered_nli else set()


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
        if text != first_text or place == first_place:  # a JSON key is also the place
            also = "" if place == first_place else f" (first at {first_place})"
            raise ScratchnetError(
                f"{self.path}, {place}: the id {id} is a duplicate{also}. Make the ids unique."
            )
        return self.unique(f"{id}#{self.uses[id]}", text, place)
