"""Parameters as named arrays, and the checkpoint that `--resume` continues from."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from scratchnet import storage
from scratchnet.errors import ScratchnetError, some
from scratchnet.progress import log
from scratchnet.storage import Arrays

History = list[dict[str, float]]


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


def save_checkpoint(path: Path, tree: Any, history: History) -> None:
    """One file, so that it is replaced in one step: a hash, then safetensors."""
    arrays = to_arrays(tree) | {"history": np.frombuffer(json.dumps(history).encode(), np.uint8)}
    data = storage.array_bytes(arrays)
    with storage.atomic(path) as draft, draft.open("wb") as file:
        file.writelines((hashlib.sha256(data).digest(), data))


def load_checkpoint(path: Path, like: Any) -> tuple[Any, History] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        expected, data = file.read(32), file.read()
    if hashlib.sha256(data).digest() != expected:
        log.info("%s is damaged, so training starts again", path)
        return None
    arrays = safetensors.numpy.load(data)
    history = json.loads(arrays.pop("history").tobytes())
    log.info("Resuming after epoch %d", len(history))
    return from_arrays(like, arrays), history
