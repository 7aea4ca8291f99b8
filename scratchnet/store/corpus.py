"""Find the corpus of a stored run again, and notice if it has changed."""

import json
from pathlib import Path

from scratchnet.data.corpus import Corpus
from scratchnet.files.decoding import EncodingError
from scratchnet.messages import ScratchnetError, warn
from scratchnet.search.index import Index, cached_index, surviving_index
from scratchnet.store.folder import CORPUS
from scratchnet.store.run import Run


def find_index(run: Run, folder: Path, given: Corpus | None) -> tuple[Index, Corpus | None]:
    """The index of the given corpus, else of the run's own, which must not have changed."""
    data, text = run.facts["data"], run.config.text
    path = Path(data["corpus"] or folder / CORPUS)
    config = run.config.data if data["corpus"] else None
    corpus = given or (Corpus(path, config) if path.exists() else None)
    if corpus is None:
        if index := surviving_index(data["corpus_sha256"], data["passages_sha256"], text):
            return index, None
        raise ScratchnetError(
            f"{folder} was trained with the corpus {path}, which is not there. "
            "Say where it is now with --corpus."
        )
    try:
        index = cached_index(corpus, text)
    except EncodingError as error:
        if given or not error.guess or corpus.sha256 != data["corpus_sha256"]:
            raise
        # Releases up to 0.3.0 trained on whatever was guessed, and such a run must still open.
        warn(f"{folder} was trained on its corpus read as {error.guess}, perhaps wrongly. {error}")
        corpus = Corpus(path, run.config.data.override({"encoding": error.guess}))
        index = cached_index(corpus, text)
    if index.content_hash != data["passages_sha256"]:
        if given:
            warn(f"{corpus} is not the corpus that {folder} was trained with.")
        elif corpus.sha256 == data["corpus_sha256"]:
            warn(f"This release reads {path} otherwise than the one that trained {folder} did.")
        else:
            raise ScratchnetError(
                f"{path} has changed since {folder} was trained. To use it as it is now, name it "
                "with --corpus; or train again."
            )
    if run.facts["stemmer"] != index.analyzer.identity():
        warn(
            f"{folder} was trained with {run.facts['stemmer']}, but {index.analyzer.identity()} "
            "is installed, and a few stems may differ."
        )
    # A corpus inside the run is held in memory, so that the run can be saved over or moved.
    return index, corpus if given or data["corpus"] else Corpus(json.loads(path.read_bytes()))
