"""A study on disk. Each run's result is a file of its own, named after all that produced it."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.config.presets import Config, as_stored
from scratchnet.data.records import Claim, Evidence, Passage, Prediction, claim_fields
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.files.manifests import (
    json_bytes,
    json_text,
    kind_of,
    opening,
    read_manifest,
    value_hash,
    write_manifest,
)
from scratchnet.files.outputs import Output
from scratchnet.files.writing import locked, write_text
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.provenance import other_code
from scratchnet.report.sources import choice_note, source_notes
from scratchnet.report.summary import Summary, System

REPORTS = ("report.html", "results.csv", "tables.md", "tables.tex")
_FIELDS = {"identity": {"split": str, "folds": range(1, 101)}, "source": str}


class Job(NamedTuple):
    variant: str
    key: str  # the hash of the variant's config, a user's parts and our code
    seed: int
    fold: int

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}, fold {self.fold + 1}"


def study_output(folder: Path, *, overwrite: bool) -> Output:
    return Output(folder, overwrite, "study", unlisted=("plan.json", "results", *REPORTS))


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder, "study", _FIELDS)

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
            other = other_code((store.read(store.plan_path) or {}).get("versions", {}))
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

    def path(self, job: Job, suffix: str = ".json") -> Path:
        return (
            self.folder
            / "results"
            / f"{Path(job.key).name}-seed{job.seed}-fold{job.fold + 1}{suffix}"
        )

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
    evidence = tuple(
        Evidence(**passage | {"sentences": tuple(passage.get("sentences", ()))})
        for passage in fields["evidence"]
    )
    return dataclasses.replace(Prediction(**fields), evidence=evidence)


Result = dict[str, Any]  # of one job


def summarise_study(folder: Path, plan: Mapping[str, Any] | None = None) -> Summary:
    """The results of `plan`, or of the plan that was last run in the folder."""
    store = Store(folder)
    plan = plan or store.read(store.plan_path)
    if plan is None:
        raise ScratchnetError(f"{folder} has no plan. Run its `scratchnet study` command again.")
    with opening(folder):
        claims, evidence = store.claims(), plan.get("evidence", "retrieved")
        missing: list[Job] = []
        systems, setups, choices = [], set(), set()
        for name, variant in plan["variants"].items():
            by_seed = _finished_seeds(store, name, variant, missing)
            if by_seed:
                systems.append(_system(name, variant["network"], by_seed, claims))
            if by_seed and variant["network"]:
                results = [result for own in by_seed.values() for result in own]
                setups |= {str((result["versions"], result["hardware"])) for result in results}
                config = as_stored(Config(), variant["config"])
                choices.add(choice_note(config, results[0]["held_out"]))
                if (most := max(result.get("seed_batching", 1) for result in results)) > 1:
                    choices.add(f"Up to {most} seeds were trained together.")
    failures = {job: store.path(job, ".failed.txt") for job in missing}
    failed = [
        f"{job}: {file.read_text('utf-8', 'replace')}"
        for job, file in failures.items()
        if file.is_file()
    ]
    pending = len(missing) - len(failed)

    notes = [f"Scored by {_scored_on(store, len(claims))}, with {evidence} evidence."]
    notes += [*sorted(choices), *source_notes(store.manifest["source"])]
    if other := other_code(plan.get("versions", {})):
        notes.append(f"These results are from {other}.")
    if len(setups) > 1:
        notes.append("The runs differ in library versions or hardware.")
    if any(system.network and len(system.runs) == 1 for system in systems):
        notes.append("With one seed, the tests don't cover what another seed would change.")
    if pending:
        notes.append(f"Unfinished: {pending} runs are still to do.")
    notes += [f"Failed, and its seed left out: {failure}" for failure in failed]
    title = f"Study {folder.resolve().name}"
    return Summary(title, claims, systems, notes, plan["measure"], failed, pending, evidence)


def _finished_seeds(
    store: Store, name: str, variant: Mapping[str, Any], missing: list[Job]
) -> dict[int, list[Result]]:
    """The seeds that have a result for every fold. Jobs without one are added to `missing`."""
    finished, folds = {}, range(store.manifest["identity"]["folds"])
    for seed in variant["seeds"]:
        jobs = [Job(name, variant["key"], seed, fold) for fold in folds]
        results = {job: store.read(store.path(job)) for job in jobs}
        missing += [job for job, result in results.items() if not result]
        if all(results.values()):
            finished[seed] = [result for result in results.values() if result]
    return finished


def _scored_on(store: Store, claims: int) -> str:
    split, folds = (store.manifest["identity"][key] for key in ("split", "folds"))
    if split == "cv":
        return (
            f"{folds}-fold cross-validation on {claims:,} training claims, duplicates in one fold"
        )
    return f"the {claims:,} claims of the {split} split"


def _system(
    name: str, network: bool, by_seed: Mapping[int, Sequence[Result]], claims: Sequence[Claim]
) -> System:
    results = [result for own in by_seed.values() for result in own]
    runs = {
        seed: [stored_prediction(fields) for result in own for fields in result["predictions"]]
        for seed, own in by_seed.items()
    }
    diagnostics = {}
    for kind in results[0]["diagnostics"]:
        labels = [label for result in results for label in result["diagnostics"][kind]]
        diagnostics[kind] = accuracy(labels, [*claims] * len(runs))
    histories = [result["history"] for result in results] if network else []
    return System(name, runs, network, diagnostics, histories)
