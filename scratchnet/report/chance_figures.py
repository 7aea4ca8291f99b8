"""Figures of what chance does. One that has nothing to show is None."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet.evaluation import seeds
from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.evaluation.statistics import POWER
from scratchnet.report.canvas import Canvas, logarithmic_x, look, short_name
from scratchnet.report.chance_tables import SOURCES, TEST_SAMPLE, budgets, deviations
from scratchnet.report.pair_tables import differences_of_interest, pilots
from scratchnet.report.scoreboard import Scoreboard

_SEED_COUNTS = (2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_MOST_PAIRS = 3  # that get a panel of power


def variance(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    systems = [system for system in board.systems if system.variations]
    if not systems:
        return None
    measure = measure or board.measure
    titles = [SOURCES[name] for name in SOURCES if any(name in s.variations for s in systems)]
    titles.append(TEST_SAMPLE)
    figure, [axes] = canvas.panels(1, 0.6 + len(titles) * (0.1 + 0.1 * len(systems)))
    for number, system in enumerate(systems):
        shift = 0.7 * ((number + 0.5) / len(systems) - 0.5)
        style = {"linestyle": "", "markersize": 4, "clip_on": False, **look(number)}
        for title, (value, low, high) in deviations(system, measure).items():
            axes.hlines(titles.index(title) + shift, low, high, color=f"C{number}", linewidth=1)
            axes.plot(value, titles.index(title) + shift, **style)
        of_claims = seeds.claims_deviation(board.outcomes[system.name], measure)
        axes.plot(of_claims, len(titles) - 1 + shift, label=short_name(system.name), **style)
    axes.set_yticks(range(len(titles)), titles)
    axes.set(xlabel=f"Deviation of {MEASURES[measure]}", ylim=(len(titles) - 0.5, -0.5))
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=5)
    canvas.legend(figure)
    return figure


def flips(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    seeded = {name: runs for name, runs in board.outcomes.items() if len(runs.predicted) > 1}
    if not seeded:
        return None
    figure, [axes] = canvas.panels(1, 2.2)
    for number, (name, runs) in enumerate(seeded.items()):
        count = len(runs.predicted)
        claims = np.bincount(runs.correct.sum(axis=0), minlength=count + 1)
        shares, label = np.arange(count + 1) / count, short_name(name)
        axes.plot(shares, claims / claims.sum(), markersize=4, label=label, **look(number))
    axes.set(xlabel="Share of the seeds that are right", ylabel="Share of the claims")
    axes.set_ylim(bottom=0)
    canvas.legend(figure)
    return figure


def power(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    found = pilots(board, measure or board.measure).items()
    seeded = [(pair, pilot) for pair, pilot in found if pilot.seeded and pilot.varies]
    if not (seeded := seeded[:_MOST_PAIRS]):
        return None
    figure, panels = canvas.panels(len(seeded), 2.1, sharey=True)
    for axes, (pair, pilot) in zip(panels, seeded, strict=True):
        axes.axhline(POWER, color="grey", linewidth=0.5)
        for number, gap in enumerate(differences_of_interest(board)):
            chances = [pilot.power(gap, count) for count in _SEED_COUNTS]
            label = f"Difference {gap:g}"
            axes.plot(_SEED_COUNTS, chances, markersize=3, label=label, **look(number))
        logarithmic_x(axes)
        axes.set_xticks([2, 5, 10, 20, 50, 100])
        axes.set(xlabel="Seeds of each system", ylabel="Power", ylim=(0, 1.03))
        axes.set_title(short_name(" against ".join(pair), 38))
    canvas.legend(figure)
    return figure


def tuning(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    systems = [system for system in board.systems if system.searches]
    if not systems:
        return None
    measure = measure or board.measure
    figure, (by_trials, by_seconds) = canvas.panels(
        2, 1.7 if canvas.is_column else 2.4, sharey=True
    )
    for number, system in enumerate(systems):
        trials, seconds, best = zip(*budgets(system, measure), strict=True)
        means, reach = np.transpose(best)
        for axes, budget in ((by_trials, trials), (by_seconds, seconds)):
            band: dict[str, Any] = {"color": f"C{number}", "alpha": 0.15, "linewidth": 0}
            axes.fill_between(budget, means - reach, means + reach, **band)
            axes.plot(budget, means, markersize=3, label=short_name(system.name), **look(number))
            axes.set_ylabel(f"Best {MEASURES[measure]}")
    by_trials.set_xlabel("Trials")
    by_trials.locator_params("x", integer=True)
    by_seconds.set_xlabel("Seconds")
    canvas.legend(figure)
    return figure
