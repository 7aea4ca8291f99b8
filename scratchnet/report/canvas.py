"""What all figures share: their style, their size on a page or in a paper, and their files."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scratchnet.report.tables import one_line

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a "$" in a name is not mathematics
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "scratchnet",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
}
# Without a date, the same figure is the same file.
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}
MARKERS = "osD^vPX<>*"  # so that systems differ in black and white too


class NotebookFigure(Figure):
    """A notebook shows it without `pyplot`."""

    def _repr_png_(self) -> bytes:
        return image(self, "png", dpi=96)


class Canvas(NamedTuple):
    """A page's panels stand side by side, and a column's one above the other."""

    width: float  # in inches
    font_size: float
    is_column: bool

    def panels(self, count: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
        if self.is_column:
            figure = NotebookFigure((self.width, height * count), layout="constrained")
            return figure, list(figure.subplots(count, 1, squeeze=False, **shared).flat)
        width = self.width if count > 1 else 0.7 * self.width
        figure = NotebookFigure((width, height * 1.3), layout="constrained")
        return figure, list(figure.subplots(1, count, squeeze=False, **shared).flat)

    def legend(self, figure: Figure) -> None:
        """Each label of the figure's lines once. A column grows to make room for it."""
        handles: dict[str, Any] = {}
        for axes in figure.axes:
            lines, labels = axes.get_legend_handles_labels()
            handles |= dict(zip(labels, lines, strict=True))
        if not self.is_column:
            figure.legend(handles.values(), list(handles), loc="outside right upper", frameon=False)
            return
        columns = 2 if max(map(len, handles)) <= 20 else 1
        lines_of_text = sum(label.count("\n") + 1 for label in handles)
        figure.set_figheight(figure.get_figheight() + 0.17 * math.ceil(lines_of_text / columns))
        place: Any = "outside lower center"
        figure.legend(handles.values(), handles, loc=place, ncols=columns, frameon=False)


PAGE = Canvas(10.5, 9, is_column=False)
COLUMN = Canvas(3.25, 8, is_column=True)


@contextlib.contextmanager
def styled(canvas: Canvas = PAGE) -> Iterator[None]:
    style: Any = _STYLE | {"font.size": canvas.font_size}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def image(figure: Figure, format: str, dpi: int = 300, canvas: Canvas = PAGE) -> bytes:
    file = io.BytesIO()
    with styled(canvas):
        figure.savefig(file, format=format, dpi=dpi, metadata=_UNDATED[format])
    return file.getvalue()


def as_svg(figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    """Images by caption. Give a generator, so that the figures are drawn in this style."""
    with styled():
        return {caption: image(figure, "svg") for caption, figure in figures}


def short_name(name: str, width: int = 34) -> str:
    wrapped = textwrap.fill(one_line(name), width, max_lines=2, placeholder="…")
    return f" {wrapped}" if wrapped.startswith("_") else wrapped  # else a legend would skip it


def look(number: int) -> dict[str, Any]:
    """The colour and the marker of the system with this number."""
    return {"color": f"C{number}", "marker": MARKERS[(number + number // 10) % len(MARKERS)]}


def logarithmic_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,g}")  # the usual labels are mathematics, which is off
    axes.minorticks_off()
