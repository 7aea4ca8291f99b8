"""A saved, memory-mapped inverted index that also holds the passages' text and tokens."""

import functools
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from scratchnet.data.corpus import Corpus
from scratchnet.data.files.cache import cache_dir, cached, repeat_warnings
from scratchnet.data.files.manifests import opening, peek, read_manifest, typed, value_hash
from scratchnet.data.files.writing import atomic
from scratchnet.data.records import Evidence, Source
from scratchnet.messages import ScratchnetError, warn
from scratchnet.provenance import code_hash
from scratchnet.retrieval.indexing import IndexManifest, build_index
from scratchnet.retrieval.strings import Strings, load_array
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import TokenStore

Rows = Int[np.ndarray, " passages"]
_RUN = 16  # passages that stay side by side in `related_order`
_AT_ONCE = 2**18  # passages whose tokens are copied together, which bounds the memory
INDEX_CODE = (
    "messages",
    "data/files/",
    "data/corpus",
    "data/documents/",
    "data/hooks",
    "data/records",
    "data/sentences",
    "data/formats/",
    "text/tokens",
    "text/stems",
    "text/chunks",
    "text/store",
    "retrieval/analysing",
    "retrieval/indexing",
    "retrieval/postings",
    "retrieval/strings",
)  # that an index's contents depend on


class Index:
    """Passages are known by their row, which is their position in the corpus.

    Unless it is opened `quietly`, it repeats the warnings that reading its corpus gave.
    """

    def __init__(self, folder: Path, manifest: dict[str, Any], *, quietly: bool = False) -> None:
        about = typed(manifest, IndexManifest, folder)
        self.folder, self.corpus_hash, self.tokenizer = folder, about.corpus_sha256, about.tokenizer
        self._manifest = manifest
        with opening(folder):
            # Equal for the same passages, whatever format or compression they came in.
            names = ["ids.bin", "ids.offsets.npy", "texts.bin", "texts.offsets.npy"]
            has_headings = "headings.bin" in manifest["files"]
            names += ["headings.bin", "headings.offsets.npy"] if has_headings else []
            self.content_hash = value_hash([manifest["files"][name] for name in names])
            self._headings = Strings(folder, "headings") if has_headings else None
            self.ids = Strings(folder, "ids")
            self.texts = Strings(folder, "texts")
            has_sources = "sources.bin" in manifest["files"]
            self._sources = Strings(folder, "sources") if has_sources else None
            self.terms = Strings(folder, "terms")
            self.term_of = remembering(self.terms.find, 2**16)
            self.lengths = load_array(folder / "lengths.npy")
            self.offsets = load_array(folder / "postings.offsets.npy")
            self.rows = load_array(folder / "postings.rows.npy")
            self.counts = load_array(folder / "postings.counts.npy")
        if not quietly:
            repeat_warnings(manifest)
        if about.stemmer != self.tokenizer.identity():
            warn(
                f"{folder} was built with {about.stemmer}, but {self.tokenizer.identity()} "
                "is installed, and a few stems may differ. Rebuild it to be exact."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the same files, instead of getting a copy."""
        return _opened, (type(self), self.folder.resolve(), json.dumps(self._manifest))

    @functools.cached_property
    def tokens(self) -> TokenStore:
        """Every passage's tokens in order."""
        ids, offsets = self.folder / "tokens.npy", self.folder / "tokens.offsets.npy"
        return TokenStore(
            load_array(ids), load_array(offsets), sorted(self.tokenizer.stop_words), self.terms
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def term_ids(self, text: str) -> list[int]:
        """The keywords of `text` that the corpus has, repeats included."""
        found = map(self.term_of, self.tokenizer.keywords(text))
        return [term for term in found if term is not None]

    def postings(self, term: int) -> tuple[Rows, Int[np.ndarray, " passages"]]:
        """The rows that hold a term, in order, and how often each does."""
        span = slice(self.offsets[term], self.offsets[term + 1])
        return self.rows[span], self.counts[span]

    def holders(self, terms: Sequence[int]) -> Rows:
        """The rows that hold any of the terms, in order. A row stands once for each that it has."""
        rows = [self.postings(term)[0] for term in set(terms)]
        return np.sort(np.concatenate([self.rows[:0], *rows]))

    def related_order(self) -> Rows:
        """The passages that have words, shuffled in short runs that share their rarest stem."""
        store, uses = self.tokens, np.diff(self.offsets)
        rarity = np.full(store.first_keyword + len(uses), len(uses), np.int32)  # 0 is the rarest
        shared = np.flatnonzero(uses > 1)
        rarest_first = shared[np.argsort(uses[shared], kind="stable")]
        rarity[store.first_keyword + rarest_first] = np.arange(len(shared))
        rows = np.flatnonzero(np.diff(store.offsets))
        rarest = np.empty(len(rows), np.int32)
        for first in range(0, len(rows), _AT_ONCE):
            some = rows[first : first + _AT_ONCE]
            starts = store.offsets[some]
            ids = store.ids[starts[0] : store.offsets[some[-1] + 1]]
            rarest[first : first + _AT_ONCE] = np.minimum.reduceat(rarity[ids], starts - starts[0])
        rows = rows[np.argsort(rarest, kind="stable")]
        run_order = np.random.default_rng(0).permutation(len(rows) // _RUN + 1)
        return rows[np.argsort(run_order[np.arange(len(rows)) // _RUN], kind="stable")]

    def heading(self, row: int) -> str:
        return self._headings[row] if self._headings else ""

    def evidence(self, row: int, score: float | None = None) -> Evidence:
        stored = self._sources[row] if self._sources else ""
        source = Source(**json.loads(stored), heading=self.heading(row)) if stored else None
        return Evidence(self.ids[row], self.texts[row], score, source=source)


def differs_from_last(values: Int[np.ndarray, " values"]) -> Bool[np.ndarray, " values"]:
    """In sorted values, the first of each. `np.unique` would take several times as long."""
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


@functools.lru_cache(1)
def _opened(kind: type[Index], folder: Path, manifest_json: str) -> Index:
    """Its files were hashed by the process that opened it first."""
    manifest = json.loads(manifest_json)
    if peek(folder).get("files") != manifest["files"]:
        raise ScratchnetError(f"{folder} changed while it was in use. Try again.")
    return kind(folder, manifest, quietly=True)


def cached_index(corpus: Corpus, tokenizer: Tokenizer) -> Index:
    """The index of this corpus, built if it is missing or damaged."""

    def build(folder: Path) -> None:
        with atomic(folder) as draft:
            build_index(corpus, tokenizer, draft)

    def read(folder: Path) -> Index:
        return Index(folder, read_manifest(folder, "index"), quietly=True)

    key = value_hash(corpus.key, asdict(tokenizer), tokenizer.identity(), code_hash(*INDEX_CODE))
    return cached(cache_dir() / "indexes" / key[:32], read, build, corpus.folder)
