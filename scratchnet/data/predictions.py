"""Read and write prediction files: the course's JSON, JSONL, CSV, TSV and TREC runs."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scratchnet import storage
from scratchnet.data import claims, files
from scratchnet.data.evidence import read_ids
from scratchnet.data.records import Evidence, Prediction
from scratchnet.data.tables import Column, as_id, as_text, read_rows
from scratchnet.errors import ScratchnetError, some, warn
from scratchnet.progress import log

_TREC = (".trec", ".run")
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", *_TREC)
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
# A file may carry the gold label beside the predicted one, so these names come first.
_PREDICTED = (
    "predicted_label",
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "preds",
    "pred_label",
    "y_pred",
)
_COLUMNS = {
    "id": claims.ID,
    "text": Column(claims.TEXT.names),
    "label": Column((*_PREDICTED, *claims.LABEL.names)),
    "evidence": Column(
        ("predicted_evidences", "predicted_evidence", *claims.EVIDENCE_IDS.names, "evidence")
    ),
}


def check_output(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ScratchnetError(f"{path} has an unknown extension. Use one of {some(_SUFFIXES)}.")
    storage.check_target(path, overwrite=overwrite)


def write_predictions(path: Path, predictions: Sequence[Prediction]) -> None:
    """Write in the format that the extension names."""
    suffix = path.suffix.lower()
    if suffix in _TREC:
        text = "".join(_trec_lines(prediction) for prediction in predictions)
    elif suffix == ".json":
        text = json.dumps({p.id: _course_entry(p) for p in predictions}, indent=1) + "\n"
    elif suffix == ".jsonl":
        text = "".join(json.dumps(_row(p) | _scores(p)) + "\n" for p in predictions)
    else:
        rows = [_row(p) | {f"p_{k}": v for k, v in p.probabilities.items()} for p in predictions]
        cells = [list(rows[0]), *(row.values() for row in rows)]
        text = csv_text(cells, delimiter="\t" if suffix == ".tsv" else ",")
    storage.write_text(path, text)


def csv_text(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """CSV in which text stays text: what a spreadsheet would run gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def read_predictions(path: Path) -> list[Prediction]:
    """Any system's predictions. A file of rankings alone has no labels."""
    if files.suffix(path) in _TREC:
        return _read_trec(path)
    is_table = files.suffix(path) in (".csv", ".tsv")
    predictions: dict[str, Prediction] = {}
    for place, row in read_rows(path, _COLUMNS):
        values = [as_id(row.get("id"), path, place)]
        values += [as_text(row.get(role), path, place, role) for role in ("text", "label")]
        id, text, label = (
            v[1:] if is_table and v[:1] == "'" and _FORMULA.match(v) else v for v in values
        )
        if not id or id in predictions:
            problem = f"the id {id} is a duplicate" if id else "the claim's id is missing"
            raise ScratchnetError(f"{path}, {place}: {problem}. Give each claim once, by its id.")
        if "label" not in row and "evidence" not in row:
            raise ScratchnetError(
                f"{path}, {place}: it has neither claim_label nor evidences. Add them."
            )
        evidence = tuple(map(Evidence, read_ids(row.get("evidence"), path, place)))
        predictions[id] = Prediction(id, text, label or None, evidence)
    found = list(predictions.values())
    if found and not any(prediction.evidence for prediction in found):
        warn(f"{path} has no passage ids under `evidences`, so its evidence F is 0.")
    if found and not any(prediction.label for prediction in found):
        log.info("%s has no labels under `claim_label`, so only its rankings are scored", path)
    return found


def _course_entry(prediction: Prediction) -> dict[str, Any]:
    label = {"claim_label": prediction.label} if prediction.label else {}
    return {"claim_text": prediction.text, **label, "evidences": prediction.evidence_ids}


def _row(prediction: Prediction) -> dict[str, Any]:
    return {"id": prediction.id, **_course_entry(prediction)}


def _scores(prediction: Prediction) -> dict[str, Any]:
    scores = {"scores": [passage.score for passage in prediction.evidence]}
    return scores | ({"probabilities": prediction.probabilities} if prediction.label else {})


def _trec_lines(prediction: Prediction) -> str:
    if spaced := [id for id in (prediction.id, *prediction.evidence_ids) if len(id.split()) > 1]:
        raise ScratchnetError(f"A TREC run can't hold the id {spaced[0]!r}. Write .json instead.")
    lines, last = "", float("inf")
    for rank, passage in enumerate(prediction.evidence, 1):
        # TREC tools sort by score and ignore the rank, so scores must fall even across ties.
        last = min(passage.score or 0.0, last - 1e-4)
        lines += f"{prediction.id} Q0 {passage.id} {rank} {last:.6f} scratchnet\n"
    return lines


def _read_trec(path: Path) -> list[Prediction]:
    found: dict[str, list[tuple[float, str]]] = {}
    for number, line in enumerate(files.read_lines(path), 1):
        if line.strip():
            try:
                query, _, passage, _, score, _ = line.split()
                found.setdefault(query, []).append((float(score), passage))
            except ValueError:
                expected = "query Q0 passage rank score name"
                raise ScratchnetError(f"{path}, line {number}: expected `{expected}`.") from None
    return [
        Prediction(
            query, "", None, tuple(Evidence(id, score=s) for s, id in sorted(hits, reverse=True))
        )
        for query, hits in found.items()
    ]
