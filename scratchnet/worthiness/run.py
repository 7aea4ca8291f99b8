"""A check-worthiness run: trained from a table, kept in a folder, and used on other tables."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from jaxtyping import Int

from scratchnet import runs, storage
from scratchnet.config import configured
from scratchnet.data.costs import peak_memory
from scratchnet.data.splits import claim_hash
from scratchnet.errors import ScratchnetError, some, suggest
from scratchnet.evaluation.binary import Answers, Curve, Scores
from scratchnet.training.learned import Learned
from scratchnet.worthiness.config import NETWORK_MEMBERS, WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE, Ensemble, choose_members, deal_folds
from scratchnet.worthiness.items import Items, Names, read_items
from scratchnet.worthiness.members import HELD_OUT
from scratchnet.worthiness.pictures import exists

KIND = "worthiness run"


@dataclass(frozen=True)
class WorthinessRun:
    config: WorthinessConfig
    learned: Learned
    held_out: dict[str, Scores]  # of the held-out training rows
    labels: Answers  # theirs
    rows: Int[np.ndarray, " held_out"]  # their places in the file
    seen: list[str]  # the hash of each training text
    facts: dict[str, Any]  # the manifest

    @classmethod
    def train(
        cls, config: WorthinessConfig, items: Items, names: Names, files: Sequence[Path]
    ) -> Self:
        start, members = time.perf_counter(), choose_members(config, items)
        ensemble, folds = Ensemble(config, members), deal_folds(config, items)
        held_out, learned = ensemble.fit(items, folds), ensemble.learned()
        rows = np.flatnonzero(folds == HELD_OUT)
        paths = items.images if ensemble.reads_pictures else ()
        images = [path for path in paths if path and exists(path) and os.access(path, os.R_OK)]
        facts = {
            "members": members,
            "names": names._asdict(),
            "thresholds": {
                name: Curve.of(scores, items.gold[rows]).best_threshold()
                for name, scores in held_out.items()
            },
            "data": {str(f.resolve()): storage.file_hash(f) for f in (*files, *images)},
            "versions": runs.versions(),
            "hardware": runs.hardware(config.training, has_network(members)),
            "cost": {
                "parameters": learned.parameters,
                "training_seconds": round(time.perf_counter() - start, 2),
                "peak_memory_bytes": peak_memory(),
            },
        }
        seen = list(map(claim_hash, items.as_claims()))
        return cls(config, learned, held_out, items.gold[rows], rows, seen, facts)

    def save(self, folder: Path) -> None:
        held_out = self.held_out | {"labels": self.labels, "rows": self.rows}
        with storage.atomic(folder) as draft:
            draft.mkdir()
            (draft / "config.toml").write_bytes(self.config.to_toml().encode())
            (draft / "vocabulary.json").write_bytes(storage.json_bytes(self.learned.vocabulary))
            (draft / "seen.json").write_bytes(storage.json_bytes(self.seen))
            (draft / "weights.safetensors").write_bytes(storage.array_bytes(self.learned.weights))
            (draft / "held-out.safetensors").write_bytes(storage.array_bytes(held_out))
            storage.write_manifest(draft, KIND, self.facts)

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = storage.read_manifest(folder, KIND)
        try:
            vocabulary, seen = (
                json.loads((folder / f"{name}.json").read_bytes())
                for name in ("vocabulary", "seen")
            )
            weights, arrays = (
                safetensors.numpy.load_file(folder / f"{name}.safetensors")
                for name in ("weights", "held-out")
            )
        except (ValueError, safetensors.SafetensorError) as error:
            raise ScratchnetError(f"{folder} is damaged ({error}). Copy the run again.") from None
        config = configured(WorthinessConfig(), folder / "config.toml")
        held_out = {name: arrays[name] for name in facts["thresholds"]}
        learned = Learned(weights, vocabulary)
        return cls(config, learned, held_out, arrays["labels"], arrays["rows"], seen, facts)

    def members_of(self, system: str) -> list[str]:
        members: list[str] = self.facts["members"]
        return [name for name in members if system in (ENSEMBLE, name, f"{name}-classifier")]

    def external(self, kind: str, system: str = ENSEMBLE) -> list[str]:
        """The further columns (`text`) or numbered arrays (`features`) that `system` reads."""
        prefix, members = f"{kind}:", self.members_of(system)
        return [name.removeprefix(prefix) for name in members if name.startswith(prefix)]

    def threshold(self, name: str, which: str | None = None) -> float:
        if name not in (tuned := self.facts["thresholds"]):
            raise ScratchnetError(f"This run has no member {name}. {suggest(name, tuned)}")
        return float(tuned[name]) if (which or self.config.threshold) == "tuned" else 0.0

    def read(self, file: Path, names: Names, system: str = ENSEMBLE, **more: Any) -> Items:
        """`read_items`, with the columns that this run was trained with."""
        trained, columns = Names(**self.facts["names"]), self.external("text", system)
        return read_items(file, names, trained=trained, extra_texts=columns, **more)

    def scores(self, items: Items, system: str = ENSEMBLE) -> dict[str, Scores]:
        """Those of `system` and of its members."""
        wanted, given = len(self.external("features")), len(items.features)
        if wanted != given and (given or self.external("features", system)):
            raise ScratchnetError(
                f"This run takes {wanted} .npy files with --features, not {given}."
            )
        ensemble = Ensemble(self.config, self.facts["members"])
        ensemble.restore(self.learned, self.members_of(system))
        return ensemble(items)

    def score_texts(self, texts: list[str]) -> Scores:
        members = self.facts["members"]
        if needs := [name for name in members if ":" in name or members == ["image"]]:
            raise ScratchnetError(
                f"The check-worthiness run needs {some(needs)}, which a document's sentences "
                "don't have. Train one on the text alone."
            )
        return self.scores(Items(list(map(str, range(len(texts)))), texts))[ENSEMBLE]


def has_network(members: Sequence[str]) -> bool:
    return not set(members).isdisjoint(NETWORK_MEMBERS)
