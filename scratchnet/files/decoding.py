"""Turn a file's bytes into text, and refuse a reading that only the user could confirm."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from scratchnet.messages import ScratchnetError, spelled_out, warn

SAMPLE = 2**24  # bytes that the encoding is judged by
_SURE = 0.2  # chardet's own threshold. One accented name in English text gets under 0.1
_EXCEL = "cp1252"
_REMEDY = (
    "name its encoding with --data.encoding: cp1252 for Western European languages, cp1250 for "
    "Central European ones, cp1254 for Turkish, or utf-8 to find a stray byte. Or save it as UTF-8."
)
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_TAIL = re.escape(bytes(range(0x80, 0xC0)).decode(_EXCEL, "ignore"))  # UTF-8's later bytes
# Windows-1252 reads almost any bytes, but other code pages' letters then stand where no Western
# European language has them.
_NOT_WESTERN = re.compile(
    rf"""(?=[^\0-\x7f]) (?:
      [Â-ÈÊ-ÖØ-Þ][{_TAIL}] | [à-èê-ð](?!\xa0)[{_TAIL}]{{2}}  # UTF-8: BeyoncÃ©
    | [ðþýÐÞÝ]  # Turkish: Erdoðan
    | [³¹¥¯¼¾][a-zà-ÿ] | (?<=[a-z]{{3}})[³¹¿] | (?<=[a-z])[¿£º][a-z] | £[a-zó]{{3}}  # Wa³êsa
    | (?<=[A-Z])[³¹¿£¥][A-Z] | ñ(?![aeiouáéíóú]) | [œŒ](?![uibd]) | ê(?:[bdgkz]|c[^h]|s[a-z])
    | [èÈ][aeiouá] | ø[áí] | õ(?!e) | [ìù][a-z] | (?<=i)æ | (?<=e)ò  # Czech and others: Dvoøák
    | [À-ÖØ-öø-ÿ]{{4}} | (?<=[a-z])[À-ÖØ-ÞŽ] | Ÿ  # other scripts, and old Macs
    )""",
    re.VERBOSE,
)


class EncodingError(ScratchnetError):
    """Only the user can say how a file is to be read. `guess` is chardet's, however unsure."""

    def __init__(self, message: str, guess: str = "") -> None:
        super().__init__(message)
        self.guess = guess


def codec_name(encoding: str) -> str | None:
    """Python's name for a text encoding, if it knows it."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(encoding).name


def decoded(start: bytes, blocks: Iterable[bytes], path: Path, named: str = "") -> Iterator[str]:
    """The text of each block of bytes, with every line ending turned into `\\n`.

    Args:
        start: The file's first bytes, which the encoding is judged by.
        blocks: The whole file, from its first byte.
        named: The user's encoding. It leaves alone a file that is plainly Unicode, since one
            setting serves all of a command's files, and those that scratchnet wrote too.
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
    encoding = guess if found["confidence"] >= _SURE else _EXCEL
    return _checked(_as(encoding, blocks, path, guess), encoding, path, guess)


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


def _checked(blocks: Iterable[str], encoding: str, path: Path, guess: str) -> Iterator[str]:
    """Pass on text in a code page that nobody named, unless a word of it looks misread."""
    line, is_said = 1, False
    for text in blocks:
        if encoding == _EXCEL and (odd := _NOT_WESTERN.search(text)):
            line += text.count("\n", 0, odd.start())
            raise EncodingError(
                f'{path}, line {line}: the file is not UTF-8, and as {encoding} it has "'
                f'{_word_at(text, odd.start())}". Only you can tell what it is, so {_REMEDY}',
                guess,
            )
        if not is_said and (letter := _NOT_ASCII.search(text)):
            is_said = True
            warn(
                f'{path} is not UTF-8, and is read as {encoding}, with words such as "'
                f'{_word_at(text, letter.start())}". If that is wrong, give --data.encoding.'
            )
        line += text.count("\n")
        yield text


def _word_at(text: str, position: int) -> str:
    before, after = text[max(position - 30, 0) : position], text[position : position + 30]
    gap = re.compile(r'[ \t\r\n,;"]')
    return spelled_out(gap.split(before)[-1] + gap.split(after)[0])
