"""The file that a stopped training continues from: a signature, a hash, and then safetensors."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from jax.experimental import multihost_utils

from scratchnet.messages import ScratchnetError, warn
from scratchnet.nn.devices import agree, is_writer, log
from scratchnet.nn.parameters import from_arrays, to_arrays

Record = dict[str, Any]  # plain JSON
_SIGNATURE = b"scratchnet checkpoint\n"


def fingerprint(arrays: Any, *values: Any) -> str:
    """The hash of what a training starts from. A checkpoint serves no other training."""
    digest = hashlib.sha256(repr(values).encode())
    for name, array in to_arrays(arrays).items():
        digest.update(f"{name} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def require_replaceable(path: Path) -> None:
    """Refuse to write a checkpoint over anything else."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_SIGNATURE)) in (_SIGNATURE, b""):
                return
    if path.exists():
        raise ScratchnetError(f"{path} exists, and is not a checkpoint. Name another file.")


def save_checkpoint(path: Path, tree: Any, record: Record) -> None:
    if not is_writer():
        return
    arrays = to_arrays(tree) | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
    # safetensors silently scrambles an array that is not C-contiguous.
    data = safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})
    draft = path.with_name(f".{path.name}.{os.getpid()}{path.suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(_SIGNATURE + hashlib.sha256(data).digest() + data)
        draft.replace(path)  # in one step, so that a kill leaves the earlier checkpoint whole
    finally:
        draft.unlink(missing_ok=True)


def load_checkpoint(path: Path, like: Any, training: str) -> tuple[Any, Record] | None:
    """A tree like `like` and its record, if the file is from the training with this fingerprint.
    Other hosts get the writer's, and need no shared disk."""
    saved = _read(path, like, training) if is_writer() else None
    if jax.process_count() == 1:
        return saved
    tree, record = saved or (like, {})
    record = agree(record)
    return (multihost_utils.broadcast_one_to_all(tree), record) if record else None


def _read(path: Path, like: Any, training: str) -> tuple[Any, Record] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        _, expected, data = file.read(len(_SIGNATURE)), file.read(32), file.read()
    if hashlib.sha256(data).digest() != expected:
        log.info("%s is damaged, so training starts again", path)
        return None
    arrays = safetensors.numpy.load(data)
    record = json.loads(arrays.pop("record").tobytes())
    if record["training"] != training:
        warn(f"{path} is from other data, settings or first weights, so training starts again.")
        return None
    return from_arrays(like, arrays), record
