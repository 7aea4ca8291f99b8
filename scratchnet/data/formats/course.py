"""A folder with a corpus and a file of claims for each split, as COMP90042 and SciFact have."""

import functools
from pathlib import Path

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.folders import find_file, split_folders
from scratchnet.messages import ScratchnetError, some


def open_dataset(path: Path, config: DataConfig) -> Dataset | None:
    if not (path.is_dir() and (corpus_file := find_file(path, "evidence", "corpus"))):
        return None
    if not (files := _claim_files(path)):
        return None
    corpus = Corpus(corpus_file, config)
    loaders = {
        name: functools.partial(
            read_claims, file, config, fields="any" if name == "test" else "all", corpus=corpus
        )
        for name, file in files.items()
    }
    return Dataset(corpus, loaders, files=[files["train"]] if "train" in files else [])


def _claim_files(folder: Path) -> dict[str, Path]:
    """Each split's file: by its name, or else as the one file in the split's subfolder."""
    files, inner = {}, split_folders(folder)
    for name in ("train", "dev", "test"):
        stems = f"{name}-claims", f"claims-{name}", name, f"{name}-claims-unlabelled"
        if file := find_file(folder, *stems):
            files[name] = file
    for name in () if "train" in files else ("train", "dev", "test"):
        if name in inner and name not in files:
            files[name], *others = inner[name]
            if others:
                names = some([file.name for file in inner[name]])
                raise ScratchnetError(f"{files[name].parent} has {names}. Keep only one.")
    return files
