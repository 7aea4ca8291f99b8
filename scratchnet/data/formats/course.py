"""A folder with a corpus and a file of claims for each split, as COMP90042 and SciFact have."""

import functools
from pathlib import Path

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.files.folders import find_file


def open_dataset(path: Path, config: DataConfig) -> Dataset | None:
    if not (path.is_dir() and (corpus := find_file(path, "evidence", "corpus"))):
        return None
    files = {}
    for name in ("train", "dev", "test"):
        stems = f"{name}-claims", f"claims-{name}", name, f"{name}-claims-unlabelled"
        if file := find_file(path, *stems):
            files[name] = file
    if not files:
        return None
    loaders = {
        name: functools.partial(
            read_claims, file, config, fields="any" if name == "test" else "all"
        )
        for name, file in files.items()
    }
    return Dataset(
        Corpus(corpus, config), loaders, files=[files["train"]] if "train" in files else []
    )
