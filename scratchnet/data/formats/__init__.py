"""One module for each public format. A new file here is found by itself.

A module defines either function, or both, and returns None for what is not in its format:

    open_dataset(path: Path, config: DataConfig) -> Dataset | None
    nested_evidence(value: Any, label: str, path: Path, place: str) -> Gold | None

The first opens a folder or file. The second reads an evidence field that holds objects or lists.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

_GENERAL = ("course", "tables")  # they accept much, so they are asked last


@functools.cache
def hooks(name: str) -> list[Callable[..., Any]]:
    """Each format's function of this name."""
    found = [module.name for module in pkgutil.iter_modules(__path__)]
    in_order = [*(module for module in found if module not in _GENERAL), *_GENERAL]
    modules = [importlib.import_module(f"{__name__}.{module}") for module in in_order]
    return [getattr(module, name) for module in modules if hasattr(module, name)]
