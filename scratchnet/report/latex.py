"""Tables in LaTeX, with users' text escaped so that pdfLaTeX needs no package for it.

pylatexenc knows more characters, but many of its macros stop a paper that lacks their packages.
"""

import textwrap
import unicodedata
from collections.abc import Sequence

from scratchnet.evaluation.statistics import Estimate
from scratchnet.report.tables import Cell, Table, one_line, show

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


def escape_latex(text: str) -> str:
    return "".join(map(_in_latex, unicodedata.normalize("NFC", one_line(text))))


def _in_latex(character: str) -> str:
    """Escape a character, or show its code point if pdfLaTeX would stop for lack of a glyph."""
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
    """A booktabs table. Numbers are aligned right, and an interval goes under its value."""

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

    sides = "".join(map(_alignment, zip(*table.rows, strict=True)))
    tabulars = []
    for start in range(0, len(table.rows), _ROWS_A_PAGE):  # a table can't break across pages
        rows = table.rows[start : start + _ROWS_A_PAGE]
        tabulars += [
            r"\begin{table}[htbp]",
            r"\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{escape_latex(table.caption)}{' (continued)' if start else ''}}}",
            *([] if start else [rf"\label{{tab:{name}}}"]),
            rf"\centerline{{\begin{{tabular}}{{{sides}}}",  # centred even if it is too wide
            r"\toprule",
            " & ".join(map(heading, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(cell, row)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            *(rf"\par {escape_latex(message)}" for message in table.warnings),
            r"\end{table}",
        ]
    return "\n".join(tabulars) + "\n"


def _alignment(column: Sequence[Cell]) -> str:
    texts = [cell for cell in column if isinstance(cell, str)]
    if len(texts) < len(column):
        return "r"
    longest = max(map(len, texts))
    if longest <= 40:
        return "l"
    return r"p{0.6\linewidth}" if longest > 100 else r"p{0.35\linewidth}"


def latex_file(remarks: Sequence[str], parts: Sequence[str]) -> str:
    """A file that a paper can `\\input`, and that also compiles alone.

    The remarks are comments, so that the paper gets the tables and nothing else.
    """
    comments = [f"% {escape_latex(remark)}" for remark in remarks]
    return "\n".join([*comments, _ALONE_OR_INPUT, *parts, r"\scratchnetend" + "\n"])
