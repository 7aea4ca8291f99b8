"""Atomic writes, hashes and manifests: what runs, indexes and studies have in common."""

import contextlib
import fnmatch
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy

from scratchnet.errors import ScratchnetError, some
from scratchnet.progress import log

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "run": 1,
    "index": 1,
    "study": 1,
    "training": 1,
    "vectors": 1,
    "worthiness run": 1,
}
Arrays = dict[str, np.ndarray]


def cache_dir() -> Path:
    chosen = os.environ.get("SCRATCHNET_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("scratchnet")


def shipped(name: str) -> Path:
    """A path under `configs/` or `data/`, which the wheel carries inside the package."""
    package = Path(__file__).parent
    return (package / "_shipped" if (package / "_shipped").is_dir() else package.parent) / name


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_hash(*values: Any) -> str:
    """The SHA-256 of plain values and dataclasses, the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=vars).encode()).hexdigest()


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold the right to write `path`; yields False if it is taken and `wait` is off.

    The operating system frees the lock when its process dies, so a kill leaves none behind.
    """
    import filelock

    lock = filelock.FileLock(_beside(path, "lock"))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if not wait:
            yield False
            return
        log.info("Waiting for another process that is writing %s", path)
        lock.acquire()
    try:
        yield True
    finally:
        lock.release()


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft path to make a file or folder at. It replaces `path` only once it is whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, old = _beside(path, "draft"), _beside(path, "old")
    with locked(draft):
        _remove(draft)
        try:
            yield draft
            for file in [draft] if draft.is_file() else sorted(draft.iterdir()):
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            # No portable call swaps two folders; `_recover` covers a kill between the renames.
            if path.is_dir():
                _remove(old)
                path.rename(old)
            draft.replace(path)
            _remove(old)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        finally:
            _recover(path)
            _remove(draft)


def discard(folder: Path) -> None:
    """Remove a folder so that a kill can't leave half of it under its name."""
    _remove(draft := _beside(folder, "draft"))
    folder.rename(draft)
    _remove(draft)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_bytes(text.encode())


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()


def array_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors silently scrambles an array that is not C-contiguous.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def check_target(path: Path, *, overwrite: bool, kind: str | None = None) -> None:
    """Refuse, before long work, to replace a result unasked, or ever a folder of other files.

    `kind` names the folder about to be written; without it, `path` is to be a file.
    """
    _recover(path)
    parent = next((folder for folder in path.resolve().parents if folder.exists()), path)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise ScratchnetError(f"{path} can't be written: {parent} is not a writable folder.")
    if not path.exists() or (kind and path.is_dir() and not any(path.iterdir())):
        return
    if kind is None and not path.is_file():
        raise ScratchnetError(f"{path} is a folder or a device. Give a file name.")
    if kind and kind_of(path) != kind:
        raise ScratchnetError(f"{path} exists and is not a scratchnet {kind}. Choose a new folder.")
    if not overwrite:
        raise ScratchnetError(f"{path} already exists. Pass --overwrite to replace it.")
    # These are finished once and for all, so their manifests list every file.
    if kind in ("run", "index", "worthiness run"):
        check_only_own_files(path)


def check_only_own_files(folder: Path, *patterns: str) -> None:
    """Refuse to replace a folder in which the user has put something."""
    own = [MANIFEST, ".DS_Store", ".*.lock", ".*.draft", *_peek(folder).get("files", ()), *patterns]
    names = sorted(file.name for file in folder.iterdir()) if folder.is_dir() else []
    if others := [name for name in names if not any(fnmatch.fnmatch(name, p) for p in own)]:
        raise ScratchnetError(
            f"Replacing {folder} would delete {some(others)}. Move that out, or use a new folder."
        )


def write_manifest(folder: Path, kind: str, fields: Mapping[str, Any]) -> None:
    """Describe a finished draft folder, with the hash of every file in it."""
    files = {file.name: file_hash(file) for file in sorted(folder.iterdir())}
    manifest = {"kind": kind, "format_version": FORMAT_VERSIONS[kind], **fields, "files": files}
    (folder / MANIFEST).write_bytes(json_bytes({**manifest, "sha256": value_hash(manifest)}))


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a folder whose kind, format version and hashes are all in order."""
    _recover(folder)
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise ScratchnetError(f"{folder} {problem}. Give the folder of a finished {kind}.")
    manifest = _peek(folder)
    if manifest.get("kind", kind) != kind:
        raise ScratchnetError(f"{folder} holds a scratchnet {manifest['kind']}, not the {kind}.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSIONS[kind]:
        raise ScratchnetError(
            f"{folder} has {kind} format version {version}, and this release reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade scratchnet."
        )
    remedy = f"Copy the {kind} again, or rebuild it."
    if manifest.pop("sha256", None) != value_hash(manifest):
        raise ScratchnetError(f"{folder / MANIFEST} is damaged or was edited. {remedy}")
    for name, expected in manifest["files"].items():
        file = folder / Path(name).name
        if not file.is_file() or file_hash(file) != expected:
            problem = "its hash differs from the manifest's" if file.exists() else "it is missing"
            raise ScratchnetError(f"{file} is damaged: {problem}. {remedy}")
    return manifest


def kind_of(folder: Path) -> str | None:
    """What a folder's manifest says that it is, if it has one."""
    _recover(folder)
    return _peek(folder).get("kind")


def _peek(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _beside(path: Path, role: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name.lstrip('.')}.{role}")


def _recover(path: Path) -> None:
    if not path.exists() and path.name and _beside(path, "old").is_dir():
        with contextlib.suppress(OSError):  # a live writer may finish its swap first
            _beside(path, "old").rename(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
