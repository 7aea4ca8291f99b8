"""The tables that say what chance does: its sources, the verdicts that flip, and tuning's luck."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scratchnet.data.records import Prediction
from scratchnet.evaluation import seeds, statistics
from scratchnet.evaluation.outcomes import MEASURES, outcomes
from scratchnet.evaluation.statistics import Estimate
from scratchnet.report.scoreboard import Scoreboard, System
from scratchnet.report.tables import Cell, Spread, Table

SOURCES = {
    "init": "First weights",
    "order": "Batch order",
    "dropout": "Dropout",
    "sample": "Training sample",
    "all": "All together",
}
TEST_SAMPLE = "Test sample"
_UNSTABLE = 10  # claims that are listed for each system


def deviations(system: System, measure: str) -> dict[str, Estimate]:
    """By the title of each source of chance."""
    return {
        SOURCES[source]: seeds.deviation(np.array([run[measure] for run in runs]))
        for source, runs in system.variations.items()
    }


def variance(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        if not system.variations:
            continue
        estimates = deviations(system, board.measure)
        for source, runs in system.variations.items():
            mean = float(np.mean([run[board.measure] for run in runs]))
            rows.append([system.name, SOURCES[source], len(runs), mean, estimates[SOURCES[source]]])
        of_claims = seeds.claims_deviation(board.outcomes[system.name], board.measure)
        mean = board.scores[system.name][board.measure]
        rows.append([system.name, TEST_SAMPLE, len(system.runs), mean, of_claims])
    return Table(
        f"Standard deviation of {MEASURES[board.measure]} by source of chance, with 95% intervals",
        ["System", "Source", "Runs", "Mean", "Deviation"],
        rows,
        "Each source changes while the others stay fixed. Any change sends training down another "
        "path, so their variances don't add up. The test sample's row is how much one run's score "
        "would move on other claims.",
    )


def averaged(runs: Sequence[Sequence[Prediction]]) -> list[Prediction]:
    """The verdicts of the mean probabilities, or of a vote where the runs give none."""
    predictions = []
    for of_claim in zip(*runs, strict=True):
        votes: dict[str, float] = defaultdict(float)
        for one in of_claim:
            for label, weight in (one.probabilities or {str(one.label): 1.0}).items():
                votes[label] += weight
        predictions.append(replace(of_claim[0], label=max(votes, key=votes.__getitem__)))
    return predictions


def flips(board: Scoreboard) -> Table:
    measure = "accuracy" if board.measure == "evidence_f" else board.measure
    rows: list[list[Cell]] = []
    for system in board.systems:
        if len(system.runs) < 2:
            continue
        runs = board.outcomes[system.name]
        ever = float(np.mean(seeds.flip_chances(runs) > 0))
        together = outcomes([averaged(list(system.runs.values()))], board.claims)
        score = float(together.measures()[measure][0])
        scores = [
            board.scores[system.name][measure],
            Estimate(score, *statistics.intervals(together)[measure]),
        ]
        rows.append([system.name, len(system.runs), seeds.disagreement(runs), ever, *scores])
    title = MEASURES[measure]
    return Table(
        "Share of claims whose verdict depends on the seed, and what averaging the seeds scores",
        ["System", "Runs", "Two seeds differ", "Any differ", title, f"{title} averaged"],
        rows,
        "Averaging takes the mean of the runs' probabilities, or their vote if they give none.",
    )


def unstable(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        if len(system.runs) < 2:
            continue
        runs = board.outcomes[system.name]
        chances = seeds.flip_chances(runs).round(12)
        # Among claims that flip equally often, the runs that were surest come first.
        sureness = np.sum([list(map(_confidence, run)) for run in system.runs.values()], axis=0)
        for at in np.lexsort((-sureness, -chances))[: min(_UNSTABLE, np.count_nonzero(chances))]:
            claim = board.claims[at]
            counts = Counter(runs.labels[label] for label in runs.predicted[:, at])
            verdicts = ", ".join(f"{count} {label}" for label, count in counts.most_common())
            rows.append([system.name, claim.id, claim.text, str(claim.label), verdicts])
    header = ["System", "Id", "Claim", "Gold", "Verdicts"]
    return Table("The claims whose verdict flips most", header, rows)


def _confidence(prediction: Prediction) -> float:
    return max(prediction.probabilities.values(), default=0.0)


class Budget(NamedTuple):
    trials: int
    seconds: float
    best: Spread


def budgets(system: System, measure: str) -> list[Budget]:
    """The expected best score after each number of trials, as a mean over the folds' searches."""
    by_fold = []
    for search in system.searches:
        scores = [trial.scores[measure] for trial in search if trial.scores]
        scores += [min(scores)] * (len(search) - len(scores))  # one that diverged spent its turn
        by_fold.append([seeds.expected_best(np.array(scores), n + 1) for n in range(len(scores))])
    seconds = float(np.mean([trial.seconds for search in system.searches for trial in search]))
    expected = np.mean(by_fold, axis=0).tolist()
    return [Budget(n, n * seconds, Spread(*best)) for n, best in enumerate(expected, 1)]


def tuning(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        curve = budgets(system, board.measure) if system.searches else []
        for budget in curve:
            is_power_of_two = budget.trials.bit_count() == 1
            if is_power_of_two or budget is curve[-1]:
                rows.append([system.name, budget.trials, round(budget.seconds, 1), budget.best])
    return Table(
        f"Expected best {MEASURES[board.measure]} on held-out training claims, by tuning budget",
        ["System", "Trials", "Seconds", "Expected best"],
        rows,
        "± is the deviation between searches of that size, which vanishes at the full budget "
        "because there was only one. The best of many is partly luck, so it is not a result.",
    )


def trials(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        for fold, search in enumerate(system.searches, 1):
            for trial in search:
                score: Cell = trial.scores[board.measure] if trial.scores else "diverged"
                cells = [settings_text(trial.settings), score, round(trial.seconds, 1)]
                rows.append(
                    [system.name, fold, trial.number, *cells, "yes" if trial.chosen else ""]
                )
    header = ["System", "Fold", "Trial", "Settings", MEASURES[board.measure], "Seconds", "Chosen"]
    return Table("Every trial, on held-out training claims", header, rows)


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())
