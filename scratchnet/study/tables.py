"""A summary's tables, and their CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet.data.costs import COSTS
from scratchnet.data.predictions import csv_text
from scratchnet.evaluation.outcomes import DIAGNOSTICS, MEASURES
from scratchnet.study.summary import Summary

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
    return " ".join(str(cell).split())


def tables(summary: Summary) -> dict[str, Table]:
    """Those of `results`, `costs`, `comparisons`, `diagnostics` and `seeds` that have rows."""
    scores, systems = summary.scores, summary.systems
    # Systems that share a retriever tie in evidence F, which is not worth a row.
    comparisons = [
        c
        for c in summary.comparisons
        if c.measure != "evidence_f"
        or c.difference.detectable > 1e-9
        or c.measure == summary.measure
    ]
    found = {
        "results": Table(
            "Results, with 95% intervals",
            ["System", "Runs", *MEASURES.values()],
            [
                [
                    s.name,
                    len(s.runs),
                    *(
                        Estimate(scores[s.name][m], *scores[s.name]["intervals"][m])
                        for m in MEASURES
                    ),
                ]
                for s in systems
            ],
        ),
        "costs": Table(
            "Costs, as each system recorded them",
            ["System", *(heading for heading, _ in COSTS.values())],
            [
                [
                    s.name,
                    *(s.cost[k] / unit if k in s.cost else "" for k, (_, unit) in COSTS.items()),
                ]
                for s in systems
                if s.cost
            ],
        ),
        "comparisons": Table(
            "Paired tests, first minus second, with Holm's correction within each measure",
            ["Measure", "First", "Second", "Difference", "p", "Holm p", "Detectable", "Conclusion"],
            [
                [
                    MEASURES[c.measure],
                    c.first,
                    c.second,
                    Estimate(d.value, *d.interval),
                    d.p,
                    c.adjusted_p,
                    d.detectable,
                    c.conclusion,
                ]
                for c in comparisons
                for d in [c.difference]
            ],
        ),
        "diagnostics": Table(
            "Accuracy on retrieved evidence, beside diagnostics that are not results",
            ["System", "Retrieved evidence", *DIAGNOSTICS.values()],
            [
                [
                    s.name,
                    scores[s.name]["accuracy"],
                    *(s.diagnostics.get(kind, "") for kind in DIAGNOSTICS),
                ]
                for s in systems
                if s.diagnostics
            ],
        ),
        "seeds": Table(
            "Spread over seeds",
            ["System", "Measure", "Mean", "Deviation", "Lowest", "Highest"],
            [
                [name, MEASURES[m], *map(float, (np.mean(v), np.std(v, ddof=1), min(v), max(v)))]
                for name, own in scores.items()
                for m, v in own["by_seed"].items()
                if len(v) > 1 and (m != "evidence_f" or min(v) < max(v))
            ],
        ),
    }
    return {name: table for name, table in found.items() if table.rows}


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
    return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    header, *rows = ([escape_markdown(cell) for cell in row] for row in table.text_rows())
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"{table.caption}:\n\n{''.join(lines)}"


def escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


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
