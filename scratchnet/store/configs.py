"""Read a config: a preset, a user's TOML file, or the config.toml of a stored run."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from scratchnet.config.presets import Config
from scratchnet.config.section import Section, flatten
from scratchnet.config.shipped import shipped
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.reading import read_text
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.store.migrations import is_copy_of_stored, stored_config

S = TypeVar("S", bound=Section)


def load_config(
    source: str | os.PathLike[str] = "default", overrides: Mapping[str, Any] | None = None
) -> Config:
    """A preset by name, or a TOML file, with `overrides` by dotted key on top."""
    return configured(Config(), find_toml(source, shipped("configs"))).override(overrides or {})


def configured(defaults: S, path: Path) -> S:
    keys = flatten(read_toml(path))
    is_stored = is_copy_of_stored(keys) or (path.name == "config.toml" and kind_of(path.parent))
    try:
        return stored_config(defaults, keys) if is_stored else defaults.override(keys)
    except ScratchnetError as error:
        raise ScratchnetError(f"{path}: {error}") from None


def find_toml(source: str | os.PathLike[str], *presets: Path) -> Path:
    if Path(source).is_file():
        return Path(source)
    names = {path.stem: path for folder in presets for path in sorted(folder.glob("*.toml"))}
    if (name := os.fspath(source)) in names:
        return names[name]
    hint = "Give a data folder with --data." if Path(name).is_dir() else suggest(name, names)
    raise ScratchnetError(f"{name} is neither a file nor a preset. {hint}")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "It is too large for a config. Give data with --data.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ScratchnetError(f"{path} is not valid TOML: {error}. Mend that line.") from None
