"""Documents as passages: each sentence or table row is one, and knows its place and headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from scratchnet.data.documents.blocks import FORMULAS, UNREADABLE, Block, Document, one_line
from scratchnet.data.documents.formats import FORMATS, read_document
from scratchnet.data.files.cells import as_text
from scratchnet.data.records import Source
from scratchnet.data.sentences import sentences_of
from scratchnet.messages import ScratchnetError, some, spelled_out, warn
from scratchnet.progress import log

_LOSSES = (FORMULAS, UNREADABLE, "pages without text")
_BARE_HEADINGS = "headings without any text under them"
# People would expect these to be read, unlike a page's pictures and style sheets.
_UNREAD_DOCUMENTS = ".doc .docm .odt .rtf .pages .ppt .pptx .odp .epub .rst .tex .xhtml .mhtml .eml"
_RAISED = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079\u207b"
_POWER = re.compile(rf"(?<=[0-9])[{_RAISED}]+")  # the tokenizer would read 10 to the 6th as 106
_LOWERED = str.maketrans(_RAISED, "0123456789-")


def read_documents(
    folder: Path, files: Sequence[Path], unread: Sequence[Path], language: str, encoding: str
) -> Iterator[tuple[str, str, Source]]:
    """A passage's id is its file's name and its number there, so no other file changes it.

    Args:
        unread: The folder's other files and its links to folders, which are only named.
    """
    log.info("Reading %d documents, which end in %s", len(files), " ".join(FORMATS))
    left_out: dict[str, Counter[str]] = defaultdict(Counter)  # by kind, and then by file
    skipped = 0
    for file in files:
        name = _name(file, folder)
        try:
            document = read_document(file, encoding, language)
            passages = list(_passages(document, file, name, language))
            if not passages:
                kinds = some(list(+document.left_out))
                raise ScratchnetError(f"{file} has no text{kinds and f', but only {kinds}'}.")
        except ScratchnetError as error:
            warn(f"A document is skipped. {error}")
            skipped += 1
            continue
        yield from passages
        for kind, count in (+document.left_out).items():
            left_out[kind][name] = count
    if skipped:
        warn(f"{skipped:,} of the {len(files):,} documents could not be read.")
    for kind, by_file in left_out.items():
        places = some([f"{name} ({count:,})" for name, count in by_file.most_common()])
        say = warn if kind in _LOSSES else log.info
        say(f"Left out: {kind} in {places}; {by_file.total():,} in all.")
    _name_unread(folder, unread)


def _name_unread(folder: Path, unread: Sequence[Path]) -> None:
    links = [_name(path, folder) for path in unread if path.is_dir()]
    documents = [_name(p, folder) for p in unread if p.suffix.lower() in _UNREAD_DOCUMENTS.split()]
    others = sorted({_name(path, folder) for path in unread} - {*links, *documents})
    if links:
        warn(f"Left out: {_counted('linked folders', links)} Copy them into the folder.")
    if documents:
        remedy = "Save them as .docx, .pdf or .html."
        warn(f"Left out: {_counted('documents of other kinds', documents)} {remedy}")
    if others:
        log.info("Left out: %s", _counted("files that are no documents", others))


def _counted(kind: str, names: Sequence[str]) -> str:
    return f"{kind} ({some(names)}); {len(names):,} in all."


def _name(path: Path, folder: Path) -> str:
    return spelled_out(path.relative_to(folder).as_posix())


def _passages(
    document: Document, file: Path, name: str, language: str
) -> Iterator[tuple[str, str, Source]]:
    """A heading is no passage, but takes a number: so a line that becomes one moves no other id."""
    titles = (block.text for block in document.blocks if block.level == 1)
    title = one_line(document.title or next(titles, ""))[:200]
    prefix, number = name.replace("%", "%25").replace(" ", "%20"), 0
    above: list[Block] = []
    unused = 0  # how many of the last headings have no passage yet
    for block in document.blocks:
        if block.kind == "heading":
            kept = [heading for heading in above if heading.level < block.level]
            ended = min(len(above) - len(kept), unused)
            document.left_out[_BARE_HEADINGS] += ended
            above, unused = [*kept, block], unused - ended + 1
        heading = " > ".join(map(one_line, [*(one.text for one in above), *block.context]))
        for breaks, text in _pieces(block, language):
            number += 1
            if block.kind in ("paragraph", "row"):
                line, page = block.line and block.line + breaks, block.page and block.page + breaks
                text = _POWER.sub(lambda power: f"^{power[0].translate(_LOWERED)}", text)
                id, unused = f"{prefix}#{number}", 0
                yield (
                    id,
                    as_text(text, file, id, "sentence"),
                    Source(name, title, line, page, heading),
                )
    document.left_out[_BARE_HEADINGS] += unused


def _pieces(block: Block, language: str) -> Iterator[tuple[int, str]]:
    if block.kind in ("row", "columns"):
        return iter([(0, block.text)])
    return sentences_of(block.text, language)
