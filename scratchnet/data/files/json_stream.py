"""Read JSON and JSON Lines one entry at a time, so that a corpus never sits in memory."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from scratchnet.data.files.reading import (
    MAX_NESTING,
    MAX_RECORD,
    read_blocks,
    read_lines,
    too_large,
)
from scratchnet.messages import ScratchnetError

Entry = tuple[str | None, Any]  # an array's entries have no key
_SMALL = MAX_RECORD  # characters; a larger file is streamed
_TRAILING_COMMA = re.compile(r",(?=\s*[\]}]\s*$)")
_IN_AN_ESCAPE = "\\u0123456789abcdefABCDEF"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class _Refused(ValueError):
    """Valid JSON that would lose data or exhaust the stack."""


class _Fields(dict[str, Any]):
    """A JSON object that keeps its entries in order, and so notices a repeated key."""

    def __init__(self, entries: Iterable[tuple[str, Any]] = ()) -> None:
        self.entries = list(entries)
        super().__init__(self.entries)

    def __setitem__(self, key: str, value: Any) -> None:
        self.entries.append((key, value))
        super().__setitem__(key, value)


_DECODER = json.JSONDecoder(object_pairs_hook=_Fields, strict=False)
_TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep, which is the limit"


def read_json_lines(path: Path, encoding: str = "") -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line := line.strip().lstrip("\ufeff"):  # joined files keep their byte-order marks
            try:
                yield number, _checked(_DECODER.decode(line))
            except (ValueError, RecursionError) as error:
                raise _invalid(f"{path}, line {number}", error) from None


def read_json_entries(path: Path, encoding: str = "") -> Iterator[Entry]:
    """The key and value of each entry of the top-level object or array."""
    blocks, start, size = read_blocks(path, encoding), [], 0
    while size <= _SMALL and (block := next(blocks, "")):
        start.append(block)
        size += len(block)
    if size <= _SMALL:
        entries = _whole(path, "".join(start))
    else:
        is_array = start[0].lstrip().startswith("[")
        entries = _streamed(path, itertools.chain(start, blocks), is_array)
    for number, (key, value) in enumerate(entries, 1):
        try:
            yield key, value if type(value) is str else _checked(value)
        except _Refused as error:
            raise _invalid(f"{path}, {key or f'item {number}'}", error) from None


def _whole(path: Path, text: str) -> Iterator[Entry]:
    """Parse a small file with `json`, which unlike ijson names lines and accepts pandas' NaN."""
    try:
        value = _DECODER.decode(_TRAILING_COMMA.sub("", text))
    except json.JSONDecodeError as error:
        raise _invalid(f"{path}, line {error.lineno}", error) from None
    except (ValueError, RecursionError) as error:
        raise _invalid(str(path), error) from None
    if isinstance(value, _Fields):
        return iter(value.entries)
    if isinstance(value, list):
        return ((None, item) for item in value)
    raise ScratchnetError(f"{path} holds one bare value. Give a JSON object or array.")


def _streamed(path: Path, blocks: Iterable[str], is_array: bool) -> Iterator[Entry]:
    import ijson

    found, count, since_entry = ijson.sendable_list(), 0, 0
    parse = ijson.items_coro if is_array else ijson.kvitems_coro
    parser = parse(found, "item" if is_array else "", map_type=_Fields)
    try:
        for block in _without_lone_surrogates(blocks):
            parser.send(block.encode())
            since_entry = 0 if found else since_entry + len(block)
            if since_entry > MAX_RECORD:
                raise too_large(f"{path}, item {count + 1}")
            count += len(found)
            yield from ((None, item) for item in found) if is_array else found
            found.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        raise _invalid(f"{path}, item {count + len(found) + 1}", error) from None


def _without_lone_surrogates(blocks: Iterable[str]) -> Iterator[str]:
    """Replace each escaped lone surrogate by U+FFFD, as `as_text` does. ijson would garble it."""
    rest = ""
    for block in blocks:
        block = rest + block
        end = len(block.rstrip(_IN_AN_ESCAPE)) if len(rest) < MAX_RECORD else len(block)
        block, rest = block[:end], block[end:]
        if _SURROGATE.search(block):
            block = _ESCAPE.sub(lambda escape: escape[1] or "\ufffd", block)
        if block:
            yield block
    if rest:
        yield rest


def _checked(value: Any, depth: int = 1) -> Any:
    """The value as plain dicts and lists, if it repeats no key and is within the limit."""
    if isinstance(value, Decimal):  # with `use_float`, ijson would refuse long integers
        return float(value)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_NESTING:
        raise _Refused(_TOO_DEEP)
    if isinstance(value, list):
        return [item if type(item) is str else _checked(item, depth + 1) for item in value]
    assert isinstance(value, _Fields)
    if len(value) < len(value.entries):
        [(twice, _)] = Counter(key for key, _ in value.entries).most_common(1)
        raise _Refused(f"the key {twice!r} appears twice. Remove one")
    return {
        k: item if type(item) is str else _checked(item, depth + 1) for k, item in value.entries
    }


def _invalid(place: str, error: Exception) -> ScratchnetError:
    if isinstance(error, RecursionError):
        return ScratchnetError(f"{place}: {_TOO_DEEP}.")
    if isinstance(error, _Refused):
        return ScratchnetError(f"{place}: {error}.")
    cause = getattr(error, "msg", str(error)).splitlines()[0].removesuffix(" at")
    if cause == "Extra data":
        return ScratchnetError(f"{place}: text follows the end of the JSON. Remove it.")
    return ScratchnetError(
        f"{place}: the JSON is cut off or invalid ({cause}). Mend it, or copy the file again."
    )
