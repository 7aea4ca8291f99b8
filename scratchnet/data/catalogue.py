"""The data sets that can be given by name."""

import contextlib
import json
import shutil
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.shipped import shipped
from scratchnet.data.files.cache import cache_dir, repeat_warnings, stored_warnings
from scratchnet.data.files.downloads import download, has_hash, unpack
from scratchnet.data.files.folders import corpus_files, data_files
from scratchnet.data.files.manifests import file_hash, json_bytes, value_hash
from scratchnet.data.files.writing import atomic, locked
from scratchnet.data.formats import fever
from scratchnet.messages import ScratchnetError, noting_warnings
from scratchnet.progress import log
from scratchnet.provenance import code_hash

LOCAL_PAIRS = "fever-pairs:"  # before a folder of FEVER's own files
_PAIRS_CODE = (
    "data/files/",
    "data/claims",
    "data/corpus",
    "data/evidence",
    "data/labels",
    "data/formats/",
)
_RECORD = ".made.json"  # in a data set's folder: its key, and the warnings of making it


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

    if "pairs_of" not in entry:
        return _made_once(name, _key(files), assemble)
    key = value_hash(
        _key(files), _key(catalogue()[entry["pairs_of"]]["files"]), code_hash(*_PAIRS_CODE)
    )
    return _made_once(f"{name}-{key[:16]}", key, assemble)


def _key(files: Sequence[dict[str, Any]]) -> str:
    return value_hash([(file["name"], file["sha256"], file.get("take")) for file in files])


def local_pairs(folder: Path, encoding: str = "") -> Path:
    if not (folder / "wiki-pages").is_dir():
        raise ScratchnetError(f"{folder} has no wiki-pages. Give the folder of FEVER's own files.")
    claims = {file.name: file_hash(file) for file in data_files(folder)}
    pages = [_stamp(file) for file in corpus_files(folder / "wiki-pages")]
    key = value_hash(claims, pages, encoding, code_hash(*_PAIRS_CODE))
    return _made_once(
        f"fever-pairs-{key[:16]}", key, lambda pairs: fever.write_pairs(folder, pairs, encoding)
    )


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """What every edit changes, as Git judges it. The pages are too many gigabytes to hash."""
    about = file.stat()
    return str(file), about.st_size, about.st_mtime_ns, about.st_ctime_ns


def _made_once(name: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The data set's folder, which is made again if its key has changed."""
    folder = cache_dir() / "data" / "sets" / name

    def is_found() -> bool:
        record = {"key": key}  # a folder without a record is taken as it is
        with contextlib.suppress(OSError, ValueError):
            record = json.loads((folder / _RECORD).read_bytes())
        if found := folder.is_dir() and record["key"] == key:
            repeat_warnings(record)
        return found

    if is_found():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if not is_found():  # unless another process has made it meanwhile
            with atomic(folder) as draft, noting_warnings() as said:
                draft.mkdir()
                fill(draft)
                (draft / _RECORD).write_bytes(json_bytes({"key": key, **stored_warnings(said)}))
    return folder


def _downloaded(name: str, files: Sequence[dict[str, Any]]) -> list[Path]:
    folder = cache_dir() / "data"
    missing = [file for file in files if not has_hash(folder / file["name"], file["sha256"])]
    if missing:
        log.info("Downloading %s (%s) into %s", name, _megabytes(missing), folder)
    for file in missing:
        download(file["url"], folder / file["name"], file["sha256"], file.get("size"))
    return [folder / file["name"] for file in files]


def _megabytes(files: Sequence[dict[str, Any]]) -> str:
    if not all("size" in file for file in files):
        return "size unknown"
    return f"{max(sum(file['size'] for file in files) / 1e6, 1):,.0f} MB"
