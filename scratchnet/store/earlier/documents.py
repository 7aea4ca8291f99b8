"""Documents as release 0.3.0 read them, so that its runs keep their passages and ids."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scratchnet.data.corpus import Corpus, Record
from scratchnet.data.documents.html import html_text
from scratchnet.data.files.cells import as_text
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.files.reading import MAX_RECORD, binary_format, read_text
from scratchnet.data.records import Source
from scratchnet.messages import ScratchnetError, spelled_out, warn
from scratchnet.store.earlier.sentences import paragraphs, sentences_of

if TYPE_CHECKING:
    from bs4 import Tag

_SPLIT_IT = "Split it."
_NOT_CONTENT = """head, script, style, template, noscript, svg, nav, aside, footer, button, select,
header:not(main header, article header), pre:has(code), [hidden], [aria-hidden=true],
[role=navigation], [role=banner], [role=contentinfo], [role=search]"""
_BLOCKS = """p li dt dd tr h1 h2 h3 h4 h5 h6 pre blockquote caption figcaption summary address div
section article header main body""".split()  # noqa: SIM905
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_BROKEN_WORD = re.compile(r"(?<=[a-z])-\n(?=[a-z])")
_LIBRARIES = ("beautifulsoup4", "pypdf", "python-docx")


class EarlierDocuments(Corpus):
    def records(self, language: str = "english") -> Iterator[Record]:
        for file in self.documents:
            try:
                yield from _passages(file, self.folder or Path(), language, self._config.encoding)
            except ImportError:
                remedy = 'In a clone: pip install ".[documents]"'
                raise ScratchnetError(f"{file} needs an extra. {remedy}") from None
            except Exception as error:  # each library has errors of its own
                warn(f"A document is skipped. {file} can't be read ({error}).")

    @property
    def key(self) -> str:
        found = [one.version for name in _LIBRARIES for one in metadata.distributions(name=name)]
        return value_hash(super().key, "0.3.0", found)


class Paragraph(NamedTuple):
    text: str  # with the line breaks that it has in its file
    line: int | None = None
    page: int | None = None


class Document(NamedTuple):
    title: str
    paragraphs: Sequence[Paragraph]


def _text(path: Path, encoding: str) -> Document:
    found = paragraphs(read_text(path, _SPLIT_IT, MAX_RECORD, encoding))
    return Document("", [Paragraph(text, line) for line, text in found])


def _markdown(path: Path, encoding: str) -> Document:
    from markdown_it import MarkdownIt

    text = read_text(path, _SPLIT_IT, MAX_RECORD, encoding)
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(text)
    for token in tokens:
        if token.map:
            token.attrSet("data-line", token.map[0] + 1)
    html = parser.renderer.render(tokens, parser.options, {})
    return _from_html(html, lambda tag: int(str(tag.get("data-line", "0"))) or None)


def _html(path: Path, encoding: str) -> Document:
    return _from_html(html_text(path, encoding), lambda tag: tag.sourceline)


def _from_html(html: str, line_of: "Callable[[Tag], int | None]") -> Document:
    from bs4 import BeautifulSoup, UnusualUsageWarning

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(html, "html.parser")
    heading = page.title or page.h1
    title = heading.get_text() if heading else ""
    for tag in page.select(_NOT_CONTENT):
        tag.extract()
    for tag in page.select("br, td, th"):
        tag.insert_before(" ")
    found: list[tuple[Tag | None, list[str]]] = []
    for string in (page.main or page).strings:
        block = string.find_parent(_BLOCKS)  # type: ignore[attr-defined]
        if not found or found[-1][0] is not block:
            found.append((block, []))
        found[-1][1].append(string)
    return Document(
        title, [Paragraph("".join(parts), line_of(tag) if tag else None) for tag, parts in found]
    )


def _pdf(path: Path, encoding: str) -> Document:
    import logging

    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it notes every flaw that it mends
    reader, found = PdfReader(path), []
    for number, page in enumerate(reader.pages, 1):
        text = _BROKEN_WORD.sub("", page.extract_text())
        found += [Paragraph(paragraph, page=number) for _, paragraph in paragraphs(text)]
    return Document((reader.metadata and reader.metadata.title) or "", found)


def _word(path: Path, encoding: str) -> Document:
    import docx

    binary_format(path)  # refuses an archive that unpacks past the limit
    document, texts = docx.Document(str(path)), []
    for block in document.iter_inner_content():
        if isinstance(block, docx.table.Table):
            texts += [" ".join(cell.text for cell in row.cells) for row in block.rows]
        else:
            texts.append(block.text)
    return Document(document.core_properties.title, list(map(Paragraph, texts)))


_READERS = {
    ".txt": _text,
    ".md": _markdown,
    ".markdown": _markdown,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _word,
}


def _passages(
    file: Path, folder: Path, language: str, encoding: str
) -> list[tuple[str, str, Source]]:
    document = _READERS[file.suffix.lower()](file, encoding)
    name = spelled_out(file.relative_to(folder).as_posix())
    title = " ".join(document.title.split())
    passages: list[tuple[str, str, Source]] = []
    for text, line, page in document.paragraphs:
        for lines_before, sentence in sentences_of(text, language):
            source = Source(name, title, line and line + lines_before, page)
            id = f"{name.replace('%', '%25').replace(' ', '%20')}#{len(passages) + 1}"
            passages.append((id, as_text(sentence, file, id, "sentence"), source))
    return passages
