"""Open a stored run for use: its contents, with its index and the user's own parts checked."""

import os
from pathlib import Path

from scratchnet.config.own import OwnParts
from scratchnet.data.corpus import Corpus
from scratchnet.data.loading import load_corpus
from scratchnet.search.index import Index
from scratchnet.store.corpus import find_index
from scratchnet.store.own_parts import check_own_parts, with_ranker
from scratchnet.store.run import Run, load_run


def open_run(
    folder: Path, corpus: str | os.PathLike[str] | Corpus | None, own: OwnParts
) -> tuple[Run, Index, Corpus | None]:
    """There is no corpus if only its index is left."""
    run = load_run(folder)
    check_own_parts(run, own, folder)
    run = with_ranker(run, own)
    if not (corpus is None or isinstance(corpus, Corpus)):
        corpus = load_corpus(Path(corpus), run.config.data)
    index, found = find_index(run, folder, corpus)
    return run, index, found
