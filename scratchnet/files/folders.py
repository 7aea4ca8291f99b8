"""Find the data files of a folder."""

from pathlib import Path

from scratchnet.files.reading import COMPRESSED, suffix
from scratchnet.messages import ScratchnetError, some

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet", ".xlsx")


def data_files(folder: Path) -> list[Path]:
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith("."))
    return [file for file in files if file.is_file() and suffix(file) in _SUFFIXES]


def find_file(folder: Path, *stems: str) -> Path | None:
    """The file with one of these names. Of several, the plain one wins over a packed one."""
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
