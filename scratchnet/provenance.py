"""What a result depends on besides its inputs: the code, the libraries and the machine."""

import contextlib
import hashlib
import os
import platform
import re
import sys
import uuid
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).parent
_LIBRARIES = ("scratchnet", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")
# Each of these changes how sums are rounded.
_ROUNDING = (
    "XLA_FLAGS",
    "JAX_DISABLE_MOST_OPTIMIZATIONS",
    "JAX_ENABLE_X64",
    "NVIDIA_TF32_OVERRIDE",
    "OPENBLAS_CORETYPE",
)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _source_hashes() -> dict[str, str]:
    files = sorted(_PACKAGE.rglob("*.py"))
    return {file.relative_to(_PACKAGE).as_posix(): _hash(file.read_bytes()) for file in files}


_SOURCE_AT_START = _source_hashes()
_PROCESS = uuid.uuid4().hex


def code_hash(*parts: str) -> str:
    """The hash of the package's files whose paths start with one of `parts`, or of all.

    After an edit, nobody knows which version this process runs, so no other gets its hash.
    """

    def chosen(hashes: Mapping[str, str]) -> dict[str, str]:
        return {name: hash for name, hash in hashes.items() if name.startswith(parts or "")}

    now = chosen(_source_hashes())
    salt = "" if now == chosen(_SOURCE_AT_START) else _PROCESS
    return _hash(f"{now}{salt}".encode())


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


def peak_memory() -> int:
    """This process's largest resident size in bytes; 0 on Windows, which has no such call."""
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def other_code(recorded: Mapping[str, str]) -> str | None:
    """If these `versions` are not of this very code, whose they are, for a message."""
    now = versions()
    if recorded.get("code") == now["code"]:
        return None
    release = recorded["scratchnet"]
    if release == now["scratchnet"]:
        return f"other code under this release's number, {release}"
    return f"release {release}, and this is release {now['scratchnet']}"
