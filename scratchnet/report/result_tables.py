"""The tables that say how each system did."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scratchnet.evaluation.costs import COSTS
from scratchnet.evaluation.metrics import macro_precision_recall
from scratchnet.evaluation.outcomes import DIAGNOSTICS
from scratchnet.evaluation.statistics import Estimate, wilson
from scratchnet.report.scoreboard import Scoreboard, System
from scratchnet.report.tables import Cell, Spread, Table
from scratchnet.verdict.coverage import Cut, cuts_of


def results(board: Scoreboard, precision_recall: bool = False) -> Table:
    rows: list[list[Cell]] = []
    beside = list(board.measures) if board.is_repeat.any() and board.tested else []
    for system in board.systems:
        cells: list[Cell] = [board.estimate(system.name, measure) for measure in board.measures]
        if precision_recall:
            cells += [float(values.mean()) for values in _macro(board, system.name)]
        if beside:
            by_seed = board.tested[system.name].measures()
            cells += [float(by_seed[measure].mean()) for measure in beside]
        rows.append([system.name, len(system.runs), *cells])
    caption = f"Results with {board.evidence} evidence, and 95% intervals"
    further = [f"{board.measures[measure]} without repeats" for measure in beside]
    return Table(caption, _header(board, precision_recall) + further, rows)


def means(board: Scoreboard, precision_recall: bool = False) -> Table:
    rows: list[list[Cell]] = []
    has_seeds = any(len(system.runs) > 1 for system in board.systems)
    for system in board.systems if has_seeds else ():
        by_seed = [board.scores[system.name]["by_seed"][name] for name in board.measures]
        by_seed += _macro(board, system.name) if precision_recall else ()
        rows.append([system.name, len(system.runs), *map(_spread, by_seed)])
    caption = f"Mean ± standard deviation over seeds, with {board.evidence} evidence"
    return Table(caption, _header(board, precision_recall), rows)


def _spread(values: Sequence[float]) -> Spread:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Spread(float(np.mean(values)), deviation)


def _header(board: Scoreboard, precision_recall: bool) -> list[str]:
    further = ["Macro precision", "Macro recall"] if precision_recall else []
    return ["System", "Runs", *board.measures.values(), *further]


def _macro(board: Scoreboard, system: str) -> tuple[np.ndarray, np.ndarray]:
    return macro_precision_recall(board.outcomes[system].confusions())


def seeds(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system, scores in board.scores.items():
        for name, title in board.measures.items():
            values = scores["by_seed"][name]
            if len(values) > 1 and (name != "evidence_f" or min(values) < max(values)):
                spread = np.mean(values), np.std(values, ddof=1), min(values), max(values)
                rows.append([system, title, *map(float, spread)])
    header = ["System", "Measure", "Mean", "Deviation", "Lowest", "Highest"]
    return Table("Spread over seeds", header, rows)


def runs(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        by_seed = board.scores[system.name]["by_seed"]
        for number, seed in enumerate(system.runs):
            rows.append([system.name, "seed", seed, *(by_seed[m][number] for m in board.measures)])
        for source, varied in system.variations.items():
            for stream, scores in enumerate(varied, 1):
                rows.append([system.name, source, stream, *(scores[m] for m in board.measures)])
    header = ["System", "Varied", "Seed", *board.measures.values()]
    return Table(f"Every run, with {board.evidence} evidence", header, rows)


def sizes(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            system.training_claims,
            len(system.runs),
            *(board.estimate(system.name, measure) for measure in board.measures),
        ]
        for name, systems in board.size_series.items()
        for system in systems
    ]
    return Table(
        f"Results by training size, with {board.evidence} evidence and 95% intervals",
        ["System", "Training claims", "Runs", *board.measures.values()],
        rows,
        "Each sample lies within the next. The intervals don't cover what another sample would "
        "change.",
    )


def costs(board: Scoreboard) -> Table:
    keys = [key for key in COSTS if any(key in system.cost for system in board.systems)]
    keys = keys if board.procedure else list(COSTS)  # a study stores no weights to measure
    rows: list[list[Cell]] = []
    for system in board.systems:
        if cost := system.cost:
            cells = (cost[key] / COSTS[key][1] if key in cost else "" for key in keys)
            rows.append([system.name, *cells])
    header = ["System", *(COSTS[key][0] for key in keys)]
    return Table("Costs of one run, as each system recorded them", header, rows)


def diagnostics(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        if system.diagnostics:
            cells = (system.diagnostics.get(kind, "") for kind in DIAGNOSTICS)
            rows.append([system.name, board.scores[system.name]["accuracy"], *cells])
    return Table(
        "Accuracy on retrieved evidence, beside diagnostics that are not results",
        ["System", "Retrieved evidence", *DIAGNOSTICS.values()],
        rows,
    )


def probe_table(probe: Mapping[str, Any]) -> Table:
    caption = "Minimal pairs with both claims right; guessing passes a quarter"
    return Table(caption, ["Kind", "Pairs", "Right", "Share"], _rows_by_kind(probe))


def unsettling_table(probe: Mapping[str, Any]) -> Table:
    caption = "Passages that have the claim's words, and were rightly not taken to support it"
    rows = _rows_by_kind(probe.get("unsettling", {}))
    return Table(caption, ["Kind", "Passages", "Right", "Share"], rows)


def everyday_table(probe: Mapping[str, Any]) -> Table:
    titles = {
        "settled_rightly": "True or false claims that are settled rightly",
        "never_settled_wrongly": "Claims, open ones too, that are not settled wrongly",
    }
    rows = [_share_row(titles[key], found) for key, found in probe.get("everyday", {}).items()]
    return Table("Everyday claims, each with one passage", ["Of", "Claims", "Count", "Share"], rows)


def _rows_by_kind(probe: Mapping[str, Any]) -> list[list[Cell]]:
    kinds = [*probe["kinds"].items(), ("all", probe)] if probe else []
    return [_share_row(kind, found) for kind, found in kinds]


def _share_row(title: str, found: Mapping[str, Any]) -> list[Cell]:
    return [title, found["pairs"], found["right"], Estimate(found["accuracy"], *found["interval"])]


def coverage(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for system in board.systems:
        for cut in coverage_of(board, system, 5):
            interval = wilson(cut.answered - cut.wrong, cut.answered)
            share = cut.answered / len(board.claims)
            rows.append([system.name, cut.threshold, share, Estimate(cut.accuracy, *interval)])
    return Table(
        "Accuracy against coverage: each system's first run, on the claims that it is surest of",
        ["System", "Least probability", "Coverage", "Accuracy"],
        rows,
    )


def coverage_of(board: Scoreboard, system: System, count: int) -> list[Cut]:
    """Empty for a system that gives no probabilities, or always the same."""
    run = next(iter(system.runs.values()))
    confidence = np.array([max(p.probabilities.values(), default=0) for p in run])
    cuts = cuts_of(confidence, board.outcomes[system.name].correct[0], count)
    return cuts if len(cuts) > 1 else []
