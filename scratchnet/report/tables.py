"""A summary's tables, and their CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnet.data.predictions import COSTS, csv_text
from scratchnet.evaluation.outcomes import DIAGNOSTICS, MEASURES
from scratchnet.messages import spelled_out
from scratchnet.report.summary import Summary

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


Cell = str | int | float | Estimate


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def text_rows(self) -> list[list[str]]:
        return [list(self.header), *([show(cell) for cell in row] for row in self.rows)]


def show(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return "{:.3f} ({:.3f} to {:.3f})".format(*cell)
    if isinstance(cell, float):
        return "<0.001" if 0 < cell < 0.0005 else f"{cell:.3f}"
    return one_line(str(cell))


def one_line(text: str) -> str:
    return spelled_out(" ".join(text.split()))


def tables_of(summary: Summary) -> dict[str, Table]:
    """Those that have rows."""
    found = {
        "results": _results(summary),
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


def _results(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for system in summary.systems:
        own = summary.scores[system.name]
        estimates = [Estimate(own[name], *own["intervals"][name]) for name in summary.measures]
        rows.append([system.name, len(system.runs), *estimates])
    return Table(
        "Results, with 95% intervals", ["System", "Runs", *summary.measures.values()], rows
    )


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


def to_csv(table: Table) -> str:
    """Numbers at full precision, with an interval's ends in columns of their own."""
    header: list[str] = []
    for name, cell in zip(table.header, table.rows[0], strict=True):
        header += [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
    rows = (
        [x for cell in row for x in (cell if isinstance(cell, Estimate) else [cell])]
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
    return one_line(text).translate(str.maketrans(_LATEX))


def to_latex(table: Table) -> str:
    header, *rows = (" & ".join(map(escape_latex, row)) + r" \\" for row in table.text_rows())
    lines = [
        r"\begin{table}",
        rf"\caption{{{escape_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
