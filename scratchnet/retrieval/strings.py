"""Millions of strings in a few memory-mapped files: one blob, and where each string ends."""

import array
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import UInt32

from scratchnet.text.stems import stem_hash


def load_array(path: Path) -> np.ndarray:
    # A plain view of the map: slicing `np.memmap` itself costs microseconds each time.
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


class StringWriter:
    """Streams strings to disk. With `searchable`, `Strings.find` will work on them."""

    def __init__(self, folder: Path, name: str, *, searchable: bool) -> None:
        self._stem, self._searchable = folder / name, searchable
        self._sizes, self._hashes = array.array("I", [0]), array.array("I")
        self._blob = bytearray()

    def __len__(self) -> int:
        return len(self._sizes) - 1

    @property
    def has_text(self) -> bool:
        return bool(np.any(self._sizes))

    def extend(self, strings: Iterable[str]) -> None:
        encoded = list(map(str.encode, strings))
        self._sizes.extend(map(len, encoded))
        if self._searchable:
            self._hashes.extend(map(zlib.crc32, encoded))
        self._blob += b"".join(encoded)
        if len(self._blob) > 2**20:
            self._flush()

    def _flush(self) -> None:
        with self._stem.with_suffix(".bin").open("ab") as file:
            file.write(self._blob)
        self._blob.clear()

    def first_repeat(self) -> tuple[str, int, int] | None:
        """A string that occurs twice, with its two rows. It reads the file without mapping it,
        because Windows can't rename a folder while one of its files is mapped."""
        hashes, ends = np.asarray(self._hashes), np.cumsum(self._sizes, dtype=np.int64)
        values, counts = np.unique(hashes, return_counts=True)
        first_rows: dict[bytes, int] = {}
        with self._stem.with_suffix(".bin").open("rb") as file:
            for row in np.flatnonzero(np.isin(hashes, values[counts > 1])).tolist():
                file.seek(ends[row])
                string = file.read(ends[row + 1] - ends[row])
                if first_rows.setdefault(string, row) != row:
                    return string.decode(), first_rows[string], row
        return None

    def finish(self) -> None:
        self._flush()
        np.save(self._stem.with_suffix(".offsets.npy"), np.cumsum(self._sizes, dtype=np.int64))
        if self._searchable:
            order = np.argsort(self._hashes, kind="stable").astype(np.uint32)
            np.save(self._stem.with_suffix(".lookup.npy"), [np.asarray(self._hashes)[order], order])


class Strings:
    """A read-only list of strings that opens at once, however long it is."""

    def __init__(self, folder: Path, name: str) -> None:
        self._offsets = load_array(folder / f"{name}.offsets.npy")
        empty = self._offsets[-1] == 0  # an empty file can't be mapped
        self._blob = memoryview(b"" if empty else np.memmap(folder / f"{name}.bin", mode="r").data)
        if (lookup := folder / f"{name}.lookup.npy").exists():
            self._hashes, self._order = load_array(lookup)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._blob[self._offsets[row] : self._offsets[row + 1]], "utf-8")

    def hashes(self) -> UInt32[np.ndarray, " rows"]:
        """The `stem_hash` of each string."""
        hashes = np.empty_like(self._hashes)
        hashes[self._order] = self._hashes
        return hashes

    def find(self, string: str) -> int | None:
        """The row of `string`, by binary search over the sorted hashes."""
        hash = np.uint32(stem_hash(string))
        at = self._hashes.searchsorted(hash)
        while at < len(self._hashes) and self._hashes[at] == hash:
            if self[row := int(self._order[at])] == string:
                return row
            at += 1
        return None
