"""HTML tables for notebooks."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from scratchnet.messages import ScratchnetError, spelled_out


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A table with its cells escaped. Its classes stop MathJax from typesetting `$...$`."""

    def element(tag: str, value: Any) -> str:
        text = f"{value:.3f}" if isinstance(value, float) else spelled_out(str(value))
        return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'

    lines = ["".join(element("th", name) for name in header)]
    lines += ["".join(element("td", cell) for cell in row) for row in rows]
    body = element("caption", caption) + "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def data_frame(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise ScratchnetError("A DataFrame needs pandas: pip install pandas") from None
    return pandas.DataFrame(rows, columns=header)
