"""What a study sends to a worker process, and what the worker does with it.

Only this is pickled, and it goes straight to the worker: no file ever holds it.
"""

import contextlib
import os
import socket
import sys
import sysconfig
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from scratchnet.data.files.cache import cache_dir
from scratchnet.data.files.manifests import file_hash
from scratchnet.messages import ScratchnetError, ScratchnetWarning, warn
from scratchnet.provenance import versions
from scratchnet.store.lineage import ancestor_hash
from scratchnet.study.trainer import Trainer


class Parcel(NamedTuple):
    """The trainer stays packed until the worker is known to have the code that packed it."""

    id: str
    trainer: bytes
    versions: dict[str, str]
    files: dict[str, str | None]  # the hash of each input that the worker opens itself
    directory: Path
    import_path: list[str]
    cache: Path


T = TypeVar("T")
_turn = threading.Lock()  # one training at a time in a process, however many threads it has
_unpacked: dict[str, Trainer] = {}  # the last study's, with all that its jobs share


def pack(trainer: Trainer) -> Parcel:
    parts = [part for own in trainer.own.values() for part in own.given.values()]
    try:
        with _sending_source_of(parts):
            packed = cloudpickle.dumps(trainer)
    except Exception as error:  # whatever a user's part holds
        raise ScratchnetError(
            f"Your own parts can't be sent to a worker ({error}). Run with --jobs 1."
        ) from None
    here = Path.cwd(), list(sys.path), cache_dir().resolve()
    return Parcel(uuid.uuid4().hex, packed, versions(), _file_hashes(trainer), *here)


@contextlib.contextmanager
def _sending_source_of(parts: list[Any]) -> Iterator[None]:
    """A part that is not from an installed library travels whole, and not by its name."""
    names = {getattr(getattr(part, "func", part), "__module__", None) or "" for part in parts}
    installed = tuple(sysconfig.get_path(kind) for kind in ("purelib", "platlib", "stdlib"))
    modules = [
        module
        for name, module in ((name, sys.modules.get(name)) for name in names)
        if module and name.partition(".")[0] != "scratchnet"
        if not (getattr(module, "__file__", None) or installed[0]).startswith(installed)
    ]
    with contextlib.ExitStack() as registered:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _file_hashes(trainer: Trainer) -> dict[str, str | None]:
    schedule, data = trainer.schedule, trainer.data
    corpora = [data.corpus, *data.unlabelled, *(other.corpus for other in trainer.also)]
    rankers = {own.ranker for own in trainer.own.values() if isinstance(own.ranker, str | Path)}
    configs = map(schedule.variant_config, schedule.variants)
    files = [schedule.store.folder / "manifest.json", *map(Path, rankers)]
    return {
        **{str(corpus): corpus.hash_now() for corpus in corpora if corpus.files},
        **{config.training.start_from: ancestor_hash(config) for config in configs},
        **{str(file): file_hash(file) for file in files},
    }


def work(parcel: Parcel, task: Callable[[Trainer], T]) -> tuple[T, list[str]]:
    """In a worker: what the task gives, and the warnings that nobody would see there."""
    directory = parcel.directory if parcel.directory.is_dir() else Path()
    with _turn, contextlib.chdir(directory), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ScratchnetWarning)
        # Another worker may be writing that very entry, and this one then compiles for itself.
        warnings.filterwarnings("ignore", "Error reading persistent compilation cache")
        if parcel.id not in _unpacked:
            _unpacked.clear()
            _unpacked[parcel.id] = _unpack(parcel)
        result = task(_unpacked[parcel.id])
    return result, [str(one.message) for one in caught if one.category is ScratchnetWarning]


def result_of(future: "Future[tuple[T, list[str]]]") -> T:
    """In the process that sent the `work`."""
    result, said = future.result()
    for message in said:
        warn(message)
    return result


def _unpack(parcel: Parcel) -> Trainer:
    _require_same(parcel.versions, versions(), "Install the same code and versions there.")
    sys.path += [folder for folder in parcel.import_path if folder not in sys.path]
    if parcel.cache.is_dir():
        os.environ.setdefault("SCRATCHNET_CACHE", str(parcel.cache))
    trainer: Trainer = cloudpickle.loads(parcel.trainer)
    remedy = "Workers must see the same data and study folder, under the same paths."
    try:
        _require_same(parcel.files, _file_hashes(trainer), remedy)
    except OSError as error:
        raise ScratchnetError(f"{_this_worker()} can't read {error.filename}. {remedy}") from None
    configs = list(map(trainer.schedule.variant_config, trainer.schedule.variants))
    if any(config.has_network for config in configs):
        from scratchnet.devices import prepare_devices, tune_process

        prepare_devices(max(config.training.devices for config in configs))
        tune_process()
    return trainer


def _require_same(theirs: Mapping[str, Any], ours: Mapping[str, Any], remedy: str) -> None:
    if other := [name for name in theirs if ours.get(name) != theirs[name]]:
        raise ScratchnetError(
            f"{_this_worker()} is refused: it differs in {', '.join(other[:5])}. {remedy}"
        )


def _this_worker() -> str:
    return f"The worker on {socket.gethostname()}"
