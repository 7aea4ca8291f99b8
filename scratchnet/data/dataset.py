"""A data set: a corpus and named splits of claims, recognised from what is on disk."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from scratchnet.data import beir, download, files, synthetic
from scratchnet.data.claims import read_claims
from scratchnet.data.config import DataConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Claim
from scratchnet.data.splits import split_off
from scratchnet.data.tables import Column, has_columns
from scratchnet.errors import ScratchnetError, some, suggest

SYNTHETIC = "synthetic"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
_CLAIMS_WITH_EVIDENCE = {
    "text": Column(("claim", "claim_text"), required=True),
    "evidence": Column(("evidence", "evidences"), required=True),
}
Loader = Callable[[], Sequence[Claim]]


class Dataset:
    """Claims by split, and the corpus that their evidence ids point into.

    Args:
        corpus: A corpus file, or passage texts by id.
        splits: Claims by split name. A function is called only when its split is asked for,
            which is how training never reads dev.
        source: What `load_dataset` takes to find this data set again.
        files: The files that the training claims come from.
    """

    def __init__(
        self,
        corpus: Corpus | str | os.PathLike[str] | Mapping[str, str],
        splits: Mapping[str, Sequence[Claim] | Loader],
        *,
        source: str = "",
        files: Sequence[Path] = (),
    ) -> None:
        self.corpus = corpus if isinstance(corpus, Corpus) else Corpus(corpus)
        self.source, self.files = source, tuple(files)
        self._splits = dict(splits)

    @property
    def default_split(self) -> str:
        return "test" if "test" in self._splits and "dev" not in self._splits else "dev"

    @property
    def split_names(self) -> list[str]:
        return list(self._splits)

    def split(self, name: str | None = None) -> list[Claim]:
        """The claims of a split. Without a name: dev, or test if there is no dev."""
        name = name or self.default_split
        if name not in self._splits:
            where = self.source or "The data set"
            raise ScratchnetError(f"{where} has no {name} split. {suggest(name, self._splits)}")
        claims = self._splits[name]
        self._splits[name] = loaded = claims() if callable(claims) else claims
        return list(loaded)


def load_dataset(
    source: str | os.PathLike[str] = SYNTHETIC, config: DataConfig | None = None
) -> Dataset:
    """Open a folder, one file, a name from the catalogue, or `synthetic`."""
    name, path, config = os.fspath(source), Path(source), config or DataConfig()
    if name == SYNTHETIC and isinstance(source, str):
        train, dev, corpus = synthetic.generate()
        return Dataset(corpus, {"train": train, "dev": dev}, source=SYNTHETIC)
    if path.is_dir():
        return _from_folder(path, config)
    if path.exists():
        return _from_file(path, config, str(path.resolve()))
    if entry := download.catalogue().get(name):
        return _from_file(download.download(**entry), config, name)
    names = some([SYNTHETIC, *download.catalogue()])
    raise ScratchnetError(f"{name} does not exist. Give a folder, a file, or one of {names}.")


def load_corpus(source: Path) -> Corpus:
    """A corpus file, or the corpus of any data set."""
    if source.is_file() and not has_columns(source, _CLAIMS_WITH_EVIDENCE):
        return Corpus(source)
    if source.is_dir() and (file := _find(source, "evidence", "corpus")):
        return Corpus(file)
    return load_dataset(str(source)).corpus


def load_truth(source: Path | str, split: str | None, config: DataConfig) -> list[Claim]:
    """The claims to score against: a whole file of claims or judgements, or a data set's split."""
    if isinstance(source, str) or not source.is_file():
        return load_dataset(str(source), config).split(split)
    if split:
        raise ScratchnetError(
            f"{source} is scored whole. For its {split} split, give it as --data."
        )
    return beir.read_split(None, source) if beir.is_qrels(source) else read_claims(source, config)


def _find(folder: Path, *stems: str) -> Path | None:
    """The file with one of these names. Of several, the plain one wins over a packed one."""
    for stem in stems:
        found = [
            file
            for file in sorted(folder.iterdir())
            if file.name.lower().replace("_", "-").split(".")[0] == stem
            and files.suffix(file) in _SUFFIXES
            and len(file.suffixes) == 1 + (file.suffix.lower() in files.COMPRESSED)
        ]
        if len({files.suffix(file) for file in found}) > 1:
            raise ScratchnetError(f"{folder} has {some([f.name for f in found])}. Keep only one.")
        if found:
            return found[0]
    return None


def _from_folder(folder: Path, config: DataConfig) -> Dataset:
    corpus, source = _find(folder, "evidence", "corpus"), str(folder.resolve())
    if corpus and (queries := _find(folder, "queries")) and (folder / "qrels").is_dir():
        qrels = {
            file.name.split(".")[0]: file for file in sorted((folder / "qrels").glob("*.tsv*"))
        }
        loaders = {
            name: functools.partial(beir.read_split, queries, file) for name, file in qrels.items()
        }
        return Dataset(corpus, loaders, source=source)
    paths = {
        name: path
        for name in ("train", "dev", "test")
        if (
            path := _find(
                folder, f"{name}-claims", f"claims-{name}", name, f"{name}-claims-unlabelled"
            )
        )
    }
    if not corpus or not paths:
        raise ScratchnetError(
            f"{folder} has no {'train-claims.json' if corpus else 'evidence.json'}. A data folder "
            "holds train-claims.json, dev-claims.json and evidence.json (plain, .gz or .xz), or "
            "SciFact's or BEIR's files. For a single table, give the file itself."
        )
    loaders = {
        name: functools.partial(
            read_claims, path, config, fields="any" if name == "test" else "all"
        )
        for name, path in paths.items()
    }
    return Dataset(
        corpus, loaders, source=source, files=[paths["train"]] if "train" in paths else []
    )


def _from_file(path: Path, config: DataConfig, source: str) -> Dataset:
    """CLIMATE-FEVER or a table: the corpus is its distinct evidence texts."""
    claims = read_claims(path, config)
    corpus = dict(sorted(passage for claim in claims for passage in claim.passages))
    if not corpus:
        raise ScratchnetError(
            f"{path} has no evidence texts. Name their column with --data.evidence-column, or, "
            "if it has passage ids, give the folder that also holds the corpus."
        )
    train, dev = split_off(claims, config.dev_share, config.split_seed)
    return Dataset(
        corpus, {"train": train} | ({"dev": dev} if dev else {}), source=source, files=[path]
    )
