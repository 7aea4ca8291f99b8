"""Prediction files (the course's JSON, JSONL, CSV, TSV, TREC)."""

import contextlib
import importlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.data import claims
from scratchnet.data.evidence import is_nested, parsed_cell, read_ids
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.columns import Column
from scratchnet.data.files.csv_text import csv_text, without_apostrophe
from scratchnet.data.files.manifests import json_text
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.reading import binary_format, read_lines, read_start, suffix
from scratchnet.data.files.tables import read_rows
from scratchnet.data.hooks import hooks
from scratchnet.data.labels import identity, overall, renaming
from scratchnet.data.records import Evidence, Prediction
from scratchnet.messages import ScratchnetError, some, spelled_out, warn
from scratchnet.progress import log

_TREC = (".trec", ".run")
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", *_TREC)
_TREC_LINE = re.compile(r"\S+[ \t]+Q?0[ \t]+\S+[ \t]+\d+[ \t]+\S+[ \t]+\S+[ \t]*(\n|$)")
_COMMENTS = re.compile(r"\A\s*(#.*\s*)*")
_MARCO_LINE = re.compile(r"(\d+)\t(D?\d+)\t(\d+)[ \t\r]*(\n|$)")  # query, passage and rank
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
    "label": Column((*_PREDICTED, *claims.LABEL.names), flag="--data.prediction-column"),
    "evidence": Column(
        (
            "predicted_evidences",
            "predicted_evidence",
            *claims.EVIDENCE_IDS.names,
            "evidence",
            "questions",
        )
    ),
}


def prediction_output(path: Path, *, overwrite: bool, format: str | None = None) -> Output:
    if format and path.suffix.lower() != ".jsonl":
        raise ScratchnetError(f"That format is JSON Lines. Give a .jsonl file, not {path}.")
    if path.suffix.lower() not in _SUFFIXES:
        raise ScratchnetError(f"{path} has an unknown extension. Use one of {some(_SUFFIXES)}.")
    output = Output(path, overwrite)
    output.check()
    return output


def write_predictions(
    output: Output, predictions: Sequence[Prediction], format: str | None = None
) -> None:
    """Write in a benchmark's format, or in the one that the extension names."""
    extension = output.path.suffix.lower()
    if format:
        record = importlib.import_module(f"scratchnet.data.formats.{format}").prediction_record
        text = "".join(json_text(record(prediction)) + "\n" for prediction in predictions)
    elif extension in _TREC:
        text = "".join(_trec_lines(prediction) for prediction in predictions)
    elif extension == ".json":
        text = json_text({p.id: _course_entry(p) for p in predictions}, indent=1) + "\n"
    elif extension == ".jsonl":
        text = "".join(json_text(_row(p) | _scores(p)) + "\n" for p in predictions)
    else:
        for id in (id for p in predictions for id in (p.id, *p.evidence_ids)):
            if spelled_out(id) != id:  # it would be read back as another id
                raise ScratchnetError(f"A table can't hold the id {id!r}. Write .json instead.")
        rows = list(map(_table_row, predictions))
        names = dict.fromkeys(name for row in rows for name in row)
        header = sorted(names, key=lambda name: name == "passage_texts")
        cells = [header, *([row.get(name, "") for name in header] for row in rows)]
        text = csv_text(cells, delimiter="\t" if extension == ".tsv" else ",")
    output.write_text(text)


def is_trec_run(path: Path) -> bool:
    """By its extension, or by its first line under any name."""
    if suffix(path) in _TREC:
        return True
    start = "" if binary_format(path) else _COMMENTS.sub("", read_start(path))
    return bool(_TREC_LINE.match(start) or _MARCO_LINE.match(start))


def _evidence_of(value: Any, path: Path, place: str) -> tuple[Evidence, ...]:
    if not is_nested(value):
        return tuple(map(Evidence, read_ids(value, path, place)))
    with contextlib.suppress(KeyError, TypeError, AttributeError):
        for read in hooks("predicted_evidence"):
            if (evidence := read(value, path, place)) is not None:
                return evidence  # type: ignore[no-any-return]
    raise ScratchnetError(
        f"{path}, {place}: the evidence is {json.dumps(value, default=str):.60}. "
        "Give a list of passage ids, or FEVER's, SciFact's or AVeriTeC's form of a prediction."
    )


def _columns(config: DataConfig) -> dict[str, Column]:
    """The ids may stand under the name that they have in the claims' file, or under a usual one."""
    named = (config.id_column,) if config.id_column else ()
    return _COLUMNS | {
        "id": Column((*named, *claims.ID.names, *claims.INDEX.names)),
        "label": _COLUMNS["label"].named(config.prediction_column),
    }


def read_predictions(
    path: Path, config: DataConfig | None = None, evidence_is: str = "retrieved"
) -> list[Prediction]:
    """Any system's predictions. A file of rankings alone has no labels, and one for given
    evidence needs no passages."""
    config = config or DataConfig()
    if is_trec_run(path):
        return _read_trec(path, config.encoding)
    is_table = suffix(path) in (".csv", ".tsv")
    predictions: dict[str, Prediction] = {}
    new_names, dialect = renaming(config), config.dialect._replace(header="auto")
    for position, (place, row) in enumerate(read_rows(path, _columns(config), dialect)):
        values = [as_id(row.get("id"), path, place)]
        values += [as_text(row.get(role), path, place, role) for role in ("text", "label")]
        id, text, label = map(without_apostrophe, values) if is_table else values
        if "id" not in row and text:  # as AVeriTeC numbers its claims
            id = str(position)
        if not id or id in predictions:
            problem = f"the id {id} is a duplicate" if id else "the claim's id is missing"
            remedy = (
                "by its id" if "id" in row else f"and name its id's column with {claims.ID.flag}"
            )
            raise ScratchnetError(f"{path}, {place}: {problem}. Give each claim once, {remedy}.")
        if "label" not in row and "evidence" not in row:
            raise ScratchnetError(
                f"{path}, {place}: it has neither claim_label nor evidences. Add them."
            )
        cell = parsed_cell(row.get("evidence"))
        evidence = _evidence_of(cell, path, place)
        if isinstance(cell, dict):  # SciFact labels the abstracts, and not the claim
            label = label or overall(str(passage.stance) for passage in evidence)
        if row.get("label") and suffix(path) == ".json":  # spaces too count for the course's scorer
            label = row["label"] if isinstance(row["label"], str) else label
        label = new_names.get(identity(label), label)
        predictions[id] = Prediction(id, text, label or None, evidence)
    found = list(predictions.values())
    if found and evidence_is != "given" and not any(prediction.evidence for prediction in found):
        warn(f"{path} has no passage ids under `evidences`, so its evidence F is 0.")
    if found and not any(prediction.label for prediction in found):
        log.info("%s has no labels under `claim_label`, so only its rankings are scored", path)
    return found


def _course_entry(prediction: Prediction) -> dict[str, Any]:
    label = {"claim_label": prediction.label} if prediction.label else {}
    return {"claim_text": prediction.text, **label, "evidences": prediction.evidence_ids}


def _row(prediction: Prediction) -> dict[str, Any]:
    """An empty label says that the model abstained."""
    label = {"claim_label": ""} if prediction.abstained else {}
    return {
        "id": prediction.id,
        "claim_text": prediction.text,
        **label,
        **_course_entry(prediction),
    }


def _scores(prediction: Prediction) -> dict[str, Any]:
    scores: dict[str, Any] = {"scores": [passage.score for passage in prediction.evidence]}
    if any(passage.source for passage in prediction.evidence):
        scores["sources"] = [passage.source for passage in prediction.evidence]
    if prediction.probabilities:
        scores["probabilities"] = prediction.probabilities
    return scores | _grounds(prediction) | _texts(prediction)


def _table_row(prediction: Prediction) -> dict[str, Any]:
    """Later releases' columns come last, so that a script can still count the earlier ones."""
    row = _row(prediction) | {f"p_{label}": p for label, p in prediction.probabilities.items()}
    row |= _grounds(prediction)
    if any(passage.source for passage in prediction.evidence):
        row["sources"] = [str(passage.source or "") for passage in prediction.evidence]
    return row | _texts(prediction)


def _texts(prediction: Prediction) -> dict[str, list[str]]:
    """Under a name that no reader takes for a claim's evidence."""
    return {"passage_texts": [passage.text for passage in prediction.evidence]}


def _grounds(prediction: Prediction) -> dict[str, bool]:
    return {} if prediction.settled is None else {"settled": prediction.settled}


def _trec_lines(prediction: Prediction) -> str:
    for id in (prediction.id, *prediction.evidence_ids):
        if spelled_out(id).split() != [id]:
            raise ScratchnetError(f"A TREC run can't hold the id {id!r}. Write .json instead.")
    lines, last = "", float("inf")
    for rank, passage in enumerate(prediction.evidence, 1):
        # TREC tools sort by score and ignore the rank, so scores must fall even across ties.
        last = min(passage.score or 0.0, last - 1e-4)
        lines += f"{prediction.id} Q0 {passage.id} {rank} {last:.6f} scratchnet\n"
    return lines


def _read_trec(path: Path, encoding: str) -> list[Prediction]:
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        query, passage, score = _trec_hit(line, f"{path}, line {number}")
        if passage in scores[query]:
            raise ScratchnetError(
                f"{path}, line {number}: the passage {passage} is ranked twice for the query "
                f"{query}. Keep one."
            )
        scores[query][passage] = score
    predictions = []
    for query, hits in scores.items():
        best_first = sorted(hits, key=lambda id: (hits[id], id), reverse=True)
        evidence = tuple(Evidence(id, score=hits[id]) for id in best_first)
        predictions.append(Prediction(query, "", None, evidence))
    return predictions


def _trec_hit(line: str, where: str) -> tuple[str, str, float]:
    if ranked := _MARCO_LINE.match(line):
        return ranked[1], ranked[2], -float(ranked[3])
    try:
        query, _, passage, _, written, _ = line.split()
        score = float(written)
    except ValueError:
        raise ScratchnetError(f"{where}: expected `query Q0 passage rank score name`.") from None
    if not math.isfinite(score):
        raise ScratchnetError(f"{where}: the score {written} is not finite.")
    return query, passage, score
