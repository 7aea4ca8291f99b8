"""Parameters as named arrays, and the checkpoint that `--resume` continues from."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from scratchnet.data.files.manifests import Arrays, array_bytes
from scratchnet.data.files.writing import atomic
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log

Record = dict[str, Any]  # plain JSON


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")


def to_arrays(tree: Any) -> Arrays:
    return {_name(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(tree)}


def from_arrays(like: Any, arrays: Arrays) -> Any:
    """A tree with the structure of `like` and the values of `arrays`."""
    wanted = {_name(path): x.shape for path, x in jax.tree.leaves_with_path(like)}
    given = {name: array.shape for name, array in arrays.items()}
    if wrong := [
        f"{name} (needs {wanted.get(name)}, has {given.get(name)})"
        for name in wanted | given
        if wanted.get(name) != given.get(name)
    ]:
        raise ScratchnetError(f"The stored weights don't fit the model: {some(wrong, 3)}.")
    return jax.tree.map_with_path(lambda path, _: arrays[_name(path)], like)


def save_checkpoint(path: Path, tree: Any, record: Record) -> None:
    """One file, so that it is replaced in one step: a hash, then safetensors."""
    arrays = to_arrays(tree) | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
    data = array_bytes(arrays)
    with atomic(path) as draft, draft.open("wb") as file:
        file.writelines((hashlib.sha256(data).digest(), data))


def load_checkpoint(path: Path, like: Any) -> tuple[Any, Record] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        expected, data = file.read(32), file.read()
    if hashlib.sha256(data).digest() != expected:
        log.info("%s is damaged, so training starts again", path)
        return None
    arrays = safetensors.numpy.load(data)
    if "record" not in arrays:
        warn(f"{path} was written by release 0.1.0, so this network's training starts again.")
        return None
    record = json.loads(arrays.pop("record").tobytes())
    return from_arrays(like, arrays), record
