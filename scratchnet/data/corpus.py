"""A corpus of passages: files that are read as a stream, or a small one held in memory."""

import functools
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.data.hooks import hooks
from scratchnet.files.cells import as_id, as_text
from scratchnet.files.columns import Column
from scratchnet.files.folders import check_shards, corpus_files
from scratchnet.files.manifests import file_hash, value_hash
from scratchnet.files.reading import require_file
from scratchnet.files.records import PANDAS_INDEX, Source, as_frame
from scratchnet.files.tables import read_rows
from scratchnet.messages import ScratchnetError

_IDS = "id doc_id evidence_id passage_id corpus_id document_id pid docno uid"
_TEXTS = "text passage abstract evidence evidence_text contents body sentence"
_ID = Column((*_IDS.split(), PANDAS_INDEX), flag="--data.corpus-id-column")
_TITLE = Column(("title",), flag="--data.corpus-title-column")
_TEXT = Column(tuple(_TEXTS.split()), required=True, flag="--data.corpus-text-column")


class Corpus:
    """Iterates over `(id, text)`. Made from a file, a folder of files, or texts by id."""

    def __init__(self, source: Any, config: DataConfig | None = None) -> None:
        self._config = config = config or DataConfig()
        self._columns = {
            "id": _ID.named(config.corpus_id_column),
            "title": _TITLE.named(config.corpus_title_column),
            "text": _TEXT.named(config.corpus_text_column),
        }
        if frame := as_frame(source):
            source = _by_id(frame, self._passages(frame))
        self.path = None if isinstance(source, Mapping) else Path(source)
        self._texts = source if isinstance(source, Mapping) else {}
        self.source = str(self.path.resolve()) if self.path else ""  # for `load_corpus`
        self.files = [self.path] if self.path else []
        if self.path and self.path.is_dir():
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
        for file in self.files:
            in_a_format = (read(file) for read in hooks("read_passages"))
            yield from next(filter(None, in_a_format), None) or self._passages(file)
        for id, text in self._texts.items():
            yield str(id).strip(), as_text(text, Path("the corpus"), id, "passage")

    @functools.cached_property
    def sha256(self) -> str:
        return self.hash_now()

    @property
    def key(self) -> str:
        """The same only for corpora that are read as the same passages."""
        return value_hash(self.sha256, self._columns, self._config.dialect if self.path else None)

    def hash_now(self) -> str:
        """The hash of the file; for texts in memory, of the file that `to_bytes` gives."""
        if not self.files:
            return hashlib.sha256(self.to_bytes()).hexdigest()
        hashes = [file_hash(file) for file in self.files]
        return hashes[0] if self.files == [self.path] else value_hash(hashes)

    def to_bytes(self) -> bytes:
        return json.dumps(dict(self), indent=0, ensure_ascii=False).encode()

    def sentences(self, ids: Collection[str]) -> dict[str, list[str]]:
        """Of those passages that the file gives as lists of sentences, as SciFact's does."""
        found = {}
        for file in self.files:
            for place, row in read_rows(file, self._columns, self._config.dialect):
                id = as_id(row.get("id"), file, place)
                if id in ids and isinstance(row["text"], list):
                    found[id] = [as_text(one, file, place, "passage") for one in row["text"]]
        return found

    def _passages(self, path: Source) -> Iterator[tuple[str, str]]:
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
            yield id, text


def _by_id(source: Source, passages: Iterable[tuple[str, str]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for id, text in passages:
        if id in texts:
            raise ScratchnetError(f"{source}: the id {id} is a duplicate. Make the ids unique.")
        texts[id] = text
    return texts
