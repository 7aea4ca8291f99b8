"""The tables that set one system against another."""

from collections.abc import Iterator

from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.evaluation.power import Pilot
from scratchnet.evaluation.seeds import win_probability
from scratchnet.evaluation.statistics import ALPHA, Estimate, PValue
from scratchnet.report.scoreboard import Comparison, Pair, Scoreboard
from scratchnet.report.tables import Cell, Count, Table

_TESTS = ["Measure", "First", "Second", "Difference", "p", "Holm p", "Detectable", "Conclusion"]


def comparisons(board: Scoreboard) -> Table:
    tests = "Paired tests of the named comparisons" if board.named_pairs else "Paired tests"
    return Table(
        f"{tests}, first minus second, with Holm's correction within each measure",
        _TESTS,
        list(map(_test, _shown(board, exploratory=False))),
        '"Detectable" is the smallest true difference that these claims and seeds would reveal '
        "four times in five, before Holm's correction. \"Can't be told apart\" does not mean "
        "equal.",
    )


def exploratory(board: Scoreboard) -> Table:
    return Table(
        "Exploratory tests, which were not named, with Holm's correction over all pairs",
        _TESTS,
        list(map(_test, _shown(board, exploratory=True))),
    )


def _shown(board: Scoreboard, *, exploratory: bool) -> Iterator[Comparison]:
    for pair in board.comparisons:
        # Systems that share a retriever tie in evidence F, which is not worth a row.
        is_aside = pair.measure == "evidence_f" and board.measure != "evidence_f"
        if pair.exploratory == exploratory and not (
            is_aside and pair.difference.detectable <= 1e-9
        ):
            yield pair


def _names(pair: Comparison) -> list[Cell]:
    return [MEASURES[pair.measure], pair.first, pair.second]


def _test(pair: Comparison) -> list[Cell]:
    gap = pair.difference
    p_values = PValue(gap.p), PValue(pair.adjusted_p)
    figures = Estimate(gap.value, *gap.interval), *p_values, gap.detectable
    return [*_names(pair), *figures, pair.conclusion]


def wins(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for pair in _shown(board, exploratory=False):
        first = board.tested[pair.first].measures()[pair.measure]
        second = board.tested[pair.second].measures()[pair.measure]
        if len(first) > 1 or len(second) > 1:
            rows.append([*_names(pair), win_probability(first, second)])
    return Table(
        "The probability that one run of the first beats one of the second, on these claims",
        ["Measure", "First", "Second", "Probability"],
        rows,
        "A tie counts half. The 95% interval covers the seeds, and not another sample of claims.",
    )


def equivalence(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for pair in _shown(board, exploratory=False):
        gap, adjusted = pair.difference, pair.adjusted_equivalence_p
        if gap.equivalence_p is not None and adjusted is not None:
            conclusion = "equivalent" if pair.equivalent else "not shown"
            p_values = PValue(gap.equivalence_p), PValue(adjusted)
            rows.append([*_names(pair), gap.value, *p_values, conclusion])
    return Table(
        f"Equivalence within ±{board.margin:g}, by two one-sided tests",
        ["Measure", "First", "Second", "Difference", "p", "Holm p", "Conclusion"],
        rows,
        '"Equivalent" means that the true difference is shown to be smaller than the margin.',
    )


def pilots(board: Scoreboard, measure: str) -> dict[Pair, Pilot]:
    """Of several named comparisons, each is planned for the strictest of Holm's thresholds."""
    alpha = ALPHA / max(len(board.named_pairs), 1)
    return {
        (a, b): Pilot.of(board.tested[a], board.tested[b], measure, alpha)
        for a, b in board.main_pairs
    }


def differences_of_interest(board: Scoreboard) -> list[float]:
    if board.power_at:
        return [board.power_at]
    return sorted({0.01, 0.02, 0.05, board.margin} - {0.0})


def power(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    for pair, pilot in pilots(board, board.measure).items():
        if not pilot.varies:
            continue
        for gap in differences_of_interest(board):
            alone = pilot.seeds_needed(gap), pilot.claims_needed(gap)
            needed = map(Count, (*alone, *pilot.both_needed(gap)))
            rows.append([*pair, gap, pilot.power(gap), *needed])
    header = ["First", "Second", "Difference", "Power now", "Seeds", "Or claims"]
    return Table(
        f"What it takes to show a true difference in {MEASURES[board.measure]} four times in five",
        [*header, "Or both: seeds", "and claims"],
        rows,
        f'"Seeds" is for each system, on these {len(board.claims):,} claims; "no number" means '
        'that the claims alone leave too much doubt. "Or claims" is with today\'s seeds. The last '
        "two columns are one way to add both. A system with one run is taken as fixed.",
    )
