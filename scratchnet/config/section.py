"""Frozen config dataclasses that check their own values, and dotted keys to change them."""

import dataclasses
import functools
import math
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import tomli_w

from scratchnet.messages import ScratchnetError, suggest

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def config_key(
    default: Any,
    doc: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    choices: Sequence[str] = (),
) -> Any:
    """A field with its one-line documentation and its inclusive range. `choices` is for words
    that a `Literal` can't list."""
    about = {"doc": doc, "range": (low, high), "choices": choices}
    return dataclasses.field(default=default, metadata=about)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Section:
    """Base of a config and of its parts. Values may come as text, as from a command line."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _convert(field, getattr(self, field.name), _hints(type(self))[field.name])
            low, high = field.metadata.get("range", (-math.inf, math.inf))
            if isinstance(value, int | float) and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
                raise ScratchnetError(f"{field.name} must be {bounds}, not {value}.")
            object.__setattr__(self, field.name, value)

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose keys are dotted (`"model.kind"`) or nested."""
        changes, known = flatten(changes), self.flat()
        for key in changes:
            if key not in known:
                twins = [name for name in known if name.endswith(f".{key}")]
                hint = f"Did you mean {' or '.join(twins)}?" if twins else suggest(key, known)
                raise ScratchnetError(f"{key} is not a config key. {hint}")
        own = {key: value for key, value in changes.items() if "." not in key}
        for section in dict.fromkeys(key.split(".")[0] for key in changes if "." in key):
            prefix = f"{section}."
            inner = {k.removeprefix(prefix): v for k, v in changes.items() if k.startswith(prefix)}
            try:
                own[section] = getattr(self, section).override(inner)
            except ScratchnetError as error:
                raise ScratchnetError(f"{prefix}{error}") from None
        return dataclasses.replace(self, **own)

    def flat(self) -> dict[str, Any]:
        """Every value by its dotted key."""
        return flatten(dataclasses.asdict(self))

    def to_toml(self) -> str:
        return tomli_w.dumps(dataclasses.asdict(self))


def stored_name(key: str) -> str:
    """The referee's keys were released as `reader.*`, and so they are stored."""
    return re.sub(r"^referee\.", "reader.", key)


def shown_name(key: str) -> str:
    return re.sub(r"^reader\.", "referee.", key)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().replace("-", "_")
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def describe(config: Section, prefix: str = "") -> list[tuple[str, Any, str]]:
    """Key, value and documentation of every key."""
    rows = []
    for field in dataclasses.fields(config):
        value, kind = getattr(config, field.name), _hints(type(config))[field.name]
        if isinstance(value, Section):
            rows += describe(value, f"{prefix}{field.name}.")
            continue
        if not (doc := field.metadata.get("doc")):  # the keys of a user's own parts
            continue
        if choices := _choices(field, kind):
            doc += f" One of: {', '.join(choices)}."
        rows.append((prefix + field.name, value, doc))
    return rows


def _choices(field: dataclasses.Field[Any], kind: Any) -> Sequence[str]:
    is_literal = typing.get_origin(kind) is Literal
    return typing.get_args(kind) if is_literal else field.metadata.get("choices", ())


def _convert(field: dataclasses.Field[Any], value: Any, kind: Any) -> Any:
    name = field.name
    if choices := _choices(field, kind):
        word = str(value).strip().lower()
        if word not in choices:
            raise ScratchnetError(f"{name} can't be {value!r}. {suggest(word, choices)}")
        return word
    return converted(name, value, kind)


def converted(name: str, value: Any, kind: Any) -> Any:
    if kind is bool and str(value).lower() in _BOOLEANS:
        return _BOOLEANS[str(value).lower()]
    if kind in (int, float):
        try:
            if math.isfinite(number := kind(str(value))):
                return number
        except (ValueError, OverflowError):
            pass
    elif isinstance(value, kind):
        return value
    wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
    raise ScratchnetError(f"{name} must be {wanted.get(kind, kind.__name__)}, not {value!r}.")
