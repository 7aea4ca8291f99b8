"""Atomic writes of files and folders, and locks between processes."""

import contextlib
import errno
import itertools
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from scratchnet.messages import ScratchnetError
from scratchnet.progress import log

LockState = Literal["held", "taken", "no locks"]
# What a file system answers if it has no locks, or if a lock's file can't be made.
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, errno.EROFS, errno.EACCES, errno.EPERM)


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[LockState]:
    """Lock `path` for writing. Without `wait`, yield `taken` if another process has the lock.

    The operating system frees the lock when its process dies, so a kill leaves none behind.
    """
    import filelock

    lock = filelock.FileLock(_beside(path, "lock"))
    state: LockState = "held"
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if wait:
            log.info("Waiting for another process that is writing %s", path)
            lock.acquire()
        else:
            state = "taken"
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        state = "no locks"
    try:
        yield state
    finally:
        lock.release()


@contextlib.contextmanager
def atomic(path: Path, check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, which replaces `path` once it is complete.

    `check` runs just before that. If it raises, the new result is kept beside `path`.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path, "draft")
    with locked(draft) as state:
        if state == "no locks":  # so the usual draft may be another process's
            draft = _beside(path, f"{uuid.uuid4().hex}.draft")
        _remove(draft)
        try:
            yield draft
            _sync(draft)
            try:
                check()
            except ScratchnetError as refusal:
                kept = draft.rename(_free_name(path))
                raise ScratchnetError(f"{refusal} The new result is kept as {kept}.") from None
            _replace(path, draft)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        finally:
            recover(path)
            _remove(draft)


def write_text(path: Path, text: str, check: Callable[[], None] = lambda: None) -> None:
    with atomic(path, check) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def discard(folder: Path) -> None:
    """Remove a folder so that a kill can't leave half of it under its name."""
    _remove(draft := _beside(folder, "draft"))
    folder.rename(draft)
    _remove(draft)


def recover(path: Path) -> None:
    """Put back a folder whose replacement was killed between its two renames."""
    if not path.exists() and path.name and _beside(path, "old").is_dir():
        with contextlib.suppress(OSError):  # a live writer may finish its swap first
            _beside(path, "old").rename(path)


def _sync(draft: Path) -> None:
    for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
        with file.open("r+b") as written:
            os.fsync(written.fileno())


def _replace(path: Path, draft: Path) -> None:
    old = _beside(path, "old")
    if path.is_dir():  # no portable call swaps two folders
        _remove(old)
        path.rename(old)
    draft.replace(path)
    _remove(old)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in names if not os.path.lexists(name))


def _beside(path: Path, role: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name.lstrip('.')}.{role}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
