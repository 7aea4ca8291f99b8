"""The kinds of figure that a summary has."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from scratchnet.messages import ScratchnetError, suggest
from scratchnet.report import chance_figures, system_figures
from scratchnet.report.canvas import PAGE, Canvas, styled
from scratchnet.report.scoreboard import Scoreboard


class Kind(NamedTuple):
    draw: Callable[[Scoreboard, Canvas, str | None], Figure | None]
    caption: str
    needs: str = "finished runs"


KINDS = {
    "spread": Kind(
        system_figures.spread,
        "Seed spread: each run (dot), the mean (tick) and its 95% interval (bar)",
    ),
    "variance": Kind(
        chance_figures.variance,
        "Sources of chance: each one's standard deviation, with its 95% interval",
        "a study with `vary`",
    ),
    "flips": Kind(
        chance_figures.flips,
        "Flips: the claims between the two ends are right under some seeds only",
        "a system with two or more seeds",
    ),
    "power": Kind(
        chance_figures.power,
        "Power: the chance of showing a true difference on these claims, by the number of seeds",
        "two systems, and one with two or more seeds",
    ),
    "tuning": Kind(
        chance_figures.tuning,
        "Tuning: the expected best score on held-out training claims, and its deviation, by budget",
        "a study with `trials` and a `space`",
    ),
    "sizes": Kind(
        system_figures.sizes,
        "Training size: the mean over seeds, with its 95% interval",
        "a study with a grid of data.train_size",
    ),
    "costs": Kind(
        system_figures.costs,
        "Quality against cost: each score with its 95% interval, on logarithmic scales of cost",
        "cost records",
    ),
    "curves": Kind(
        system_figures.curves,
        "Learning curves: a line for each run, with a dot at the epoch that was kept",
        "a run or a study of a network",
    ),
    "confusion": Kind(
        system_figures.confusion,
        "Confusion matrices: gold labels down, predictions across, mean over seeds",
    ),
    "calibration": Kind(
        system_figures.calibration,
        "Calibration: larger dots hold more claims; the error is the mean gap",
        "probabilities",
    ),
    "coverage": Kind(
        system_figures.coverage,
        "Accuracy against coverage: each system's first run, answering its surest claims first",
        "probabilities",
    ),
}


def draw(board: Scoreboard) -> Iterator[tuple[str, Figure]]:
    """For a page: every figure that there are numbers for, with its caption."""
    for kind in KINDS.values():
        if figure := kind.draw(board, PAGE, None):
            yield kind.caption, figure


def draw_one(board: Scoreboard, name: str, canvas: Canvas, measure: str | None) -> Figure:
    if name not in KINDS:
        raise ScratchnetError(f"There is no figure {name}. {suggest(name, KINDS)}")
    board.asking(measure=measure)  # refuses one that it lacks
    with styled(canvas):
        figure = KINDS[name].draw(board, canvas, measure) if board.systems else None
    if figure is None:
        raise ScratchnetError(
            f"{board.title} has nothing to show as {name}, which needs {KINDS[name].needs}."
        )
    return figure
