"""The file that a stopped training continues from: a hash, and then safetensors."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from jax.experimental import multihost_utils

from scratchnet.nn.devices import agree, is_writer, log
from scratchnet.nn.parameters import from_arrays, to_arrays

Record = dict[str, Any]  # plain JSON


def save_checkpoint(path: Path, tree: Any, record: Record) -> None:
    if not is_writer():
        return
    arrays = to_arrays(tree) | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
    # safetensors silently scrambles an array that is not C-contiguous.
    data = safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})
    draft = path.with_name(f".{path.name}.{os.getpid()}{path.suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(hashlib.sha256(data).digest() + data)
        draft.replace(path)  # in one step, so that a kill leaves the earlier checkpoint whole
    finally:
        draft.unlink(missing_ok=True)


def load_checkpoint(path: Path, like: Any) -> tuple[Any, Record] | None:
    """A tree like `like`, and its record. Other hosts get the writer's, and need no shared disk."""
    saved = _read(path, like) if is_writer() else None
    if jax.process_count() == 1:
        return saved
    tree, record = saved or (like, {})
    record = agree(record)
    return (multihost_utils.broadcast_one_to_all(tree), record) if record else None


def _read(path: Path, like: Any) -> tuple[Any, Record] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        expected, data = file.read(32), file.read()
    if hashlib.sha256(data).digest() != expected:
        log.info("%s is damaged, so training starts again", path)
        return None
    arrays = safetensors.numpy.load(data)
    record = json.loads(arrays.pop("record").tobytes())
    return from_arrays(like, arrays), record
