"""Read a study's results, and make its summary."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from scratchnet.data.files.manifests import opening
from scratchnet.data.records import Evidence, Prediction
from scratchnet.evaluation.outcomes import accuracy, outcomes
from scratchnet.provenance import other_code
from scratchnet.report.scoreboard import Scores, System
from scratchnet.report.sources import choice_note, source_notes
from scratchnet.report.summary import Summary
from scratchnet.study.checklist import Description
from scratchnet.study.schedule import Schedule
from scratchnet.study.store import Job, Result, Store, stored_prediction

# A study keeps no weights to weigh, and its runs share one process's peak memory.
_COSTS = ("parameters", "training_seconds", "seconds_per_claim")
_FACTS = ("cost", "versions", "hardware", "scored_claims")


def summarise_study(
    folder: Path, plan: Mapping[str, Any] | None = None, *, evidence: str | None = None
) -> Summary:
    """The results of `plan`, or of the plan that was last run in the folder."""
    schedule = Schedule(Store(folder), plan)
    with opening(folder):
        summary = _Results(schedule).summary(f"Study {folder.resolve().name}")
    summary.require_evidence(evidence or summary.evidence)
    return summary.with_warnings()


class _Results:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.store = schedule, schedule.store
        self.claims = self.store.claims()
        self.missing: list[Job] = []
        self.facts: dict[Job, Result] = {}  # of each finished job
        self.choices: set[str] = set()  # sentences on how the models were chosen

    def summary(self, title: str) -> Summary:
        plan = self.schedule.plan
        systems = list(filter(None, map(self._system, self.schedule.variants)))
        failures = {job: self.store.path(job, ".failed.txt") for job in self.missing}
        failed = [
            f"{job}: {file.read_text('utf-8', 'replace')}"
            for job, file in failures.items()
            if file.is_file()
        ]
        pending = len(self.missing) - len(failed)
        described = Description(self.schedule, len(self.claims), systems, self.facts)
        notes = [f"Scored by {described.scored_on}, with {self.schedule.evidence} evidence."]
        notes += [*described.tuning, *sorted(self.choices), *self._caveats(systems)]
        if pending:
            notes.append(f"Unfinished: {pending} runs are still to do.")
        notes += [f"Failed, and its seed left out: {failure}" for failure in failed]
        return Summary(
            title,
            self.claims,
            systems,
            notes,
            plan["measure"],
            failed,
            pending,
            self.schedule.evidence,
            statement=described.statement(),
            named_pairs=[(first, second) for first, second in plan["comparisons"]],
            margin=plan["margin"],
            procedure=described.procedure(sorted(self.choices)),
            checklist=described.checklist(),
            warnings=plan["warnings"],
        )

    def _caveats(self, systems: Sequence[System]) -> list[str]:
        notes = source_notes(self.store.manifest["source"])
        if other := other_code(self.schedule.plan["versions"]):
            notes.append(f"These results are from {other}.")
        setups = {
            str((facts["versions"], facts["hardware"]))
            for job, facts in self.facts.items()
            if self.schedule.variants[job.variant]["network"] and "versions" in facts
        }
        if len(setups) > 1:
            notes.append("The runs differ in library versions or hardware.")
        if any(system.network and len(system.runs) == 1 for system in systems):
            notes.append("With one seed, the tests don't cover what another seed would change.")
        return notes

    def _read(self, job: Job) -> Result | None:
        if result := self.store.result(job):
            self.facts[job] = {key: result[key] for key in _FACTS if key in result}
        else:
            self.missing.append(job)
        return result

    def _finished(self, name: str, varied: str = "") -> dict[int, list[Result]]:
        """The seeds that have a result for every fold."""
        finished = {}
        by_fold = [self.schedule.jobs(name, fold, varied) for fold in self.schedule.folds]
        for jobs in zip(*by_fold, strict=True):
            results = list(filter(None, map(self._read, jobs)))
            if len(results) == len(jobs):
                finished[jobs[0].seed] = results
        return finished

    def _system(self, name: str) -> System | None:
        variant, folds = self.schedule.variants[name], self.schedule.folds
        for fold in folds:
            for job in self.schedule.trial_jobs(name, fold):
                self._read(job)
        varied = {source: self._varied(name, source) for source in variant.get("variations", ())}
        if not (by_seed := self._finished(name)):
            return None
        results = [result for of_folds in by_seed.values() for result in of_folds]
        if variant["network"]:
            self._note_choices(name, results)
        return System(
            name,
            {seed: _predictions(of_folds) for seed, of_folds in by_seed.items()},
            variant["network"],
            self._diagnostics(results, len(by_seed)),
            [result["history"] for result in results] if variant["network"] else [],
            _mean_cost(results),
            variations={source: runs for source, runs in varied.items() if len(runs) > 1},
            searches=list(filter(None, (self.schedule.search(name, fold) for fold in folds))),
            series=variant["series"],
            training_claims=variant["training_claims"],
        )

    def _varied(self, name: str, source: str) -> list[Scores]:
        scores: list[Scores] = []
        for of_folds in self._finished(name, source).values():
            verdicts = [verdict for result in of_folds for verdict in result["verdicts"]]
            run = [Prediction("", "", label, tuple(map(Evidence, ids))) for label, ids in verdicts]
            measures = outcomes([run], self.claims).measures()
            scores.append({measure: float(values[0]) for measure, values in measures.items()})
        return scores

    def _diagnostics(self, results: Sequence[Result], seeds: int) -> dict[str, float]:
        diagnostics = {}
        for kind in results[0]["diagnostics"]:
            labels = [label for result in results for label in result["diagnostics"][kind]]
            diagnostics[kind] = accuracy(labels, self.claims * seeds)
        return diagnostics

    def _note_choices(self, name: str, results: Sequence[Result]) -> None:
        config = self.schedule.config(self.schedule.jobs(name, 0)[0])
        self.choices.add(choice_note(config, results[0]["held_out"]))
        if (most := max(result["seed_batching"] for result in results)) > 1:
            self.choices.add(f"Up to {most} seeds were trained together.")


def _predictions(results: Sequence[Result]) -> list[Prediction]:
    return [stored_prediction(fields) for result in results for fields in result["predictions"]]


def _mean_cost(results: Sequence[Result]) -> dict[str, float]:
    """A mean, because the first run of a group is charged for training them all."""
    costs = [result.get("cost", {}) for result in results]
    known = [key for key in _COSTS if all(key in cost for cost in costs)]
    return {key: fmean(cost[key] for cost in costs) for key in known}
