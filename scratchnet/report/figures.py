"""Figures, for the report and for notebooks."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from scratchnet.evaluation import metrics
from scratchnet.evaluation.costs import COSTS
from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.report.summary import Summary, System
from scratchnet.report.tables import one_line

_STYLE = {
    "text.parse_math": False,  # a "$" in a name is not mathematics
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "scratchnet",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


class NotebookFigure(Figure):
    """A notebook shows it without `pyplot`."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with styled():
            self.savefig(image, format="png", dpi=96)
        return image.getvalue()


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def as_svg(figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    """Images by caption. Give a generator, so that the figures are drawn in this style."""
    drawn = {}
    with styled():
        for caption, figure in figures:
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            drawn[caption] = svg.getvalue()
    return drawn


def draw(summary: Summary, kind: str | None = None) -> Iterator[tuple[str, Figure]]:
    """Every figure that the summary has the numbers for, or only one kind."""
    kinds = {"spread": _spread, "costs": _costs, "curves": _curves, "confusion": _confusions}
    kinds["calibration"] = _calibration
    if kind and kind not in kinds:
        raise ScratchnetError(f"There is no figure {kind}. {suggest(kind, kinds)}")
    for name in [kind] if kind else kinds:
        yield from kinds[name](summary)


def short_name(name: str) -> str:
    return textwrap.fill(one_line(name), 34, max_lines=2, placeholder="…")


def _spread(summary: Summary) -> Iterator[tuple[str, Figure]]:
    figure = NotebookFigure((10.5, 0.9 + 0.36 * len(summary.systems)), layout="constrained")
    for axes, (measure, title) in zip(
        figure.subplots(1, len(summary.measures), sharey=True),
        summary.measures.items(),
        strict=True,
    ):
        for row, own in enumerate(summary.scores.values()):
            seeds, colour = own["by_seed"][measure], f"C{row}"
            axes.plot(
                own["intervals"][measure],
                [row, row],
                color=colour,
                linewidth=7,
                alpha=0.25,
                solid_capstyle="butt",
            )
            axes.plot(seeds, [row] * len(seeds), "o", color=colour, markersize=3)
            axes.plot(own[measure], row, "|", color="black", markersize=12)
        axes.set(title=title, ylim=(len(summary.systems) - 0.5, -0.5))
        axes.set_yticks(range(len(summary.systems)), map(short_name, summary.scores))
    yield "Seed spread: each run (dot), the mean (tick) and its 95% interval (bar)", figure


def _costs(summary: Summary) -> Iterator[tuple[str, Figure]]:
    systems = list(enumerate(summary.systems))
    if not (keys := [key for key in COSTS if any(s.cost.get(key) for _, s in systems)]):
        return
    figure, lines = NotebookFigure((10.5, 3), layout="constrained"), {}
    measure = "harmonic_mean" if summary.evidence == "retrieved" else "accuracy"
    panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
    for axes, key in zip(panels, keys, strict=True):
        heading, unit = COSTS[key]
        for number, system in systems:
            if cost := system.cost.get(key, 0) / unit:
                own, colour = summary.scores[system.name], f"C{number}"
                interval = own["intervals"][measure]
                axes.plot([cost, cost], interval, color=colour, linewidth=5, alpha=0.25)
                [lines[system.name]] = axes.plot(cost, own[measure], "o", color=colour)
        low, high = np.log10(axes.dataLim.intervalx)
        decades = 10 ** np.floor(low - 0.05), 10 ** np.ceil(high + 0.05)
        axes.set(xlabel=heading, xscale="log", xlim=decades)
        axes.locator_params("x", numticks=5)
        # The usual labels are mathematics, which is switched off.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    panels[0].set_ylabel(MEASURES[measure])
    figure.legend(
        lines.values(), map(short_name, lines), loc="outside lower center", ncols=4, frameon=False
    )
    scales = "with its 95% interval, on logarithmic scales of cost"
    yield f"Quality against cost: {MEASURES[measure]} {scales}", figure


def _curves(summary: Summary) -> Iterator[tuple[str, Figure]]:
    if any(system.histories for system in summary.systems):
        caption = "Learning curves: a line for each run, with a dot at the epoch that was kept"
        yield caption, learning_curves(summary.systems)


def learning_curves(systems: Sequence[System]) -> Figure:
    figure = NotebookFigure((10.5, 3.2), layout="constrained")
    panels = {
        "train_loss": "Training loss",
        "loss": "Held-out loss",
        "macro_f1": "Held-out macro-F1",
    }
    for axes, (key, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for number, system in enumerate(systems):
            for run, history in enumerate(h for h in system.histories if key in h[0]):
                axes.plot(
                    [epoch["epoch"] for epoch in history],
                    [epoch[key] for epoch in history],
                    "o-",
                    color=f"C{number}",
                    alpha=0.6,
                    linewidth=1,
                    markersize=4,
                    markevery=[bool(epoch.get("chosen")) for epoch in history],
                    label=short_name(system.name) if run == 0 and key == "train_loss" else None,
                )
        axes.set(title=title, xlabel="Epoch")
        axes.locator_params("x", integer=True)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _confusions(summary: Summary) -> Iterator[tuple[str, Figure]]:
    matrices = {
        n: (own.labels, own.confusions().mean(axis=0)) for n, own in summary.outcomes.items()
    }
    caption = "Confusion matrices: gold labels down, predictions across, mean over seeds"
    yield caption, confusion_matrices(matrices)


def confusion_matrices(matrices: Mapping[str, tuple[Sequence[str], metrics.Confusion]]) -> Figure:
    """Each system's labels and matrix, by its name."""
    rows, columns = math.ceil(len(matrices) / 4), 4 if len(matrices) > 1 else 1
    figure = NotebookFigure((max(2.625 * columns, 3.4), 2.9 * rows), layout="constrained")
    for number, (name, (names, matrix)) in enumerate(matrices.items()):
        axes = figure.add_subplot(rows, columns, number + 1)
        shares = metrics.ratio(matrix, matrix.sum(axis=1, keepdims=True))
        axes.pcolormesh(
            np.arange(len(matrix)), np.arange(len(matrix)), shares, cmap="Blues", vmin=0, vmax=1
        )
        for (gold, predicted), count in np.ndenumerate(matrix if len(matrix) <= 8 else matrix[:0]):
            colour = "white" if shares[gold, predicted] > 0.6 else "black"
            axes.text(predicted, gold, f"{count:.0f}", ha="center", va="center", color=colour)
        labels = [one_line(label).replace("NOT_ENOUGH_INFO", "NEI")[:12] for label in names]
        axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", fontsize=7)
        axes.set_yticks(range(len(labels)), labels, fontsize=7)
        axes.set_title(short_name(name), fontsize=9)
        axes.invert_yaxis()
    return figure


def attention_maps(
    stems: Sequence[str], weights: Float[np.ndarray, "layers heads query key"]
) -> Figure:
    """A panel for each layer and head. A row shows where that stem looks."""
    layers, heads = weights.shape[:2]
    side = 1.2 + 0.11 * len(stems)
    figure = NotebookFigure((side * heads, side * layers), layout="constrained")
    for (layer, head), axes in np.ndenumerate(figure.subplots(layers, heads, squeeze=False)):
        axes.imshow(weights[layer, head], cmap="Blues", vmin=0)
        axes.set_xticks(range(len(stems)), map(one_line, stems), rotation=90, fontsize=6)
        axes.set_yticks(range(len(stems)), map(one_line, stems), fontsize=6)
        axes.set_title(f"Layer {layer + 1}, head {head + 1}", fontsize=9)
    return figure


def _calibration(summary: Summary) -> Iterator[tuple[str, Figure]]:
    figure = NotebookFigure((7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.5)
    for number, system in enumerate(summary.systems):
        confidence = [
            max(p.probabilities.values(), default=np.nan)
            for run in system.runs.values()
            for p in run
        ]
        if not np.isnan(confidence).any():
            bins = metrics.calibration(
                np.array(confidence), summary.outcomes[system.name].correct.ravel()
            )
            stated, right, counts = np.array(bins).T
            error = np.average(abs(stated - right), weights=counts)
            axes.plot(
                stated,
                right,
                color=f"C{number}",
                linewidth=1,
                label=f"{short_name(system.name)} (error {error:.3f})",
            )
            axes.scatter(stated, right, 4 + 120 * counts / counts.sum(), color=f"C{number}")
    axes.set(xlabel="Probability given to the verdict", ylabel="Share that was right")
    if len(axes.lines) > 1:
        figure.legend(loc="outside right upper", frameon=False)
        yield "Calibration: larger dots hold more claims; the error is the mean gap", figure
