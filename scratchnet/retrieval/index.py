"""A saved, memory-mapped inverted index that also holds the passages' text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from scratchnet import storage
from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Evidence
from scratchnet.errors import ScratchnetError, warn
from scratchnet.progress import log
from scratchnet.retrieval.indexing import build_index
from scratchnet.retrieval.strings import Strings, load_array
from scratchnet.text.stems import Analyzer, TextConfig

Rows = Int[np.ndarray, " passages"]


class Index:
    """Passages are known by their row, which is their position in the corpus."""

    def __init__(self, folder: Path) -> None:
        manifest = storage.read_manifest(folder, "index")
        self.corpus_hash: str = manifest["corpus_sha256"]
        # Equal for the same passages, whatever format or compression they came in.
        self.content_hash = storage.value_hash(
            [
                manifest["files"][f"{name}.{part}"]
                for name in ("ids", "texts")
                for part in ("bin", "offsets.npy")
            ]
        )
        self.analyzer = Analyzer(TextConfig().override(manifest["text"]))
        if manifest["stemmer"] != self.analyzer.identity():
            warn(
                f"{folder} was built with {manifest['stemmer']}, but {self.analyzer.identity()} "
                "is installed, and a few stems may differ. Rebuild it to be exact."
            )
        self.ids, self.texts, self.terms = (
            Strings(folder, name) for name in ("ids", "texts", "terms")
        )
        self.lengths = load_array(folder / "lengths.npy")
        self.offsets, self._rows, self._counts = (
            load_array(folder / f"postings.{part}.npy") for part in ("offsets", "rows", "counts")
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def term_ids(self, text: str) -> list[int]:
        """The keywords of `text` that the corpus has, repeats included."""
        found = map(self.terms.find, self.analyzer.keywords(text))
        return [term for term in found if term is not None]

    def postings(self, term: int) -> tuple[Rows, Int[np.ndarray, " passages"]]:
        """The rows that hold a term, in order, and how often each does."""
        span = slice(self.offsets[term], self.offsets[term + 1])
        return self._rows[span], self._counts[span]

    def shared_terms(self, terms: Sequence[int]) -> tuple[Rows, Int[np.ndarray, " passages"]]:
        """The rows that hold any of the terms, in order, and how many distinct ones each does."""
        holders = [self.postings(term)[0] for term in set(terms)]
        return np.unique(np.concatenate([self._rows[:0], *holders]), return_counts=True)

    def evidence(self, row: int, score: float | None = None) -> Evidence:
        return Evidence(self.ids[row], self.texts[row], score)


def cache_path(corpus_hash: str, config: TextConfig) -> Path:
    key = storage.value_hash(
        corpus_hash, Analyzer(config).identity(), storage.FORMAT_VERSIONS["index"]
    )
    return storage.cache_dir() / "indexes" / key[:32]


def cached_index(corpus: Corpus, config: TextConfig) -> Index:
    """The index of this corpus under these settings, built if it is missing or damaged."""
    folder = cache_path(corpus.sha256, config)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with storage.locked(folder):
        try:
            return Index(folder)
        except ScratchnetError:
            if folder.exists():
                log.info("The cached index is damaged, and will be rebuilt")
        build_index(corpus, config, folder)
        return Index(folder)
