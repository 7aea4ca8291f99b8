"""Write an index's tokens and postings a block of passages at a time.

The tokens go straight to disk. The postings stay in memory, at ten bytes each when they are merged.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from scratchnet.retrieval.strings import StringWriter
from scratchnet.text.store import Analysed, joined

BLOCK = 2**21  # tokens


class _Block(NamedTuple):
    """The postings of some consecutive passages, by term and then by row."""

    terms: Int[np.ndarray, " terms"]
    sizes: Int[np.ndarray, " terms"]  # how many postings each term has
    rows: Int[np.ndarray, " postings"]
    counts: Int[np.ndarray, " postings"]
    lengths: Int[np.ndarray, " passages"]  # in keywords


def write_tokens_and_postings(batches: Iterable[Analysed], first_keyword: int, folder: Path) -> int:
    """Returns the number of passages."""
    terms = StringWriter(folder, "terms", searchable=True)
    blocks, sizes, passages = [], [np.zeros(1, np.int32)], 0
    with _growing_array(folder / "tokens.npy") as append_tokens:
        for analysed in _in_blocks(batches):
            append_tokens(analysed.ids)
            terms.extend(analysed.new_keywords)
            blocks.append(_transposed(analysed, passages, first_keyword, len(terms)))
            sizes.append(analysed.sizes)
            passages += len(analysed.sizes)
    if passages:
        terms.finish()
        np.save(folder / "tokens.offsets.npy", np.concatenate(sizes).cumsum(dtype=np.int64))
        np.save(folder / "lengths.npy", np.concatenate([block.lengths for block in blocks]))
        _write_merged(blocks, len(terms), folder)
    return passages


def _in_blocks(batches: Iterable[Analysed]) -> Iterator[Analysed]:
    waiting, tokens = [], 0
    for batch in batches:
        waiting.append(batch)
        tokens += len(batch.ids)
        if tokens >= BLOCK:
            yield joined(waiting)
            waiting, tokens = [], 0
    if waiting:
        yield joined(waiting)


def _transposed(analysed: Analysed, first_row: int, first_keyword: int, terms: int) -> _Block:
    """From passages by tokens to terms by passages, counting repeats."""
    from scipy import sparse

    ids, sizes, _ = analysed
    ones, offsets = np.ones(len(ids), np.min_scalar_type(sizes.max())), np.append(0, sizes.cumsum())
    tokens = sparse.csr_matrix((ones, ids, offsets), (len(sizes), first_keyword + terms))
    keywords = tokens[:, first_keyword:]
    postings = keywords.tocsc()
    postings.sum_duplicates()
    by_term = np.diff(postings.indptr)
    held = np.flatnonzero(by_term).astype(np.int32)
    rows, counts = postings.indices + first_row, postings.data.copy()
    return _Block(held, by_term[held], rows, counts, np.diff(keywords.indptr))


def _write_merged(blocks: Sequence[_Block], terms: int, folder: Path) -> None:
    """Each block's postings of a term go after those of the blocks before it."""
    sizes = np.zeros(terms, np.int64)
    for block in blocks:
        sizes[block.terms] += block.sizes
    offsets = np.append(0, sizes.cumsum())
    rows = np.empty(offsets[-1], np.int32)
    counts = np.empty(offsets[-1], np.result_type(*{block.counts.dtype for block in blocks}))
    next_free = offsets[:-1].copy()
    for block in blocks:
        starts = block.sizes.cumsum() - block.sizes
        places = np.arange(len(block.rows)) + (next_free[block.terms] - starts).repeat(block.sizes)
        rows[places], counts[places] = block.rows, block.counts
        next_free[block.terms] += block.sizes
    np.save(folder / "postings.offsets.npy", offsets)
    np.save(folder / "postings.rows.npy", rows)
    np.save(folder / "postings.counts.npy", counts)


@contextlib.contextmanager
def _growing_array(path: Path) -> Iterator[Callable[[Int[np.ndarray, " some"]], object]]:
    """A function that appends to a `.npy` file. NumPy's header leaves room for any length."""
    dtype = np.dtype(np.int32)
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, dtype))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda values: file.write(values.astype(dtype, copy=False).data)
        length = (file.tell() - start) // dtype.itemsize
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (length,)})
