"""Open a data set, a corpus or a ground truth, in whichever format it is."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.config.data import DataConfig
from scratchnet.config.own import is_file
from scratchnet.data.catalogue import LOCAL_PAIRS, catalogue, fetched, local_pairs
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus, documents_in
from scratchnet.data.dataset import SYNTHETIC, Dataset, choose_split
from scratchnet.data.files.columns import Column
from scratchnet.data.files.folders import EXTRACTED, corpus_files, find_file, subfolders
from scratchnet.data.files.records import as_frame
from scratchnet.data.files.tables import has_columns
from scratchnet.data.formats import beir, synthetic
from scratchnet.data.formats.tables import dataset_of_frames
from scratchnet.data.hooks import hooks
from scratchnet.data.labels import with_labels
from scratchnet.data.records import Claim
from scratchnet.messages import ScratchnetError, some

_CLAIMS_WITH_EVIDENCE = {
    "text": Column(("claim", "claim_text"), required=True),
    "evidence": Column(("evidence", "evidences"), required=True),
}


def load_dataset(
    source: Any = None,
    config: DataConfig | None = None,
    *,
    corpus: str | os.PathLike[str] | None = None,
    also: Sequence[str | os.PathLike[str]] = (),
    unlabelled: Sequence[str | os.PathLike[str]] = (),
    labels: Mapping[Any, str] | str | None = None,
) -> Dataset:
    """Open a folder, one file, a name from the catalogue, or `synthetic`, the default.

    A pandas DataFrame or a Hugging Face Dataset is read as one table, and a dict of them as splits.

    Args:
        corpus: The passages to search, in place of the data set's. Its claims then need no
            evidence, and without a `source` there are no claims.
        also: Further data sets of labelled pairs, to train on too.
        unlabelled: Further corpora, to learn from without labels.
        labels: New names for the labels in its files, such as `{0: "SUPPORTS", 1: "REFUTES"}`.
    """
    config = with_labels(config or DataConfig(), labels)
    if corpus is None:
        data = _open(SYNTHETIC if source is None else source, config)
    else:
        data = _with_corpus(source, load_corpus(Path(corpus), config), config)
    data.also = tuple(_open(other, config.for_other_files) for other in also)
    data.unlabelled = tuple(
        load_corpus(Path(corpus), config.for_other_files) for corpus in unlabelled
    )
    return data


def _with_corpus(source: Any, corpus: Corpus, config: DataConfig) -> Dataset:
    """A table of claims is all for training: a fifth of a handful would score nothing."""
    table = as_frame(source) or (
        Path(source) if is_file(source) and Path(source).is_file() else None
    )
    if source is None:
        data = Dataset(corpus, {"train": []})
    elif table is None:
        data = _open(source, config)
    else:
        data = Dataset(corpus, {"train": read_claims(table, config, fields="any", corpus=corpus)})
        data.single_table = data.split("train")
        if isinstance(table, Path):
            data.source, data.files = str(table.resolve()), (table,)
    data.corpus, data.has_named_corpus = corpus, True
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
    elif name in catalogue():
        path = fetched(name)
    elif name.startswith(LOCAL_PAIRS):
        folder = Path(name.removeprefix(LOCAL_PAIRS)).resolve()
        name, path = f"{LOCAL_PAIRS}{folder}", local_pairs(folder, config.encoding)
    else:
        names = some([SYNTHETIC, *catalogue()])
        raise ScratchnetError(f"{name} does not exist. Give a folder, a file, or one of {names}.")
    if data := _recognised(path, config):
        data.source = name
        return data
    raise ScratchnetError(
        f"{path} has no training claims that scratchnet recognises. A data folder holds "
        "train-claims.json, dev-claims.json and evidence.json (plain, .gz or .xz); or tables or "
        "folders named train, dev and test; or FEVER's, SciFact's or BEIR's files. Or give one "
        "table. Give documents with --corpus."
    )


def _recognised(path: Path, config: DataConfig) -> Dataset | None:
    """Hubs keep their tables in `data/`, and an archive unpacks into one more folder."""
    while True:
        for open_dataset in hooks("open_dataset"):
            if data := open_dataset(path, config):
                return data  # type: ignore[no-any-return]
        inner = [folder for folder in subfolders(path) if not folder.is_symlink()]
        chosen = [folder for folder in inner if folder.name == "data"] or inner
        if len(chosen) != 1:
            return None
        [path] = chosen


def is_folder_of_pages(path: Path) -> bool:
    """FEVER's `wiki-pages`, or what WikiExtractor wrote: a corpus without claims."""
    if not path.is_dir():
        return False
    if path.resolve().name == "wiki-pages":
        return True
    files = corpus_files(path)
    return bool(files) and all(EXTRACTED.fullmatch(file.name) for file in files)


def load_corpus(source: Path, config: DataConfig | None = None) -> Corpus:
    """A corpus file, a folder of documents, or the corpus of any data set."""
    config = config or DataConfig()
    if documents_in(source):
        return Corpus(source, config.for_other_files)
    if source.is_file() and not has_columns(source, _CLAIMS_WITH_EVIDENCE, config.dialect):
        return Corpus(source, config)
    if is_folder_of_pages(source):
        return Corpus(source, config.for_other_files)
    if source.is_dir() and (file := find_file(source, "evidence", "corpus")):
        return Corpus(file, config)
    data = load_dataset(str(source), config)
    data.corpus.source = data.source
    return data.corpus


class Truth(NamedTuple):
    claims: list[Claim]
    name: str  # of the split, or of the file
    data: Dataset | None = None


def load_truth(
    source: Path | str,
    split: str | None,
    config: DataConfig,
    corpus: Iterable[tuple[str, str]] = (),
) -> Truth:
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
        beir.read_split(None, source, config.encoding)
        if beir.is_qrels(source)
        else read_claims(source, config, fields="all", corpus=corpus)
    )
    return Truth(claims, source.name)
