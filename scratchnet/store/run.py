"""A trained run, and how it is saved and opened in every format version."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet.config.presets import Config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import EvidenceSource, evidence_for
from scratchnet.data.files.manifests import (
    Shape,
    misfit,
    opening,
)
from scratchnet.data.files.outputs import Output
from scratchnet.data.records import Claim
from scratchnet.data.seen import COARSE, Seen, coarse_key
from scratchnet.data.splits import hold_out, partition, row_hash
from scratchnet.learned import History, Learned
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log
from scratchnet.store.folder import CORPUS, Stored, read_folder, write_folder
from scratchnet.text.stems import Tokenizer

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
_ANCESTOR = {"run": str, "data": _FIELDS["data"], "data_keys": dict, "own_parts": dict}
# Format 1 did not name its ranker's features.
_FORMAT_1_FEATURES = """
bm25 bm25_of_best bm25_of_possible bm25_rank shared_keywords coverage soft_coverage
near_coverage shared_bigrams keyword_cosine vector_cosine length keyword_share claim_length
keywords_like_best_10 vector_like_best_10 keywords_like_best_50 vector_like_best_50 times_gold
prior on_topic learned_coverage centred_cosine projected_cosine gold_for_similar_keywords
gold_for_nearest_keywords gold_for_similar_vector gold_for_nearest_vector
"""


@dataclass(frozen=True)
class Run:
    config: Config
    learned: dict[str, Learned]  # without labels, by the ranker, and by the verdict
    history: History
    seen: Seen  # the training claims, and those of its ancestors
    facts: dict[str, Any]  # the manifest: labels, data, versions, hardware and cost
    dev: list[str] | None = None  # the `row_hash` of a single table's dev rows, where recorded
    folder: Path | None = None  # that it was opened from

    def summary(self) -> str:
        held_out, size = self.facts["held_out"], self.facts["cost"]["parameters"]
        said = f"{self.config.model.kind}, {size:,} parameters, labels {some(self.facts['labels'])}"
        if not held_out["claims"]:
            return said
        return (
            f"{said}; accuracy {held_out['accuracy']:.3f} on {held_out['claims']:,} held-out claims"
        )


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
    inner_corpus = None if run.facts["data"]["corpus"] else corpus
    write_folder(output, Stored(run.config, documents, arrays, run.facts), inner_corpus)
    if inner_corpus:
        log.warning(
            "%s holds the text of every passage. Without that file, the run still judges given "
            "evidence, so leave it out where you may not share the text",
            output.path / CORPUS,
        )


def load_run(folder: Path) -> Run:
    (config, documents, arrays, facts), version = read_folder(folder, "run", Config(), _FIELDS)
    further: Shape = {}
    if facts["held_out"]["claims"]:
        further["held_out"] = {"accuracy": _NUMBER, "macro_f1": _NUMBER}
    if config.has_network:
        further["hardware"] = {"cores": range(1, 2**16), "devices": range(1, 2**20)}
    facts.setdefault("own_parts", {"encoder": facts["encoder"]} if facts["encoder"] else {})
    facts.setdefault("learns_labels", True)
    facts.setdefault("ancestors", [])
    further |= {"own_parts": dict, "learns_labels": bool, "ancestors": [_ANCESTOR]}
    facts.pop("cuts", None)  # of format 3, whose bounds did not hold
    if facts.setdefault("reserved", None):
        further["reserved"] = {"claims": _COUNT, "evidence": str, "cuts": [[_NUMBER]]}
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
        seen = Seen(documents["seen"] if version > 3 else (COARSE + h for h in documents["seen"]))
        run = Run(config, learned, documents["history"], seen, facts, documents.get("dev"), folder)
        return _without_nan(_without_claims(run if version > 1 else _from_format_1(run)), folder)


def _without_claims(run: Run) -> Run:
    """Up to format 3, the ranker's memory held the training claims' text."""
    ranker = run.learned["ranker"]
    if (claims := (names := dict(ranker.vocabulary)).pop("memory.claims", None)) is None:
        return run
    tokenizer, places = (
        Tokenizer(run.config.text),
        {s: n for n, s in enumerate(names["memory.stems"])},
    )
    stems = [
        sorted({places[s] for s in tokenizer.keywords(text) if s in places}) for text in claims
    ]
    arrays = {
        "memory.claim_starts": np.cumsum([0, *map(len, stems)], dtype=np.int32),
        "memory.claim_stems": np.array([n for of_claim in stems for n in of_claim], np.int32),
    }
    return replace(run, learned=run.learned | {"ranker": Learned(ranker.weights | arrays, names)})


def dev_rows(run: Run, table: Sequence[Claim]) -> list[Claim]:
    """The rows of a single table that were the run's dev."""
    if run.dev is not None:
        hashes = set(run.dev)
        return [claim for claim in table if row_hash(claim) in hashes]
    # Up to format 3 they were not recorded. They are in its corpus, and it has not seen them.
    if run.folder and (run.folder / CORPUS).is_file():
        ids = json.loads((run.folder / CORPUS).read_bytes()).keys()
        table = [claim for claim in table if all(p.id in ids for p in claim.passages)]
    if (keys := run.config.data).train_size:  # then it has not seen all of the other side either
        keys = replace(keys, groups="claims") if keys.groups == "auto" else keys
        _, table = partition(table, hold_out(table, keys.dev_share, keys, coarse_key)[0])
    return partition(table, run.seen.among(table))[0]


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


def run_evidence(run: Run, claims: Sequence[Claim], *asked: str | None) -> EvidenceSource:
    """`evidence_for`, where claims with passages are judged as the run's data said of its own."""
    has_passages = any(claim.passages for claim in claims)
    return evidence_for(claims, *asked, run.facts["data"].get("evidence") if has_passages else None)
