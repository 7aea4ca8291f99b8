"""A trained run, and how it is saved and opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from scratchnet.config.presets import Config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import EvidenceSource, evidence_for
from scratchnet.data.files.manifests import (
    Count,
    opening,
    typed,
)
from scratchnet.data.files.outputs import Output
from scratchnet.data.records import Claim
from scratchnet.data.seen import Seen
from scratchnet.data.splits import row_hash
from scratchnet.learned import History, Learned
from scratchnet.messages import some
from scratchnet.progress import log
from scratchnet.store.folder import CORPUS, read_folder, write_folder
from scratchnet.store.manifest import Devices, Manifest
from scratchnet.store.migrations import stored_config, unrecorded_dev_rows, upgraded_run

_PARTS = ("unlabelled", "ranker", "verdict")


class _Epoch(msgspec.Struct):
    epoch: Count


class _Documents(msgspec.Struct):
    """The types that a run's JSON files must have."""

    history: list[_Epoch]
    seen: list[str]
    dev: list[str] | None


@dataclass(frozen=True)
class Run:
    config: Config
    learned: dict[str, Learned]  # without labels, by the ranker, and by the verdict
    history: History
    seen: Seen  # the training claims, and those of its ancestors
    manifest: Manifest
    dev: list[str] | None = None  # the `row_hash` of a single table's dev rows, where recorded
    folder: Path | None = None  # that it was opened from

    def summary(self) -> str:
        manifest, held_out = self.manifest, self.manifest.held_out
        name = model_name(self.config, manifest.own_parts)
        said = f"{name}, {manifest.cost.parameters:,} parameters, labels {some(manifest.labels)}"
        if not held_out.claims:
            return said
        return f"{said}; accuracy {held_out.accuracy:.3f} on {held_out.claims:,} held-out claims"


def model_name(config: Config, own_parts: Mapping[str, str]) -> str:
    """That of a user's model or encoder, or else the built-in kind."""
    return own_parts.get("model") or own_parts.get("encoder") or config.model.kind


def save_run(run: Run, output: Output, corpus: Corpus | None) -> None:
    """A corpus that has no file of its own is stored with the run."""
    vocabulary = {part: run.learned[part].vocabulary for part in _PARTS}
    documents = {
        "vocabulary": vocabulary,
        "history": run.history,
        "seen": sorted(run.seen),
        "dev": run.dev,
    }
    arrays = {part: run.learned[part].weights for part in _PARTS}
    inner_corpus = None if run.manifest.data.corpus else corpus
    write_folder(output, run.config, documents, arrays, run.manifest, inner_corpus)
    if inner_corpus:
        log.warning(
            "%s holds the text of every passage. Without that file, the run still judges given "
            "evidence, so leave it out where you may not share the text",
            output.path / CORPUS,
        )


def load_run(folder: Path) -> Run:
    with opening(folder):
        keys, documents, arrays, fields = upgraded_run(read_folder(folder, "run"), folder)
        config, manifest = stored_config(Config(), keys), typed(fields, Manifest, folder)
        typed(documents, _Documents, folder)
        if config.has_network:
            typed(manifest.hardware, Devices, folder)
        learned = {part: Learned(arrays[part], documents["vocabulary"][part]) for part in _PARTS}
    seen = Seen(documents["seen"])
    return Run(config, learned, documents["history"], seen, manifest, documents["dev"], folder)


def dev_rows(run: Run, table: Sequence[Claim]) -> list[Claim]:
    """The rows of a single table that were the run's dev."""
    if run.dev is None:
        return unrecorded_dev_rows(table, run.config.data, run.seen, run.folder)
    hashes = set(run.dev)
    return [claim for claim in table if row_hash(claim) in hashes]


def run_evidence(run: Run, claims: Sequence[Claim], *asked: str | None) -> EvidenceSource:
    """`evidence_for`, where claims with passages are judged as the run's data said of its own."""
    has_passages = any(claim.passages for claim in claims)
    return evidence_for(claims, *asked, run.manifest.data.evidence if has_passages else None)
