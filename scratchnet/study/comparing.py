"""Set systems from anywhere side by side: studies, prediction files, predictions and checkers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from scratchnet.checker import FactChecker
from scratchnet.config.data import DataConfig
from scratchnet.data.dataset import Dataset, evidence_for, stated_by
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.predictions import read_predictions
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.seen import Seen, marked_as_seen, scorable
from scratchnet.evaluation.costs import cost_path, read_cost
from scratchnet.evaluation.outcomes import match, outcomes
from scratchnet.evaluation.runs import published_training
from scratchnet.evaluation.scores import warn_of_spellings
from scratchnet.messages import ScratchnetError, noted_warnings, noting_warnings, some
from scratchnet.report.scoreboard import CLAIM_ALONE, System
from scratchnet.report.sources import claim_alone_baseline, majority_note
from scratchnet.report.summary import Summary
from scratchnet.study.results import summarise_study

_KINDS = "a prediction file, predictions or a FactChecker; a list of those as seeds; or a study"


class Entry(NamedTuple):
    """What a user gave as a system, and what they called it, if anything."""

    name: str | None
    source: Any


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What the systems are scored against. Without `claims`, it is the first study's."""

    claims: Sequence[Claim] | None = None
    data: Dataset | None = None
    evidence: str | None = None  # as the user asked
    training: Sequence[Claim] = ()  # with given evidence, a baseline learns from these claims alone
    config: DataConfig | None = None


@noting_warnings()
def compared(entries: Sequence[Entry], truth: Truth, *, allow_missing: bool) -> Summary:
    """With `allow_missing`, on the claims that every run has."""
    entries = [entry._replace(source=_opened(entry.source)) for entry in _without_costs(entries)]
    studies = [entry.source for entry in entries if isinstance(entry.source, Summary)]
    if truth.claims is None and not studies:
        raise ScratchnetError(
            "Say what to score against: with --groundtruth, or in Python with claims."
        )
    claims = studies[0].claims if truth.claims is None else truth.claims
    evidence = _evidence(claims, truth, studies)
    systems, outside = _systems(entries, claims, evidence, truth.config)
    systems, common = _lined_up(systems, claims, allow_missing)
    if truth.data:
        systems, common = _without_learned(systems, common, published_training(truth.data))

    notes = [
        f"Scored on {len(common):,} of the {len(claims):,} claims given, with {evidence} evidence."
    ]
    notes += [f"{study.title}: {note}" for study in studies for note in study.notes]
    if outside:
        notes += [_outside_note(outside), majority_note(common)]
    if single := [system.name for system in outside if len(system.runs) == 1]:
        notes.append(
            f"With one run of {some(single)}, the tests don't cover what another seed would change."
        )
    if evidence == "given" and truth.training and all(s.name != CLAIM_ALONE for s in systems):
        systems.append(claim_alone_baseline(truth.training, common))
    statement = [f"{study.title}: {line}" for study in studies for line in study.statement]
    if outside:
        names = some([system.name for system in outside])
        statement.append(f"The predictions of {names} don't say what their models learned from.")
    if not studies:
        summary = Summary(
            "Comparison", common, systems, notes, "accuracy", evidence=evidence, statement=statement
        )
        return summary.with_warnings(noted_warnings())
    procedure = list(studies[0].procedure)
    if others := systems[len(studies[0].systems) :]:
        procedure.append(f"The predictions of {some([s.name for s in others])} were added.")
    return replace(
        studies[0],
        title="Comparison",
        claims=common,
        systems=systems,
        notes=notes,
        procedure=procedure,
        statement=statement,
        pending=sum(study.pending for study in studies),
    ).with_warnings(noted_warnings())


def _without_learned(
    systems: Sequence[System], claims: Sequence[Claim], published: Sequence[Claim]
) -> tuple[list[System], list[Claim]]:
    """Claims that a run learned from are left out, or marked if they were published as repeats."""
    runs = [run for system in systems for run in system.runs.values()]
    learned = [
        claim for claim, *said in zip(claims, *runs, strict=True) if any(p.seen for p in said)
    ]
    kept, repeats = scorable(claims, Seen.of(learned), published), Seen.of(published)
    ids = {claim.id for claim in kept}

    def scored(run: Sequence[Prediction]) -> list[Prediction]:
        return marked_as_seen([p for p in run if p.id in ids], kept, repeats)

    return [
        replace(system, runs={seed: scored(run) for seed, run in system.runs.items()})
        for system in systems
    ], kept


def check_enough(entries: Sequence[Entry]) -> None:
    """A study holds several systems."""
    sources = [entry.source for entry in entries]
    has_study = any(isinstance(s, Summary) or (_is_path(s) and Path(s).is_dir()) for s in sources)
    if len(sources) < 2 and not has_study:
        raise ScratchnetError(
            "Give two or more systems to compare. `scratchnet eval`, or `evaluate`, scores one."
        )


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _without_costs(entries: Sequence[Entry]) -> list[Entry]:
    """A pattern such as results/*.json takes in the cost records too."""
    paths = [Path(entry.source) for entry in entries if _is_path(entry.source)]
    records = {cost_path(path) for path in paths if path.name}
    return [e for e in entries if not (_is_path(e.source) and Path(e.source) in records)]


def _opened(source: Any) -> Any:
    """A study's summary in place of its folder."""
    if isinstance(source, list) and len(source) == 1 and _is_path(source[0]):
        source = source[0]
    if not (_is_path(source) and Path(source).is_dir()):
        return source
    if kind_of(Path(source)) != "study":
        raise ScratchnetError(
            f"{source} is a folder, and not a study. For a run, compare the file that "
            "`scratchnet predict` writes."
        )
    return summarise_study(Path(source))


def _evidence(claims: Sequence[Claim], truth: Truth, studies: Sequence[Summary]) -> Any:
    if not studies:
        return evidence_for(claims, truth.evidence, stated_by(truth.data))
    evidence = truth.evidence or studies[0].evidence
    for study in studies:
        study.require_evidence(evidence)
    return evidence


def _systems(
    entries: Sequence[Entry], claims: Sequence[Claim], evidence: Any, config: DataConfig | None
) -> tuple[list[System], list[System]]:
    """All systems, the studies' first, and those of them that are from no study."""
    systems: list[System] = []
    for entry in entries:
        if isinstance(entry.source, Summary):
            systems += _of_study(entry, [system.name for system in systems])
    others = [entry for entry in entries if not isinstance(entry.source, Summary)]
    outside: list[System] = []
    for name, entry in zip(_names(others), others, strict=True):
        if any(system.name == name for system in (*systems, *outside)):
            raise ScratchnetError(f"Two systems are called {name}. Give one another name.")
        outside.append(_system(name, entry.source, claims, evidence, config))
    return systems + outside, outside


def _of_study(entry: Entry, taken: Sequence[str]) -> Iterator[System]:
    """Every study has a `linear`, so a later study's systems may need its name before theirs."""
    study = entry.source
    if not study.systems:
        raise ScratchnetError(f"{study.title} has no finished runs yet. Run the study first.")
    prefix = entry.name or study.title.removeprefix("Study ")
    for system in study.systems:
        name = f"{prefix}/{system.name}" if system.name in taken else system.name
        if name in taken:
            raise ScratchnetError(f"Two studies are called {prefix}. Give one as NAME=STUDY.")
        series = f"{prefix}/{system.series}" if taken and system.series else system.series
        yield replace(system, name=name, series=series)


def _names(entries: Sequence[Entry]) -> list[str]:
    """An unnamed file is called by its own name, or by its path if that does not tell it apart."""
    paths = [Path(e.source) for e in entries if not e.name and _is_path(e.source)]
    is_short = len({path.name for path in paths}) == len(paths)
    names = []
    for number, (name, source) in enumerate(entries, 1):
        if not name and _is_path(source):
            name = Path(source).name if is_short else str(source)
            name += f" ({number})" if paths.count(Path(source)) > 1 else ""
        names.append(name or f"system {number}")
    return names


def _system(
    name: str, source: Any, claims: Sequence[Claim], evidence: Any, config: DataConfig | None
) -> System:
    runs: list[list[Prediction]] = []
    costs = []
    for seed in _seeds(name, source):
        if isinstance(seed, FactChecker):
            runs.append(seed.predict(claims, evidence=evidence))
        elif _is_path(seed):
            runs.append(read_predictions(Path(seed), config, evidence))
            costs.append(read_cost(Path(seed)))
        elif _are_predictions(seed):
            runs.append(list(seed))
        else:
            raise ScratchnetError(f"{name} holds {seed!r:.60}. Give {_KINDS}.")
    known = [key for key in costs[0] if all(key in cost for cost in costs)] if costs else []
    cost = costs[0] if len(costs) == 1 else {key: fmean(c[key] for c in costs) for key in known}
    return System(name, dict(enumerate(runs)), cost=cost)


def _seeds(name: str, source: Any) -> list[Any]:
    if _is_path(source) or isinstance(source, FactChecker):
        return [source]
    if (
        isinstance(source, Mapping)
        or not hasattr(source, "__iter__")
        or not (items := list(source))
    ):
        raise ScratchnetError(f"{name} is {source!r:.60}. Give {_KINDS}.")
    if _are_predictions(items):
        return [items]
    seeds = [entry.source for entry in _without_costs([Entry(None, item) for item in items])]
    files = [Path(seed).resolve() for seed in seeds if _is_path(seed)]
    for file in files:
        if files.count(file) > 1:
            raise ScratchnetError(f"{name} has {file.name} twice. One run is not two seeds.")
    return seeds


def _are_predictions(items: Any) -> bool:
    return isinstance(items, Sequence) and all(isinstance(item, Prediction) for item in items)


def _lined_up(
    systems: Sequence[System], claims: Sequence[Claim], allow_missing: bool
) -> tuple[list[System], list[Claim]]:
    """Each run's predictions in the order of the claims that all runs have, and those claims."""
    matched = [_matched(system, claims, allow_missing) for system in systems]
    every_run = [by_id for runs in matched for by_id in runs.values()]
    common = [claim for claim in claims if all(claim.id in by_id for by_id in every_run)]
    if not common:
        raise ScratchnetError("The files have no claim in common. Predict the same claims in each.")
    lined_up = []
    for system, runs in zip(systems, matched, strict=True):
        if any(len(run) > len(common) for run in system.runs.values()):
            system = replace(system, variations={}, diagnostics={})  # they are of more claims
        in_order = {seed: [by_id[claim.id] for claim in common] for seed, by_id in runs.items()}
        lined_up.append(replace(system, runs=in_order))
    return lined_up, common


def _matched(
    system: System, claims: Sequence[Claim], allow_missing: bool
) -> dict[int, dict[str, Prediction]]:
    """For each seed, the predictions by their claim's id."""
    runs = {}
    for number, (seed, run) in enumerate(system.runs.items(), 1):
        try:
            found, answered = match(run, claims, allow_missing=allow_missing)
            outcomes([found], answered)
            warn_of_spellings(found, answered)
        except ScratchnetError as error:
            which = f", run {number}" if len(system.runs) > 1 else ""
            raise ScratchnetError(f"{system.name}{which}: {error}") from None
        runs[seed] = {prediction.id: prediction for prediction in found}
    return runs


def _outside_note(outside: Sequence[System]) -> str:
    names = some([system.name for system in outside])
    return f"The predictions of {names} don't say which claims chose the models."
