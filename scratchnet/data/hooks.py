"""Find the functions that the modules in `formats/` define, without naming any of them."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

_FORMATS = "scratchnet.data.formats"
_GENERAL = ("course", "tables")  # they accept much, so they are asked last


@functools.cache
def hooks(name: str) -> list[Callable[..., Any]]:
    """Each format's function of this name."""
    folder = importlib.import_module(_FORMATS).__path__
    found = [module.name for module in pkgutil.iter_modules(folder)]
    in_order = [*(module for module in found if module not in _GENERAL), *_GENERAL]
    modules = [importlib.import_module(f"{_FORMATS}.{module}") for module in in_order]
    return [getattr(module, name) for module in modules if hasattr(module, name)]
