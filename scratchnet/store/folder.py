"""A folder that explains itself, can be moved, and holds nothing executable."""

import json
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy

from scratchnet.config.section import Section, flatten
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.manifests import (
    Arrays,
    array_bytes,
    json_bytes,
    opening,
    read_manifest,
    write_manifest,
)
from scratchnet.data.files.outputs import Output
from scratchnet.messages import require_finite

CORPUS = "corpus.json"


class Stored(NamedTuple):
    """A folder's contents, of either kind of run. Files are known by their names' stems."""

    keys: dict[str, Any]  # config.toml, by dotted key
    documents: dict[str, Any]  # .json
    arrays: dict[str, Arrays]  # .safetensors
    manifest: dict[str, Any]


def write_folder(
    output: Output,
    config: Section,
    documents: dict[str, Any],
    arrays: dict[str, Arrays],
    manifest: Any,
    corpus: Corpus | None = None,
) -> None:
    with output.draft() as draft:
        draft.mkdir()
        (draft / "config.toml").write_bytes(config.to_toml().encode())
        for name, document in documents.items():
            (draft / f"{name}.json").write_bytes(json_bytes(document))
        for name, of_part in arrays.items():
            _require_finite(of_part, f"The {name} weights")
            (draft / f"{name}.safetensors").write_bytes(array_bytes(of_part))
        if corpus:
            (draft / CORPUS).write_bytes(corpus.to_bytes())
        write_manifest(draft, str(output.kind), manifest)


def read_folder(folder: Path, kind: str) -> Stored:
    """The contents, in whichever format version they have."""
    manifest = read_manifest(folder, kind, optional=[CORPUS])
    documents, arrays = {}, {}
    with opening(folder):
        for file in (folder / Path(name).name for name in manifest["files"]):
            if file.suffix == ".safetensors":
                arrays[file.stem] = safetensors.numpy.load_file(file)
                _require_finite(arrays[file.stem], str(file))
            elif file.suffix == ".json" and file.name != CORPUS:
                documents[file.stem] = json.loads(file.read_bytes())
        keys = flatten(tomllib.loads((folder / "config.toml").read_text("utf-8")))
    return Stored(keys, documents, arrays, manifest)


def _require_finite(arrays: Arrays, what: str) -> None:
    for name, array in arrays.items():
        require_finite(array, f"{what}, {name}")
