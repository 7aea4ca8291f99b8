"""BEIR's layout, with a table of relevance judgements for each split; and TREC's qrels."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.cells import as_id
from scratchnet.data.files.columns import Column, Row
from scratchnet.data.files.folders import data_files, find_file
from scratchnet.data.files.reading import binary_format, read_lines, read_start, suffix
from scratchnet.data.files.tables import has_columns, read_rows
from scratchnet.data.records import Claim
from scratchnet.messages import ScratchnetError, some

_TREC = re.compile(r"(\S+)\s+(?:Q?\d+(?:\.\d+)?)\s+(\S+)\s+(-?\d+)(?:\.0)?(?:\s+#.*)?")
_TREC_HEADER = re.compile(r"([\w-]+\s+){3}[A-Za-z_-]+")
# A table of claims may have four columns, and numbers in two of them, too.
_CLAIMS = {"text": Column(("claim", "claim_text", "text"), required=True)}
_COLUMNS = {
    "id": Column(("query_id", "qid", "topic_id", "topic"), required=True),
    "text": Column(("corpus_id", "doc_id", "docno", "passage_id", "pid"), required=True),
    "grade": Column(("score", "relevance", "rel", "grade"), required=True),
}


def open_dataset(path: Path, config: DataConfig) -> Dataset | None:
    if not (path / "qrels").is_dir():
        return None
    corpus, queries = find_file(path, "evidence", "corpus"), find_file(path, "queries")
    if not (corpus and queries):
        return None
    qrels: dict[str, Path] = {}
    for file in data_files(path / "qrels"):
        name = file.name.split(".")[0]
        if name not in qrels or suffix(file) == ".tsv":
            qrels[name] = file
    loaders = {
        name: functools.partial(read_split, queries, file, config.encoding)
        for name, file in qrels.items()
    }
    return Dataset(Corpus(corpus, config), loaders)


def is_qrels(path: Path) -> bool:
    return _is_trec(path) or has_columns(path, _COLUMNS)


def _is_trec(path: Path) -> bool:
    if binary_format(path):
        return False
    _, first = next(_trec_lines(read_start(path).split("\n")), (0, ""))
    return bool(_TREC.fullmatch(first)) and not has_columns(path, _CLAIMS)


def _trec_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered, and without blank lines, comments or a header."""
    numbered = enumerate(map(str.strip, lines), 1)
    kept = ((number, line) for number, line in numbered if line and not line.startswith("#"))
    for position, (number, line) in enumerate(kept):
        if position > 0 or not _TREC_HEADER.fullmatch(line):
            yield number, line


def _trec_rows(path: Path, encoding: str) -> Iterator[Row]:
    """The query, a field that is not used, the passage and the grade."""
    for number, line in _trec_lines(read_lines(path, encoding)):
        if not (fields := _TREC.fullmatch(line)):
            raise ScratchnetError(f"{path}, line {number}: expected `query 0 passage grade`.")
        yield f"line {number}", dict(zip(_COLUMNS, fields.groups(), strict=True))


def read_split(queries: Path | None, qrels: Path, encoding: str = "") -> list[Claim]:
    """The judged queries, as unlabelled claims whose evidence is what was judged relevant."""
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    config = DataConfig(encoding=encoding)
    rows = (
        _trec_rows(qrels, encoding)
        if _is_trec(qrels)
        else read_rows(qrels, _COLUMNS, config.dialect)
    )
    for place, row in rows:
        query, passage, grade = (as_id(row.get(role), qrels, place) for role in _COLUMNS)
        if query.startswith("#") and not grade:
            continue
        if not (query and passage and grade.removeprefix("-").isdecimal()):
            raise ScratchnetError(
                f"{qrels}, {place}: a row needs a query id, a corpus id and a whole-number score."
            )
        if grades[query].setdefault(passage, int(grade)) != int(grade):
            raise ScratchnetError(
                f"{qrels}, {place}: {passage} has two scores for {query}. Keep one."
            )
    if not grades:
        raise ScratchnetError(f"{qrels} holds no judgements. Add at least one.")
    # Scoring needs no query text, so without the queries their ids stand in.
    texts = (
        {c.id: c.text for c in read_claims(queries, config, fields="text")}
        if queries
        else {q: q for q in grades}
    )
    if missing := [query for query in grades if query not in texts]:
        raise ScratchnetError(f"{qrels} judges {some(missing)}, which {queries} lacks. Add them.")
    relevant = {q: {p: g for p, g in judged.items() if g > 0} for q, judged in grades.items()}
    return [
        Claim(q, texts[q], evidence=tuple(r), grades=tuple(r.values())) for q, r in relevant.items()
    ]
