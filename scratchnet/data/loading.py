"""Open a data set, a corpus or a ground truth, in whichever format it is."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.config.data import DataConfig
from scratchnet.data.catalogue import catalogue, download
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import SYNTHETIC, Dataset, choose_split
from scratchnet.data.formats import beir, synthetic
from scratchnet.data.formats.tables import dataset_of_frames
from scratchnet.data.hooks import hooks
from scratchnet.data.records import Claim
from scratchnet.files.columns import Column
from scratchnet.files.folders import find_file
from scratchnet.files.records import as_frame
from scratchnet.files.tables import has_columns
from scratchnet.messages import ScratchnetError, some

_CLAIMS_WITH_EVIDENCE = {
    "text": Column(("claim", "claim_text"), required=True),
    "evidence": Column(("evidence", "evidences"), required=True),
}


def load_dataset(
    source: Any = SYNTHETIC,
    config: DataConfig | None = None,
    *,
    also: Sequence[str | os.PathLike[str]] = (),
    unlabelled: Sequence[str | os.PathLike[str]] = (),
) -> Dataset:
    """Open a folder, one file, a name from the catalogue, or `synthetic`.

    A pandas DataFrame or a Hugging Face Dataset is read as one table, and a dict of them as splits.

    Args:
        also: Further data sets of labelled pairs, to train on too.
        unlabelled: Further corpora, to learn from without labels.
    """
    data = _open(source, config or DataConfig())
    data.also = tuple(_open(other, DataConfig()) for other in also)
    data.unlabelled = tuple(load_corpus(Path(corpus)) for corpus in unlabelled)
    return data


def _open(source: Any, config: DataConfig) -> Dataset:
    if frame := as_frame(source):
        return dataset_of_frames(frame, config)
    if isinstance(source, Mapping):
        frames = {name: frame for name, table in source.items() if (frame := as_frame(table))}
        return dataset_of_frames(frames, config)
    name, path = os.fspath(source), Path(source)
    if name == SYNTHETIC and isinstance(source, str):
        train, dev, corpus = synthetic.generate()
        return Dataset(corpus, {"train": train, "dev": dev}, source=SYNTHETIC)
    if path.exists():
        name = str(path.resolve())
    elif entry := catalogue().get(name):
        path = download(**entry)
    else:
        names = some([SYNTHETIC, *catalogue()])
        raise ScratchnetError(f"{name} does not exist. Give a folder, a file, or one of {names}.")
    for open_dataset in hooks("open_dataset"):
        if data := open_dataset(path, config):
            data.source = name
            return data  # type: ignore[no-any-return]
    raise ScratchnetError(
        f"{path} has no training claims that scratchnet recognises. A data folder holds "
        "train-claims.json, dev-claims.json and evidence.json (plain, .gz or .xz); or tables named "
        "train, dev and test; or FEVER's, SciFact's or BEIR's files. Or give one table."
    )


def load_corpus(source: Path, config: DataConfig | None = None) -> Corpus:
    """A corpus file, or the corpus of any data set."""
    if source.is_file() and not has_columns(source, _CLAIMS_WITH_EVIDENCE):
        return Corpus(source, config)
    if source.is_dir() and source.resolve().name == "wiki-pages":
        return Corpus(source)
    if source.is_dir() and (file := find_file(source, "evidence", "corpus")):
        return Corpus(file, config)
    data = load_dataset(str(source), config)
    data.corpus.source = data.source
    return data.corpus


class Truth(NamedTuple):
    claims: list[Claim]
    name: str  # of the split, or of the file
    data: Dataset | None = None


def load_truth(source: Path | str, split: str | None, config: DataConfig) -> Truth:
    """The claims to score against: a whole file of claims or judgements, or a data set's split."""
    if isinstance(source, str) or not source.is_file():
        data = load_dataset(str(source), config)
        name = choose_split(data, split)
        return Truth(data.split(name), name, data)
    if split:
        raise ScratchnetError(
            f"{source} is scored whole. For its {split} split, give it as --data."
        )
    claims = (
        beir.read_split(None, source)
        if beir.is_qrels(source)
        else read_claims(source, config, fields="all")
    )
    return Truth(claims, source.name)
