"""Read JSON and JSON Lines one entry at a time, so that a corpus never sits in memory."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scratchnet.data import files
from scratchnet.errors import ScratchnetError

_STRING = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_KEY = re.compile(rf"\s*{_STRING}\s*:\s*")
_SPACE = re.compile(r"\s*")
_AFTER = re.compile(r"\s*([,\]}])")
_NO_ENTRY = object()  # in an empty object or array, or after a trailing comma


class _Refused(ValueError):
    """Valid JSON that would lose data or exhaust the stack."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(a for a, b in itertools.pairwise(keys) if a == b)
        raise _Refused(f"the key {twice!r} appears twice. Remove one")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _decode(text: str, position: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, position)
        if type(value) is str or end - position < files.MAX_NESTING or not _too_deep(value):
            return value, end
    except RecursionError:
        pass
    raise _Refused(f"it is nested more than {files.MAX_NESTING} levels deep, which is the limit")


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(files.MAX_NESTING + 1):
        level = [v.values() if type(v) is dict else v for v in level if type(v) in (dict, list)]
        if not level:
            return False
        level = [child for children in level for child in children]
    return True


def _invalid(path: Path, line: int, error: ValueError) -> ScratchnetError:
    if isinstance(error, json.JSONDecodeError):
        problem = f"the JSON is cut off or invalid ({error.msg.removesuffix(' at')}). Mend it"
        return ScratchnetError(f"{path}, line {line}: {problem}, or copy the file again.")
    return ScratchnetError(f"{path}, line {line}: {error}.")


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank."""
    for number, line in enumerate(files.read_lines(path), 1):
        if line := line.strip().lstrip("\ufeff"):  # joined files keep their byte-order marks
            try:
                value, end = _decode(line, 0)
                if end < len(line):
                    raise json.JSONDecodeError("Extra data", line, end)
            except ValueError as error:
                raise _invalid(path, number, error) from None
            yield number, value


def read_json_entries(path: Path) -> Iterator[tuple[str | None, Any]]:
    """The key and value of each entry of the top-level object; an array's keys are None."""
    blocks = files.read_blocks(path)
    text, position, lines_before, closer = "", 0, 0, ""
    while True:
        try:
            if not closer:
                closer, position = _opening(text)
            key, value, mark, position = _entry(text, position, closer)
        except json.JSONDecodeError as error:
            # Most often the entry only runs on into the next block.
            line = lines_before + error.lineno
            block = next(blocks, None)
            if block is None or (error.pos < len(text) - 2**16 and "Unterminated" not in error.msg):
                raise _invalid(path, line, error) from None
            if len(text) - position > files.MAX_RECORD:
                raise files.too_large(f"{path}, line {line}") from None
            lines_before += text.count("\n", 0, position)
            text, position = text[position:] + block, 0
            continue
        except ValueError as error:
            start = _skip_space(text, position)
            raise _invalid(path, lines_before + text.count("\n", 0, start) + 1, error) from None
        if value is not _NO_ENTRY:
            yield key, value
        if mark == closer:
            break
    if text[position:].strip() or any(block.strip() for block in blocks):
        line = lines_before + text.count("\n", 0, position) + 1
        raise ScratchnetError(f"{path}, line {line}: text follows the end of the JSON. Remove it.")


def _skip_space(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


def _opening(text: str) -> tuple[str, int]:
    start = _skip_space(text, 0)
    if closer := {"{": "}", "[": "]"}.get(text[start : start + 1]):
        return closer, start + 1
    raise json.JSONDecodeError("Expecting '{' or '['", text, start)


def _entry(text: str, position: int, closer: str) -> tuple[str | None, Any, str, int]:
    """One entry and the mark that follows it."""
    key = None
    if closer == "}" and (match := _KEY.match(text, position)):
        key, position = match[1], match.end()
        if "\\" in key:
            key = _DECODER.raw_decode(text, match.start(1) - 1)[0]
    else:
        position = _skip_space(text, position)
        if text.startswith(closer, position):
            return None, _NO_ENTRY, closer, position + 1
        if closer == "}":
            raise json.JSONDecodeError('Expecting "key":', text, position)
    value, end = _decode(text, position)
    if not (after := _AFTER.match(text, end)) or after[1] not in (",", closer):
        raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, end)
    return key, value, after[1], after.end()
