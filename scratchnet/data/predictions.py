"""Prediction files (the course's JSON, JSONL, CSV, TSV, TREC), and the cost record beside one."""

import contextlib
import csv
import importlib
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.data import claims
from scratchnet.data.evidence import is_nested, parsed_cell, read_ids
from scratchnet.data.formats import hooks
from scratchnet.data.labels import overall
from scratchnet.data.records import Evidence, Prediction
from scratchnet.files.json_stream import read_json_entries
from scratchnet.files.manifests import file_hash, json_bytes, json_text
from scratchnet.files.outputs import Output
from scratchnet.files.reading import packed_table, read_lines, read_start, suffix
from scratchnet.files.tables import Column, as_id, as_text, read_rows
from scratchnet.messages import ScratchnetError, some, spelled_out, suggest, warn
from scratchnet.progress import log

_TREC = (".trec", ".run")
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", *_TREC)
_TREC_LINE = re.compile(r"\S+[ \t]+Q?0[ \t]+\S+[ \t]+\d+[ \t]+\S+[ \t]+\S+[ \t]*(\n|$)")
_MARCO_LINE = re.compile(r"(\d+)\t(D?\d+)\t(\d+)[ \t\r]*(\n|$)")  # query, passage and rank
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
    "label": Column((*_PREDICTED, *claims.LABEL.names), flag="--data.prediction-column"),
    "evidence": Column(
        ("predicted_evidences", "predicted_evidence", *claims.EVIDENCE_IDS.names, "evidence")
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
        rows = [_row(p) | {f"p_{k}": v for k, v in p.probabilities.items()} for p in predictions]
        cells = [list(rows[0]), *(row.values() for row in rows)]
        text = csv_text(cells, delimiter="\t" if extension == ".tsv" else ",")
    output.write_text(text)


def csv_text(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """CSV in which text stays text: what a spreadsheet would run gets a leading apostrophe, and
    escape codes are spelled out."""

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return spelled_out(json.dumps(value, ensure_ascii=False))
        if not isinstance(value, str):
            return value
        return spelled_out(f"'{value}" if _FORMULA.match(value) else value)

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def is_trec_run(path: Path) -> bool:
    """By its extension, or by its first line under any name."""
    if suffix(path) in _TREC:
        return True
    start = "" if packed_table(path) else read_start(path).lstrip()
    return bool(_TREC_LINE.match(start) or _MARCO_LINE.match(start))


def _evidence_of(value: Any, path: Path, place: str) -> tuple[Evidence, ...]:
    if not is_nested(value):
        return tuple(map(Evidence, read_ids(value, path, place)))
    with contextlib.suppress(KeyError, TypeError):
        for read in hooks("predicted_evidence"):
            if (evidence := read(value)) is not None:
                return evidence  # type: ignore[no-any-return]
    raise ScratchnetError(
        f"{path}, {place}: the evidence is {json.dumps(value, default=str):.60}. "
        "Give a list of passage ids, or FEVER's or SciFact's form of a prediction."
    )


def _columns(config: DataConfig) -> dict[str, Column]:
    """The ids may stand under the name that they have in the claims' file, or under a usual one."""
    own = (config.id_column,) if config.id_column else ()
    return _COLUMNS | {
        "id": Column((*own, *claims.ID.names)),
        "label": _COLUMNS["label"].named(config.prediction_column),
    }


def read_predictions(path: Path, config: DataConfig | None = None) -> list[Prediction]:
    """Any system's predictions. A file of rankings alone has no labels."""
    if is_trec_run(path):
        return _read_trec(path)
    is_table = suffix(path) in (".csv", ".tsv")
    predictions: dict[str, Prediction] = {}
    for place, row in read_rows(path, _columns(config or DataConfig())):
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
        cell = parsed_cell(row.get("evidence"))
        evidence = _evidence_of(cell, path, place)
        if isinstance(cell, dict):  # SciFact labels the abstracts, and not the claim
            label = label or overall(str(passage.stance) for passage in evidence)
        if row.get("label") and suffix(path) == ".json":  # spaces too count for the course's scorer
            label = row["label"] if isinstance(row["label"], str) else label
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
    for id in (prediction.id, *prediction.evidence_ids):
        if spelled_out(id).split() != [id]:
            raise ScratchnetError(f"A TREC run can't hold the id {id!r}. Write .json instead.")
    lines, last = "", float("inf")
    for rank, passage in enumerate(prediction.evidence, 1):
        # TREC tools sort by score and ignore the rank, so scores must fall even across ties.
        last = min(passage.score or 0.0, last - 1e-4)
        lines += f"{prediction.id} Q0 {passage.id} {rank} {last:.6f} scratchnet\n"
    return lines


def _read_trec(path: Path) -> list[Prediction]:
    found: dict[str, list[tuple[float, str]]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if ranked := _MARCO_LINE.match(line):
            found.setdefault(ranked[1], []).append((-float(ranked[3]), ranked[2]))
        elif line.strip():
            try:
                query, _, passage, _, score, _ = line.split()
                value = float(score)
            except ValueError:
                expected = "query Q0 passage rank score name"
                raise ScratchnetError(f"{path}, line {number}: expected `{expected}`.") from None
            if not math.isfinite(value):
                raise ScratchnetError(f"{path}, line {number}: the score {score} is not finite.")
            found.setdefault(query, []).append((value, passage))
    return [
        Prediction(
            query, "", None, tuple(Evidence(id, score=s) for s, id in sorted(hits, reverse=True))
        )
        for query, hits in found.items()
    ]


# Each key's heading and unit in a table.
COSTS = {
    "parameters": ("Parameters (millions)", 1e6),
    "disk_bytes": ("Disk (MB)", 1e6),
    "training_seconds": ("Training (min)", 60),
    "seconds_per_claim": ("Per claim (ms)", 1e-3),
    "peak_memory_bytes": ("Peak memory (GB)", 1e9),
}
_HASH = "predictions_sha256"


def cost_path(predictions: Path) -> Path:
    return predictions.with_suffix(".cost.json")


def cost_output(predictions: Path, *, overwrite: bool) -> Output:
    """A record that scratchnet wrote goes with its predictions; the user's own needs asking."""
    path = cost_path(predictions)
    is_ours = path.is_file() and _HASH.encode() in path.read_bytes()
    output = Output(path, overwrite or is_ours)
    output.check()
    return output


def write_cost(output: Output, predictions: Path, cost: Mapping[str, float]) -> None:
    with output.draft() as draft:
        draft.write_bytes(json_bytes({**cost, _HASH: file_hash(predictions)}))


def read_cost(predictions: Path) -> dict[str, float]:
    """The figures that the record has; none if there is no record of these predictions."""
    if not (path := cost_path(predictions)).is_file():
        return {}
    cost = dict(read_json_entries(path))
    if cost.pop(_HASH, None) not in (None, file_hash(predictions)):
        warn(f"{path} was written for other predictions than {predictions}, so it is left out.")
        return {}
    for key, value in cost.items():
        if key is None:
            raise ScratchnetError(f'{path} must be one object, such as {{"parameters": 1000}}.')
        if key not in COSTS:
            raise ScratchnetError(f"{path}: {key} is not a cost. {suggest(key, COSTS)}")
        if type(value) not in (int, float) or not 0 <= value < 1e300:
            raise ScratchnetError(f"{path}: {key} must be a number, 0 or more, not {value!r:.40}.")
    return {key: cost[key] for key in COSTS if key in cost}


def peak_memory() -> int:
    """This process's largest resident size in bytes; 0 on Windows, which has no such call."""
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
