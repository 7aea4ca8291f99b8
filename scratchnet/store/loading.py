"""Open a stored run for use: its contents, with its stemmer and the user's own parts checked."""

import os
from pathlib import Path

from scratchnet.config.own import OwnParts
from scratchnet.data.corpus import Corpus
from scratchnet.data.loading import load_corpus
from scratchnet.messages import warn
from scratchnet.store.corpus import RunCorpus
from scratchnet.store.own_parts import check_own_parts, with_ranker
from scratchnet.store.run import Run, load_run


def open_run(
    folder: Path, corpus: str | os.PathLike[str] | Corpus | None, own: OwnParts
) -> tuple[Run, RunCorpus]:
    run = load_run(folder)
    check_own_parts(run, own, folder)
    run = with_ranker(run, own)
    if not (corpus is None or isinstance(corpus, Corpus)):
        corpus = load_corpus(Path(corpus), run.config.data)
    if run.manifest.stemmer != (installed := run.manifest.tokenizer.identity()):
        warn(
            f"{folder} was trained with {run.manifest.stemmer}, but {installed} is installed, "
            "and a few stems may differ."
        )
    return run, RunCorpus(run, corpus)
