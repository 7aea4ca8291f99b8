"""Fetch a file whose hash is known, and take some members out of an archive."""

import shutil
import tarfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from scratchnet.files.manifests import file_hash
from scratchnet.files.writing import locked
from scratchnet.messages import ScratchnetError
from scratchnet.progress import track

_TRIES = 3  # in a row that bring nothing
_BLOCK = 2**20


def is_whole(path: Path, sha256: str) -> bool:
    return path.is_file() and file_hash(path) == sha256


def download(url: str, path: Path, sha256: str, size: int | None) -> None:
    """What arrived before a failure or a kill is kept in `.part`, and is not fetched again."""
    part = path.with_name(f"{path.name}.part")
    by_hand = f"Download it yourself, check that its SHA-256 is {sha256}, and save it as {path}"
    if path.is_file():
        by_hand += " (the file that is there now has another hash)"
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        if is_whole(path, sha256):  # another process has fetched it meanwhile
            return
        if error := _fetch(url, part, size):
            raise ScratchnetError(f"{url} can't be fetched ({type(error).__name__}). {by_hand}.")
        if not is_whole(part, sha256):
            part.unlink()
            raise ScratchnetError(f"{url} sent a file with the wrong hash. {by_hand}.")
        part.replace(path)


def _fetch(url: str, part: Path, size: int | None) -> Exception | None:
    """The last error, if it gave up."""
    import requests

    failures = most = 0
    while True:
        try:
            _fetch_rest(url, part, size)
            return None
        except requests.RequestException as error:
            failures = 1 if _size(part) > most else failures + 1
            most = max(most, _size(part))
            if failures == _TRIES:
                return error
            time.sleep(failures)


def _fetch_rest(url: str, part: Path, size: int | None) -> None:
    import requests

    headers = {"Range": f"bytes={_size(part)}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if response.status_code == requests.codes.range_not_satisfiable:  # nothing is left
            return
        response.raise_for_status()
        with part.open("ab" if response.status_code == requests.codes.partial else "wb") as file:
            blocks = size and (size - file.tell()) // _BLOCK + 1
            file.writelines(track(response.iter_content(_BLOCK), "Megabytes", blocks))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def unpack(archive: Path, take: Mapping[str, str], folder: Path) -> None:
    """Only the last part of a member's name is used, so none can land outside `folder`."""
    for name, member in _members(archive):
        for pattern, target in take.items():
            if PurePosixPath("/", name).match(f"/{pattern}"):
                path = (
                    folder / target / Path(name).name if target.endswith("/") else folder / target
                )
                path.parent.mkdir(exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(member, file)


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as files:
            for name in files.namelist():
                with files.open(name) as member:
                    yield name, member
        return
    with tarfile.open(archive) as tar:
        for entry in filter(tarfile.TarInfo.isfile, tar):
            if content := tar.extractfile(entry):
                yield entry.name, content
