"""Import a user's own part by its name. Callers do so only where the user has asked for it."""

import functools
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any

from scratchnet.data.files.manifests import file_hash, value_hash
from scratchnet.data.files.reading import note_input
from scratchnet.messages import ScratchnetError


def imported_part(part: str, source: str) -> Any:
    """From MODULE:NAME, where the module may be in the current folder, or a .py file."""
    if part == "ranker" and Path(source).is_file() and not source.endswith(".py"):
        note_input(Path(source))
        return Path(source)
    module, colon, name = source.rpartition(":")
    if not colon:
        or_file = ", or a file that exists" if part == "ranker" else ""
        raise ScratchnetError(f"--{part} takes MODULE:NAME{or_file}, not {source}.")
    folder = str((Path(module).parent if module.endswith(".py") else Path()).resolve())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if module.endswith(".py"):  # by its path, since two files may have one name
            return getattr(_module_at(Path(module).resolve(), file_hash(Path(module))), name)
        return pkgutil.resolve_name(f"{module}:{name}")
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ScratchnetError(f"--{part} {source} can't be imported: {error}.") from None


@functools.cache
def _module_at(file: Path, content: str) -> types.ModuleType:
    name = f"{file.stem}_{value_hash(str(file), content)[:8]}"
    sys.modules[name] = module = types.ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
