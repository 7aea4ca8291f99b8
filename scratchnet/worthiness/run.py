"""A check-worthiness run: trained from a table, kept in a folder, and used on other tables."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from scratchnet.data.splits import claim_hash
from scratchnet.evaluation.metrics import Answers, Curve, Margins
from scratchnet.files.manifests import file_hash, opening
from scratchnet.files.outputs import Output
from scratchnet.messages import ScratchnetError, require_finite, some, suggest
from scratchnet.models.learned import Learned
from scratchnet.runs.store import Stored, conditions, read_folder, training_cost, write_folder
from scratchnet.worthiness.config import NETWORK_MEMBERS, WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE, Ensemble, choose_members, deal_folds
from scratchnet.worthiness.items import Items, Names, read_items
from scratchnet.worthiness.pictures import exists

WORTHINESS_RUN = "worthiness run"
_FIELDS = {
    "members": [str],
    "names": dict.fromkeys(Names._fields, str),
    "thresholds": {ENSEMBLE: (int, float)},
}


@dataclass(frozen=True)
class WorthinessRun:
    config: WorthinessConfig
    learned: Learned
    held_out: dict[str, Margins]  # of the held-out training rows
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
        rows = np.flatnonzero(folds.all(axis=0))
        paths = items.images if ensemble.reads_pictures else ()
        images = [path for path in paths if path and exists(path) and os.access(path, os.R_OK)]
        facts = {
            "members": members,
            "names": names._asdict(),
            "thresholds": {
                name: Curve.of(scores, items.gold[rows]).best_threshold()
                for name, scores in held_out.items()
            },
            "data": {str(f.resolve()): file_hash(f) for f in (*files, *images)},
            **conditions(config.training, has_network(members)),
            "cost": training_cost(learned, start),
        }
        seen = list(map(claim_hash, items.as_claims()))
        return cls(config, learned, held_out, items.gold[rows], rows, seen, facts)

    def save(self, output: Output) -> None:
        documents = {"vocabulary": self.learned.vocabulary, "seen": self.seen}
        held_out = self.held_out | {"labels": self.labels, "rows": self.rows}
        arrays = {"weights": self.learned.weights, "held-out": held_out}
        write_folder(output, Stored(self.config, documents, arrays, self.facts))

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored, _ = read_folder(folder, WORTHINESS_RUN, WorthinessConfig(), _FIELDS)
        config, documents, arrays, facts = stored
        with opening(folder):
            learned, rows = Learned(arrays["weights"], documents["vocabulary"]), arrays["held-out"]
            held_out = {name: rows[name] for name in facts["thresholds"]}
            require_finite(list(facts["thresholds"].values()), f"{folder}'s thresholds")
        return cls(
            config, learned, held_out, rows["labels"], rows["rows"], documents["seen"], facts
        )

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
        trained, columns = (
            Names(*map(self.facts["names"].get, Names._fields)),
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
        with opening(Path("The check-worthiness run")):
            ensemble = Ensemble(self.config, self.facts["members"])
            ensemble.restore(self.learned, self.members_of(system))
        return ensemble(items)

    def score_texts(self, texts: list[str]) -> Margins:
        members = self.facts["members"]
        if needs := [name for name in members if ":" in name or members == ["image"]]:
            raise ScratchnetError(
                f"The check-worthiness run needs {some(needs)}, which a document's sentences "
                "don't have. Train one on the text alone."
            )
        return self.scores(Items(list(map(str, range(len(texts)))), texts))[ENSEMBLE]


def has_network(members: Sequence[str]) -> bool:
    return not set(members).isdisjoint(NETWORK_MEMBERS)
