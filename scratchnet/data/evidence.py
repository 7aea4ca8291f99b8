"""The evidence field of a claim, in each shape that data sets give it."""

import ast
import contextlib
import hashlib
import itertools
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from scratchnet.data import labels
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.records import Source
from scratchnet.data.hooks import hooks
from scratchnet.data.records import Passage, Rationale
from scratchnet.messages import ScratchnetError

_ID_LIKE = re.compile(r"[\w.:-]+", re.ASCII)
_SENTENCE = re.compile(r"(?:\s\S+){8}|\s\S*[.!?][\"')]?$|。")  # it is long, or it ends as one
_POINTER = re.compile(r"https?://\S+|\S+:\d+")  # an address, or a page and its line
_STARTS_A_VALUE = re.compile(r"""\s*(\[\s*(["'\d[{]|\]\s*$)|\{\s*(["']|\}\s*$))""")
_STARTS_RECORDS = re.compile(r"""\s*\[\s*\{\s*["']\w+["']\s*:""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Gold(NamedTuple):
    ids: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()  # every text in the row, gold or not
    label: str = ""  # the claim's, where the format implies it or numbers it
    stances: tuple[str, ...] = ()  # of the passages, where each has a label
    rationales: tuple[Rationale, ...] = ()


def holds_ids(rows: Sequence[dict[str, Any]], corpus: Iterable[tuple[str, str]] = ()) -> bool:
    """Whether a file's evidence is ids or texts. `evidences` is ids, unless it is plainly prose.

    Where its looks leave that open, the ids of the `corpus` beside it decide.
    """
    values = [item for row in rows for item in _as_list(_value(row)) if item]
    items = list(map(str, values))
    pieces = [piece.strip() for item in items for piece in re.split(r"[;,]", item)]
    if not any("evidence" in row for row in rows):
        if not any(len(p.split()) > 3 and not re.search(r":\d+$", p) for p in pieces):
            return True
    elif all(map(_POINTER.fullmatch, items)) or _look_like_ids(pieces):
        return True
    if not corpus or is_nested(values) or _are_most(map(_SENTENCE.search, items), len(items)):
        return False  # without reading the corpus, which may be large
    wanted = set(pieces)
    return _are_most((id in wanted for id, _ in corpus), len(wanted))


def _look_like_ids(pieces: Sequence[str]) -> bool:
    """Random ids lack a digit now and then, but words lack one nearly always."""
    has_digit = (any(map(str.isdecimal, piece)) for piece in pieces)
    return all(map(_ID_LIKE.fullmatch, pieces)) and _are_most(has_digit, len(pieces))


def _are_most(answers: Iterable[Any], total: int) -> bool:
    return 2 * sum(map(bool, answers)) > total


def table_texts(rows: Any, header: Any, caption: Any, path: Source, place: str) -> list[str] | None:
    """A passage for each row of a table, with its caption and its columns' names, so that it can
    be read alone. None if the value is no table."""
    if not (isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows)):
        return None
    if any(map(is_nested, rows)):
        return None

    def cells(row: Any) -> list[str]:
        return [as_text(cell, path, place, "table's cell") for cell in _as_list(row)]

    names, title, texts = cells(header), as_text(caption, path, place, "caption"), []
    for row in rows:
        named = itertools.zip_longest(names, cells(row), fillvalue="")
        if text := " | ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell):
            texts.append(f"{title}\n{text}".strip())
    return texts


def _value(row: dict[str, Any]) -> Any:
    return parsed_cell(row.get("evidence", row.get("evidence_ids")))


def read_gold(row: dict[str, Any], label: str, path: Source, place: str, *, ids: bool) -> Gold:
    value = _value(row)
    if is_nested(value):
        return _in_a_format(value, label, path, place)
    if isinstance(value, str) and _STARTS_RECORDS.match(value):  # as text, they might hold labels
        raise ScratchnetError(
            f"{path}, {place}: the evidence looks like a list of records, but is not valid. "
            "Save the table as JSON Lines or Parquet."
        )
    if ids:
        return Gold(tuple(dict.fromkeys(read_ids(value, path, place))))
    return gold_texts([as_text(item, path, place, "evidence") for item in _as_list(value)])


def is_nested(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict)


def _in_a_format(value: Any, label: str, path: Source, place: str) -> Gold:
    problem = f"it is {json.dumps(value, default=str):.60}"
    try:
        for read in hooks("nested_evidence"):
            if (gold := read(value, label, path, place)) is not None:
                return gold  # type: ignore[no-any-return]
    except KeyError as error:
        problem = f"it has no {error}"
    except (TypeError, AttributeError):
        pass
    raise ScratchnetError(
        f"{path}, {place}: the evidence is neither texts nor ids, nor in a format that "
        f"docs/data.md lists: {problem}. Give a list of texts, or of ids with a corpus."
    )


def known_stance(label: str, path: Source, place: str) -> str:
    if (stance := labels.identity(label)) not in labels.LABELS:
        raise ScratchnetError(f"{path}, {place}: a passage has the unknown label {label}.")
    return stance


def gold_texts(texts: list[str]) -> Gold:
    passages = {_name_of(text): text for text in texts if text}
    return Gold(tuple(passages), tuple(map(Passage._make, passages.items())))


def _name_of(text: str) -> str:
    """An id from the text, so that it means the same in every file, however that was typed."""
    plain = " ".join(unicodedata.normalize("NFKC", text).translate(_STRAIGHT).split())
    return f"passage-{hashlib.sha256(plain.encode()).hexdigest()[:16]}"


def read_ids(value: Any, path: Source, place: str) -> list[str]:
    """Passage ids from a list, or from a cell that separates them with `;` or `,`."""
    items = _as_list(value)
    if isinstance(value, str) and items == [value]:
        items = re.split(r"[;,]", value)
    return [id for item in items if (id := as_id(item, path, place))]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parsed_cell(value: Any) -> Any:
    """A cell may hold a list or an object: as JSON, or as pandas or NumPy prints it."""
    if not (isinstance(value, str) and _STARTS_A_VALUE.match(value)):
        return value
    text = value.strip()
    if re.fullmatch(rf"\[(?:(?:{_QUOTED})\s*)+\]", text):  # NumPy writes no commas
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    for parse in (json.loads, ast.literal_eval):
        failures = contextlib.suppress(
            ValueError, SyntaxError, MemoryError, RecursionError, TypeError
        )
        with failures, warnings.catch_warnings(action="ignore"):
            if isinstance(parsed := parse(text), list | dict):
                return parsed
    return value
