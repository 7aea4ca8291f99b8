"""A run on disk: a folder that explains itself, can be moved, and holds nothing executable."""

import contextlib
import json
import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import safetensors.numpy

from scratchnet import storage
from scratchnet.config import Config, load_config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.errors import ScratchnetError, warn
from scratchnet.retrieval.index import Index, cache_path, cached_index
from scratchnet.training.config import TrainingConfig
from scratchnet.training.learned import Learned

CORPUS, _PARTS = "corpus.json", ("ranker", "verdict")
_FILES = (
    "config.toml",
    "history.json",
    "seen.json",
    "vocabulary.json",
    *(f"{part}.safetensors" for part in _PARTS),
)
_LIBRARIES = ("scratchnet", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")


@dataclass(frozen=True)
class Run:
    config: Config
    learned: dict[str, Learned]  # by the ranker and by the verdict
    history: list[dict[str, float]]
    seen: list[str]  # the `claim_hash` of each training claim, to notice when one is scored
    facts: dict[str, Any]  # the manifest: labels, data, versions, hardware and cost


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in _LIBRARIES
    }


def hardware(training: TrainingConfig, has_network: bool) -> dict[str, Any]:
    processor = platform.processor()
    with contextlib.suppress(OSError, IndexError):  # Linux names the model only here
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    machine = {"system": platform.system(), "machine": platform.machine(), "processor": processor}
    if not has_network:
        return machine
    from scratchnet.training.devices import describe_hardware

    return machine | describe_hardware(training.devices)


def describe_data(data: Dataset, index: Index) -> dict[str, Any]:
    """Where the data is, and hashes of everything that a weight can have been learned from."""
    return {
        "source": data.source,
        "files": {str(file.resolve()): storage.file_hash(file) for file in data.files},
        "corpus": str(data.corpus.path.resolve()) if data.corpus.path else None,
        "corpus_sha256": index.corpus_hash,
        "passages": len(index),
        "passages_sha256": index.content_hash,
    }


def save_run(run: Run, folder: Path, corpus: Corpus | None) -> None:
    """Write the run. A corpus that has no file of its own is stored with it."""
    with storage.atomic(folder) as draft:
        draft.mkdir()
        (draft / "config.toml").write_bytes(run.config.to_toml().encode())
        vocabulary = {part: run.learned[part].vocabulary for part in _PARTS}
        (draft / "vocabulary.json").write_bytes(storage.json_bytes(vocabulary))
        (draft / "history.json").write_bytes(storage.json_bytes(run.history))
        (draft / "seen.json").write_bytes(storage.json_bytes(run.seen))
        for part in _PARTS:
            weights = storage.array_bytes(run.learned[part].weights)
            (draft / f"{part}.safetensors").write_bytes(weights)
        if corpus and run.facts["data"]["corpus"] is None:
            (draft / CORPUS).write_bytes(corpus.to_bytes())
        storage.write_manifest(draft, "run", run.facts)


def load_run(folder: Path) -> Run:
    manifest = storage.read_manifest(folder, "run")
    if missing := [name for name in _FILES if name not in manifest["files"]]:
        raise ScratchnetError(f"{folder} is damaged: it has no {missing[0]}. Copy the run again.")
    try:
        history, seen, vocabulary = (
            json.loads((folder / name).read_bytes()) for name in _FILES[1:4]
        )
        learned = {
            part: Learned(
                safetensors.numpy.load_file(folder / f"{part}.safetensors"), vocabulary[part]
            )
            for part in _PARTS
        }
    except (ValueError, safetensors.SafetensorError) as error:
        raise ScratchnetError(f"{folder} is damaged ({error}). Copy the run again.") from None
    facts = {k: v for k, v in manifest.items() if k not in ("kind", "format_version", "files")}
    return Run(load_config(folder / "config.toml"), learned, history, seen, facts)


def find_index(run: Run, folder: Path, given: Corpus | None) -> tuple[Index, Corpus | None]:
    """The index of the given corpus, else of the run's own, which must not have changed."""
    data, text = run.facts["data"], run.config.text
    path = Path(data["corpus"] or folder / CORPUS)
    corpus = given or (Corpus(path) if path.is_file() else None)
    if corpus is None:
        if (cached := cache_path(data["corpus_sha256"], text)).is_dir():
            return Index(cached), None
        raise ScratchnetError(
            f"{folder} was trained with the corpus {path}, which is not there. "
            "Say where it is now with --corpus."
        )
    index = cached_index(corpus, text)
    if index.content_hash != data["passages_sha256"]:
        if not given:
            raise ScratchnetError(
                f"{path} has changed since {folder} was trained. To use it as it is now, name it "
                "with --corpus; or train again."
            )
        warn(f"{corpus} is not the corpus that {folder} was trained with.")
    if run.facts["stemmer"] != index.analyzer.identity():
        warn(
            f"{folder} was trained with {run.facts['stemmer']}, but {index.analyzer.identity()} "
            "is installed, and a few stems may differ."
        )
    return index, corpus if given or data["corpus"] else Corpus(dict(corpus))
