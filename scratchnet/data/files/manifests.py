"""The manifest of a run, an index or a study: what the folder is, and each file's hash."""

import contextlib
import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy

from scratchnet.data.files.reading import note_input
from scratchnet.data.files.writing import recover
from scratchnet.messages import ScratchnetError

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "run": 4,
    "index": 3,
    "study": 2,
    "training": 1,
    "cache entry": 1,
    "worthiness run": 2,
}
Arrays = dict[str, np.ndarray]
T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0)]


class _Envelope(msgspec.Struct):
    """What every manifest has."""

    kind: str
    format_version: Annotated[int, msgspec.Meta(ge=1)]
    files: dict[str, str]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file_hashes(paths: list[Path]) -> list[str]:
    with ThreadPoolExecutor() as threads:
        return list(threads.map(file_hash, paths))


def value_hash(*values: Any) -> str:
    """The SHA-256 of plain values and dataclasses, the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=vars).encode()).hexdigest()


def json_bytes(value: Any) -> bytes:
    return (json_text(value, indent=1, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def json_text(value: Any, **options: Any) -> str:
    """All JSON that scratchnet writes or prints. Python's `NaN` is neither JSON nor a result."""
    try:
        return json.dumps(value, allow_nan=False, default=vars, **options)
    except ValueError:
        raise ScratchnetError("A value is NaN or infinite, so there is no result.") from None


def array_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors silently scrambles an array that is not C-contiguous.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def write_manifest(folder: Path, kind: str, fields: Any) -> None:
    """Describe a finished draft folder, by a record or a dict and the hash of every file in it."""
    names = sorted(file.name for file in folder.iterdir())
    files = dict(zip(names, _file_hashes([folder / name for name in names]), strict=True))
    about = {"kind": kind, "format_version": FORMAT_VERSIONS[kind]}
    manifest = {**about, **msgspec.to_builtins(fields), "files": files}
    (folder / MANIFEST).write_bytes(json_bytes({**manifest, "sha256": value_hash(manifest)}))


def read_manifest(folder: Path, kind: str, optional: Collection[str] = ()) -> dict[str, Any]:
    """The manifest of a folder whose kind, format version and hashes are in order.
    The files named in `optional` may be missing."""
    recover(folder)
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise ScratchnetError(f"{folder} {problem}. Give the folder of a finished {kind}.")
    manifest, newest = peek(folder), FORMAT_VERSIONS[kind]
    if manifest.get("kind", kind) != kind:
        raise ScratchnetError(f"{folder} holds a scratchnet {manifest['kind']}, not the {kind}.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > newest:
        raise ScratchnetError(
            f"{folder} has {kind} format version {version}, and this release reads up to "
            f"{newest}. Upgrade scratchnet."
        )
    remedy = f"Copy the {kind} again, or rebuild it."
    if manifest.pop("sha256", None) != value_hash(manifest):
        raise ScratchnetError(f"{folder / MANIFEST} is damaged or was edited. {remedy}")
    typed(manifest, _Envelope, folder)
    for name in optional:
        if not (folder / name).exists():
            manifest["files"].pop(name, None)
    files = [folder / Path(name).name for name in manifest["files"]]
    for file in [folder / MANIFEST, *files]:
        if not os.path.isfile(file):  # noqa: PTH113 - `is_file` fails on long names
            raise ScratchnetError(f"{file} is damaged: it is missing. {remedy}")
        note_input(file)
    hashes = _file_hashes(files)
    for file, found, expected in zip(files, hashes, manifest["files"].values(), strict=True):
        if found != expected:
            raise ScratchnetError(
                f"{file} is damaged: its hash differs from the manifest's. {remedy}"
            )
    return manifest


def typed(fields: Any, record: type[T], folder: Path) -> T:
    """Stored fields as a record, whose types they must have."""
    try:
        return msgspec.convert(fields, record)
    except msgspec.ValidationError as error:
        raise ScratchnetError(f"{folder} is damaged: {error}. Copy it again.") from None


@contextlib.contextmanager
def opening(folder: Path) -> Iterator[None]:
    """While stored files are put to use: a part that is missing or doesn't fit gets a message."""
    try:
        yield
    except ScratchnetError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        safetensors.SafetensorError,
    ) as error:
        raise ScratchnetError(
            f"{folder} is damaged ({type(error).__name__}: {error}). Copy it again."
        ) from error


def kind_of(folder: Path) -> str | None:
    """What a folder's manifest says that it is, if it has one."""
    recover(folder)
    return peek(folder).get("kind")


def peek(folder: Path) -> dict[str, Any]:
    """The manifest, unchecked; empty if there is none."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}
