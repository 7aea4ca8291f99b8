"""Gather a study's stored results into a summary."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.presets import Config, as_stored
from scratchnet.data.records import Claim
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.files.cache import other_code
from scratchnet.files.manifests import opening
from scratchnet.messages import ScratchnetError
from scratchnet.report.sources import choice_note, source_notes
from scratchnet.report.summary import Summary, System
from scratchnet.study.store import Job, Store, stored_prediction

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
