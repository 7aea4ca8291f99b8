"""Build an index from a stream of passages.

This process reads and stores the passages. Analysing them is two thirds of the work, so on a
large corpus the batches go to worker processes in turn.
"""

import contextlib
import itertools
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from scratchnet.cores import core_count
from scratchnet.data.corpus import Corpus, Record
from scratchnet.data.files.cache import stored_warnings
from scratchnet.data.files.manifests import write_manifest
from scratchnet.data.records import Source
from scratchnet.messages import ScratchnetError, noting_warnings
from scratchnet.progress import log, track
from scratchnet.retrieval.analysing import DIED, analyse_in_workers
from scratchnet.retrieval.postings import write_tokens_and_postings
from scratchnet.retrieval.strings import StringWriter
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import Analysed, analyse

_BATCH = 1000  # passages; few enough that several batches fit in the pipe to a worker
_WORTH_WORKERS = 2 * 2**20  # bytes of corpus file
_MOST_WORKERS = 4  # more would only wait for the reading


class IndexManifest(msgspec.Struct, frozen=True):
    corpus_sha256: str
    tokenizer: Tokenizer
    stemmer: str  # with its library's version
    passages: int


def build_index(corpus: Corpus, tokenizer: Tokenizer, folder: Path) -> int:
    """Write the index of `corpus` into a new folder, and return the number of passages."""
    log.info("Indexing %s", corpus)
    corpus_hash = corpus.sha256
    folder.mkdir()
    ids = StringWriter(folder, "ids", searchable=True)
    texts = StringWriter(folder, "texts", searchable=False)
    sources = StringWriter(folder, "sources", searchable=False)
    headings = StringWriter(folder, "headings", searchable=False)
    batches = _stored_batches(corpus.records(tokenizer.language), ids, texts, sources, headings)
    with (
        noting_warnings() as said,
        contextlib.closing(_analysed(corpus, batches, tokenizer, folder)) as analysed,
    ):
        passages = write_tokens_and_postings(analysed, len(tokenizer.stop_words), folder)
    if passages != len(ids):
        raise ScratchnetError(DIED)
    if not passages:
        raise ScratchnetError(f"{corpus} holds no passages. Add at least one.")
    texts.finish()
    for optional in (sources, headings):
        if optional.has_text:
            optional.finish()
    ids.finish()
    _refuse_repeats(corpus, ids)
    if corpus.files and corpus.hash_now() != corpus_hash:
        raise ScratchnetError(f"{corpus} changed while it was being indexed. Try again.")
    about = IndexManifest(corpus_hash, tokenizer, tokenizer.identity(), passages)
    warnings = stored_warnings(said, corpus.folder)  # such as which documents it lacks
    write_manifest(folder, "index", msgspec.to_builtins(about) | warnings)
    return passages


def _stored_batches(
    passages: Iterator[Record],
    ids: StringWriter,
    texts: StringWriter,
    sources: StringWriter,
    headings: StringWriter,
) -> Iterator[Sequence[str]]:
    """The texts to search, with their headings, a batch at a time, each after it was stored."""
    batches = iter(lambda: list(itertools.islice(passages, _BATCH)), [])
    for batch in track(batches, "Indexing"):
        batch_ids, batch_texts, batch_sources = zip(*batch, strict=True)
        ids.extend(batch_ids)
        texts.extend(batch_texts)
        sources.extend([_place(source) if source else "" for source in batch_sources])
        headings.extend(above := [source.heading if source else "" for source in batch_sources])
        yield list(map("{}\n{}".format, above, batch_texts)) if any(above) else batch_texts


def _place(source: Source) -> str:
    return json.dumps({key: value for key, value in vars(source).items() if key != "heading"})


def _analysed(
    corpus: Corpus, batches: Iterable[Sequence[str]], tokenizer: Tokenizer, folder: Path
) -> Generator[Analysed]:
    is_large = sum(file.stat().st_size for file in corpus.files) > _WORTH_WORKERS
    if is_large and worker_count() > 1:
        yield from analyse_in_workers(batches, tokenizer, worker_count(), folder)
    else:
        yield from analyse(batches, tokenizer)


def _refuse_repeats(corpus: Corpus, ids: StringWriter) -> None:
    if repeat := ids.first_repeat():
        id, first, again = repeat
        raise ScratchnetError(
            f"{corpus}: the id {id} is a duplicate (passages {first + 1} and {again + 1}). "
            "Make the ids unique."
        )


def worker_count() -> int:
    return min(core_count(), _MOST_WORKERS)
