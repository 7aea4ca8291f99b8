"""The cache on disk, whose entries are built once, checked when read, and rebuilt if damaged."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from scratchnet.data.files.manifests import peek, read_manifest, write_manifest
from scratchnet.data.files.writing import atomic, locked
from scratchnet.messages import ScratchnetError, noting_warnings, warn
from scratchnet.progress import log

T = TypeVar("T")
Files = dict[str, bytes]  # the content of each, by its name
_FOLDER = "<folder>/"  # stands for the inputs' folder in a stored warning
KINDS = {  # the cache's folders
    "indexes": "The indexes of corpora",
    "vectors": "Stem vectors",
    "contrasts": "Generated contrasts",
    "referees": "Trained referees",
    "encoders": "Encoders after masked stems",
    "compiled": "Compiled code",
    "data": "Downloaded data sets",
}


def cache_dir() -> Path:
    chosen = os.environ.get("SCRATCHNET_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("scratchnet")


def cache_folder(name: str) -> Path | None:
    """The folder for one kind of entry, or None if nothing can be written there."""
    folder = cache_dir() / name
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def cached(
    folder: Path,
    read: Callable[[Path], T],
    build: Callable[[Path], object],
    inputs: Path | None = None,
) -> T:
    """Read an entry, after building it if it is missing or damaged. Reading takes no lock.

    On a hit, the warnings that building it gave are given again. `inputs` is the folder that now
    holds the files which they name.
    """

    def found() -> T:
        entry = read(folder)
        repeat_warnings(peek(folder), inputs)
        return entry

    with contextlib.suppress(ScratchnetError):
        return found()
    if cache_folder(folder.parent.name) is None:
        raise ReadOnlyCacheError(
            f"The cache {folder.parent} lacks an entry and can't be written. "
            "Set SCRATCHNET_CACHE to a folder that can."
        )
    with locked(folder):
        with contextlib.suppress(ScratchnetError):  # another process may have built it meanwhile
            return found()
        if folder.exists():
            log.info("%s is damaged, and will be rebuilt", folder)
        build(folder)
        return read(folder)


def cached_files(kind: str, key: str, make: Callable[[], Files]) -> Files:
    """The files that `make` returns, cached under `key` if the cache can be written."""
    made: Files = {}

    def read(folder: Path) -> Files:
        names = read_manifest(folder, "cache entry")["files"]
        return {name: (folder / name).read_bytes() for name in names}

    def build(folder: Path) -> None:
        with noting_warnings() as messages:
            made.update(make())
        with atomic(folder) as draft:
            draft.mkdir()
            for name, content in made.items():
                (draft / name).write_bytes(content)
            write_manifest(draft, "cache entry", stored_warnings(messages))

    try:
        return cached(cache_dir() / kind / key[:32], read, build)
    except ReadOnlyCacheError:
        return make()
    except OSError as error:
        if not made:
            raise
        log.info("The cache's %s can't be added to: %s", kind, error.strerror)
        return made


def stored_warnings(messages: Iterable[str], inputs: Path | None = None) -> dict[str, list[str]]:
    """Warnings as a manifest's field, without the inputs' folder, which may move or be private."""
    if inputs and inputs != Path():
        messages = (message.replace(f"{inputs}{os.sep}", _FOLDER, 1) for message in messages)
    distinct = list(dict.fromkeys(messages))
    return {"warnings": distinct} if distinct else {}


def repeat_warnings(manifest: Mapping[str, Any], inputs: Path | None = None) -> None:
    """Give the warnings that `stored_warnings` put into a manifest."""
    place = f"{inputs}{os.sep}" if inputs and inputs != Path() else ""
    stored = manifest.get("warnings")
    for message in stored if isinstance(stored, list) else ():
        warn(str(message).replace(_FOLDER, place, 1))


class ReadOnlyCacheError(ScratchnetError):
    """An entry is missing, and can't be added."""
