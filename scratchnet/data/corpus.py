"""A corpus of passages: a file that is read as a stream, or a small one held in memory."""

import functools
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from scratchnet.files.manifests import file_hash
from scratchnet.files.reading import require_file
from scratchnet.files.tables import Column, as_id, as_text, read_rows
from scratchnet.messages import ScratchnetError

_COLUMNS = {
    "id": Column(
        (
            "id",
            "doc_id",
            "evidence_id",
            "passage_id",
            "corpus_id",
            "document_id",
            "pid",
            "docno",
            "uid",
        )
    ),
    "title": Column(("title",)),
    "text": Column(
        (
            "text",
            "passage",
            "abstract",
            "evidence",
            "evidence_text",
            "contents",
            "body",
            "sentence",
        ),
        required=True,
    ),
}


class Corpus:
    """Iterates over `(id, text)`. Made from a file's path, or from texts by id."""

    def __init__(self, source: str | os.PathLike[str] | Mapping[str, str]) -> None:
        self.path = None if isinstance(source, Mapping) else Path(source)
        self._texts = source if isinstance(source, Mapping) else {}
        self.source = str(self.path.resolve()) if self.path else ""  # for `load_corpus`
        if self.path:
            require_file(self.path)

    def __str__(self) -> str:
        return str(self.path or "the corpus")

    def __iter__(self) -> Iterator[tuple[str, str]]:
        if self.path:
            return _read_passages(self.path)
        here = Path("the corpus")
        return (
            (str(id).strip(), as_text(text, here, id, "passage"))
            for id, text in self._texts.items()
        )

    @functools.cached_property
    def sha256(self) -> str:
        """The hash of the file; for texts in memory, of the file that `to_bytes` gives."""
        return file_hash(self.path) if self.path else hashlib.sha256(self.to_bytes()).hexdigest()

    def to_bytes(self) -> bytes:
        return json.dumps(dict(self), indent=0, ensure_ascii=False).encode()


def _read_passages(path: Path) -> Iterator[tuple[str, str]]:
    for number, (place, row) in enumerate(read_rows(path, _COLUMNS), 1):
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
