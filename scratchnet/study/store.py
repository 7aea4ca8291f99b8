"""A study on disk. Each run's result is a file of its own, named after all that produced it."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from scratchnet.data.files.manifests import (
    json_bytes,
    json_text,
    kind_of,
    opening,
    read_manifest,
    typed,
    value_hash,
    write_manifest,
)
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.writing import locked, write_text
from scratchnet.data.records import Claim, Evidence, Passage, Prediction, Source, claim_fields
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.provenance import other_code
from scratchnet.store.migrations import upgraded_plan, upgraded_result

REPORTS = ("report.html", "results.csv", "tables.md", "tables.tex")


class _Identity(msgspec.Struct):
    split: str
    folds: Annotated[int, msgspec.Meta(ge=1, le=100)]


class _Manifest(msgspec.Struct):
    identity: _Identity  # with the hashes of the claims and the corpus
    source: str


Result = dict[str, Any]  # of one job


class Job(NamedTuple):
    """One training."""

    variant: str
    key: str  # the hash of its config, a user's parts and our code
    seed: int
    fold: int
    settings: tuple[tuple[str, Any], ...] | None = ()  # from tuning; None until that has a winner
    trial: int = 0  # its number, if it is one
    varied: str = ""  # the source of chance that alone follows `seed`, if it is such a run

    def __str__(self) -> str:
        which = f"trial {self.trial}" if self.trial else f"{self.varied or 'seed'} {self.seed}"
        return f"{self.variant}, {which}, fold {self.fold + 1}"


def study_output(folder: Path, *, overwrite: bool) -> Output:
    return Output(folder, overwrite, "study", unlisted=("plan.json", "results", *REPORTS))


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder, "study")
        typed(self.manifest, _Manifest, folder)

    @classmethod
    def open(
        cls,
        folder: Path,
        identity: dict[str, Any],
        claims: Sequence[Claim],
        *,
        source: str,
        overwrite: bool,
    ) -> "Store":
        """Continue the study in `folder` if it has the same data and splits, or begin one."""
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if overwrite or kind_of(folder) != "study":
                output = study_output(folder, overwrite=overwrite)
                output.check()
                with output.draft() as draft:
                    draft.mkdir()
                    (draft / "claims.json").write_bytes(json_bytes(list(map(claim_fields, claims))))
                    write_manifest(draft, "study", {"identity": identity, "source": source})
            store = cls(folder)
        begun = store.manifest["identity"]
        if changed := [key for key in identity if begun.get(key) != identity[key]]:
            other = (plan := store.plan()) and other_code(plan["versions"])
            by_whom = f" It was begun by {other}." if other else ""
            raise ScratchnetError(
                f"{folder} can't be continued, because {some(changed)} changed.{by_whom} "
                "Use another --out, or pass --overwrite to discard its results."
            )
        (folder / "results").mkdir(exist_ok=True)
        return store

    def claims(self) -> list[Claim]:
        """The scored claims, each with the text of its gold passages."""
        return [
            Claim(
                c["id"],
                c["text"],
                c["label"],
                tuple(c["evidence"]),
                passages=tuple(Passage(*p) for p in c["passages"]),
            )
            for c in json.loads((self.folder / "claims.json").read_bytes())
        ]

    @property
    def plan_path(self) -> Path:
        return self.folder / "plan.json"

    def plan(self) -> dict[str, Any] | None:
        """The one that was last run here."""
        with opening(self.folder):
            return (plan := self.read(self.plan_path)) and upgraded_plan(plan)

    def path(self, job: Job, suffix: str = ".json") -> Path:
        return (
            self.folder
            / "results"
            / f"{Path(job.key).name}-seed{job.seed}-fold{job.fold + 1}{suffix}"
        )

    def result(self, job: Job) -> Result | None:
        return (result := self.read(self.path(job))) and upgraded_result(result)

    def write(self, path: Path, value: dict[str, Any]) -> None:
        write_text(path, json_text({"sha256": value_hash(value), **value}))

    def read(self, path: Path) -> dict[str, Any] | None:
        """What `write` stored; None if it is missing or damaged, so that it is run again."""
        if not path.is_file():
            return None
        try:
            value: dict[str, Any] = json.loads(path.read_bytes())
            if value.pop("sha256") == value_hash(value):
                return value
        except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
            pass
        warn(f"{path} is damaged, so it counts as missing.")
        return None


def stored_prediction(fields: dict[str, Any]) -> Prediction:
    evidence = tuple(_stored_evidence(passage) for passage in fields["evidence"])
    return dataclasses.replace(Prediction(**fields), evidence=evidence)


def _stored_evidence(fields: dict[str, Any]) -> Evidence:
    source = Source(**fields["source"]) if fields.get("source") else None
    sentences = tuple(fields.get("sentences", ()))
    return dataclasses.replace(Evidence(**fields), sentences=sentences, source=source)
