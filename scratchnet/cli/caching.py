"""cache."""

import contextlib
import shutil
from pathlib import Path

from scratchnet.cli.display import print_json, print_table, say
from scratchnet.data.catalogue import downloaded_names
from scratchnet.data.files.cache import KINDS, cache_dir
from scratchnet.messages import ScratchnetError, suggest

_KEY = "[0-9a-f]" * 16 + "*"  # an entry is named by a hash


def cache(*, clear: str | None = None, json: bool = False) -> None:
    """Show what the cache holds, or clear it. Clear it only while no other command runs.

    Args:
        clear: One kind of entry, or all. They are made again when they are needed.
        json: Print JSON.
    """
    if clear is not None and clear not in ("all", *KINDS):
        raise ScratchnetError(f"The cache has no {clear}. {suggest(clear, ['all', *KINDS])}")
    for kind in KINDS:
        if clear in (kind, "all"):
            for entry in _entries(kind):
                _remove(entry)
    sizes = {kind: sum(map(_bytes_of, _entries(kind))) for kind in KINDS}
    if json:
        print_json({"folder": str(cache_dir()), "bytes": sizes})
        return
    say(f"{cache_dir()} holds {sum(sizes.values()) / 1e6:,.1f} MB.")
    rows = [[kind, f"{size / 1e6:,.1f}", KINDS[kind]] for kind, size in sizes.items()]
    print_table([["Kind", "MB", "Holds"], *rows])


def _entries(kind: str) -> list[Path]:
    """The folder may be one of the user's own, so only the names that we give count."""
    names = downloaded_names() if kind == "data" else [_KEY]
    entries: list[Path] = []
    for name in map(Path, names):
        folder = cache_dir() / kind / name.parent
        for pattern in (name.name, f"{name.name}.part", f".{name.name}.*"):  # locks and drafts too
            entries += folder.glob(pattern)
    return sorted(set(entries))


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


def _bytes_of(entry: Path) -> int:
    total = 0
    for path in (entry, *entry.rglob("*")):
        with contextlib.suppress(FileNotFoundError):  # another command's draft
            total += path.stat().st_size if path.is_file() else 0
    return total
