"""Turn a file's bytes into text, in the encoding that the user names or that chardet finds."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from scratchnet.config.data import codec_name
from scratchnet.messages import ScratchnetError, some, spelled_out, warn

SAMPLE = 2**24  # bytes that the encoding is judged by
_SURE = 0.2  # chardet's own threshold. One accented name in English text gets under 0.1
_REMEDY = (
    "name its encoding with --data.encoding: cp1252 for Western European languages, cp1250 for "
    "Central European ones, cp1254 for Turkish, or utf-8 to find a stray byte. Or save it as UTF-8."
)
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


class EncodingError(ScratchnetError):
    """A file is not in the encoding that it mostly has. `guess` is one that reads all of it."""

    def __init__(self, message: str, guess: str = "") -> None:
        super().__init__(message)
        self.guess = guess


def decoded(start: bytes, blocks: Iterable[bytes], path: Path, named: str = "") -> Iterator[str]:
    """The text of each block of bytes, with every line ending turned into `\\n`.

    Args:
        start: The file's first bytes, which the encoding is judged by.
        blocks: The whole file, from its first byte.
        named: The user's encoding. It is ignored for a file that is plainly Unicode, because one
            setting applies to all of a command's files, including those that scratchnet wrote.
    """
    import chardet

    era = chardet.EncodingEra.MODERN_WEB  # without DOS's and mainframes' code pages
    found = chardet.detect(start, encoding_era=era, max_bytes=SAMPLE, compat_names=False)
    guess, named = found["encoding"] or "ascii", named and (codec_name(named) or named)
    if guess.startswith("utf"):
        return _as(guess, blocks, path)
    if guess == "ascii" and (not named or named.startswith("utf")):
        return _as("utf-8", blocks, path)
    if named:
        return _as(named, blocks, path)
    # chardet takes UTF-8 with one stray byte for a code page, which would garble all the rest.
    as_utf_8 = start.decode(errors="replace")
    if len(_NOT_ASCII.findall(as_utf_8)) >= 2 * as_utf_8.count("\ufffd"):
        return _as("utf-8", blocks, path, guess)
    guess = guess if found["confidence"] >= _SURE else "cp1252"  # which Excel writes
    text = start.decode(guess, "replace")
    words = (_word_at(text, at.start()) for at in itertools.islice(_NOT_ASCII.finditer(text), 20))
    shown = some(list(dict.fromkeys(words))[:3])
    warn(f"{path} is not UTF-8, and is read as {guess}: {shown}. If that is wrong, {_REMEDY}")
    return _as(guess, blocks, path)


def _as(encoding: str, blocks: Iterable[bytes], path: Path, guess: str = "") -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for block in itertools.chain(blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            after = error.object[error.start : error.start + 80].decode(
                encoding, "backslashreplace"
            )
            line += before.count("\n")
            raise EncodingError(
                f'{path}, line {line}: "{_word_at(before + after, len(before))}" is not '
                f"{encoding}, or the file is cut off or damaged. Correct that, or {_REMEDY}",
                guess,
            ) from None
        except UnicodeError as error:  # UTF-16 without a byte-order mark
            raise EncodingError(f"{path} is not {encoding} ({error}). So {_REMEDY}") from None
        line += text.count("\n")
        if text:
            yield text


def _word_at(text: str, position: int) -> str:
    before, after = text[max(position - 30, 0) : position], text[position : position + 30]
    gap = re.compile(r'[ \t\r\n,;"]')
    return spelled_out(gap.split(before)[-1] + gap.split(after)[0])
