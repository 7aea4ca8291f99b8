"""A summary's tables, and their CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnet.evaluation.costs import COSTS
from scratchnet.evaluation.metrics import macro_precision_recall
from scratchnet.evaluation.outcomes import DIAGNOSTICS, MEASURES
from scratchnet.files.csv_text import csv_text
from scratchnet.messages import spelled_out
from scratchnet.notebook import html_table
from scratchnet.report.summary import Summary

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "\u00d7": r"$\times$",
    "\u2013": "--",
    "\u2019": "'",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}
_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lamda mu nu xi pi rho sigma tau
upsilon phi chi psi omega""".split()  # noqa: SIM905
_ROWS_A_PAGE = 30
# LaTeX sets `\@nodocument` to `\relax` once a document has begun.
_ALONE_OR_INPUT = r"""% Compile this file alone, or input it into a paper that uses booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\scratchnetbegin{}\def\scratchnetend{}
\else
  \def\scratchnetbegin{\documentclass{article}\usepackage{booktabs}\begin{document}}
  \def\scratchnetend{\end{document}}
\fi
\scratchnetbegin
"""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class OverSeeds(NamedTuple):
    mean: float
    deviation: float | None  # there is none for one run


Cell = str | int | float | Estimate | OverSeeds


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def text_rows(self) -> list[list[str]]:
        return [list(self.header), *([show(cell) for cell in row] for row in self.rows)]


def show(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return "{:.3f} ({:.3f} to {:.3f})".format(*cell)
    if isinstance(cell, OverSeeds):
        return f"{cell.mean:.3f}" + ("" if cell.deviation is None else f" ± {cell.deviation:.3f}")
    if isinstance(cell, float):
        return "<0.001" if 0 < cell < 0.0005 else f"{cell:.3f}"
    return one_line(str(cell))


def one_line(text: str) -> str:
    return spelled_out(" ".join(text.split()))


def tables_of(summary: Summary, *, precision_recall: bool = False) -> dict[str, Table]:
    """Those that have rows."""
    found = {
        "results": _results(summary, precision_recall),
        "means": _means(summary, precision_recall),
        "costs": _costs(summary),
        "comparisons": _comparisons(summary),
        "diagnostics": _diagnostics(summary),
        "seeds": _seeds(summary),
    }
    if summary.probe:
        found["probe"] = probe_table(summary.probe)
    return {name: table for name, table in found.items() if table.rows}


def probe_table(probe: Mapping[str, Any]) -> Table:
    rows: list[list[Cell]] = [
        [kind, own["pairs"], own["right"], Estimate(own["accuracy"], *own["interval"])]
        for kind, own in [*probe["kinds"].items(), ("all", probe)]
    ]
    caption = "Minimal pairs with both claims right; guessing passes a quarter"
    return Table(caption, ["Kind", "Pairs", "Right", "Share"], rows)


def _results(summary: Summary, precision_recall: bool) -> Table:
    rows: list[list[Cell]] = []
    for system in summary.systems:
        own = summary.scores[system.name]
        cells: list[Cell] = [Estimate(own[m], *own["intervals"][m]) for m in summary.measures]
        if precision_recall:
            cells += [float(values.mean()) for values in _macro(summary, system.name)]
        rows.append([system.name, len(system.runs), *cells])
    return Table("Results, with 95% intervals", _header(summary, precision_recall), rows)


def _means(summary: Summary, precision_recall: bool) -> Table:
    rows: list[list[Cell]] = []
    for system in summary.systems if any(len(s.runs) > 1 for s in summary.systems) else ():
        by_seed = [summary.scores[system.name]["by_seed"][name] for name in summary.measures]
        by_seed += _macro(summary, system.name) if precision_recall else ()
        cells = [
            OverSeeds(float(np.mean(own)), float(np.std(own, ddof=1)) if len(own) > 1 else None)
            for own in by_seed
        ]
        rows.append([system.name, len(system.runs), *cells])
    return Table("Mean ± standard deviation over seeds", _header(summary, precision_recall), rows)


def _header(summary: Summary, precision_recall: bool) -> list[str]:
    further = ["Macro precision", "Macro recall"] if precision_recall else []
    return ["System", "Runs", *summary.measures.values(), *further]


def _macro(summary: Summary, system: str) -> tuple[np.ndarray, np.ndarray]:
    return macro_precision_recall(summary.outcomes[system].confusions())


def _costs(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for system in summary.systems:
        if cost := system.cost:
            cells = (cost[key] / size if key in cost else "" for key, (_, size) in COSTS.items())
            rows.append([system.name, *cells])
    headings = [heading for heading, _ in COSTS.values()]
    return Table("Costs, as each system recorded them", ["System", *headings], rows)


def _comparisons(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for pair in summary.comparisons:
        gap = pair.difference
        # Systems that share a retriever tie in evidence F, which is not worth a row.
        if pair.measure == "evidence_f" != summary.measure and gap.detectable <= 1e-9:
            continue
        names = MEASURES[pair.measure], pair.first, pair.second
        figures = Estimate(gap.value, *gap.interval), gap.p, pair.adjusted_p, gap.detectable
        rows.append([*names, *figures, pair.conclusion])
    return Table(
        "Paired tests, first minus second, with Holm's correction within each measure",
        ["Measure", "First", "Second", "Difference", "p", "Holm p", "Detectable", "Conclusion"],
        rows,
    )


def _diagnostics(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for system in summary.systems:
        if system.diagnostics:
            cells = (system.diagnostics.get(kind, "") for kind in DIAGNOSTICS)
            rows.append([system.name, summary.scores[system.name]["accuracy"], *cells])
    return Table(
        "Accuracy on retrieved evidence, beside diagnostics that are not results",
        ["System", "Retrieved evidence", *DIAGNOSTICS.values()],
        rows,
    )


def _seeds(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for system, own in summary.scores.items():
        for name, title in summary.measures.items():
            values = own["by_seed"][name]
            if len(values) > 1 and (name != "evidence_f" or min(values) < max(values)):
                spread = np.mean(values), np.std(values, ddof=1), min(values), max(values)
                rows.append([system, title, *map(float, spread)])
    return Table(
        "Spread over seeds", ["System", "Measure", "Mean", "Deviation", "Lowest", "Highest"], rows
    )


def summary_html(summary: Summary) -> str:
    """For a notebook: the notes, the results, and the tests in the measure that decides."""
    lines = [[line] for line in (*summary.notes, summary.recommendation) if line]
    parts = [html_table(summary.title, [], lines)]
    for name, table in tables_of(summary).items():
        header, *rows = table.text_rows()
        if name == "comparisons":
            rows = [row for row in rows if row[0] == rows[0][0]]
        if name in ("results", "means", "comparisons", "probe"):
            parts.append(html_table(table.caption, header, rows))
    return "".join(parts)


def to_csv(table: Table) -> str:
    """Numbers at full precision, with an interval's ends in columns of their own."""
    further = {Estimate: ["low", "high"], OverSeeds: ["deviation"]}
    header: list[str] = []
    for name, cell in zip(table.header, table.rows[0], strict=True):
        header += [name, *(f"{name} {part}" for part in further.get(type(cell), []))]
    rows = (
        [x for cell in row for x in (cell if isinstance(cell, tuple) else [cell])]
        for row in table.rows
    )
    return csv_text([header, *rows])


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))


def to_markdown(table: Table) -> str:
    header, *rows = ([escape_markdown(cell) for cell in row] for row in table.text_rows())
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"{table.caption}:\n\n{''.join(lines)}"


def escape_latex(text: str) -> str:
    return "".join(map(_in_latex, unicodedata.normalize("NFC", one_line(text))))


def _in_latex(character: str) -> str:
    """pdfLaTeX has no glyph for most of Unicode, and would stop. There the code point is shown."""
    if character in _LATEX:
        return _LATEX[character]
    is_accented = character < "\u0100" and unicodedata.normalize("NFD", character)[0].isascii()
    if character.isascii() or is_accented:
        return character
    name = unicodedata.name(character, "").removeprefix("GREEK SMALL LETTER ").lower()
    if name in _GREEK:
        return rf"$\{name.replace('lamda', 'lambda')}$"
    return f"(U+{ord(character):04X})"


def to_latex(table: Table, name: str) -> str:
    """In booktabs' style. Numbers are set to the right, and an interval goes under its value."""

    def cell(value: Cell) -> str:
        if not isinstance(value, Estimate):
            return escape_latex(show(value))
        return (
            rf"\shortstack{{${value.value:.3f}$ \\ \tiny(${value.low:.3f}$ to ${value.high:.3f}$)}}"
        )

    def heading(text: str) -> str:
        lines = textwrap.wrap(text, 12, break_long_words=False)
        return (
            r"\shortstack{" + r" \\ ".join(map(escape_latex, lines)) + "}"
            if lines[1:]
            else escape_latex(text)
        )

    columns = zip(*table.rows, strict=True)
    sides = "".join("l" if all(isinstance(x, str) for x in own) else "r" for own in columns)
    tabulars = []
    for start in range(0, len(table.rows), _ROWS_A_PAGE):  # a table can't break across pages
        rows = table.rows[start : start + _ROWS_A_PAGE]
        tabulars += [
            r"\begin{table}[htbp]",
            r"\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{escape_latex(table.caption)}{' (continued)' if start else ''}}}",
            *([] if start else [rf"\label{{tab:{name}}}"]),
            rf"\centerline{{\begin{{tabular}}{{{sides}}}",  # a wide one takes from both margins
            r"\toprule",
            " & ".join(map(heading, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(cell, row)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(tabulars) + "\n"


def latex_file(parts: Sequence[str]) -> str:
    """A file that a paper can `\\input`, and that also compiles alone."""
    return "\n".join([_ALONE_OR_INPUT, *parts, r"\scratchnetend" + "\n"])
