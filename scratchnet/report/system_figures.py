"""Figures of how each system did. One that has nothing to show is None."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from scratchnet.evaluation import metrics
from scratchnet.evaluation.costs import COSTS
from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.report.canvas import (
    PAGE,
    Canvas,
    NotebookFigure,
    logarithmic_x,
    look,
    short_name,
)
from scratchnet.report.result_tables import coverage_of
from scratchnet.report.scoreboard import Scoreboard, System
from scratchnet.report.tables import one_line

Attention = tuple[Sequence[str], Float[np.ndarray, "layers heads query key"]]  # with its stems


def spread(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure:
    measures = [measure or board.measure] if measure or canvas.is_column else list(board.measures)
    count = len(board.systems)
    figure, panels = canvas.panels(len(measures), 0.6 + 0.28 * count, sharey=True)
    names = [short_name(name, 18 if canvas.is_column else 34) for name in board.scores]
    for axes, name in zip(panels, measures, strict=True):
        for row, scores in enumerate(board.scores.values()):
            seeds, colour = scores["by_seed"][name], f"C{row}"
            axes.hlines(row, *scores["intervals"][name], color=colour, linewidth=7, alpha=0.25)
            axes.plot(seeds, [row] * len(seeds), "o", color=colour, markersize=3)
            axes.plot(scores[name], row, "|", color="black", markersize=12)
        axes.set(xlabel=MEASURES[name], ylim=(count - 0.5, -0.5))
        axes.set_yticks(range(count), names)
    return figure


def costs(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    keys = [key for key in COSTS if any(system.cost.get(key) for system in board.systems)]
    if not keys:
        return None
    if not (measure or board.procedure):  # files have no plan that names a measure
        measure = "harmonic_mean" if board.evidence == "retrieved" else "accuracy"
    measure = measure or board.measure
    figure, panels = canvas.panels(len(keys), 1.5 if canvas.is_column else 2.4, sharey=True)
    for axes, key in zip(panels, keys, strict=True):
        heading, unit = COSTS[key]
        for number, system in enumerate(board.systems):
            if cost := system.cost.get(key, 0) / unit:
                score, low, high = board.estimate(system.name, measure)
                axes.plot([cost, cost], [low, high], color=f"C{number}", linewidth=5, alpha=0.25)
                label = short_name(system.name)
                axes.plot(cost, score, linestyle="", markersize=4, label=label, **look(number))
        cheapest, dearest = np.log10(axes.dataLim.intervalx)
        logarithmic_x(axes)
        decades = 10 ** np.floor(cheapest - 0.05), 10 ** np.ceil(dearest + 0.05)
        axes.set(xlabel=heading, xlim=decades)
        axes.locator_params("x", numticks=4)
        if canvas.is_column or axes is panels[0]:
            axes.set_ylabel(MEASURES[measure])
    canvas.legend(figure)
    return figure


def sizes(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    if not board.size_series:
        return None
    measure = measure or board.measure
    figure, [axes] = canvas.panels(1, 2.3)
    for number, (name, systems) in enumerate(board.size_series.items()):
        claims = [system.training_claims for system in systems]
        scores, lows, highs = np.transpose([board.estimate(s.name, measure) for s in systems])
        axes.fill_between(claims, lows, highs, color=f"C{number}", alpha=0.15, linewidth=0)
        axes.plot(claims, scores, markersize=4, label=short_name(name), **look(number))
    logarithmic_x(axes)
    ticks = [system.training_claims for system in max(board.size_series.values(), key=len)]
    axes.set_xticks(ticks[:: math.ceil(len(ticks) / 5)])
    axes.set(xlabel="Training claims", ylabel=MEASURES[measure])
    canvas.legend(figure)
    return figure


def curves(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    if not any(system.histories for system in board.systems):
        return None
    return learning_curves(board.systems, canvas, measure)


def learning_curves(
    systems: Sequence[System], canvas: Canvas = PAGE, measure: str | None = None
) -> Figure:
    held_out = "accuracy" if measure == "accuracy" else "macro_f1"  # an epoch records these two
    titles = {"train_loss": "Training loss", "loss": "Held-out loss"}
    titles[held_out] = f"Held-out {MEASURES[held_out][0].lower()}{MEASURES[held_out][1:]}"
    epochs = [history[0] for system in systems for history in system.histories]
    titles = {key: title for key, title in titles.items() if any(key in e for e in epochs)}
    figure, panels = canvas.panels(len(titles), 1.5 if canvas.is_column else 2.5)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for number, system in enumerate(systems):
            for history in (history for history in system.histories if key in history[0]):
                axes.plot(
                    [epoch["epoch"] for epoch in history],
                    [epoch[key] for epoch in history],
                    alpha=0.6,
                    linewidth=1,
                    markersize=4,
                    markevery=[bool(epoch.get("chosen")) for epoch in history],
                    label=short_name(system.name),
                    **look(number),
                )
        axes.set(title=title, xlabel="Epoch")
        axes.locator_params("x", integer=True)
    canvas.legend(figure)
    return figure


def confusion(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure:
    matrices = {
        name: (system.labels, system.confusions().mean(axis=0))
        for name, system in board.outcomes.items()
    }
    return confusion_matrices(matrices, canvas)


def confusion_matrices(
    matrices: Mapping[str, tuple[Sequence[str], metrics.Confusion]], canvas: Canvas = PAGE
) -> Figure:
    """Each system's labels and matrix, by its name."""
    columns = min(len(matrices), 2 if canvas.is_column else 4)
    rows = math.ceil(len(matrices) / columns)
    width = canvas.width if canvas.is_column else max(2.625 * columns, 3.4)
    figure = NotebookFigure((width, min(1.1 * width / columns, 2.9) * rows), layout="constrained")
    for number, (name, (names, matrix)) in enumerate(matrices.items()):
        axes = figure.add_subplot(rows, columns, number + 1)
        shares = metrics.ratio(matrix, matrix.sum(axis=1, keepdims=True))
        places = np.arange(len(matrix))
        axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1)
        for (gold, predicted), count in np.ndenumerate(matrix if len(matrix) <= 8 else matrix[:0]):
            colour = "white" if shares[gold, predicted] > 0.6 else "black"
            axes.text(predicted, gold, f"{count:.0f}", ha="center", va="center", color=colour)
        labels = [one_line(label).replace("NOT_ENOUGH_INFO", "NEI")[:12] for label in names]
        axes.set_xticks(places, labels, rotation=35, ha="right", fontsize=7)
        axes.set_yticks(places, labels, fontsize=7)
        axes.set_title(short_name(name, 16 if canvas.is_column else 34))
        axes.invert_yaxis()
        if canvas.is_column and number % columns:  # its neighbour's labels serve it too
            axes.tick_params(labelleft=names != list(matrices.values())[number - 1][0])
    return figure


def calibration(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    figure, [axes] = canvas.panels(1, 2.6)
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.5)
    for number, system in enumerate(board.systems):
        predictions = [prediction for run in system.runs.values() for prediction in run]
        if not all(prediction.probabilities for prediction in predictions):
            continue
        confidence = np.array([max(p.probabilities.values()) for p in predictions])
        bins = metrics.calibration(confidence, board.outcomes[system.name].correct.ravel())
        stated, right, counts = np.array(bins).T
        error = np.average(abs(stated - right), weights=counts)
        label = f"{short_name(system.name)} (error {error:.3f})"
        axes.plot(stated, right, color=f"C{number}", linewidth=1, label=label)
        axes.scatter(stated, right, 4 + 120 * counts / counts.sum(), color=f"C{number}")
    if len(axes.lines) == 1:
        return None
    axes.set(xlabel="Probability given to the verdict", ylabel="Share that was right")
    canvas.legend(figure)
    return figure


def coverage(board: Scoreboard, canvas: Canvas, measure: str | None) -> Figure | None:
    figure, [axes] = canvas.panels(1, 2.6)
    for number, system in enumerate(board.systems):
        if cuts := coverage_of(board, system, 20):
            shares = [cut.answered / len(board.claims) for cut in cuts]
            accuracies = [cut.accuracy for cut in cuts]
            axes.plot(shares, accuracies, color=f"C{number}", label=short_name(system.name))
    if not axes.lines:
        return None
    axes.set(xlabel="Share of the claims answered", ylabel="Accuracy", xlim=(0, 1))
    canvas.legend(figure)
    return figure


def attention_maps(inputs: Sequence[Attention]) -> Figure:
    """A panel for each input, layer and head. A row of a panel shows where that stem looks."""
    layers, heads = inputs[0][1].shape[:2]
    side = 1.2 + 0.11 * max(len(stems) for stems, _ in inputs)
    figure = NotebookFigure((side * heads, side * layers * len(inputs)), layout="constrained")
    panels = figure.subplots(len(inputs) * layers, heads, squeeze=False)
    for (number, layer, head), axes in np.ndenumerate(panels.reshape(-1, layers, heads)):
        stems, weights = inputs[number]
        axes.imshow(weights[layer, head], cmap="Blues", vmin=0)
        axes.set_xticks(range(len(stems)), map(one_line, stems), rotation=90, fontsize=6)
        axes.set_yticks(range(len(stems)), map(one_line, stems), fontsize=6)
        which = f"Input {number + 1}, layer" if len(inputs) > 1 else "Layer"
        axes.set_title(f"{which} {layer + 1}, head {head + 1}")
    return figure
