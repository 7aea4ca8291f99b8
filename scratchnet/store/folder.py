"""A folder that explains itself, can be moved, and holds nothing executable."""

import json
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy

from scratchnet.config.presets import as_stored
from scratchnet.config.section import Section
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.manifests import (
    Arrays,
    Shape,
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

    config: Any
    documents: dict[str, Any]  # .json
    arrays: dict[str, Arrays]  # .safetensors
    facts: dict[str, Any]  # the manifest


def write_folder(output: Output, stored: Stored, corpus: Corpus | None = None) -> None:
    with output.draft() as draft:
        draft.mkdir()
        (draft / "config.toml").write_bytes(stored.config.to_toml().encode())
        for name, document in stored.documents.items():
            (draft / f"{name}.json").write_bytes(json_bytes(document))
        for name, arrays in stored.arrays.items():
            _require_finite(arrays, f"The {name} weights")
            (draft / f"{name}.safetensors").write_bytes(array_bytes(arrays))
        if corpus:
            (draft / CORPUS).write_bytes(corpus.to_bytes())
        write_manifest(draft, str(output.kind), stored.facts)


def read_folder(folder: Path, kind: str, defaults: Section, fields: Shape) -> tuple[Stored, int]:
    """The contents, and their format version."""
    manifest = read_manifest(folder, kind, fields, optional=[CORPUS])
    documents, arrays = {}, {}
    with opening(folder):
        for file in (folder / Path(name).name for name in manifest["files"]):
            if file.suffix == ".safetensors":
                arrays[file.stem] = safetensors.numpy.load_file(file)
                _require_finite(arrays[file.stem], str(file))
            elif file.suffix == ".json" and file.name != CORPUS:
                documents[file.stem] = json.loads(file.read_bytes())
        config = as_stored(defaults, tomllib.loads((folder / "config.toml").read_text("utf-8")))
    facts = {k: v for k, v in manifest.items() if k not in ("kind", "format_version", "files")}
    return Stored(config, documents, arrays, facts), manifest["format_version"]


def _require_finite(arrays: Arrays, what: str) -> None:
    for name, array in arrays.items():
        require_finite(array, f"{what}, {name}")
