"""Make a summary from a study's folder, a run, or prediction files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet.data.costs import cost_path, read_cost
from scratchnet.data.dataset import SYNTHETIC, Dataset
from scratchnet.data.predictions import read_predictions
from scratchnet.data.records import Claim
from scratchnet.data.splits import warn_if_seen
from scratchnet.errors import ScratchnetError
from scratchnet.evaluation.outcomes import accuracy, match, outcomes
from scratchnet.pipeline import FactChecker
from scratchnet.study.store import Job, Store, stored_prediction
from scratchnet.study.summary import Summary, System
from scratchnet.workflows import diagnose, training_claims


def summarise_study(folder: Path, plan: Mapping[str, Any] | None = None) -> Summary:
    """The results of `plan`, or of the plan that was last run in the folder."""
    store = Store(folder)
    plan, identity, claims = (
        plan or store.read(store.plan_path),
        store.manifest["identity"],
        store.claims(),
    )
    if plan is None:
        raise ScratchnetError(f"{folder} has no plan. Run its `scratchnet study` command again.")
    systems, failed, pending, setups, chosen = [], [], 0, set(), set()
    for name, variant in plan["variants"].items():
        whole: dict[int, list[Any]] = {}
        for seed in variant["seeds"]:
            jobs = [Job(name, variant["key"], seed, fold) for fold in range(identity["folds"])]
            results = [store.read(store.path(job)) for job in jobs]
            for job in (job for job, result in zip(jobs, results, strict=True) if not result):
                if (failure := store.path(job, ".failed.txt")).is_file():
                    failed.append(f"{job}: {failure.read_text('utf-8', 'replace')}")
                else:
                    pending += 1
            if all(results):
                whole[seed] = results
        if whole:
            systems.append(_system(name, variant["network"], whole, claims))
        if whole and variant["network"]:
            every = [result for results in whole.values() for result in results]
            setups |= {str((result["versions"], result["hardware"])) for result in every}
            chosen.add(choice_note(variant["config"], every[0]["held_out"]))
    scored_on = f"the {len(claims):,} claims of the {identity['split']} split"
    if identity["split"] == "cv":
        scored_on = (
            f"{identity['folds']}-fold cross-validation on {len(claims):,} training claims, "
            "duplicates in one fold"
        )
    notes = [f"Scored by {scored_on}, with retrieved evidence.", *sorted(chosen)]
    notes += source_notes(store.manifest["source"])
    notes += ["The runs differ in library versions or hardware."] * (len(setups) > 1)
    if any(system.network and len(system.runs) == 1 for system in systems):
        notes.append("With one seed, the tests don't cover what another seed would change.")
    notes += [f"Unfinished: {pending} runs are still to do."] * bool(pending)
    notes += [f"Failed, and its seed left out: {failure}" for failure in failed]
    return Summary(
        f"Study {folder.resolve().name}", claims, systems, notes, plan["measure"], failed, pending
    )


def choice_note(config: Mapping[str, Any], held_out: Mapping[str, Any]) -> str:
    network = config["model.kind"] in ("transformer", "lstm")
    if network and config["verdict.combine"] == "learned":
        return (
            "The combination and its calibration were learned out of fold on the training claims, "
            f"with {held_out['evidence']} evidence."
        )
    select_by = config["training.select_by"] if network else "last"
    if select_by == "last" or not held_out["claims"]:
        return "The last epoch was kept, so no claims chose the model."
    return (
        f"The epoch was chosen by {select_by} on held-out training claims, "
        f"with {held_out['evidence']} evidence."
    )


def source_notes(source: str) -> list[str]:
    return ["The data is synthetic: its scores say nothing about real claims."] * (
        source == SYNTHETIC
    )


def _system(
    name: str, network: bool, by_seed: Mapping[int, Sequence[Any]], claims: Sequence[Claim]
) -> System:
    every = [result for results in by_seed.values() for result in results]
    runs = {
        seed: [stored_prediction(fields) for result in results for fields in result["predictions"]]
        for seed, results in by_seed.items()
    }
    diagnostics = {
        kind: accuracy(
            [label for result in every for label in result["diagnostics"][kind]],
            [*claims] * len(runs),
        )
        for kind in every[0]["diagnostics"]
    }
    return System(
        name, runs, network, diagnostics, [result["history"] for result in every if network]
    )


def summarise_files(
    paths: Sequence[Path], claims: Sequence[Claim], *, allow_missing: bool = False
) -> Summary:
    """Any systems' prediction files. With `allow_missing`, on the claims that all of them have."""
    # A pattern such as results/*.json takes in the cost records too.
    paths = [path for path in paths if path not in set(map(cost_path, paths))]
    short = len({path.name for path in paths}) == len(paths)
    names = [path.name if short else str(path) for path in paths]
    read, common = [read_predictions(path) for path in paths], list(claims)
    for path, predictions in zip(paths, read, strict=True):
        try:
            found, own = match(predictions, claims, allow_missing=allow_missing)
            outcomes([found], own)
        except ScratchnetError as error:
            raise ScratchnetError(f"{path}: {error}") from None
        ids = {claim.id for claim in own}
        common = [claim for claim in common if claim.id in ids]
    if not common:
        raise ScratchnetError("The files have no claim in common. Predict the same claims in each.")
    systems = []
    for number, (name, predictions) in enumerate(zip(names, read, strict=True), 1):
        by_id = {prediction.id: prediction for prediction in predictions}
        title = name if names.count(name) == 1 else f"{name} ({number})"
        run = [by_id[claim.id] for claim in common]
        systems.append(System(title, {0: run}, cost=read_cost(paths[number - 1])))
    notes = [
        f"Scored on {len(common):,} of the {len(claims):,} claims given.",
        "The files don't say which claims chose the models.",
        "Each file is one run, so the tests don't cover what another seed would change.",
        majority_note(common),
    ]
    return Summary("Comparison", common, systems, notes, "accuracy")


def majority_note(claims: Sequence[Claim]) -> str:
    label, count = Counter(claim.label for claim in claims).most_common(1)[0]
    return f"Always answering {label} scores an accuracy of {count / len(claims):.3f}."


def summarise_run(folder: Path, checker: FactChecker, data: Dataset, split: str) -> Summary:
    claims, facts = data.split(split), checker._fitted.facts
    training = training_claims(data)
    warn_if_seen(claims, checker._fitted.seen)
    diagnostics = {
        kind: accuracy(labels, claims)
        for kind, labels in diagnose(checker, claims, training).items()
    }
    network, name = checker.config.model.is_network, folder.resolve().name
    system = System(
        name,
        {checker.config.seed: checker.predict(claims)},
        network,
        diagnostics,
        [checker.history] * network,
    )
    notes = [f"Scored by the {len(claims):,} claims of the {split} split, with retrieved evidence."]
    notes += [choice_note(checker.config.flat(), facts["held_out"])]
    notes += [majority_note(claims), *source_notes(data.source)]
    return Summary(f"Run {name}", checker._retriever.with_gold_texts(claims), [system], notes)
