"""Markdown, by way of HTML."""

import re
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from scratchnet.data.documents.blocks import UNREADABLE, Document
from scratchnet.data.documents.html import from_html
from scratchnet.data.documents.tags import LINE
from scratchnet.data.files.reading import MAX_RECORD, read_text

_MOST_NESTING = 200  # a level of a list takes two. markdown-it drops all that follows a deeper one
# Between two `---` there may also be a slide, so each line must look like YAML.
_FRONT_MATTER = re.compile(
    r"""\A\s*(?:
        \+\+\+[ \t]*\n (?:.*\n)*? \+\+\+
      | ---[ \t]*\n (?:[ \t]*\n|\#.*\n)*+ (?=[\w-]+[ \t]*:)
        (?:(?:[\w-]+[ \t]*:.*|[ \t\#].*|-[ ].*|[\]}].*|)\n)*+ (?:---|\.\.\.)
    )[ \t]*$""",
    re.VERBOSE | re.MULTILINE,
)
_TITLE = re.compile(r"^title[ \t]*[:=](.*)", re.MULTILINE)
_BOUND_HEADING = re.compile("^(#{1,6})\u00a0", re.MULTILINE)  # a Mac types it with Option held
_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")


def read_markdown(path: Path, encoding: str, language: str) -> Document:
    text = read_text(path, "Split it.", MAX_RECORD, encoding)
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    text = "\n" * front.count("\n") + _BOUND_HEADING.sub(r"\1 ", text[len(front) :])
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_NESTING})
    parser.enable(["table", "strikethrough"]).use(footnote_plugin, move_to_end=False)
    for rule in ("footnote_reference_open", "footnote_reference_close"):
        parser.add_render_rule(rule, lambda *_: "<hr>")

    environment: dict[str, object] = {}
    tokens, lines, columns, cut_rows = parser.parse(text, environment), text.split("\n"), 0, 0
    for token in tokens:
        if token.level >= _MOST_NESTING - 1:
            raise ValueError(
                f"its lists or quotations are nested over {_MOST_NESTING // 2 - 1} deep"
            )
        if token.map:
            token.attrSet(LINE, token.map[0] + 1)
        if token.map and token.type in ("thead_open", "tr_open"):
            cells = len(_BETWEEN_CELLS.findall(lines[token.map[0]].strip("> \t")[1:-1]))
            columns = cells if token.type == "thead_open" else columns
            cut_rows += cells > columns  # Markdown shows no more cells than the header has

    document = from_html(parser.renderer.render(tokens, parser.options, environment))
    document.title = title[1].strip(" \t\"'") if (title := _TITLE.search(front)) else document.title
    document.left_out.update({"front matter": bool(front), UNREADABLE: cut_rows})
    return document
