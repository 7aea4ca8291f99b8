"""The token store: many texts as one array of ids, in order, with their stop words."""

import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int

from scratchnet.text.chunks import ChunkIds, ChunkTable
from scratchnet.text.stems import Tokenizer

_BATCH = 1000  # texts


class Stems(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> str: ...


class Tokens(NamedTuple):
    """Some texts of a store, one after the other."""

    ids: Int[np.ndarray, " tokens"]
    owners: Int[np.ndarray, " tokens"]  # which of those texts each token is in


class Analysed(NamedTuple):
    """A batch of texts. Keywords are numbered as they first occur, over all batches."""

    ids: Int[np.ndarray, " tokens"]
    sizes: Int[np.ndarray, " texts"]
    new_keywords: list[str]


@dataclass(frozen=True)
class TokenStore:
    """Texts as token ids. A corpus's store is memory-mapped from its index."""

    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, " texts+1"]  # text n is ids[offsets[n] : offsets[n + 1]]
    stop_words: list[str]  # in alphabetical order; the lowest ids are places in this list
    keywords: Stems  # the stems of the ids after those; in an index, these are its terms

    @property
    def first_keyword(self) -> int:
        return len(self.stop_words)

    @classmethod
    def of(cls, texts: Iterable[str], tokenizer: Tokenizer) -> "TokenStore":
        remaining = iter(texts)
        batches = iter(lambda: list(itertools.islice(remaining, _BATCH)), [])
        ids, sizes, keywords = joined(list(analyse(batches, tokenizer)))
        return cls(ids, np.append(0, sizes.cumsum()), sorted(tokenizer.stop_words), keywords)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, texts: Int[np.ndarray, " chosen"]) -> Tokens:
        places, owners = spans(self.offsets, texts)
        return Tokens(self.ids[places], owners)

    def uses(self) -> Int[np.ndarray, " ids"]:
        """How often each id occurs. `np.bincount` would first copy all the tokens."""
        uses = np.zeros(self.first_keyword + len(self.keywords), np.int64)
        np.add.at(uses, self.ids, 1)
        return uses

    def stem(self, id: int, tokenizer: Tokenizer) -> str:
        if id < self.first_keyword:
            return tokenizer.stem(self.stop_words[id])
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


def analyse(batches: Iterable[Sequence[str]], tokenizer: Tokenizer) -> Iterator[Analysed]:
    chunks = ChunkIds(tokenizer)
    table = ChunkTable(chunks)
    for batch in batches:
        ids, sizes = table(tokenizer.normalise_all(batch))
        yield Analysed(ids, sizes.astype(np.int32), chunks.take_new_keywords())


def joined(batches: Sequence[Analysed]) -> Analysed:
    none = np.empty(0, np.int32)
    return Analysed(
        np.concatenate([none, *(batch.ids for batch in batches)]),
        np.concatenate([none, *(batch.sizes for batch in batches)]),
        [keyword for batch in batches for keyword in batch.new_keywords],
    )


def interleaved(streams: Sequence[Iterable[Analysed]], first_keyword: int) -> Iterator[Analysed]:
    """Merge the results of workers that took the batches in turn, as if one had done them all."""
    shared_ids: dict[str, int] = {}
    renumbered = [_renumbered(stream, shared_ids, first_keyword) for stream in streams]
    for turn in itertools.zip_longest(*renumbered):
        yield from filter(None, turn)


def _renumbered(
    batches: Iterable[Analysed], shared_ids: dict[str, int], first_keyword: int
) -> Iterator[Analysed]:
    by_own_id = array("i", range(first_keyword))
    for ids, sizes, keywords in batches:
        new = [keyword for keyword in keywords if keyword not in shared_ids]
        shared_ids.update(zip(new, itertools.count(first_keyword + len(shared_ids))))
        by_own_id.extend(map(shared_ids.__getitem__, keywords))
        yield Analysed(np.asarray(by_own_id).take(ids), sizes, new)
