"""cache."""

import contextlib
import shutil
from pathlib import Path

from scratchnet.cli.display import print_json, print_table, say
from scratchnet.files.cache import KINDS, cache_dir
from scratchnet.messages import ScratchnetError, suggest


def cache(*, clear: str | None = None, json: bool = False) -> None:
    """Show what the cache holds, or clear it. Clear it only while no other command runs.

    Args:
        clear: One kind of entry, or all. They are made again when they are needed.
        json: Print JSON.
    """
    if clear is not None and clear not in ("all", *KINDS):
        raise ScratchnetError(f"The cache has no {clear}. {suggest(clear, ['all', *KINDS])}")
    # The folder may be one of the user's own, so nothing else in it is touched.
    for kind in KINDS:
        if clear in (kind, "all") and (cache_dir() / kind).is_dir():
            shutil.rmtree(cache_dir() / kind)
    sizes = {kind: _bytes_under(cache_dir() / kind) for kind in KINDS}
    if json:
        print_json({"folder": str(cache_dir()), "bytes": sizes})
        return
    say(f"{cache_dir()} holds {sum(sizes.values()) / 1e6:,.1f} MB.")
    rows = [[kind, f"{size / 1e6:,.1f}", KINDS[kind]] for kind, size in sizes.items()]
    print_table([["Kind", "MB", "Holds"], *rows])


def _bytes_under(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # another command's draft
            total += path.stat().st_size if path.is_file() else 0
    return total
