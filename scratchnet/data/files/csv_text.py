"""Write CSV that a spreadsheet can open safely."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

from scratchnet.messages import spelled_out

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def csv_text(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """The rows as CSV, with control characters escaped.

    A cell that a spreadsheet would run as a formula gets a leading apostrophe.
    """

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return spelled_out(json.dumps(value, ensure_ascii=False))
        if not isinstance(value, str):
            return value
        return spelled_out(f"'{value}" if _FORMULA.match(value) else value)

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def without_apostrophe(cell: str) -> str:
    """Remove the apostrophe that `csv_text` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
