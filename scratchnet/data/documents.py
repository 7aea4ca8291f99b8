"""A folder of documents as a corpus: each sentence is a passage, which knows where it stands."""

import importlib.util
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scratchnet.data.files.cells import as_text
from scratchnet.data.files.decoding import codec_name, decoded
from scratchnet.data.files.reading import MAX_RECORD, MAX_UNPACKED, binary_format, read_text
from scratchnet.data.records import Source
from scratchnet.data.sentences import paragraphs, sentences_of
from scratchnet.messages import ScratchnetError, spelled_out, warn
from scratchnet.progress import log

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
_EXTRA = {".pdf": "pypdf", ".docx": "docx"}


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
    _check_size(path, MAX_RECORD)
    content = path.read_bytes()
    html = "".join(decoded(content, [content], path, encoding or _declared_code_page(content)))
    return _from_html(html, lambda tag: tag.sourceline)


def _declared_code_page(html: bytes) -> str:
    """As browsers do, take ASCII and Latin-1 to mean Windows-1252."""
    from bs4.dammit import EncodingDetector

    name = codec_name(EncodingDetector.find_declared_encoding(html, is_html=True) or "") or ""
    if name.startswith("utf"):  # the bytes show that, and templates say it of any page
        return ""
    return "cp1252" if name in ("ascii", "iso8859-1") else name


def _from_html(html: str, line_of: "Callable[[Tag], int | None]") -> Document:
    from bs4 import BeautifulSoup, UnusualUsageWarning

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(html, "html.parser")
    if "\0" in page.get_text():
        raise ValueError("it is not text")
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

    _check_size(path, MAX_UNPACKED)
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


def _check_size(path: Path, most: int) -> None:
    if path.stat().st_size > most:
        raise ScratchnetError(f"{path} has over {most:,} bytes, too many. {_SPLIT_IT}")


READERS = {
    ".txt": _text,
    ".md": _markdown,
    ".markdown": _markdown,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _word,
}


def missing_libraries() -> list[str]:
    """The kinds of document that need the extra, where that is not installed."""
    return [kind for kind, library in _EXTRA.items() if not importlib.util.find_spec(library)]


def reader_versions() -> dict[str, str]:
    """Of the installed libraries that decide which passages a document gives."""
    names = ("beautifulsoup4", "chardet", "markdown-it-py", "pypdf", "python-docx", "sentencex")
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def read_document(file: Path, encoding: str = "") -> Document:
    """A file of any other kind is read as plain text."""
    if file.suffix.lower() in missing_libraries():
        raise ScratchnetError(f'{file} needs an extra. In a clone: pip install ".[documents]"')
    try:
        return READERS.get(file.suffix.lower(), _text)(file, encoding)
    except ScratchnetError:
        raise
    except Exception as error:  # each library has errors of its own
        raise ScratchnetError(f"{file} can't be read ({error}).") from None


def read_documents(
    folder: Path, files: Sequence[Path], language: str, encoding: str
) -> Iterator[tuple[str, str, Source]]:
    """A passage's id is its file's name and its number there, so no other file changes it."""
    skipped = 0
    log.info(
        "Reading %d documents, which are the files that end in %s", len(files), " ".join(READERS)
    )
    for file in files:
        try:
            yield from _passages(file, folder, language, encoding)
        except ScratchnetError as error:
            warn(f"A document is skipped. {error}")
            skipped += 1
    if skipped:
        warn(f"{skipped:,} of the {len(files):,} documents could not be read.")


def _passages(
    file: Path, folder: Path, language: str, encoding: str
) -> list[tuple[str, str, Source]]:
    document = read_document(file, encoding)
    name = spelled_out(file.relative_to(folder).as_posix())
    title = " ".join(document.title.split())
    passages: list[tuple[str, str, Source]] = []
    for text, line, page in document.paragraphs:
        for lines_before, sentence in sentences_of(text, language):
            source = Source(name, title, line and line + lines_before, page)
            id = f"{name.replace('%', '%25').replace(' ', '%20')}#{len(passages) + 1}"
            passages.append((id, as_text(sentence, file, id, "sentence"), source))
    if not passages:
        raise ScratchnetError(f"{file} has no text.")
    return passages
