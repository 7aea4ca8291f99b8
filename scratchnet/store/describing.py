"""Describe a finished training, for its manifest."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.networks import TrainingConfig
from scratchnet.config.own import OwnParts, is_file
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import (
    file_hash,
    value_hash,
)
from scratchnet.data.records import Claim, claims_hash
from scratchnet.data.seen import Seen
from scratchnet.data.splits import row_hash
from scratchnet.learned import Learned
from scratchnet.provenance import machine, peak_memory, versions
from scratchnet.retrieval.index import Index
from scratchnet.store.manifest import Cost, Data
from scratchnet.store.run import Run


def seen_claims(claims: Sequence[Claim], data: Dataset, ancestor: Run | None) -> Seen:
    """The claims that taught a run: its sample, any further ones, its ancestors'."""
    further = [claim for other in data.also for claim in other.split("train")]
    return Seen.of([*claims, *further], ancestor.seen if ancestor else ())


def dev_hashes(data: Dataset) -> list[str]:
    """Of the rows that were cut from a single table as its dev."""
    has_dev = data.single_table and "dev" in data.split_names
    return sorted(set(map(row_hash, data.split("dev")))) if has_dev else []


def conditions(training: TrainingConfig, has_network: bool) -> dict[str, Any]:
    """All that the last digits of a result depend on, besides its config and data."""
    hardware: dict[str, Any] = machine()
    if has_network:
        from scratchnet.devices import describe_devices

        hardware |= describe_devices(training.devices)
    return {"versions": versions(), "hardware": hardware}


def training_cost(learned: Learned, start: float) -> Cost:
    return Cost(learned.parameters, round(time.perf_counter() - start, 2), peak_memory())


def further_hash(data: Dataset) -> str | None:
    """Of what `--also` and `--unlabelled` add, if they add anything."""
    pairs = [(claims_hash(other.split("train")), other.corpus.sha256) for other in data.also]
    corpora = [corpus.sha256 for corpus in data.unlabelled]
    return value_hash(pairs, corpora) if pairs or corpora else None


def describe_data(data: Dataset, index: Index, own: OwnParts) -> Data:
    corpora = [data.corpus, *(other.corpus for other in data.also), *data.unlabelled]
    files = [file for one in (data, *data.also) for file in one.files]
    files += [file for corpus in corpora for file in corpus.files]
    files += [Path(own.ranker)] if is_file(own.ranker) else []
    known = {corpus.path: corpus.sha256 for corpus in corpora if corpus.files == [corpus.path]}
    hashes = {str(file.resolve()): known.get(file) or file_hash(file) for file in files}
    return Data(
        source=data.source,
        files=hashes,
        also=[other.source for other in data.also],
        unlabelled=[corpus.source for corpus in data.unlabelled],
        further_sha256=further_hash(data),
        corpus=str(data.corpus.path.resolve()) if data.corpus.path else None,
        named_corpus=data.corpus.source if data.has_named_corpus else None,
        corpus_sha256=index.corpus_hash,
        passages=len(index),
        passages_sha256=index.content_hash,
        claims_sha256=claims_hash(data.split("train")),
        evidence=data.stated_evidence,
    )
