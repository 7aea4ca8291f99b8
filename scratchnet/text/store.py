"""The token store: many texts as one array of ids, in order, with their stop words."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int

from scratchnet.text.chunks import ChunkIds, ChunkTable
from scratchnet.text.stems import Analyzer

_BATCH = 1000  # texts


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
        chunks, normalised = ChunkIds(analyzer), map(analyzer.normalise, texts)
        table, ids, sizes = ChunkTable(chunks), bytearray(), [np.zeros(1, np.int64)]
        while batch := list(itertools.islice(normalised, _BATCH)):
            batch_ids, batch_sizes = table(batch)
            ids += batch_ids.data
            sizes.append(batch_sizes)
        offsets = np.concatenate(sizes).cumsum()
        return cls(
            np.frombuffer(ids, np.int32), offsets, list(chunks.stop_words), list(chunks.keywords)
        )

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


def interleaved(stores: Sequence[TokenStore], sizes: Sequence[int]) -> TokenStore:
    """Joins stores that were given batches of these sizes in turn. Keywords are numbered as they
    first occur, as in any store, so the result does not depend on how many stores there were."""
    stop_words = stores[0].stop_words
    numbers: dict[str, int] = {}
    ids = np.empty(sum(len(store.ids) for store in stores), np.int32)
    offsets = [np.zeros(1, np.int64)]
    parts = [_renumbered(store, sizes[n :: len(stores)], numbers) for n, store in enumerate(stores)]
    for part in itertools.islice(itertools.cycle(parts), len(sizes)):
        new_ids, ends = next(part)
        start = offsets[-1][-1]
        ids[start : start + len(new_ids)] = new_ids
        offsets.append(start + ends)
    return TokenStore(ids, np.concatenate(offsets), stop_words, list(numbers))


def _renumbered(
    store: TokenStore, sizes: Sequence[int], numbers: dict[str, int]
) -> Iterator[tuple[Int[np.ndarray, " tokens"], Int[np.ndarray, " texts"]]]:
    """Each batch's ids by the shared `numbers`, which grow, and where each of its texts ends."""
    first = known = store.first_keyword
    new_ids = np.arange(first + len(store.keywords), dtype=np.int32)
    for start, stop in itertools.pairwise([0, *itertools.accumulate(sizes)]):
        ids = store.ids[store.offsets[start] : store.offsets[stop]]
        unseen = range(known, ids.max(initial=-1) + 1)
        for id in unseen:
            new_ids[id] = first + numbers.setdefault(store.keywords[id - first], len(numbers))
        known += len(unseen)
        yield new_ids.take(ids), store.offsets[start + 1 : stop + 1] - store.offsets[start]
