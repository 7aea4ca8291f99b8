"""A corpus of passages: files that are read as a stream, or a small one held in memory."""

import functools
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.data.documents.formats import FORMATS, reader_versions
from scratchnet.data.documents.passages import read_documents
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.columns import Column
from scratchnet.data.files.folders import (
    EXTRACTED,
    all_files,
    check_shards,
    corpus_files,
    find_file,
    is_data_file,
    is_ignored,
    linked_folders,
)
from scratchnet.data.files.manifests import file_hash, value_hash
from scratchnet.data.files.reading import MAX_TEXT, require_file, suffix
from scratchnet.data.files.records import PANDAS_INDEX, Frame, as_frame
from scratchnet.data.files.tables import has_columns, read_rows
from scratchnet.data.hooks import hooks
from scratchnet.data.records import Source
from scratchnet.messages import ScratchnetError

_IDS = "id doc_id evidence_id passage_id corpus_id document_id pid docno uid cord_id"
_TEXTS = "text passage abstract evidence evidence_text contents body sentence"
_ID = Column((*_IDS.split(), PANDAS_INDEX), flag="--data.corpus-id-column")
_TITLE = Column(("title",), flag="--data.corpus-title-column")
_TEXT = Column(tuple(_TEXTS.split()), required=True, flag="--data.corpus-text-column")
_SOURCE = Column(("source", "url"))
_EVIDENCE = Column(("evidence", "evidences", "premise", "sentence1", "lines"), required=True)
Record = tuple[str, str, Source | None]


def documents_in(path: Path) -> list[Path]:
    """Empty, unless it is a document, or a folder with more of them than tables of passages."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in FORMATS.keys() - {".txt"} else []
    named = find_file(path, "evidence", "corpus")
    if named and named.suffix.lower() != ".txt":
        return []
    files = all_files(path)
    documents = [file for file in files if file.suffix.lower() in FORMATS]
    besides_readmes = [file for file in documents if file != named and not is_ignored(file)]
    if not besides_readmes:
        return [] if any(map(is_data_file, files)) else documents
    tables = set(filter(_holds_passages, files))
    if tables and len(set(besides_readmes) - tables) <= len(tables):
        return []
    return [file for file in documents if file not in tables]


def _holds_passages(file: Path) -> bool:
    if not is_data_file(file):
        return False
    if file.suffix.lower() == ".txt":
        with file.open("rb") as lines:
            if b"\t" not in lines.readline(MAX_TEXT):
                return False
    has_any = (has_columns(file, {"text": column}) for column in (_TEXT, _EVIDENCE))
    return bool(EXTRACTED.fullmatch(file.name)) or any(has_any)


class Corpus:
    """Iterates over `(id, text)`. Made from a file, a folder, or texts by id."""

    def __init__(self, source: Any, config: DataConfig | None = None) -> None:
        self._config = config = config or DataConfig()
        self._columns = {
            "id": _ID.named(config.corpus_id_column),
            "title": _TITLE.named(config.corpus_title_column),
            "text": _TEXT.named(config.corpus_text_column),
            "source": _SOURCE,
        }
        if frame := as_frame(source):
            source = _by_id(frame, self._passages(frame))
        self.path = None if isinstance(source, Mapping) else Path(source)
        self._texts = source if isinstance(source, Mapping) else {}
        self.source = str(self.path.resolve()) if self.path else ""  # for `load_corpus`
        self.documents = documents_in(self.path) if self.path else []
        self.files = self.documents or ([self.path] if self.path else [])
        if self.path and self.path.is_dir() and not self.documents:
            self.files = corpus_files(self.path) or self.files
            check_shards(self.files)
        for file in self.files:
            require_file(file)

    def __str__(self) -> str:
        return str(self.path or "the corpus")

    @property
    def passages_in_memory(self) -> int:
        return len(self._texts)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((id, text) for id, text, _ in self.records())

    def records(self, language: str = "english") -> Iterator[Record]:
        """With each passage's source. Documents are cut into sentences by the language's rules."""
        if self.documents and (folder := self.folder):
            encoding = self._config.encoding
            yield from read_documents(folder, self.documents, self._unread(), language, encoding)
            return
        for file in self.files:
            attempts = (read(file, self._config.encoding) for read in hooks("read_passages"))
            if in_a_format := next(filter(None, attempts), None):
                yield from ((id, text, None) for id, text in in_a_format)
            else:
                yield from self._passages(file)
        for id, value in self._texts.items():
            text, source = value, None
            if isinstance(value, dict) and value.keys() == {"text", "source"}:
                text, source = value["text"], Source(value["source"])
            yield str(id).strip(), as_text(text, Path("the corpus"), id, "passage"), source

    @functools.cached_property
    def sha256(self) -> str:
        return self.hash_now()

    def notice_changes(self) -> None:
        """Forget its hash, since its files may have been edited after that was taken."""
        vars(self).pop("sha256", None)

    @property
    def key(self) -> str:
        """The same only for corpora that are read as the same passages."""
        if self.documents:
            names = [path.name for path in [self.documents[0], *self._unread()]]
            return value_hash(self.sha256, names, reader_versions(), self._config.encoding)
        formats = list(map(suffix, self.files))  # the same bytes are a table or lines, by the name
        dialect = self._config.dialect if self.path else None
        return value_hash(self.sha256, formats, self._columns, dialect)

    @property
    def folder(self) -> Path | None:
        """What the paths of its files start with."""
        return self.path and (self.path if self.path.is_dir() else self.path.parent)

    def hash_now(self) -> str:
        """The hash of the file; for texts in memory, of the file that `to_bytes` gives."""
        if not self.files:
            return hashlib.sha256(self.to_bytes()).hexdigest()
        hashes = [file_hash(file) for file in self.files]
        if self.files == [self.path]:
            return hashes[0]
        names = [file.relative_to(str(self.path)).as_posix() for file in self.documents]
        return value_hash(hashes + names)  # a document's name is in its passages' ids

    def to_bytes(self) -> bytes:
        by_id = _by_id(self.path or Path(), self.records())
        return json.dumps(by_id, indent=0, ensure_ascii=False).encode()

    def sentences(self, ids: Collection[str]) -> dict[str, list[str]]:
        """Of those passages that the file gives as lists of sentences, as SciFact's does."""
        found = {}
        for file in () if self.documents else self.files:
            for place, row in read_rows(file, self._columns, self._config.dialect):
                id = as_id(row.get("id"), file, place)
                if id in ids and isinstance(row["text"], list):
                    found[id] = [as_text(one, file, place, "passage") for one in row["text"]]
        return found

    def _unread(self) -> list[Path]:
        """What stands among the documents, but is none."""
        if not (self.path and self.path.is_dir()):
            return []
        return sorted({*all_files(self.path), *linked_folders(self.path)} - {*self.documents})

    def _passages(self, path: Path | Frame) -> Iterator[Record]:
        for number, (place, row) in enumerate(
            read_rows(path, self._columns, self._config.dialect), 1
        ):
            text = row["text"]
            if text is None:
                raise ScratchnetError(
                    f"{path}, {place}: the text is missing. Add it or remove the row."
                )
            if type(text) is list:  # SciFact gives an abstract as its sentences
                text = " ".join(as_text(sentence, path, place, "passage") for sentence in text)
            text = as_text(text, path, place, "passage")
            if "title" in row and (title := as_text(row["title"], path, place, "title")):
                text = f"{title}\n{text}"
            id = as_id(row["id"], path, place) if "id" in row else f"passage-{number}"
            if not id:
                raise ScratchnetError(f"{path}, {place}: the id is empty. Fill it in.")
            source = row.get("source")
            yield id, text, Source(source.strip()) if source and type(source) is str else None


def _by_id(where: Path | Frame, passages: Iterable[Record]) -> dict[str, Any]:
    """Each text, or a record of it and its source."""
    texts: dict[str, Any] = {}
    for id, text, source in passages:
        if id in texts:
            raise ScratchnetError(f"{where}: the id {id} is a duplicate. Make the ids unique.")
        texts[id] = {"text": text, "source": source.file} if source else text
    return texts
