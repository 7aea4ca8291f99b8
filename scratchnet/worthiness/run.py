"""A check-worthiness run: trained from a table, kept in a folder, and used on other tables."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from jaxtyping import Int

from scratchnet.data.files.manifests import file_hash, opening, typed
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.records import Source
from scratchnet.data.splits import claim_hash
from scratchnet.evaluation.metrics import Answers, Curve, Margins
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError, require_finite, some, suggest
from scratchnet.progress import log
from scratchnet.runs import is_finished, require_same, unfinished
from scratchnet.store.describing import conditions, training_cost
from scratchnet.store.folder import read_folder, write_folder
from scratchnet.store.manifest import Cost
from scratchnet.store.migrations import stored_config, upgraded_worthiness
from scratchnet.worthiness.config import NETWORK_MEMBERS, PICTURE_MEMBERS, WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE, Ensemble, choose_members, deal_folds
from scratchnet.worthiness.items import Items, Names, read_items
from scratchnet.worthiness.pictures import exists

WORTHINESS_RUN = "worthiness run"


class WorthinessManifest(msgspec.Struct, frozen=True):
    members: list[str]
    names: dict[str, str]  # of the columns
    thresholds: dict[str, float]  # the best on the held-out rows, for each system
    data: dict[str, str]  # each file's SHA-256, by its path
    versions: dict[str, str]
    hardware: dict[str, Any]
    cost: Cost

    def __post_init__(self) -> None:
        if ENSEMBLE not in self.thresholds or self.names.keys() != set(Names._fields):
            raise ValueError("a threshold or a column's name is missing")


@dataclass(frozen=True)
class WorthinessRun:
    config: WorthinessConfig
    learned: Learned
    held_out: dict[str, Margins]  # of the held-out training rows
    labels: Answers  # theirs
    rows: Int[np.ndarray, " held_out"]  # their places in the file
    seen: list[str]  # the hash of each training text
    manifest: WorthinessManifest
    _restored: dict[str, Ensemble] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def train(
        cls,
        config: WorthinessConfig,
        items: Items,
        names: Names,
        files: Sequence[Path],
        checkpoints: Path | None = None,
    ) -> Self:
        start, members = time.perf_counter(), choose_members(config, items)
        ensemble, folds = Ensemble(config, members), deal_folds(config, items)
        held_out, learned = ensemble.fit(items, folds, checkpoints), ensemble.learned()
        rows = np.flatnonzero(folds.all(axis=0))
        thresholds = {
            name: Curve.of(scores, items.gold[rows]).best_threshold()
            for name, scores in held_out.items()
        }
        manifest = WorthinessManifest(
            members,
            names._asdict(),
            thresholds,
            _file_hashes(members, items, files),
            **conditions(config.training, has_network(members)),
            cost=training_cost(learned, start),
        )
        seen = list(map(claim_hash, items.as_claims()))
        return cls(config, learned, held_out, items.gold[rows], rows, seen, manifest)

    def save(self, output: Output) -> None:
        documents = {"vocabulary": self.learned.vocabulary, "seen": self.seen}
        held_out = self.held_out | {"labels": self.labels, "rows": self.rows}
        arrays = {"weights": self.learned.weights, "held-out": held_out}
        write_folder(output, self.config, documents, arrays, self.manifest)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with opening(folder):
            keys, documents, arrays, fields = upgraded_worthiness(
                read_folder(folder, WORTHINESS_RUN)
            )
            config, seen = stored_config(WorthinessConfig(), keys), documents["seen"]
            manifest = typed(fields, WorthinessManifest, folder)
            learned, rows = Learned(arrays["weights"], documents["vocabulary"]), arrays["held-out"]
            held_out = {name: rows[name] for name in manifest.thresholds}
            require_finite(list(manifest.thresholds.values()), f"{folder}'s thresholds")
            return cls(config, learned, held_out, rows["labels"], rows["rows"], seen, manifest)

    def members_of(self, system: str) -> list[str]:
        members = self.manifest.members
        return [name for name in members if system in (ENSEMBLE, name, f"{name}-classifier")]

    def external(self, kind: str, system: str = ENSEMBLE) -> list[str]:
        """The further columns (`text`) or numbered arrays (`features`) that `system` reads."""
        prefix, members = f"{kind}:", self.members_of(system)
        return [name.removeprefix(prefix) for name in members if name.startswith(prefix)]

    def threshold(self, name: str, which: str | None = None) -> float:
        if name not in (tuned := self.manifest.thresholds):
            raise ScratchnetError(f"This run has no member {name}. {suggest(name, tuned)}")
        return float(tuned[name]) if (which or self.config.threshold) == "tuned" else 0.0

    def read(self, file: Source, names: Names, system: str = ENSEMBLE, **more: Any) -> Items:
        """`read_items`, with the columns that this run was trained with."""
        trained, columns = (
            Names(**self.manifest.names),
            self.external("text", system),
        )
        return read_items(file, names, trained=trained, extra_texts=columns, **more)

    def scores(self, items: Items, system: str = ENSEMBLE) -> dict[str, Margins]:
        """Those of `system` and of its members."""
        wanted, given = len(self.external("features")), len(items.features)
        if wanted != given and (given or self.external("features", system)):
            raise ScratchnetError(
                f"This run takes {wanted} .npy files with --features, not {given}."
            )
        if system not in self._restored:
            with opening(Path("The check-worthiness run")):
                ensemble = Ensemble(self.config, self.manifest.members)
                ensemble.restore(self.learned, self.members_of(system))
            self._restored[system] = ensemble
        return self._restored[system](items)

    def score_texts(self, texts: list[str]) -> Margins:
        members = self.manifest.members
        if needs := [name for name in members if ":" in name or members == ["image"]]:
            raise ScratchnetError(
                f"The check-worthiness run needs {some(needs)}, which a document's sentences "
                "don't have. Train one on the text alone."
            )
        return self.scores(Items(list(map(str, range(len(texts)))), texts))[ENSEMBLE]


def has_network(members: Sequence[str]) -> bool:
    return not set(members).isdisjoint(NETWORK_MEMBERS)


def train_worthiness(
    config: WorthinessConfig,
    items: Items,
    names: Names,
    files: Sequence[Path],
    output: Output,
    *,
    resume: bool,
) -> WorthinessRun:
    """Train into `output`. With `resume`, continue a stopped training or confirm a whole one."""
    members = choose_members(config, items)
    wanted = _fingerprint(config, names._asdict(), members, _file_hashes(members, items, files))
    if resume and not output.overwrite and is_finished(output.path, WORTHINESS_RUN):
        run = WorthinessRun.load(output.path)
        stored = _fingerprint(
            run.config, run.manifest.names, run.manifest.members, run.manifest.data
        )
        require_same(stored, wanted, output.path)
        log.info("%s is already finished", output.path)
        return run
    output = replace(output, overwrite=output.overwrite or resume)
    now = conditions(config.training, has_network(members))
    with unfinished(output, wanted, now, resume=resume) as checkpoints:
        run = WorthinessRun.train(config, items, names, files, checkpoints)
        run.save(output)
    return run


def _fingerprint(
    config: WorthinessConfig, names: dict[str, str], members: list[str], hashes: dict[str, str]
) -> dict[str, Any]:
    return config.flat() | {"the columns": [names, members], "the data": sorted(hashes.values())}


def _file_hashes(members: Sequence[str], items: Items, files: Sequence[Path]) -> dict[str, str]:
    paths = () if set(members).isdisjoint(PICTURE_MEMBERS) else items.images
    images = [path for path in paths if path and exists(path) and os.access(path, os.R_OK)]
    return {str(file.resolve()): file_hash(file) for file in (*files, *images)}


def ranked_sentences(texts: list[str], run: WorthinessRun | None) -> list[dict[str, Any]]:
    """A document's sentences, those most worth checking first. Without a run, all are."""
    rows: list[dict[str, Any]] = [
        {"number": number, "text": text, "score": None, "check_worthy": True}
        for number, text in enumerate(texts, 1)
    ]
    if run:
        for row, score in zip(rows, run.score_texts(texts).tolist(), strict=True):
            row |= {"score": score, "check_worthy": score > run.threshold(ENSEMBLE)}
        rows.sort(key=lambda row: -row["score"])
    return rows
