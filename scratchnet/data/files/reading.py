"""Open a file as text, however it was compressed, within stated limits."""

import contextlib
import itertools
import zipfile
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, Literal

from scratchnet.data.files.decoding import SAMPLE, decoded
from scratchnet.messages import ScratchnetError

MAX_TEXT = 1_000_000  # characters in one passage or claim
MAX_RECORD = 16_000_000  # characters in one line, row or JSON entry
MAX_NESTING = 64
# Text compresses about fivefold, so a file over both of these limits is a decompression bomb.
MAX_UNPACKED, MAX_RATIO = 128 * 2**20, 100

COMPRESSED = (".gz", ".xz", ".bz2")
# It decodes any bytes and leaves ASCII as it is, which is enough to recognise a format.
ANY_BYTES = "latin-1"
_BLOCK = 2**20
_EXPORT = "Save it as CSV (UTF-8) and give that file."
_NOT_DATA = {
    b"PK\x03\x04": f"a spreadsheet or a zip archive. {_EXPORT} Unpack an archive first.",
    b"\xd0\xcf\x11\xe0": f"an Excel 97 spreadsheet. {_EXPORT}",
    b"PAR1": "a Parquet file, which is read only as a table, and only unpacked.",
    b"%PDF": "a PDF. Give a text file.",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
    b"<!doctype html": "a web page, not the data. Download the raw file.",
    b"<html": "a web page, not the data. Download the raw file.",
}

# The files that the running command reads, which it must never write over.
_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


@contextlib.contextmanager
def noting_inputs() -> Iterator[None]:
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(path: Path) -> None:
    if (noted := _inputs.get()) is not None:
        noted.add(path.resolve())


def noted_inputs() -> list[Path]:
    return sorted(_inputs.get() or ())


def suffix(path: Path) -> str:
    """The extension that names the format: `.json` for `evidence.json.xz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def require_file(path: Path) -> None:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ScratchnetError(f"{path} {problem}. Give the path of a file.")
    note_input(path)


def read_blocks(path: Path, encoding: str = "") -> Iterator[str]:
    """The file's text in blocks, with every line ending turned into `\\n`."""
    with _unpacked(path) as stream:
        start, size = _read(stream, SAMPLE, path), 0
        _check_is_data(start, path)
        first = (start[at : at + _BLOCK] for at in range(0, len(start), _BLOCK))
        blocks = itertools.chain(first, iter(lambda: _read(stream, _BLOCK, path), b""))
        for block in decoded(start, blocks, path, encoding):
            if "\0" in block:
                raise ScratchnetError(f"{path} holds binary data. Give a JSON, CSV or text file.")
            size += len(block)
            check_unpacked_size(path, size)
            yield block


def check_unpacked_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED and size > MAX_RATIO * path.stat().st_size:
        raise ScratchnetError(
            f"{path} unpacks to over {MAX_RATIO} times its size, which is the limit. "
            "If it really is data, unpack it yourself, or save it as plain CSV or JSON Lines."
        )


def binary_format(path: Path) -> Literal["parquet", "sheet"] | None:
    """The format of a table that is not text. A zip archive past the size limit is refused."""
    require_file(path)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
            return "sheet" if "xl/workbook.xml" in archive.namelist() else None
    return "parquet" if magic == b"PAR1" else None


def read_lines(path: Path, encoding: str = "") -> Iterator[str]:
    """The file's lines, each with its `\\n`."""
    rest, count = "", 0
    for block in read_blocks(path, encoding):
        *lines, rest = (rest + block).split("\n")
        count += len(lines)
        yield from (line + "\n" for line in lines)
        if len(rest) > MAX_RECORD:
            raise too_large(f"{path}, line {count + 1}")
    if rest:
        yield rest + "\n"


def read_text(path: Path, remedy: str, most: int = MAX_TEXT, encoding: str = "") -> str:
    text = ""
    for block in read_blocks(path, encoding):
        if len(text := text + block) > most:
            raise ScratchnetError(f"{path} has over {most:,} characters, too many. {remedy}")
    return text


def read_start(path: Path) -> str:
    """Enough of the file's start to recognise its format."""
    with contextlib.closing(read_blocks(path, ANY_BYTES)) as blocks:  # type: ignore[type-var]
        return next(blocks, "")


def too_large(place: str) -> ScratchnetError:
    return ScratchnetError(
        f"{place}: one record is over the limit of {MAX_RECORD:,} characters. "
        "Look for an unclosed quote, or split the record."
    )


def is_unicode(text: str) -> bool:
    """False for text with a lone surrogate, which can't be stored or printed."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


@contextlib.contextmanager
def _unpacked(path: Path) -> Iterator[BinaryIO]:
    from xopen import xopen

    require_file(path)
    with path.open("rb") as file:
        file.raw.name = ""  # type: ignore[attr-defined]  # xopen then goes by the content alone
        with xopen(file, "rb", threads=0) as stream:
            yield stream


def _read(stream: BinaryIO, size: int, path: Path) -> bytes:
    try:
        return stream.read(size)
    except Exception as error:  # each unpacker has errors of its own
        raise ScratchnetError(f"{path} is cut off or damaged ({error}). Copy it again.") from None


def _check_is_data(start: bytes, path: Path) -> None:
    head = start[:1024].lstrip()
    for magic, what in _NOT_DATA.items():
        if head.startswith(magic) or head.lower().startswith(magic):
            raise ScratchnetError(f"{path} is {what}")
