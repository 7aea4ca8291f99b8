"""The comparison's figure: accuracy against training claims, and against minutes of training."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scratchnet.evaluation.statistics import Estimate
from scratchnet.report.canvas import PAGE, logarithmic_x, look, short_name

_AXES = {"rows": "Training claims", "minutes": "Minutes of training"}


class Point(NamedTuple):
    system: str
    rows: int
    minutes: float
    accuracy: Estimate


def curves(by_split: Mapping[str, Sequence[Point]]) -> Figure:
    """A row of two panels for each split. A band is a 95% interval."""
    figure = Figure((9, 2.6 * len(by_split)), layout="constrained")
    panels = figure.subplots(len(by_split), 2, squeeze=False, sharex="col", sharey="row")
    for row, (split, points) in zip(panels, by_split.items(), strict=True):
        row[0].set_ylabel(f"Accuracy on {short_name(split)}")
        for axes, against in zip(row, _AXES, strict=True):
            _draw(axes, points, against)
    for axes, title in zip(panels[-1], _AXES.values(), strict=True):
        axes.set_xlabel(title)
    PAGE.legend(figure)
    return figure


def _draw(axes: Axes, points: Sequence[Point], against: str) -> None:
    for number, system in enumerate(dict.fromkeys(point.system for point in points)):
        of_system = [point for point in points if point.system == system]
        places = [getattr(point, against) for point in of_system]
        scores, lows, highs = np.transpose([point.accuracy for point in of_system])
        axes.fill_between(places, lows, highs, color=f"C{number}", alpha=0.15, linewidth=0)
        axes.plot(places, scores, markersize=4, label=short_name(system), **look(number))
    logarithmic_x(axes)
