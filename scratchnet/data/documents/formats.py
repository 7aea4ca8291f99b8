"""Which reader reads which file. Each is imported only when a file needs it."""

import importlib
import importlib.util
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from scratchnet.data.documents.blocks import Document
from scratchnet.data.files.reading import MAX_RECORD, MAX_UNPACKED
from scratchnet.messages import ScratchnetError


class Format(NamedTuple):
    module: str  # of this package, with a function `read_MODULE`
    most_bytes: int = MAX_UNPACKED
    extra: str = ""  # the library that it needs from the extra


FORMATS = {
    ".txt": Format("plain"),
    ".md": Format("markdown"),
    ".markdown": Format("markdown"),
    ".html": Format("html", MAX_RECORD),
    ".htm": Format("html", MAX_RECORD),
    ".pdf": Format("pdf", extra="pdfminer"),
    ".docx": Format("word", extra="mammoth"),
}
_LIBRARIES = "chardet mammoth markdown-it-py pdfminer.six selectolax sentencex simplemma"


def reader_versions() -> dict[str, str]:
    """Of the installed libraries that decide which passages a document gives."""
    names = _LIBRARIES.split()
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def read_document(file: Path, encoding: str, language: str) -> Document:
    """A file of any other kind is read as plain text."""
    module, most_bytes, extra = FORMATS.get(file.suffix.lower(), FORMATS[".txt"])
    if extra and not importlib.util.find_spec(extra):
        raise ScratchnetError(f'{file} needs an extra. In a clone: pip install ".[documents]"')
    read = getattr(importlib.import_module(f"{__package__}.{module}"), f"read_{module}")
    try:
        if file.stat().st_size > most_bytes:
            raise ScratchnetError(f"{file} has over {most_bytes:,} bytes, too many. Split it.")
        document: Document = read(file, encoding, language)
    except ScratchnetError:
        raise
    except Exception as error:  # each library has errors of its own
        cause = str(error) or type(error).__name__
        raise ScratchnetError(f"{file} can't be read ({cause}).") from None
    return document
