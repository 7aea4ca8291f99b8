"""Millions of strings in a few memory-mapped files: one blob, and where each string ends."""

import array
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Int


def load_array(path: Path) -> np.ndarray:
    # A plain view of the map: slicing `np.memmap` itself costs microseconds each time.
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


class StringWriter:
    """Streams strings to disk. With `searchable`, `Strings.find` will work on them."""

    def __init__(self, folder: Path, name: str, *, searchable: bool) -> None:
        self._stem, self._searchable = folder / name, searchable
        self._sizes, self._hashes = array.array("I", [0]), array.array("I")
        self._blob = bytearray()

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

    def find(self, string: str) -> int | None:
        """The row of `string`, by binary search over the sorted hashes."""
        hash = np.uint32(zlib.crc32(string.encode(errors="replace")))
        at = self._hashes.searchsorted(hash)
        while at < len(self._hashes) and self._hashes[at] == hash:
            if self[row := int(self._order[at])] == string:
                return row
            at += 1
        return None

    def repeated(self) -> Iterator[tuple[int, int]]:
        """The first row and a later row of each string that occurs twice."""
        suspects: Int[np.ndarray, " rows"] = self._order[1:][self._hashes[1:] == self._hashes[:-1]]
        for row in np.sort(suspects).tolist():
            if (first := self.find(self[row])) is not None and first != row:
                yield first, row
