"""Read claims, in any supported format."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from scratchnet.data import labels
from scratchnet.data.config import DataConfig
from scratchnet.data.evidence import Gold, holds_ids, read_gold
from scratchnet.data.files import is_unicode
from scratchnet.data.records import Claim
from scratchnet.data.tables import Column, as_id, as_text, read_rows
from scratchnet.errors import ScratchnetError, some

ID = Column(("id", "claim_id", "query_id", "qid", "uid"), flag="--data.id-column")
TEXT = Column(
    ("claim_text", "claim", "claims", "statement", "hypothesis", "text", "query", "sentence"),
    required=True,
    flag="--data.claim-column",
)
LABEL = Column(
    ("claim_label", "label", "labels", "verdict", "gold_label", "class_label", "class", "stance"),
    flag="--data.label-column",
)
EVIDENCE = Column(
    ("evidence", "evidence_text", "evidence_texts", "passage", "passages", "premise", "context"),
    flag="--data.evidence-column",
)
EVIDENCE_IDS = Column(("evidences", "evidence_ids"))


def read_claims(
    path: str | os.PathLike[str],
    config: DataConfig | None = None,
    *,
    fields: Literal["text", "evidence", "all", "any"] = "all",
) -> list[Claim]:
    """The claims of a file, in order.

    Args:
        path: JSON, JSONL, a table, or one claim a line; plain or compressed.
        config: Names the columns, where their names are unusual.
        fields: `all` requires labels. `evidence` never looks at labels, and `text` looks at
            neither, so that they can't affect a prediction. `any` is `all` or `text`, by the file.
    """
    path, config = Path(path), config or DataConfig()
    columns = {"id": ID.named(config.id_column), "text": TEXT.named(config.claim_column)}
    if fields != "text":
        columns["evidence"] = EVIDENCE.named(config.evidence_column)
        columns["evidence_ids"] = EVIDENCE_IDS
    if fields in ("all", "any"):
        columns["label"] = LABEL.named(config.label_column)

    claims: list[Claim] = []
    label_places: dict[str, str] = {}
    ids = _Ids(path)
    rows = list(read_rows(path, columns))
    by_id = holds_ids([row for _, row in rows])
    if fields == "any":  # SciFact's labels are inside its evidence
        fields = "all" if any(row.keys() - {"id", "text"} for _, row in rows) else "text"
    for place, row in rows:
        text = as_text(row["text"], path, place, "claim")
        id = as_id(row["id"], path, place) if "id" in row else f"claim-{len(claims) + 1}"
        if not text:
            name = "the claim" if id == place or "id" not in row else f"the claim {id}"
            raise ScratchnetError(f"{path}, {place}: {name} is empty. Fill it in or remove it.")
        label = as_text(row.get("label"), path, place, "label")
        gold = read_gold(row, label, path, place, ids=by_id) if fields != "text" else Gold()
        if fields == "all":
            label = label or gold.label
            if not label:
                remedy = (
                    "Fill it in"
                    if "label" in row
                    else f"Add it, or name its field with {LABEL.flag}"
                )
                raise ScratchnetError(f"{path}, {place}: the claim has no label. {remedy}.")
            label_places.setdefault(label, f"{path}, {place}")
        id = ids.unique(id, text, place)
        claims.append(
            Claim(id, text, label or None, gold.ids, passages=gold.passages, stances=gold.stances)
        )
    if not claims:
        raise ScratchnetError(f"{path} holds no claims. Add at least one.")

    counts = Counter(claim.label for claim in claims if claim.label)
    labels.check_typos(label_places, counts)
    spelled = labels.spellings(counts.elements())
    return [dataclasses.replace(c, label=spelled[c.label]) if c.label else c for c in claims]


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


class _Ids:
    """One claim may repeat over rows under one id; its later rows become `id#2`, `id#3`."""

    def __init__(self, path: Path) -> None:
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
