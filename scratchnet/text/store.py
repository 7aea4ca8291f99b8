"""The token store: many texts as one array of ids, in order, with their stop words."""

import array
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int

from scratchnet.text.stems import Analyzer
from scratchnet.text.tokens import split_words

_MOST_CHUNKS = 3_000_000  # bounds the memory of the cache
_pack = struct.Struct("=i").pack


class Stems(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> str: ...


class Tokens(NamedTuple):
    """Some texts of a store, one after the other."""

    ids: Int[np.ndarray, " tokens"]
    owners: Int[np.ndarray, " tokens"]  # which of those texts each token is in


@dataclass(frozen=True)
class TokenStore:
    """A corpus's store is memory-mapped from its index, where a keyword's number is its term."""

    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, " texts+1"]  # text n is ids[offsets[n] : offsets[n + 1]]
    stop_words: list[str]  # in alphabetical order; the lowest ids are places in this list
    keywords: Stems  # the stems of the ids after those

    @property
    def first_keyword(self) -> int:
        return len(self.stop_words)

    @classmethod
    def of(cls, texts: Iterable[str], analyzer: Analyzer) -> "TokenStore":
        return analyse(map(analyzer.normalise, texts), analyzer)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, texts: Int[np.ndarray, " chosen"]) -> Tokens:
        places, owners = spans(self.offsets, texts)
        return Tokens(self.ids[places], owners)

    def stem(self, id: int, analyzer: Analyzer) -> str:
        if id < self.first_keyword:
            return analyzer.stem(self.stop_words[id])
        return self.keywords[id - self.first_keyword]


def spans(
    offsets: Int[np.ndarray, " rows+1"], chosen: Int[np.ndarray, " chosen"]
) -> tuple[Int[np.ndarray, " places"], Int[np.ndarray, " places"]]:
    """The places that some rows take up in a flat array, and which of those rows each is in."""
    starts = offsets[chosen]
    lengths = offsets[chosen + 1] - starts
    owners = np.repeat(np.arange(len(chosen)), lengths)
    shift = starts - (np.cumsum(lengths) - lengths)  # from a place's new number to its old
    return np.arange(len(owners)) + shift[owners], owners


def analyse(normalised: Iterable[str], analyzer: Analyzer) -> TokenStore:
    chunks, ids, sizes = _ChunkIds(analyzer), bytearray(), array.array("q", [0])
    lookup = chunks.__getitem__
    for text in normalised:
        packed = b"".join(map(lookup, text.split()))
        ids += packed
        sizes.append(len(packed))
    return TokenStore(
        np.frombuffer(ids, np.int32),
        np.cumsum(sizes) // 4,
        list(chunks.stop_words),
        list(chunks.keywords),
    )


class _ChunkIds(dict[str, bytes]):
    """Maps text between two spaces to its packed ids, analysing each such chunk only once."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.stem = analyzer.stem
        self.stop_words = {word: _pack(id) for id, word in enumerate(sorted(analyzer.stop_words))}
        self.keywords: dict[str, bytes] = {}

    def __missing__(self, chunk: str) -> bytes:
        if len(self) > _MOST_CHUNKS:
            self.clear()
        bare = chunk.strip(".,;:!?()\"'")  # "ice," is most likely known as "ice"
        packed = self[bare] if bare != chunk else b"".join(map(self._id, split_words(chunk)))
        self[chunk] = packed
        return packed

    def _id(self, word: str) -> bytes:
        if word in self.stop_words:
            return self.stop_words[word]
        return self.keywords.setdefault(
            self.stem(word), _pack(len(self.stop_words) + len(self.keywords))
        )
