"""Build an index from a stream of passages."""

import array
import itertools
import struct
from pathlib import Path

import numpy as np

from scratchnet import storage
from scratchnet.data.corpus import Corpus
from scratchnet.errors import ScratchnetError
from scratchnet.progress import log, track
from scratchnet.retrieval.strings import Strings, StringWriter
from scratchnet.text.stems import Analyzer, TextConfig
from scratchnet.text.stop_words import STOP_WORDS
from scratchnet.text.tokens import normalise, split_words

_BATCH = 500
_MOST_CHUNKS = 3_000_000
_pack = struct.Struct("=i").pack


class _TermIds(dict[str, bytes]):
    """Maps text between two spaces to its packed term ids, analysing each such chunk only once."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.stem = analyzer.stem
        self.terms: dict[str, bytes] = {}

    def __missing__(self, chunk: str) -> bytes:
        if len(self) > _MOST_CHUNKS:
            self.clear()
        packed = b""
        if (bare := chunk.strip(".,;:!?()\"'")) != chunk:  # "ice," is most likely known as "ice"
            packed = self[bare]
        else:
            for word in split_words(chunk):
                if word not in STOP_WORDS:
                    packed += self.terms.setdefault(self.stem(word), _pack(len(self.terms)))
        self[chunk] = packed
        return packed


def build_index(corpus: Corpus, config: TextConfig, folder: Path) -> int:
    """Write the index of `corpus` to `folder`, and return the number of passages."""
    log.info("Indexing %s", corpus)
    analyzer, corpus_hash = Analyzer(config), corpus.sha256
    with storage.atomic(folder) as draft:
        draft.mkdir()
        tokens, lengths, term_count = _write_strings(corpus, analyzer, draft)
        if not len(lengths):
            raise ScratchnetError(f"{corpus} holds no passages. Add at least one.")
        ids = Strings(draft, "ids")
        for first, again in ids.repeated():
            raise ScratchnetError(
                f"{corpus}: the id {ids[first]} is a duplicate (passages {first + 1} and "
                f"{again + 1}). Make the ids unique."
            )
        _write_postings(tokens, lengths, term_count, draft)
        if corpus.path and storage.file_hash(corpus.path) != corpus_hash:
            raise ScratchnetError(f"{corpus} changed while it was being indexed. Try again.")
        fields = {
            "corpus_sha256": corpus_hash,
            "text": config.flat(),
            "stemmer": analyzer.identity(),
        }
        storage.write_manifest(draft, "index", fields | {"passages": len(lengths)})
    return len(lengths)


def _write_strings(
    corpus: Corpus, analyzer: Analyzer, folder: Path
) -> tuple[np.ndarray, np.ndarray, int]:
    """Store ids, texts and terms. Returns all term ids in a row, and how many each passage has."""
    ids, texts, terms = (
        StringWriter(folder, name, searchable=name != "texts") for name in ("ids", "texts", "terms")
    )
    term_ids = _TermIds(analyzer)
    lookup, passages = term_ids.__getitem__, iter(corpus)
    tokens, sizes = bytearray(), array.array("i")
    for batch in track(iter(lambda: list(itertools.islice(passages, _BATCH)), []), "Indexing"):
        batch_ids, batch_texts = zip(*batch, strict=True)
        ids.extend(batch_ids)
        texts.extend(batch_texts)
        packed = [b"".join(map(lookup, normalise(text).split())) for text in batch_texts]
        tokens += b"".join(packed)
        sizes.extend(map(len, packed))
    terms.extend(term_ids.terms)
    for writer in (ids, texts, terms):
        writer.finish()
    return np.frombuffer(tokens, np.int32), np.asarray(sizes) // 4, len(term_ids.terms)


def _write_postings(tokens: np.ndarray, lengths: np.ndarray, term_count: int, folder: Path) -> None:
    """Transpose passages by terms into terms by passages, counting repeats."""
    from scipy import sparse

    starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    ones = np.ones(len(tokens), np.min_scalar_type(lengths.max()))
    postings = sparse.csr_matrix((ones, tokens, starts), (len(lengths), term_count)).tocsc()
    postings.sum_duplicates()
    np.save(folder / "postings.offsets.npy", postings.indptr.astype(np.int64))
    np.save(folder / "postings.rows.npy", postings.indices)
    np.save(folder / "postings.counts.npy", postings.data)
    np.save(folder / "lengths.npy", lengths)
