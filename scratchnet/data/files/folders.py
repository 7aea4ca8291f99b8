"""Find the data files of a folder."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from scratchnet.data.files.reading import COMPRESSED, suffix
from scratchnet.messages import ScratchnetError, some

SPLITS = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
}
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet", ".xlsx")
EXTRACTED = re.compile(r"wiki_\d+(\.(gz|xz|bz2))?")  # WikiExtractor's files have no extension
_SHARD = re.compile(r"[-_.]?(?P<number>\d+)[-_]of[-_](?P<count>\d+)")
_HIDDEN = re.compile(r"(\.|~\$).*|__MACOSX|__pycache__")  # Office's locks start with ~$
_METADATA = re.compile(
    r"""
      (readme|licen[cs]e|copying|changelog|citation|notice|requirements)(\.md|\.txt)?
    | (dataset_infos?|dataset_dict|dataset-metadata|state)\.json  # from hubs of data sets
    | .*\.cost\.json
    """,
    re.VERBOSE | re.IGNORECASE,
)


def data_files(folder: Path) -> list[Path]:
    """The data files directly in the folder."""
    return [path for path in sorted(folder.iterdir()) if path.is_file() and is_data_file(path)]


def subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_dir() and not is_ignored(path)]


def corpus_files(folder: Path) -> list[Path]:
    """The folder's data files or, if it has none, those of the folders inside it."""

    def contents(folder: Path) -> tuple[list[Path], list[Path]]:
        files = data_files(folder)
        return files, [] if files else subfolders(folder)

    return _walk(folder, contents)


def all_files(folder: Path) -> list[Path]:
    """The files at any depth, except hidden ones. A README is kept, since it is a document."""

    def contents(folder: Path) -> tuple[list[Path], list[Path]]:
        shown = [path for path in sorted(folder.iterdir()) if not _HIDDEN.fullmatch(path.name)]
        return list(filter(Path.is_file, shown)), list(filter(Path.is_dir, shown))

    return _walk(folder, contents)


def linked_folders(folder: Path) -> list[Path]:
    """The links to folders at any depth, which `all_files` does not follow."""

    def contents(folder: Path) -> tuple[list[Path], list[Path]]:
        folders = subfolders(folder)
        return list(filter(Path.is_symlink, folders)), folders

    return _walk(folder, contents)


def _walk(top: Path, contents: Callable[[Path], tuple[list[Path], list[Path]]]) -> list[Path]:
    """List files depth first, without following links to folders.

    `os.walk` is recursive in Python 3.11, and fails on folders that are nested very deeply.
    """
    found, waiting = [], [top]
    while waiting:
        files, folders = contents(waiting.pop())
        found += files
        waiting += [folder for folder in reversed(folders) if not folder.is_symlink()]
    return found


def split_folders(folder: Path) -> dict[str, list[Path]]:
    """The data files in subfolders such as `train/` and `dev/`, by split."""
    found: dict[str, list[Path]] = {}
    for inner in subfolders(folder):
        if (split := SPLITS.get(inner.name.lower())) and (files := data_files(inner)):
            found.setdefault(split, []).extend(files)
    return found


def is_data_file(path: Path) -> bool:
    has_data_name = suffix(path) in _SUFFIXES or EXTRACTED.fullmatch(path.name)
    return bool(has_data_name) and not is_ignored(path)


def is_ignored(path: Path) -> bool:
    """Whether it is hidden, or is a README or other metadata that is published beside data."""
    return bool(_HIDDEN.fullmatch(path.name) or _METADATA.fullmatch(path.name))


def check_shards(files: Sequence[Path]) -> None:
    """Refuse a series of files like `train-00000-of-00003` if one of them is missing."""
    numbers: dict[tuple[Path, int], set[int]] = defaultdict(set)
    for file in files:
        if shard := _SHARD.search(file.name):
            table = file.with_name(file.name[: shard.start()] or "*")
            numbers[table, int(shard["count"])].add(int(shard["number"]))
    for (table, count), found in numbers.items():
        if len(found) < count:
            first = 1 if count in found else 0
            absent = next(number for number in itertools.count(first) if number not in found)
            raise ScratchnetError(
                f"{table} has {len(found)} of its {count} shards, and number {absent} is missing. "
                "Download the rest, or to use only these, take `-of-` out of their names."
            )


def find_file(folder: Path, *stems: str) -> Path | None:
    """The file with one of these names. An uncompressed one is preferred."""
    for stem in stems:
        found = [file for file in data_files(folder) if _stem_of(file) == stem]
        if len({suffix(file) for file in found}) > 1:
            raise ScratchnetError(f"{folder} has {some([f.name for f in found])}. Keep only one.")
        if found:
            return found[0]
    return None


def _stem_of(file: Path) -> str:
    unpacked = file.with_suffix("") if file.suffix.lower() in COMPRESSED else file
    return unpacked.stem.lower().replace("_", "-")
