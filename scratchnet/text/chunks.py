"""Turn normalised texts into ids, many at a time. A chunk is what stands between two spaces.

Python would take a fifth of a microsecond to look up each of a corpus's tens of millions of chunks.
So NumPy looks them up in a table, and Python sees only those that the table lacks.
"""

import struct
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt64
from numpy.lib.stride_tricks import sliding_window_view

from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import split_words

_MOST_CHUNKS = 3_000_000  # bounds the memory
_KEY = 16  # bytes; a chunk's key is its start, filled up with zeros
_KEY_MASKS = (255 * np.tri(_KEY + 1, _KEY, -1, np.uint8)).view(np.uint64)  # by the chunk's length
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NEVER_IN_A_WORD = bytes(c for c in range(128) if not chr(c).isalnum() and chr(c) not in ".,'")
_TO_SPACES = bytes.maketrans(_NEVER_IN_A_WORD, b" " * len(_NEVER_IN_A_WORD))
_pack = struct.Struct("=i").pack


class ChunkIds(dict[bytes, bytes]):
    """Maps a chunk to its words' int32 ids, as bytes. Keywords are numbered as they first occur."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._stem = tokenizer.stem
        self._stop_words = {word: _pack(id) for id, word in enumerate(sorted(tokenizer.stop_words))}
        self._keywords: dict[str, bytes] = {}
        self._new_keywords: list[str] = []

    def __missing__(self, chunk: bytes) -> bytes:
        if len(self) > _MOST_CHUNKS:
            self.clear()
        self[chunk] = packed = b"".join(map(self._id, split_words(chunk.decode())))
        return packed

    def take_new_keywords(self) -> list[str]:
        """The keywords that have first occurred since the last call."""
        new, self._new_keywords = self._new_keywords, []
        return new

    def _id(self, word: str) -> bytes:
        if word in self._stop_words:
            return self._stop_words[word]
        stem = self._stem(word)
        if stem not in self._keywords:
            self._keywords[stem] = _pack(len(self._stop_words) + len(self._keywords))
            self._new_keywords.append(stem)
        return self._keywords[stem]


class ChunkTable:
    """A direct-mapped cache in front of `ChunkIds`, for chunks that are one short word.

    Each slot holds the key and the id of the last such chunk that hashed to it.
    """

    def __init__(self, chunk_ids: ChunkIds, slots: int = 2**20) -> None:
        self._chunk_ids = chunk_ids
        self._slots = np.zeros((slots, 3), np.uint64)  # the key's two halves, and the id

    def __call__(
        self, texts: Sequence[str]
    ) -> tuple[Int[np.ndarray, " tokens"], Int[np.ndarray, " texts"]]:
        """All the texts' ids, and how many each text has."""
        encoded = [text.encode(errors="replace") for text in texts]
        blob = b" ".join([b"", *encoded, b" " * _KEY]).translate(_TO_SPACES)
        characters = np.frombuffer(blob, np.uint8)
        is_space = characters == ord(" ")
        is_stop = (characters == ord(",")) | (characters == ord("."))
        is_space[:-1] |= is_stop[:-1] & is_space[1:]  # so that "ice," is known as "ice"
        edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
        starts, ends = edges[::2], edges[1::2]
        ids, counts = self._look_up(blob, starts, ends)
        text_starts = np.cumsum([0, *(len(text) + 1 for text in encoded)])
        ids_before = np.append(0, counts.cumsum())[starts.searchsorted(text_starts)]
        return ids, np.diff(ids_before)

    def _look_up(
        self, blob: bytes, starts: Int[np.ndarray, " chunks"], ends: Int[np.ndarray, " chunks"]
    ) -> tuple[Int[np.ndarray, " tokens"], Int[np.ndarray, " chunks"]]:
        """All the chunks' ids, and how many each chunk has."""
        lengths = ends - starts
        keys = sliding_window_view(np.frombuffer(blob, np.uint8), _KEY)[starts].view(np.uint64)
        keys &= _KEY_MASKS.take(lengths, axis=0, mode="clip")
        places = self._places(keys)
        found = self._slots.take(places, axis=0)
        is_missing = (found[:, 0] != keys[:, 0]) | (found[:, 1] != keys[:, 1])

        spans = zip(starts[is_missing].tolist(), ends[is_missing].tolist(), strict=True)
        packed = [self._chunk_ids[blob[start:end]] for start, end in spans]
        counts = np.ones(len(starts), np.intp)
        counts[is_missing] = np.fromiter(map(len, packed), np.intp) // 4
        ids = found[:, 2].astype(np.int32).repeat(counts)
        ids[is_missing.repeat(counts)] = np.frombuffer(b"".join(packed), np.int32)

        new = np.flatnonzero(is_missing & (counts == 1) & (lengths < _KEY))
        new_ids = ids[counts.cumsum()[new] - 1].astype(np.uint64)
        self._slots[places[new]] = np.column_stack([keys[new], new_ids])
        return ids, counts

    def _places(self, keys: UInt64[np.ndarray, "chunks 2"]) -> Int[np.ndarray, " chunks"]:
        """Fibonacci hashing: the product's high bits depend on all of the key."""
        hashes = (keys[:, 0] + keys[:, 1] * _GOLDEN) * _GOLDEN >> 32
        return (hashes * len(self._slots) >> 32).astype(np.intp)  # type: ignore[no-any-return]
