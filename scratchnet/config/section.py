"""Frozen config dataclasses that check their own values, and dotted keys to change them."""

import dataclasses
import difflib
import functools
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import tomli_w
from pydantic_core import SchemaValidator, ValidationError, core_schema

from scratchnet.messages import ScratchnetError, require_choice, spelled_out

_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def config_key(
    default: Any,
    doc: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: Sequence[str] = (),
) -> Any:
    """A field with its line in the manual and its inclusive range. `choices` is for words that a
    `Literal` can't list."""
    about = {"doc": doc, "range": (low, high), "choices": choices}
    return dataclasses.field(default=default, metadata=about)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Section:
    """Base of a config and of its parts. Values may come as text, as from a command line."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            kind, value = _hints(type(self))[field.name], getattr(self, field.name)
            if choices := _choices(field, kind):
                value = _chosen(field.name, value, choices)
            else:
                value = converted(field.name, value, kind, *field.metadata.get("range", ()))
            object.__setattr__(self, field.name, value)

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose keys are dotted (`"model.kind"`) or nested."""
        known = self.flat()
        values: dict[str, Any] = {}
        by_section: dict[str, dict[str, Any]] = {}
        for key, value in flatten(changes).items():
            if key not in known:
                hint = _nearest(key, known)
                raise ScratchnetError(f"{key} is not a config key. {hint}")
            section, _, name = key.rpartition(".")
            if section:
                by_section.setdefault(section, {})[name] = value
            else:
                values[name] = value
        for section, of_section in by_section.items():
            try:
                values[section] = getattr(self, section).override(of_section)
            except ScratchnetError as error:
                raise ScratchnetError(f"{section}.{error}") from None
        return dataclasses.replace(self, **values)

    def flat(self) -> dict[str, Any]:
        """Every value by its dotted key."""
        return flatten(dataclasses.asdict(self))

    def to_toml(self) -> str:
        """TOML can't hold the bytes of a file name that is not UTF-8, so they are spelled out."""
        text = tomli_w.dumps(dataclasses.asdict(self))
        return re.sub("[\ud800-\udfff]", lambda byte: "\\" + spelled_out(byte[0]), text)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().replace("-", "_")
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


class Described(NamedTuple):
    key: str
    value: Any
    doc: str


def describe(config: Section, prefix: str = "") -> list[Described]:
    """Every key, with its value and its line in the manual."""
    rows = []
    for field in dataclasses.fields(config):
        value, kind = getattr(config, field.name), _hints(type(config))[field.name]
        if isinstance(value, Section):
            rows += describe(value, f"{prefix}{field.name}.")
        elif doc := field.metadata.get("doc"):  # the keys of a user's own parts have none
            if choices := _choices(field, kind):
                doc += f" One of: {', '.join(choices)}."
            rows.append(Described(prefix + field.name, value, doc))
    return rows


def converted(
    name: str, value: Any, kind: type, low: float | None = None, high: float | None = None
) -> Any:
    # As text, a NumPy number is taken, and `true` is not taken for 1.
    given = str(value) if kind in (bool, int, float) else value
    try:
        return _validator(kind, low, high).validate_python(given)
    except ValidationError as error:
        if error.errors()[0]["type"] not in ("greater_than_equal", "less_than_equal"):
            wanted, given = _WANTED.get(kind, kind.__name__), repr(value)
        else:
            wanted = f"at least {low}" if high is None else f"between {low} and {high}"
        raise ScratchnetError(f"{name} must be {wanted}, not {given}.") from None


@functools.cache
def _validator(kind: type, low: Any, high: Any) -> SchemaValidator:
    """From pydantic's core alone, which imports in a sixth of the time of the whole."""
    if kind is bool:
        return SchemaValidator(core_schema.bool_schema())
    if kind is int:
        return SchemaValidator(core_schema.int_schema(ge=low, le=high))
    if kind is float:
        return SchemaValidator(core_schema.float_schema(ge=low, le=high, allow_inf_nan=False))
    return SchemaValidator(core_schema.is_instance_schema(kind))


def _choices(field: dataclasses.Field[Any], kind: Any) -> Sequence[str]:
    is_literal = typing.get_origin(kind) is Literal
    return typing.get_args(kind) if is_literal else field.metadata.get("choices", ())


def _chosen(name: str, value: Any, choices: Sequence[str]) -> str:
    word = str(value).strip().lower()
    require_choice(name, word, choices)
    return word


def _nearest(key: str, known: Iterable[str]) -> str:
    """A sentence with up to three keys: those of the same name in any section, or the closest."""
    known, name = list(known), key.rpartition(".")[2]
    near = [other for other in known if other.rpartition(".")[2] == name]
    near = near or difflib.get_close_matches(key, known, cutoff=0.85)
    near = near or difflib.get_close_matches(key, known, cutoff=0.5)
    return f"Did you mean {' or '.join(near[:3])}?" if near else "--help-all lists the keys."
