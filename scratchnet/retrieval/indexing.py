"""Build an index from a stream of passages."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scratchnet import storage
from scratchnet.data.corpus import Corpus
from scratchnet.errors import ScratchnetError
from scratchnet.progress import log, track
from scratchnet.retrieval.strings import Strings, StringWriter
from scratchnet.retrieval.terms import analyse, analyse_in_worker
from scratchnet.text.stems import Analyzer, TextConfig
from scratchnet.text.tokens import normalise

_BATCH = 100  # small enough that the pipe to the worker never runs dry
_WORTH_A_WORKER = 2 * 2**20  # bytes of corpus file


def build_index(corpus: Corpus, config: TextConfig, folder: Path) -> int:
    """Write the index of `corpus` to `folder`, and return the number of passages."""
    log.info("Indexing %s", corpus)
    analyzer, corpus_hash = Analyzer(config), corpus.sha256
    with storage.atomic(folder) as draft:
        draft.mkdir()
        tokens, lengths, term_count = _write_strings(corpus, config, draft)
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
    corpus: Corpus, config: TextConfig, folder: Path
) -> tuple[np.ndarray, np.ndarray, int]:
    """Store ids, texts and terms. Returns all term ids in a row, and how many each passage has."""
    ids, texts, terms = (
        StringWriter(folder, name, searchable=name != "texts") for name in ("ids", "texts", "terms")
    )

    def normalised() -> Iterator[str]:
        passages = iter(corpus)
        for batch in track(iter(lambda: list(itertools.islice(passages, _BATCH)), []), "Indexing"):
            batch_ids, batch_texts = zip(*batch, strict=True)
            ids.extend(batch_ids)
            texts.extend(batch_texts)
            yield from map(normalise, batch_texts)

    is_large = corpus.path and corpus.path.stat().st_size > _WORTH_A_WORKER
    found = (analyse_in_worker if is_large else analyse)(normalised(), config)
    terms.extend(found.terms)
    for writer in (ids, texts, terms):
        writer.finish()
    return np.frombuffer(found.ids, np.int32), np.asarray(found.sizes) // 4, len(found.terms)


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
