"""The data sets that can be given by name."""

import shutil
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from scratchnet.data.formats import fever
from scratchnet.files.cache import cache_dir, shipped
from scratchnet.files.downloads import download, is_whole, unpack
from scratchnet.files.folders import data_files
from scratchnet.files.manifests import file_hash, value_hash
from scratchnet.files.writing import atomic, locked
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log

LOCAL_PAIRS = "fever-pairs:"  # before a folder of FEVER's own files


def catalogue() -> dict[str, Any]:
    return tomllib.loads(shipped("data/catalogue.toml").read_text("utf-8"))


def downloaded_names() -> list[str]:
    """Patterns of all that is ever put into the cache's `data` folder."""
    files = [file["name"] for entry in catalogue().values() for file in entry["files"]]
    return [*files, *(f"sets/{name}" for name in catalogue()), "sets/fever-pairs-*"]


def download_size(name: str) -> str:
    entry = catalogue()[name]
    source = catalogue()[entry["pairs_of"]]["files"] if "pairs_of" in entry else []
    return _megabytes([*source, *entry["files"]])


def fetched(name: str) -> Path:
    """The data set's file or folder in the cache, made on first use."""
    entry = catalogue()[name]
    files = entry["files"]
    if len(files) == 1 and "take" not in files[0] and "pairs_of" not in entry:
        return _downloaded(name, files)[0]

    def assemble(folder: Path) -> None:
        if "pairs_of" in entry:
            fever.write_pairs(fetched(entry["pairs_of"]), folder)
        for file, path in zip(files, _downloaded(name, files), strict=True):
            if "take" in file:
                log.info("Unpacking %s", path.name)
                unpack(path, file["take"], folder)
            else:
                shutil.copy(path, folder)

    return _made_once(name, assemble)


def local_pairs(folder: Path, encoding: str = "") -> Path:
    if not (folder / "wiki-pages").is_dir():
        raise ScratchnetError(f"{folder} has no wiki-pages. Give the folder of FEVER's own files.")
    pages = [(file.name, file.stat().st_size) for file in (folder / "wiki-pages").rglob("*")]
    key = value_hash(list(map(file_hash, data_files(folder))), sorted(pages), encoding)
    return _made_once(
        f"fever-pairs-{key[:16]}", lambda pairs: fever.write_pairs(folder, pairs, encoding)
    )


def _made_once(name: str, fill: Callable[[Path], None]) -> Path:
    folder = cache_dir() / "data" / "sets" / name
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if not folder.is_dir():  # unless another process has made it meanwhile
                with atomic(folder) as draft:
                    draft.mkdir()
                    fill(draft)
    return folder


def _downloaded(name: str, files: Sequence[dict[str, Any]]) -> list[Path]:
    folder = cache_dir() / "data"
    missing = [file for file in files if not is_whole(folder / file["name"], file["sha256"])]
    if missing:
        log.info("Downloading %s (%s) into %s", name, _megabytes(missing), folder)
    for file in missing:
        download(file["url"], folder / file["name"], file["sha256"], file.get("size"))
    return [folder / file["name"] for file in files]


def _megabytes(files: Sequence[dict[str, Any]]) -> str:
    if not all("size" in file for file in files):
        return "size unknown"
    return f"{max(sum(file['size'] for file in files) / 1e6, 1):,.0f} MB"
