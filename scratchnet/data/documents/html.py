"""HTML as the blocks that a reader sees. Markdown and Word come this way too."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from scratchnet.data.documents.blocks import (
    FORMULA,
    FORMULAS,
    LONGEST_HEADING,
    STRUCK,
    Block,
    Document,
    one_line,
    superscript,
    with_bold_headings,
)
from scratchnet.data.documents.tables import Cell, table_blocks
from scratchnet.data.documents.tags import BLOCKS, LINE, with_lines
from scratchnet.data.files.decoding import codec_name, decoded

_NOT_TEXT = {"head", "script", "style", "template", "noscript", "svg", "iframe", "rt", "rp"}
_CONTENT = "main, article, [role=main]"
_FURNITURE = "menus and margins"
_LEFT_OUT = {
    _FURNITURE: """nav, button, select, textarea, [role=navigation], [role=banner],
        [role=contentinfo], [role=search]""",
    STRUCK: "del, s, strike, [style*=line-through i]",
    "hidden text": """[hidden], [aria-hidden=true], [style*="display:none" i],
        [style*="display: none" i], [style*="visibility:hidden" i],
        [style*="visibility: hidden" i]""",
    FORMULAS: "math",
}
_MARGINS = {"aside", "header", "footer"}  # of the page; within an article they are its own
_BACK_LINKS = {"\u2191", "\u21a9", "\u21a9\ufe0e", "^", "\u00b6", "#"}
_NOT_PLAIN = f"a, {_LEFT_OUT[STRUCK]}"
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--", re.DOTALL)
_MOST_TABLES = 8  # within one another; deeper ones are read as paragraphs


def read_html(path: Path, encoding: str, language: str) -> Document:
    return from_html(html_text(path, encoding), has_lines=True)


def html_text(path: Path, encoding: str) -> str:
    content = path.read_bytes()
    html = "".join(decoded(content, [content], path, encoding or _declared_code_page(content)))
    if "\0" in html:
        raise ValueError("it is not text")
    return html


def _declared_code_page(html: bytes) -> str:
    """As browsers do, take ASCII and Latin-1 to mean Windows-1252."""
    from bs4.dammit import EncodingDetector

    name = codec_name(EncodingDetector.find_declared_encoding(html, is_html=True) or "") or ""
    if name.startswith("utf"):  # the bytes show that, and templates say it of any page
        return ""
    return "cp1252" if name in ("ascii", "iso8859-1") else name


def from_html(html: str, *, has_lines: bool = False) -> Document:
    """`has_lines` says that the lines of `html` are the file's."""
    page = LexborHTMLParser(with_lines(html, numbered=has_lines))
    reader = _Reader(page)
    blocks = list(with_bold_headings(reader.read()))
    title = page.css_first("head > title")
    return Document(blocks, one_line(title.text()) if title else "", reader.left_out)


class _Style(NamedTuple):
    """What a text inherits from the elements around it."""

    is_content: bool = False
    is_bold: bool = False
    is_raised: bool = False
    level: int = 0
    in_pre: bool = False
    tables: int = 0


class _Reader:
    def __init__(self, page: LexborHTMLParser) -> None:
        self.page, self.left_out = page, Counter[str]()
        self._unwanted = {
            node.mem_id: kind for kind, query in _LEFT_OUT.items() for node in page.css(query)
        }
        self._unwanted |= {node.mem_id: STRUCK for node in _struck_by_style_sheets(page)}
        self._content = {node.mem_id for node in page.css(_CONTENT)}
        self._around_content = _ancestors(page.css(_CONTENT))
        self._has_main = any(main.text().strip() for main in page.css("main")[:3])
        self._blocks: list[list[Block]] = [[]]  # of the page, and of each open cell
        self._tables: list[list[list[Cell]]] = []
        self._parts: list[str] = []  # of the open paragraph
        self._line: int | None = None
        self._level, self._is_bold, self._is_term = 0, True, False

    def read(self) -> list[Block]:
        # A stack of generators instead of recursion, since old pages nest thousands of tags.
        stack = [self._element(self.page.body, _Style())] if self.page.body else []
        while stack:
            if child := next(stack[-1], None):
                stack.append(self._element(*child))
            else:
                stack.pop()
        return self._blocks[0]

    def _element(self, node: LexborNode, outer: _Style) -> Iterator[tuple[LexborNode, _Style]]:
        """Yields each child element, which is read before this one goes on."""
        tag, style = node.tag or "", self._style(node, outer)
        if tag in _NOT_TEXT or self._leaves_out(node, style) or self._reads_whole(node, outer):
            return
        is_table = 0 < style.tables <= _MOST_TABLES
        if tag == "dd" and self._is_term:
            self._parts = ["".join(self._parts).rstrip().removesuffix(":"), ": "]
            self._is_term = False
        elif tag in BLOCKS:
            self._end_paragraph()
            self._line = int(line) if (line := node.attrs.sget(LINE)).isdecimal() else self._line
        if is_table and tag == "table":
            self._tables.append([])
        elif is_table and tag == "tr":
            self._tables[-1].append([])
        elif is_table and tag in ("td", "th"):
            self._blocks.append([])

        for child in node.iter(include_text=True):
            if child.is_text_node:
                self._add(child.text_content or "", style)
            elif child.is_element_node:
                yield child, style

        if tag == "dt":  # a term stays open for its definition
            self._is_term = bool("".join(self._parts).strip())
        elif tag in BLOCKS:
            self._end_paragraph()
        if is_table and tag == "table":
            self._blocks[-1] += table_blocks(self._tables.pop())
        elif is_table and tag in ("td", "th"):
            self._tables[-1][-1].append(_cell(node, self._blocks.pop()))

    def _style(self, node: LexborNode, outer: _Style) -> _Style:
        tag = node.tag or ""
        level = int(tag[1]) if re.fullmatch(r"h[1-6]", tag) else 0
        return _Style(
            is_content=outer.is_content or node.mem_id in self._content,
            is_bold=outer.is_bold or tag in ("b", "strong"),
            is_raised=outer.is_raised or tag == "sup",
            level=level if tag in BLOCKS else outer.level,  # even an unclosed heading ends there
            in_pre=outer.in_pre or tag == "pre",
            tables=outer.tables + (tag == "table"),
        )

    def _leaves_out(self, node: LexborNode, style: _Style) -> bool:
        kind = self._unwanted.get(node.mem_id)
        if node.tag == "button" and "".join(self._parts[-3:]).strip():
            kind = None  # it is a word of a sentence
        if node.tag == "code" and style.in_pre:
            kind = "code blocks"
        if not style.is_content and (node.tag in _MARGINS or self._has_main):
            kind = kind or _FURNITURE
        if not kind or (kind == _FURNITURE and node.mem_id in self._around_content):
            return False
        if node.text().strip():
            self.left_out[kind] += 1
        if kind == FORMULAS:
            self._add(f" {FORMULA} ", style)
        elif node.tag in ("td", "th") and 0 < style.tables <= _MOST_TABLES:
            self._tables[-1][-1].append(_cell(node, []))  # so that the others keep their columns
        return True

    def _reads_whole(self, node: LexborNode, outer: _Style) -> bool:
        """Deals with line breaks and the marks of notes, and says whether it was one."""
        if node.tag == "br":
            if node.prev and _follows_break(node):
                self._end_paragraph()
            self._parts.append(" ")
            return True
        if node.tag == "a" and node.attrs.sget("href").startswith("#"):
            return outer.is_raised or node.text().strip() in _BACK_LINKS
        if node.tag == "sup" and node.parent and node.parent.tag == "a":
            return node.parent.attrs.sget("href").startswith("#")
        if node.tag == "sup" and not node.css_first(_NOT_PLAIN):
            before = "".join(self._parts[-3:])[-1:]
            self._add(superscript(before, one_line(node.text())), outer)
            return True
        return False

    def _add(self, text: str, style: _Style) -> None:
        if text.strip():
            if style.is_raised and self._parts:
                text = superscript(self._parts[-1], text.strip())
            self._level, self._is_bold = style.level, self._is_bold and style.is_bold
        self._parts.append(text)

    def _end_paragraph(self) -> None:
        text, line = "".join(self._parts), self._line
        if text.strip():
            level = self._level if len(text.strip()) <= LONGEST_HEADING else 0
            block = Block(text, line, None, "heading" if level else "paragraph", level)
            self._blocks[-1].append(block._replace(is_bold=self._is_bold))
            self._line = line and line + text.count("\n")
        self._parts, self._level, self._is_bold, self._is_term = [], 0, True, False


def _struck_by_style_sheets(page: LexborHTMLParser) -> Iterator[LexborNode]:
    """Google Docs and Word save struck-out text with a class, whose rule is in the page's head."""
    sheets = "".join(style.text() for style in page.css("style"))
    for rule in _COMMENT.sub("", sheets).split("}"):
        selectors, _, declarations = rule.partition("{")
        if "line-through" in declarations.lower():
            with contextlib.suppress(SelectolaxError):  # as a browser skips what it can't parse
                yield from page.css(selectors.rpartition(";")[2])


def _ancestors(nodes: list[LexborNode]) -> set[int]:
    found: set[int] = set()
    for node in nodes:
        while (parent := node.parent) and parent.mem_id not in found:
            found.add(parent.mem_id)
            node = parent
    return found


def _follows_break(node: LexborNode) -> bool:
    before = node.prev
    if before and before.is_text_node and not (before.text_content or "").strip():
        before = before.prev
    return before is not None and before.tag == "br"


def _cell(node: LexborNode, blocks: list[Block]) -> Cell:
    def span(name: str) -> int:
        value = node.attrs.sget(name).strip()
        return max(int(value[:5]), 1) if value.isdecimal() else 1

    section = node.parent and node.parent.parent
    is_header = node.tag == "th" or (section is not None and section.tag == "thead")
    return Cell(blocks, is_header, span("colspan"), span("rowspan"))
