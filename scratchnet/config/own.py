"""A user's own parts, and their hyper-parameters as the config keys `own.PART.NAME`."""

import contextlib
import inspect
import math
import os
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from scratchnet.config.section import converted
from scratchnet.messages import ScratchnetError, suggest

# How many arguments scratchnet gives each part by position. Its others are hyper-parameters.
_POSITIONAL = {
    "model": 3,
    "encoder": 2,
    "head": 2,
    "loss": 2,
    "optimizer": 1,
    "features": 2,
    "ranker": 2,
}
MODULES, FOR_TRAINING = ("model", "encoder", "head"), ("loss", "optimizer")
IN_NETWORK = (*MODULES, *FOR_TRAINING)
_SCALARS = (bool, int, float, str)


class OwnKeys(dict[str, bool | int | float | str]):
    """Hyper-parameters by `PART.NAME`. Like any part of a config, it is never changed in place."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def updated(self, changes: Mapping[str, Any]) -> "OwnKeys":
        values = dict(self)
        for key, value in changes.items():
            part, _, name = key.partition(".")
            if part not in _POSITIONAL or not name.isidentifier():
                raise ScratchnetError(
                    f"own.{key} is not of the form own.PART.NAME. {suggest(part, _POSITIONAL)}"
                )
            value = value.item() if hasattr(value, "item") else value  # a NumPy number
            if not _is_storable(value):
                raise ScratchnetError(f"own.{key} must be a number, text, true or false.")
            values[key] = value
        return OwnKeys(sorted(values.items()))

    def of(self, part: str) -> dict[str, Any]:
        prefix = f"{part}."
        return {k.removeprefix(prefix): v for k, v in self.items() if k.startswith(prefix)}


class Bound:
    """A part with its hyper-parameters. It equals nothing else, so code that was compiled for it
    never serves a later version of the part, as edited in a notebook."""

    def __init__(self, part: Any, options: Mapping[str, Any]) -> None:
        self.part, self.options = part, options

    def __call__(self, *arguments: Any, **more: Any) -> Any:
        try:
            return self.part(*arguments, **more, **self.options)
        except TypeError as error:
            raise ScratchnetError(
                f"{_name_of(self.part)} can't be called as docs/own-parts.md says: {error}"
            ) from error


class OwnParts(NamedTuple):
    """What a user gave in place of built-in parts. docs/own-parts.md has each one's signature."""

    model: Any = None
    encoder: Any = None
    head: Any = None
    loss: Any = None
    optimizer: Any = None
    features: Any = None
    ranker: Any = None

    @classmethod
    def of(cls, parts: Mapping[str, Any]) -> "OwnParts":
        for name in parts.keys() - cls._fields:
            raise ScratchnetError(f"There is no part {name}. {suggest(name, cls._fields)}")
        return cls(**parts)

    @property
    def given(self) -> dict[str, Any]:
        return {name: part for name, part in self._asdict().items() if part is not None}

    @property
    def names(self) -> dict[str, str]:
        """For the manifest. They are only ever shown, never imported."""
        return {name: _name_of(part) for name, part in self.given.items()}

    def with_defaults(self, keys: OwnKeys) -> OwnKeys:
        """`keys`, checked against the parts, and with their defaults so that those are stored."""
        for key in keys:
            if (name := key.partition(".")[0]) not in self.given:
                raise ScratchnetError(
                    f"own.{key} is for a {name} of your own, but none is given. "
                    f"Pass --{name} MODULE:NAME, or {name}= in Python."
                )
        values: dict[str, Any] = {}
        for name, part in self.given.items():
            values |= {f"{name}.{k}": v for k, v in _options(name, part, keys.of(name)).items()}
        return OwnKeys().updated(values)

    def bound(self, keys: OwnKeys) -> "OwnParts":
        functions = {name: part for name, part in self.given.items() if callable(part)}
        return self._replace(**{name: Bound(f, keys.of(name)) for name, f in functions.items()})


NO_PARTS = OwnParts()


def is_file(part: Any) -> bool:
    return isinstance(part, str | os.PathLike)


def _name_of(part: Any) -> str:
    if is_file(part):
        return os.path.basename(part)  # noqa: PTH119
    inner = getattr(part, "func", part)  # of a `functools.partial`
    return getattr(inner, "__qualname__", type(inner).__qualname__)


def _is_storable(value: Any) -> bool:
    return type(value) in _SCALARS and (type(value) is not float or math.isfinite(value))


def _options(name: str, part: Any, chosen: Mapping[str, Any]) -> dict[str, Any]:
    is_ready = is_file(part) if name == "ranker" else name == "optimizer" and hasattr(part, "init")
    if not (callable(part) or is_ready):
        raise ScratchnetError(f"The {name} must be a class or a function, not {part!r:.60}.")
    if name in MODULES and hasattr(part, "iter_modules") and not inspect.isclass(part):
        raise ScratchnetError(f"Give the {name}'s class, and not an instance of it.")
    parameters = _further_parameters(part, _POSITIONAL[name]) if callable(part) else []
    named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    defaults = {p.name: p.default for p in named if p.name != "rngs"}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    options = {key: value for key, value in defaults.items() if _is_storable(value)}
    for key, value in chosen.items():
        if key not in defaults and not takes_any:
            hint = suggest(key, defaults) if defaults else "It has none."
            raise ScratchnetError(f"{_name_of(part)} has no argument for own.{name}.{key}. {hint}")
        options[key] = _like(options.get(key), value, f"own.{name}.{key}")
    for key, default in defaults.items():
        if default is inspect.Parameter.empty and key not in options:
            raise ScratchnetError(f"{_name_of(part)} needs {key}. Set own.{name}.{key}.")
    return options


def _further_parameters(part: Any, positional: int) -> list[inspect.Parameter]:
    # A Flax module's metaclass hides the signature of its class.
    function, skipped = (part.__init__, 1) if inspect.isclass(part) else (part, 0)
    parameters = list(inspect.signature(function).parameters.values())
    first = parameters[: positional + skipped]
    return [p for p in parameters if p not in first or p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]


def _like(default: Any, value: Any, key: str) -> Any:
    """A value from the command line is text. It takes its default's type, or else TOML's."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    if isinstance(default, bool | float):
        return converted(key, value, type(default))
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {value}")["value"]
    return value if default is None else converted(key, value, int)
