"""The one run store: a folder that explains itself, can be moved, and holds nothing executable."""

import json
import math
import time
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from scratchnet.config.own import FOR_TRAINING, OwnKeys, OwnParts, is_file
from scratchnet.config.parts import TrainingConfig
from scratchnet.config.presets import Config, as_stored
from scratchnet.config.section import Section
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset
from scratchnet.data.predictions import peak_memory
from scratchnet.data.records import claims_hash
from scratchnet.files.cache import machine, versions
from scratchnet.files.manifests import (
    Arrays,
    Shape,
    array_bytes,
    file_hash,
    json_bytes,
    misfit,
    opening,
    read_manifest,
    value_hash,
    write_manifest,
)
from scratchnet.files.outputs import Output
from scratchnet.messages import ScratchnetError, require_finite, warn
from scratchnet.models.learned import History, Learned
from scratchnet.search.index import Index, cached_index, surviving_index

CORPUS = "corpus.json"
_PARTS = ("unlabelled", "ranker", "verdict")
_COUNT, _NUMBER = range(2**63), (int, float)
COST_FIELDS = {"parameters": _COUNT, "training_seconds": _NUMBER, "peak_memory_bytes": _COUNT}
_FIELDS = {
    "labels": [str],
    "encoder": (str, type(None)),
    "stemmer": str,
    "data": {
        "source": str,
        "corpus": (str, type(None)),
        **dict.fromkeys(("corpus_sha256", "passages_sha256", "claims_sha256"), str),
    },
    "held_out": {"claims": _COUNT, "evidence": str},
    "versions": {"scratchnet": str},
    "hardware": {},
    "cost": COST_FIELDS,
}
# Format 1 did not name its ranker's features.
_FORMAT_1_FEATURES = """
bm25 bm25_of_best bm25_of_possible bm25_rank shared_keywords coverage soft_coverage
near_coverage shared_bigrams keyword_cosine vector_cosine length keyword_share claim_length
keywords_like_best_10 vector_like_best_10 keywords_like_best_50 vector_like_best_50 times_gold
prior on_topic learned_coverage centred_cosine projected_cosine gold_for_similar_keywords
gold_for_nearest_keywords gold_for_similar_vector gold_for_nearest_vector
"""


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
    manifest = read_manifest(folder, kind, fields)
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


@dataclass(frozen=True)
class Run:
    config: Config
    learned: dict[str, Learned]  # without labels, by the ranker, and by the verdict
    history: History
    seen: list[str]  # the `claim_hash` of each training claim, to notice when one is scored
    facts: dict[str, Any]  # the manifest: labels, data, versions, hardware and cost


def save_run(run: Run, output: Output, corpus: Corpus | None) -> None:
    """A corpus that has no file of its own is stored with the run."""
    vocabulary = {part: run.learned[part].vocabulary for part in _PARTS}
    documents = {"vocabulary": vocabulary, "history": run.history, "seen": run.seen}
    arrays = {part: run.learned[part].weights for part in _PARTS}
    own_corpus = None if run.facts["data"]["corpus"] else corpus
    write_folder(output, Stored(run.config, documents, arrays, run.facts), own_corpus)


def load_run(folder: Path) -> Run:
    (config, documents, arrays, facts), version = read_folder(folder, "run", Config(), _FIELDS)
    further: Shape = {}
    if facts["held_out"]["claims"]:
        further["held_out"] = {"accuracy": _NUMBER, "macro_f1": _NUMBER}
    if config.has_network:
        further["hardware"] = {"cores": range(1, 2**16), "devices": range(1, 2**20)}
    facts.setdefault("own_parts", {"encoder": facts["encoder"]} if facts["encoder"] else {})
    further["own_parts"] = dict
    wrong = misfit(facts, further) or misfit(
        documents, {"history": [{"epoch": _COUNT}], "seen": [str]}
    )
    if wrong or len(set(facts["labels"])) < max(len(facts["labels"]), 2):
        raise ScratchnetError(
            f"{folder} is damaged: {wrong or 'its labels are not distinct'}. Copy it again."
        )
    with opening(folder):
        parts = _PARTS if version > 1 else ("ranker", "verdict")
        learned = {part: Learned(arrays[part], documents["vocabulary"][part]) for part in parts}
        run = Run(config, learned, documents["history"], documents["seen"], facts)
        return _without_nan(run if version > 1 else _from_format_1(run), folder)


def _from_format_1(run: Run) -> Run:
    """There the ranker held the stem vectors, and a lone network had no number."""
    ranker, verdict = run.learned["ranker"], run.learned["verdict"]
    unlabelled = Learned.of({"vectors": ranker.part("vectors")})
    ranker = ranker.without("vectors")
    if unlabelled.weights:
        names = [*_FORMAT_1_FEATURES.split(), *run.config.ranker.network_names]
        ranker |= Learned({}, {"logistic.features": names})
    verdict = verdict.without("network") | Learned.of({"network1": verdict.part("network")})
    verdict |= Learned({}, {"classes": run.facts["labels"]})
    return replace(run, learned={"unlabelled": unlabelled, "ranker": ranker, "verdict": verdict})


def _without_nan(run: Run, folder: Path) -> Run:
    """Release 0.1.0 could record held-out scores of NaN probabilities. They mean nothing."""
    held_out = run.facts["held_out"]
    if np.isfinite([held_out.get(name, 0) for name in ("loss", "accuracy", "macro_f1")]).all():
        return run
    warn(f"{folder}'s held-out scores came from NaN, and so did its calibration. Train it again.")
    history = [{k: v for k, v in epoch.items() if math.isfinite(v)} for epoch in run.history]
    facts = run.facts | {"held_out": {"claims": 0, "evidence": held_out["evidence"]}}
    return replace(run, history=history, facts=facts)


def conditions(training: TrainingConfig, has_network: bool) -> dict[str, Any]:
    """All that the last digits of a result depend on, besides its config and data."""
    hardware: dict[str, Any] = machine()
    if has_network:
        from scratchnet.training.devices import describe_devices

        hardware |= describe_devices(training.devices)
    return {"versions": versions(), "hardware": hardware}


def training_cost(learned: Learned, start: float) -> dict[str, float]:
    return {
        "parameters": learned.parameters,
        "training_seconds": round(time.perf_counter() - start, 2),
        "peak_memory_bytes": peak_memory(),
    }


def further_hash(data: Dataset) -> str | None:
    """Of what `--also` and `--unlabelled` add, if they add anything."""
    pairs = [(claims_hash(other.split("train")), other.corpus.sha256) for other in data.also]
    corpora = [corpus.sha256 for corpus in data.unlabelled]
    return value_hash(pairs, corpora) if pairs or corpora else None


def describe_data(data: Dataset, index: Index, own: OwnParts) -> dict[str, Any]:
    """Where the data is, and hashes of everything that a weight can have been learned from."""
    corpora = [data.corpus, *(other.corpus for other in data.also), *data.unlabelled]
    files = [file for one in (data, *data.also) for file in one.files]
    files += [file for corpus in corpora for file in corpus.files]
    files += [Path(own.ranker)] if is_file(own.ranker) else []
    known = {corpus.path: corpus.sha256 for corpus in corpora if corpus.files == [corpus.path]}
    hashes = {str(file.resolve()): known.get(file) or file_hash(file) for file in files}
    return {
        "source": data.source,
        "files": hashes,
        "also": [other.source for other in data.also],
        "unlabelled": [corpus.source for corpus in data.unlabelled],
        "further_sha256": further_hash(data),
        "corpus": str(data.corpus.path.resolve()) if data.corpus.path else None,
        "corpus_sha256": index.corpus_hash,
        "passages": len(index),
        "passages_sha256": index.content_hash,
        "claims_sha256": claims_hash(data.split("train")),
    }


def check_own_parts(run: Run, own: OwnParts, folder: Path, *, to_train: bool = False) -> None:
    """A run needs the parts that it was trained with. Any run can take another ranker."""
    recorded = run.facts["own_parts"]
    for name in own._fields:
        was, now = recorded.get(name), own.names.get(name)
        if name in FOR_TRAINING and not to_train:
            continue
        if was and not now:
            raise ScratchnetError(
                f"{folder} was trained with the {name} {was}, and a run holds no code. Pass "
                f"--{name} MODULE:NAME, or in Python: FactChecker.load(folder, {name}=yours)."
            )
        if now and not was and (name != "ranker" or to_train):
            raise ScratchnetError(f"{folder} was trained with our own {name}. Leave yours out.")
        if was and now != was and not is_file(own.given[name]):
            warn(f"{folder} was trained with the {name} {was}, and is now given {now}.")


def bound_for(run: Run, own: OwnParts) -> OwnParts:
    """The parts that prediction needs, with the hyper-parameters that the run stored."""
    own = own._replace(**dict.fromkeys(FOR_TRAINING))
    functions = {name for name, part in own.given.items() if callable(part)}
    keys = {key: value for key, value in run.config.own.items() if key.split(".")[0] in functions}
    return own.bound(own.settled(OwnKeys(keys)))


def with_ranker(run: Run, own: OwnParts) -> Run:
    """The run's record, with any other ranker that it is now given: for a report, or a copy."""
    recorded = run.facts["own_parts"]
    if not own.ranker or own.names["ranker"] == recorded.get("ranker"):
        return run
    keys = OwnKeys({k: v for k, v in run.config.own.items() if not k.startswith("ranker.")})
    facts = run.facts | {"own_parts": recorded | {"ranker": own.names["ranker"]}}
    return replace(run, config=replace(run.config, own=keys), facts=facts)


def find_index(run: Run, folder: Path, given: Corpus | None) -> tuple[Index, Corpus | None]:
    """The index of the given corpus, else of the run's own, which must not have changed."""
    data, text = run.facts["data"], run.config.text
    path = Path(data["corpus"] or folder / CORPUS)
    config = run.config.data if data["corpus"] else None
    corpus = given or (Corpus(path, config) if path.exists() else None)
    if corpus is None:
        if index := surviving_index(data["corpus_sha256"], data["passages_sha256"], text):
            return index, None
        raise ScratchnetError(
            f"{folder} was trained with the corpus {path}, which is not there. "
            "Say where it is now with --corpus."
        )
    index = cached_index(corpus, text)
    if index.content_hash != data["passages_sha256"]:
        if given:
            warn(f"{corpus} is not the corpus that {folder} was trained with.")
        elif corpus.sha256 == data["corpus_sha256"]:
            warn(f"This release reads {path} otherwise than the one that trained {folder} did.")
        else:
            raise ScratchnetError(
                f"{path} has changed since {folder} was trained. To use it as it is now, name it "
                "with --corpus; or train again."
            )
    if run.facts["stemmer"] != index.analyzer.identity():
        warn(
            f"{folder} was trained with {run.facts['stemmer']}, but {index.analyzer.identity()} "
            "is installed, and a few stems may differ."
        )
    # A corpus inside the run is held in memory, so that the run can be saved over or moved.
    return index, corpus if given or data["corpus"] else Corpus(json.loads(path.read_bytes()))
