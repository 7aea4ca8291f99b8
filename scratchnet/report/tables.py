"""A table and its cells, as text, CSV, Markdown or a DataFrame. Each escapes users' text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from scratchnet.data.files.csv_text import csv_text
from scratchnet.evaluation.statistics import Estimate, PValue
from scratchnet.messages import spelled_out
from scratchnet.notebook import data_frame, html_table

_SHOWN = 50  # rows in a notebook


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # there is none for one run


class Count(NamedTuple):
    """How many seeds or claims are needed, or None if no number is enough."""

    value: int | None


Cell = str | int | float | Estimate | Spread | Count
_FURTHER_COLUMNS = {Estimate: ("low", "high"), Spread: ("deviation",)}


@dataclass(frozen=True, repr=False)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    help: str = ""  # how to read it
    warnings: Sequence[str] = ()  # about its scores

    def text_rows(self) -> list[list[str]]:
        return [list(self.header), *([show(cell) for cell in row] for row in self.rows)]

    def plain_rows(self) -> list[list[Any]]:
        """The header, then full-precision values. An interval's ends get columns of their own."""
        plain: list[list[Any]] = [[] for _ in range(len(self.rows) + 1)]
        for name, *cells in zip(self.header, *self.rows, strict=True):
            further = max((_FURTHER_COLUMNS.get(type(cell), ()) for cell in cells), default=())
            plain[0] += [name, *(f"{name} {part}" for part in further)]
            for row, cell in zip(plain[1:], cells, strict=True):
                values: list[Any] = list(cell) if isinstance(cell, tuple) else [cell]
                values += [None] * (1 + len(further) - len(values))
                values = [float(value) if isinstance(value, PValue) else value for value in values]
                row += [None if value == "" else value for value in values]
        if self.warnings:  # a file of values has no other place for them
            plain = [
                [*plain[0], "Warnings"],
                *([*row, " ".join(self.warnings)] for row in plain[1:]),
            ]
        return plain

    def to_pandas(self) -> Any:
        header, *rows = self.plain_rows()
        return data_frame(header, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        caption, header, rows = self._start()
        widths = [min(max(map(len, column)), 40) for column in zip(header, *rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
        return "\n".join([f"{one_line(caption)}:", *lines, *map(one_line, self.warnings)])

    def _repr_html_(self) -> str:
        caption, header, rows = self._start()
        return html_table(
            " ".join([f"{caption}.", *self.warnings]) if self.warnings else caption, header, rows
        )

    def _start(self) -> tuple[str, list[str], list[list[str]]]:
        header, *rows = self.text_rows()
        cut = f" (the first {_SHOWN} of {len(rows):,} rows)" if len(rows) > _SHOWN else ""
        return self.caption + cut, header, rows[:_SHOWN]


def show(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return "{:z.3f} ({:z.3f} to {:z.3f})".format(*cell)
    if isinstance(cell, Spread):
        return f"{cell.mean:.3f}" + ("" if cell.deviation is None else f" ± {cell.deviation:.3f}")
    if isinstance(cell, Count):
        return "no number" if cell.value is None else f"{cell.value:,}"
    if isinstance(cell, float) and not isinstance(cell, PValue):
        return "<0.001" if 0 < cell < 0.0005 else f"{cell:z.3f}"
    return one_line(str(cell))


def one_line(text: str) -> str:
    return spelled_out(" ".join(text.split()))


def to_csv(table: Table) -> str:
    return csv_text(table.plain_rows())


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))


def to_markdown(table: Table) -> str:
    header, *rows = ([escape_markdown(cell) for cell in row] for row in table.text_rows())
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    help = f"\n{escape_markdown(table.help)}\n" if table.help else ""
    return f"{escape_markdown(table.caption)}:\n\n{''.join(lines)}{help}"
