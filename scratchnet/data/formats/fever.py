"""FEVER (Thorne et al., 2018): claims with sets of evidence, over the sentences of Wikipedia.

A passage is one sentence under its page's title, and its id is `Page_name:line`.
"""

import functools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any

from scratchnet.config.data import DataConfig, Dialect
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.evidence import Gold
from scratchnet.data.files.cells import as_text
from scratchnet.data.files.columns import Column
from scratchnet.data.files.folders import find_file
from scratchnet.data.files.reading import MAX_TEXT, suffix
from scratchnet.data.files.records import Source
from scratchnet.data.files.tables import has_columns, read_rows
from scratchnet.data.formats import json_id
from scratchnet.data.labels import NOT_ENOUGH_INFO, REFUTES, SUPPORTS, identity
from scratchnet.data.records import Claim, Evidence, Prediction, Rationale
from scratchnet.messages import ScratchnetError, warn
from scratchnet.progress import track

_SPLITS = {
    "train": ["train"],
    "dev": ["shared-task-dev", "paper-dev", "dev"],
    "test": ["shared-task-test", "paper-test", "test"],
}
_PAGE = {"id": Column(("id",), required=True), "text": Column(("lines",), required=True)}
_MARKS = {"LRB": "(", "RRB": ")", "LSB": "[", "RSB": "]", "LCB": "{", "RCB": "}", "COLON": ":"}
_MARK = re.compile(f"-({'|'.join(_MARKS)})-")
_MOST = 5  # sentences of a prediction that count


def open_dataset(path: Path, config: DataConfig) -> Dataset | None:
    if not (path / "wiki-pages").is_dir():
        return None
    files: dict[str, Path] = {}
    for name, stems in _SPLITS.items():
        found = [(stem, file) for stem in stems if (file := find_file(path, stem))]
        files |= {
            stem.replace("-", "_") if n else name: file for n, (stem, file) in enumerate(found)
        }
    loaders = {
        name: functools.partial(read_claims, file, config, fields="any")
        for name, file in files.items()
    }
    training = [files["train"]] if "train" in files else []
    return Dataset(Corpus(path / "wiki-pages", config.for_other_files), loaders, files=training)


def write_pairs(fever: Path, folder: Path, encoding: str = "") -> None:
    """A table for each split: every SUPPORTS or REFUTES claim with all its gold sentences, without
    their titles. A claim whose sentences are all missing from the pages is left out."""
    data = open_dataset(fever, DataConfig(encoding=encoding))
    assert data
    splits = {name: data.split(name) for name in data.split_names}
    wanted = {id for claims in splits.values() for claim in claims for id in claim.evidence}
    passages = track(data.corpus, "Finding the gold sentences")
    sentences = {id: text.partition("\n")[2] for id, text in passages if id in wanted}
    for name, claims in splits.items():
        lines = []
        for claim in claims:
            gold = [sentences[id] for id in claim.evidence if id in sentences]
            if gold and claim.label in (SUPPORTS, REFUTES):
                row = {"id": claim.id, "claim": claim.text, "evidence": gold, "label": claim.label}
                lines.append(json.dumps(row) + "\n")
        if lines:
            (folder / f"{name}.jsonl").write_text("".join(lines), "utf-8")


def read_passages(path: Path, encoding: str) -> Iterator[tuple[str, str]] | None:
    is_pages = suffix(path) in (".jsonl", ".parquet") and has_columns(path, _PAGE)
    return _sentences(path, encoding) if is_pages else None


def _sentences(path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    """A line is its number, the sentence and the names of its links, between tabs."""
    for place, row in read_rows(path, _PAGE, Dialect(encoding=encoding)):
        page = as_text(row["id"], path, place, "id")
        title, numbers = with_brackets(page.replace("_", " ")), set()
        for line in _lines(row["text"], path, place):
            number, _, rest = line.partition("\t")
            sentence = rest.partition("\t")[0].strip()
            if page and number.isdecimal() and sentence and number not in numbers:
                numbers.add(number)
                yield _passage_id(page, number), f"{title}\n{with_brackets(sentence)}"


def _lines(page: Any, path: Path, place: str) -> list[str]:
    """The limit on a passage is for each sentence, and not for its page."""
    if not isinstance(page, str) or len(page) <= MAX_TEXT:
        return as_text(page, path, place, "page").split("\n")
    lines = ["\t".join(line.split("\t", 2)[:2]) for line in page.split("\n")]  # without the links
    if any(len(line) > MAX_TEXT for line in lines):
        warn(f"{path}, {place}: a sentence has over {MAX_TEXT:,} characters, and is left out.")
    return [as_text(line, path, place, "sentence") for line in lines if len(line) <= MAX_TEXT]


def with_brackets(text: str) -> str:
    return _MARK.sub(lambda mark: _MARKS[mark[1]], text)


def _passage_id(page: str, line: int | str) -> str:
    # Claims and pages may differ in Unicode form.
    return f"{unicodedata.normalize('NFC', page)}:{line}"


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Sets of `[annotation, evidence id, page, line]`. NOT ENOUGH INFO has no page."""
    if not (isinstance(value, list) and all(isinstance(group, list) for group in value)):
        return None
    groups = [[group] if _is_pointer(group) else group for group in value]  # CFEVER nests less
    if not all(_is_pointer(item) for group in groups for item in group):
        return None
    sets = (tuple(_passage_id(page, line) for _, _, page, line in g if page) for g in groups)
    rationales = tuple(Rationale(ids) for ids in dict.fromkeys(sets) if ids)
    ids = dict.fromkeys(id for rationale in rationales for id in rationale.passages)
    return Gold(tuple(ids), rationales=rationales)


def _is_pointer(item: Any) -> bool:
    if not (isinstance(item, list) and len(item) == 4):
        return False
    return not item[2] or str(item[3]).removeprefix("-").isdecimal()


def predicted_evidence(value: Any, path: Source, place: str) -> tuple[Evidence, ...] | None:
    if not (
        isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value)
    ):
        return None
    return tuple(Evidence(_passage_id(str(page), line)) for page, line in value)


def prediction_record(prediction: Prediction) -> dict[str, Any]:
    evidence = []
    for id in prediction.evidence_ids:
        page, _, line = id.rpartition(":")
        if not (page and line.isdecimal()):
            raise ScratchnetError(f"FEVER's format can't hold the passage {id}. Search wiki-pages.")
        evidence.append([unicodedata.normalize("NFD", page), int(line)])  # as its claims have it
    label = identity(str(prediction.label)).replace("_", " ")
    return {"id": json_id(prediction.id), "predicted_label": label, "predicted_evidence": evidence}


def official_scores(
    predictions: Sequence[Prediction], claims: Sequence[Claim]
) -> dict[str, float] | None:
    """A claim scores if its label is right and, unless that is NOT ENOUGH INFO, one whole set is
    among its first five sentences. Precision and recall are means over the other claims."""
    if not any(claim.rationales and not claim.rationales[0].sentences for claim in claims):
        return None
    scored, precisions, recalls = [], [], []
    for prediction, claim in zip(predictions, claims, strict=True):
        found, label = prediction.evidence_ids[:_MOST], identity(str(claim.label))
        has_a_set = any(set(r.passages) <= set(found) for r in claim.rationales)
        is_right = identity(str(prediction.label)) == label
        scored.append(is_right and (has_a_set or label == NOT_ENOUGH_INFO))
        if label != NOT_ENOUGH_INFO:
            precisions.append(fmean(id in claim.evidence for id in found) if found else 1)
            recalls.append(has_a_set or not claim.rationales)
    precision, recall = fmean(precisions), fmean(recalls)
    return {
        "fever_score": fmean(scored),
        "fever_precision": precision,
        "fever_recall": recall,
        "fever_f1": harmonic_mean([precision, recall]),
    }
