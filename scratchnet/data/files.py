"""Open a file as text, however it was compressed or encoded, within stated limits."""

import bz2
import codecs
import contextlib
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from scratchnet.errors import ScratchnetError, warn

MAX_TEXT = 1_000_000  # characters in one passage or claim
MAX_RECORD = 16_000_000  # characters in one line, row or JSON entry
MAX_NESTING = 64
# Text packs about fivefold, so a file that passes both of these is not text that anyone wrote.
MAX_UNPACKED, MAX_RATIO = 128 * 2**20, 100

COMPRESSED = (".gz", ".xz", ".bz2")
_BLOCK = 2**20
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh91AY": bz2.open,
}
_EXPORT = "Save it as CSV (UTF-8) and give that file."
_NOT_DATA = {
    b"PK\x03\x04": f"a spreadsheet or a zip archive. {_EXPORT} Unpack an archive first.",
    b"\xd0\xcf\x11\xe0": f"an Excel 97 spreadsheet. {_EXPORT}",
    b"PAR1": "a Parquet file. Export it as CSV or JSONL.",
    b"%PDF": "a PDF. Give a text file.",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
    b"<!doctype html": "a web page, not the data. Download the raw file.",
    b"<html": "a web page, not the data. Download the raw file.",
}
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Python's `surrogateescape` marks each byte that is not UTF-8; this table reads those bytes.
_WINDOWS_1252 = {
    0xDC00 + b: bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(128, 256)
}


def suffix(path: Path) -> str:
    """The extension that names the format: `.json` for `evidence.json.xz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def require_file(path: Path) -> None:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ScratchnetError(f"{path} {problem}. Give the path of a file.")


def read_blocks(path: Path) -> Iterator[str]:
    """The file's text in blocks, with every line ending turned into `\\n`."""
    decoder, carry, warned = None, "", False
    for raw in _unpacked(path):
        decoder = decoder or codecs.getincrementaldecoder(_encoding(path, raw))("surrogateescape")
        try:
            block = carry + decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            raise ScratchnetError(f"{path} is cut off or damaged ({error}).") from None
        if "\0" in block:
            raise ScratchnetError(f"{path} holds binary data. Give a JSON, CSV or text file.")
        if not is_unicode(block):
            block = block.translate(_WINDOWS_1252)
            if not warned:
                warn(f"{path} is not UTF-8, so it is read as Windows-1252.")
            warned = True
        block, carry = (block[:-1], "\r") if raw and block.endswith("\r") else (block, "")
        yield block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block


def read_lines(path: Path) -> Iterator[str]:
    """The file's lines, each with its `\\n`."""
    rest, count = "", 0
    for block in read_blocks(path):
        *lines, rest = (rest + block).split("\n")
        count += len(lines)
        yield from (line + "\n" for line in lines)
        if len(rest) > MAX_RECORD:
            raise too_large(f"{path}, line {count + 1}")
    if rest:
        yield rest + "\n"


def read_text(path: Path, remedy: str) -> str:
    text = ""
    for block in read_blocks(path):
        if len(text := text + block) > MAX_TEXT:
            raise ScratchnetError(f"{path} has over {MAX_TEXT:,} characters, too many. {remedy}")
    return text


def read_start(path: Path) -> str:
    """Enough of the file's start to recognise its format."""
    with contextlib.closing(read_blocks(path)) as blocks:  # type: ignore[type-var]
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


def _unpacked(path: Path) -> Iterator[bytes]:
    """The file's bytes in blocks, and an empty block at the end."""
    require_file(path)
    with path.open("rb") as file:
        magic = file.read(8)
        file.seek(0)
        if magic.startswith(b"BZh"):  # its fourth byte is the compression level
            magic = b"BZh9" + magic[4:]
        opener = next((o for start, o in _OPENERS.items() if magic.startswith(start)), None)
        stream, size = opener(file) if opener else file, 0
        try:
            while raw := stream.read(_BLOCK):
                size += len(raw)
                if size > max(MAX_UNPACKED, MAX_RATIO * file.tell()):
                    raise ScratchnetError(
                        f"{path} unpacks to over {MAX_RATIO} times its size, which is the limit. "
                        "If it really is data, unpack it yourself."
                    )
                yield raw
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ScratchnetError(
                f"{path} is cut off or damaged ({error}). Copy it again."
            ) from None
    yield b""


def _encoding(path: Path, start: bytes) -> str:
    head = start.lstrip()[:32]
    for magic, what in _NOT_DATA.items():
        if head.startswith(magic) or (magic.islower() and head.lower().startswith(magic)):
            raise ScratchnetError(f"{path} is {what}")
    for bom, encoding in _BOMS.items():
        if start.startswith(bom):
            return encoding
    even, odd = start[0:200:2].count(0), start[1:200:2].count(0)
    if abs(even - odd) > len(start[:200]) / 4:  # UTF-16 without a mark: every other byte is zero
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8-sig"
