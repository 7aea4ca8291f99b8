"""The cache, and all that its entries are keyed by besides their inputs: code and machine."""

import contextlib
import os
import platform
import re
import uuid
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import platformdirs

from scratchnet.files.manifests import file_hash, value_hash
from scratchnet.files.writing import locked
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log

T = TypeVar("T")
_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = ("scratchnet", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")
# Each of these changes how sums are rounded.
_ROUNDING = (
    "XLA_FLAGS",
    "JAX_DISABLE_MOST_OPTIMIZATIONS",
    "JAX_ENABLE_X64",
    "NVIDIA_TF32_OVERRIDE",
    "OPENBLAS_CORETYPE",
)


def cache_dir() -> Path:
    chosen = os.environ.get("SCRATCHNET_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("scratchnet")


def cache_folder(name: str) -> Path | None:
    """The folder for one kind of entry, or None if nothing can be written there."""
    folder = cache_dir() / name
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def cached(folder: Path, read: Callable[[Path], T], build: Callable[[Path], object]) -> T:
    """Read an entry, after building it if it is missing or damaged. Reading takes no lock."""
    with contextlib.suppress(ScratchnetError):
        return read(folder)
    if cache_folder(folder.parent.name) is None:
        raise ReadOnlyCacheError(
            f"The cache {folder.parent} lacks an entry and can't be written. "
            "Set SCRATCHNET_CACHE to a folder that can."
        )
    with locked(folder):
        with contextlib.suppress(ScratchnetError):  # another process may have built it meanwhile
            return read(folder)
        if folder.exists():
            log.info("%s is damaged, and will be rebuilt", folder)
        build(folder)
        return read(folder)


class ReadOnlyCacheError(ScratchnetError):
    """An entry is missing, and can't be added."""


def shipped(name: str) -> Path:
    """A path under `configs/` or `data/`, which the wheel carries inside the package."""
    inside = _PACKAGE / "_shipped"
    return (inside if inside.is_dir() else _PACKAGE.parent) / name


def _source_hashes() -> dict[str, str]:
    files = sorted(_PACKAGE.rglob("*.py"))
    return {file.relative_to(_PACKAGE).as_posix(): file_hash(file) for file in files}


_SOURCE_AT_START = _source_hashes()
_PROCESS = uuid.uuid4().hex


def code_hash(*parts: str) -> str:
    """The hash of the package's files whose paths start with one of `parts`, or of all.

    After an edit, nobody knows which version this process runs, so no other gets its hash.
    """

    def chosen(hashes: Mapping[str, str]) -> dict[str, str]:
        return {name: hash for name, hash in hashes.items() if name.startswith(parts or "")}

    now = chosen(_source_hashes())
    return value_hash(now) if now == chosen(_SOURCE_AT_START) else value_hash(now, _PROCESS)


def versions() -> dict[str, str]:
    """The release, the hash of its code, and the libraries that compute."""
    found = {name: metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **found, "code": code_hash()[:16]}


def machine() -> dict[str, str]:
    """What decides the last digits of NumPy's and XLA's results, apart from the devices."""
    import scipy.linalg  # noqa: F401 - a BLAS is listed only once it is loaded
    from threadpoolctl import threadpool_info

    blas = [library for library in threadpool_info() if library["user_api"] == "blas"]
    kernels = {f"{found['internal_api']} {found.get('architecture', '')}" for found in blas}
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "processor": processor(),
        "blas": ", ".join(sorted(kernels)),
    }


def processor() -> str:
    with contextlib.suppress(OSError, IndexError):  # Linux names the model only here
        about = Path("/proc/cpuinfo").read_text()
        name, family, model = (
            re.findall(rf"^{key}\s*: (.*)", about, re.MULTILINE)[0]
            for key in ("model name", "cpu family", "model")
        )
        return f"{name} (family {family}, model {model})"
    return platform.processor()


def rounding_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _ROUNDING if os.environ.get(name)}


def other_code(recorded: Mapping[str, str]) -> str | None:
    """If these `versions` are not of this very code, whose they are, for a message."""
    now = versions()
    if recorded.get("code") == now["code"]:
        return None
    release = recorded.get("scratchnet", "0.1.0")  # the only one that may not say
    if release == now["scratchnet"]:
        return f"other code under this release's number, {release}"
    return f"release {release}, and this is release {now['scratchnet']}"
