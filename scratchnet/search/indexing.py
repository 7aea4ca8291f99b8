"""Build an index from a stream of passages.

Reading and storing the passages is half of the work, and analysing them the other half, so on a
large corpus a second process does that.
"""

import contextlib
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scratchnet.config.parts import TextConfig
from scratchnet.data.corpus import Corpus
from scratchnet.files.manifests import write_manifest
from scratchnet.messages import ScratchnetError, log, track
from scratchnet.search.strings import StringWriter
from scratchnet.text.stems import Analyzer
from scratchnet.text.store import TokenStore, analyse

_BATCH = 100  # small enough that the pipe to the worker never runs dry
_WORTH_A_WORKER = 2 * 2**20  # bytes of corpus file


def build_index(corpus: Corpus, config: TextConfig, folder: Path) -> int:
    """Write the index of `corpus` into a new folder, and return the number of passages."""
    log.info("Indexing %s", corpus)
    analyzer, corpus_hash = Analyzer(config), corpus.sha256
    folder.mkdir()
    store = _write_strings(corpus, analyzer, folder)
    np.save(folder / "tokens.npy", store.ids)
    np.save(folder / "tokens.offsets.npy", store.offsets)
    _write_postings(store, folder)
    if corpus.files and corpus.hash_now() != corpus_hash:
        raise ScratchnetError(f"{corpus} changed while it was being indexed. Try again.")
    fields = {"corpus_sha256": corpus_hash, "text": config.flat(), "stemmer": analyzer.identity()}
    write_manifest(folder, "index", fields | {"passages": len(store)})
    return len(store)


def _write_strings(corpus: Corpus, analyzer: Analyzer, folder: Path) -> TokenStore:
    """Store ids, texts and terms, and return the passages' tokens."""
    ids = StringWriter(folder, "ids", searchable=True)
    texts = StringWriter(folder, "texts", searchable=False)
    terms = StringWriter(folder, "terms", searchable=True)

    def normalised() -> Iterator[str]:
        passages = iter(corpus)
        batches = iter(lambda: list(itertools.islice(passages, _BATCH)), [])
        for batch in track(batches, "Indexing"):
            batch_ids, batch_texts = zip(*batch, strict=True)
            ids.extend(batch_ids)
            texts.extend(batch_texts)
            yield from map(analyzer.normalise, batch_texts)

    is_large = sum(file.stat().st_size for file in corpus.files) > _WORTH_A_WORKER
    store = (analyse_in_worker if is_large else analyse)(normalised(), analyzer)
    if not len(store):
        raise ScratchnetError(f"{corpus} holds no passages. Add at least one.")
    terms.extend(store.keywords[term] for term in range(len(store.keywords)))
    for writer in (ids, texts, terms):
        writer.finish()
    if repeat := ids.first_repeat():
        id, first, again = repeat
        raise ScratchnetError(
            f"{corpus}: the id {id} is a duplicate (passages {first + 1} and {again + 1}). "
            "Make the ids unique."
        )
    return store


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


def analyse_in_worker(passages: Iterable[str], analyzer: Analyzer) -> TokenStore:
    """`analyse` in a child process, which is fed one passage a line.

    It is a plain subprocess because `multiprocessing` would run the user's script again.
    """
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, json.dumps(analyzer.config.flat())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent to handle
        bufsize=2**16,
    )
    assert worker.stdin and worker.stdout
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl  # on Linux, a longer pipe keeps each side from waiting for the other

        fcntl.fcntl(worker.stdin, fcntl.F_SETPIPE_SZ, 2**20)
    try:
        worker.stdin.writelines(f"{p.replace(chr(10), ' ')}\n".encode() for p in passages)
        worker.stdin.close()
        return pickle.load(worker.stdout)  # type: ignore[no-any-return]
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        raise ScratchnetError("The indexing process died, perhaps out of memory.") from None
    finally:
        worker.kill()
        with contextlib.suppress(BrokenPipeError):
            worker.stdin.close()
        worker.stdout.close()
        worker.wait()


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # end quietly if the parent was killed
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    lines = open(0, encoding="utf-8", errors="replace", newline="\n")  # noqa: SIM115
    stemming = Analyzer(TextConfig().override(json.loads(sys.argv[1])))
    pickle.dump(analyse(lines, stemming), sys.stdout.buffer, 5)
