"""Build an index from a stream of passages.

This process reads and stores the passages. Analysing them is two thirds of the work, so on a
large corpus the batches go to worker processes in turn.
"""

import contextlib
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np

from scratchnet.config.parts import TextConfig
from scratchnet.cores import core_count
from scratchnet.data.corpus import Corpus, Record
from scratchnet.files.manifests import write_manifest
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log, track
from scratchnet.search.strings import StringWriter
from scratchnet.text.stems import Analyzer
from scratchnet.text.store import TokenStore, interleaved

_BATCH = 500  # passages; few enough that several batches fit in the pipe to a worker
_WORTH_WORKERS = 2 * 2**20  # bytes of corpus file
_MOST_WORKERS = 4  # more would only wait for the reading


def build_index(corpus: Corpus, config: TextConfig, folder: Path) -> int:
    """Write the index of `corpus` into a new folder, and return the number of passages."""
    log.info("Indexing %s", corpus)
    analyzer, corpus_hash = Analyzer(config), corpus.sha256
    folder.mkdir()
    ids = StringWriter(folder, "ids", searchable=True)
    texts = StringWriter(folder, "texts", searchable=False)
    sources = StringWriter(folder, "sources", searchable=False)
    batches = _stored_batches(corpus.records(config.language), ids, texts, sources)
    store = _analysed(corpus, batches, analyzer)
    if not len(store):
        raise ScratchnetError(f"{corpus} holds no passages. Add at least one.")
    with ThreadPoolExecutor(1) as thread:
        postings = thread.submit(_write_postings, store, folder)
        _write_tokens(store, folder)
        texts.finish()
        if sources.has_text:
            sources.finish()
        ids.finish()
        _refuse_repeats(corpus, ids)
        if corpus.files and corpus.hash_now() != corpus_hash:
            raise ScratchnetError(f"{corpus} changed while it was being indexed. Try again.")
        postings.result()
    fields = {"corpus_sha256": corpus_hash, "text": config.flat(), "stemmer": analyzer.identity()}
    write_manifest(folder, "index", fields | {"passages": len(store)})
    return len(store)


def _stored_batches(
    passages: Iterator[Record], ids: StringWriter, texts: StringWriter, sources: StringWriter
) -> Iterator[Sequence[str]]:
    """The passages' texts, a batch at a time, each after it was stored."""
    batches = iter(lambda: list(itertools.islice(passages, _BATCH)), [])
    for batch in track(batches, "Indexing"):
        batch_ids, batch_texts, batch_sources = zip(*batch, strict=True)
        ids.extend(batch_ids)
        texts.extend(batch_texts)
        sources.extend(json.dumps(vars(source)) if source else "" for source in batch_sources)
        yield batch_texts


def _analysed(corpus: Corpus, batches: Iterable[Sequence[str]], analyzer: Analyzer) -> TokenStore:
    is_large = sum(file.stat().st_size for file in corpus.files) > _WORTH_WORKERS
    if is_large and worker_count() > 1:
        return analyse_in_workers(batches, analyzer, worker_count())
    return TokenStore.of(itertools.chain.from_iterable(batches), analyzer)


def _refuse_repeats(corpus: Corpus, ids: StringWriter) -> None:
    if repeat := ids.first_repeat():
        id, first, again = repeat
        raise ScratchnetError(
            f"{corpus}: the id {id} is a duplicate (passages {first + 1} and {again + 1}). "
            "Make the ids unique."
        )


def _write_tokens(store: TokenStore, folder: Path) -> None:
    np.save(folder / "tokens.npy", store.ids)
    np.save(folder / "tokens.offsets.npy", store.offsets)
    terms = StringWriter(folder, "terms", searchable=True)
    terms.extend(store.keywords[term] for term in range(len(store.keywords)))
    terms.finish()


def _write_postings(store: TokenStore, folder: Path) -> None:
    """Transpose passages by tokens into terms by passages, counting repeats."""
    from scipy import sparse

    ones = np.ones(len(store.ids), np.min_scalar_type(np.diff(store.offsets).max()))
    shape = (len(store), store.first_keyword + len(store.keywords))
    keywords = sparse.csr_matrix((ones, store.ids, store.offsets), shape)[:, store.first_keyword :]
    np.save(folder / "lengths.npy", np.diff(keywords.indptr))
    postings = keywords.tocsc()
    postings.sum_duplicates()
    np.save(folder / "postings.offsets.npy", postings.indptr.astype(np.int64))
    np.save(folder / "postings.rows.npy", postings.indices)
    np.save(folder / "postings.counts.npy", postings.data)


def worker_count() -> int:
    return min(core_count(), _MOST_WORKERS)


def analyse_in_workers(
    batches: Iterable[Sequence[str]], analyzer: Analyzer, count: int
) -> TokenStore:
    """What `TokenStore.of` gives for all the batches' texts, from `count` child processes."""
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(_worker(analyzer)) for _ in range(count)]
        sizes = []
        try:
            for (to_worker, _), batch in zip(itertools.cycle(workers), batches):
                pickle.dump(batch, to_worker)
                sizes.append(len(batch))
            for to_worker, _ in workers:
                to_worker.close()
            stores = [pickle.load(from_worker) for _, from_worker in workers]
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise ScratchnetError("An indexing process died, perhaps out of memory.") from None
    return interleaved(stores, sizes)


@contextlib.contextmanager
def _worker(analyzer: Analyzer) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The pipes to and from a child. Unlike a pool's worker, it keeps one vocabulary throughout."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, json.dumps(analyzer.config.flat())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent to handle
    )
    assert worker.stdin and worker.stdout
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl  # on Linux, a longer pipe keeps each side from waiting for the other

        fcntl.fcntl(worker.stdin, fcntl.F_SETPIPE_SZ, 2**20)
    try:
        yield worker.stdin, worker.stdout
    finally:
        worker.kill()
        with contextlib.suppress(BrokenPipeError):
            worker.stdin.close()
        worker.stdout.close()
        worker.wait()


def _received_texts() -> Iterator[str]:
    # A batch is cut off only if the parent was killed, and then nobody reads the result.
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield from pickle.load(sys.stdin.buffer)


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # end quietly if the parent was killed
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    stemming = Analyzer(TextConfig().override(json.loads(sys.argv[1])))
    pickle.dump(TokenStore.of(_received_texts(), stemming), sys.stdout.buffer, 5)
