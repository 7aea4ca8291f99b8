"""Find the corpus of a stored run again, and notice if it has changed."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

from scratchnet.data.corpus import Corpus
from scratchnet.data.files.decoding import EncodingError
from scratchnet.messages import ScratchnetError, warn
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.store.folder import CORPUS
from scratchnet.store.indexes import surviving_index
from scratchnet.store.migrations import as_then_read
from scratchnet.store.run import Run


class RunCorpus:
    """The corpus that was given, or else the run's own. Only retrieval needs it, so it is not
    looked for until then."""

    def __init__(self, run: Run, given: Corpus | None = None) -> None:
        self._run, self._given = run, given
        self._path = Path(run.manifest.data.corpus or (run.folder or Path()) / CORPUS)
        # A corpus inside the run is read at once, so that the run can be saved over or moved.
        is_inside = run.folder and not (given or run.manifest.data.corpus) and self._path.is_file()
        self._inside = self._path.read_bytes() if is_inside else None

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self.corpus or ())

    @functools.cached_property
    def corpus(self) -> Corpus | None:
        if self._inside is not None:
            return Corpus(json.loads(self._inside))
        is_there = self._run.manifest.data.corpus and self._path.exists()
        corpus = self._given or (Corpus(self._path, self._run.config.data) if is_there else None)
        return corpus and as_then_read(corpus, self._run.config, self._run.manifest)

    def index(self) -> Index:
        """The run's own corpus must not have changed. If it is gone, its index will do."""
        corpus, path, folder = self.corpus, self._path, self._run.folder or "This model"
        data, tokenizer = self._run.manifest.data, self._run.manifest.tokenizer
        if corpus is None and not data.corpus_sha256:
            raise ScratchnetError(
                f"{folder} keeps no corpus. Give each claim's evidence, or a corpus to search."
            )
        if corpus is None:
            if index := surviving_index(data.corpus_sha256, data.passages_sha256, tokenizer):
                return index
            raise ScratchnetError(
                f"{folder} was trained with the corpus {path}, which is not there. "
                "Say where it is now with --corpus, or give the evidence with the claims."
            )
        try:
            index = cached_index(corpus, tokenizer)
        except EncodingError as error:
            if self._given or not error.guess or corpus.sha256 != data.corpus_sha256:
                raise
            warn(f"{folder} was trained on its corpus read as {error.guess}. {error}")
            keys = self._run.config.data.override({"encoding": error.guess})
            self.corpus = corpus = type(corpus)(path, keys)
            index = cached_index(corpus, tokenizer)
        if index.content_hash == data.passages_sha256:
            return index
        if self._given:
            warn(f"{corpus} is not the corpus that {folder} was trained with.")
        elif corpus.sha256 == data.corpus_sha256:
            warn(f"This release reads {path} otherwise than the one that trained {folder} did.")
        else:
            raise ScratchnetError(
                f"{path} has changed since {folder} was trained. To use it as it is now, name it "
                "with --corpus; or train again."
            )
        return index
