"""Cut examples into batches of few distinct shapes, without dropping any."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int

from scratchnet.text.layout import Row
from scratchnet.text.vocabulary import PAD, Vocabulary

# Arrays with one row for each example. `tokens` and `segments` end in a padded length axis.
Examples = dict[str, np.ndarray]
Lengths = Int[np.ndarray, " examples"]
_SEQUENCES = ("tokens", "segments")


def pad_rows(rows: Sequence[Sequence[int]]) -> Int[np.ndarray, "rows length"]:
    padded = np.full((len(rows), max(map(len, rows), default=1)), PAD, np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def encode_rows(rows: Sequence[Row], vocabulary: Vocabulary) -> Examples:
    return {
        "tokens": pad_rows([vocabulary.encode(row.stems) for row in rows]),
        "segments": pad_rows([row.segments for row in rows]),
    }


def lengths_of(examples: Examples) -> Lengths:
    lengths = (examples["tokens"] != PAD).sum(axis=-1)
    return lengths.reshape(len(lengths), -1).max(axis=1).clip(min=1)


def bucket_lengths(lengths: Lengths, buckets: int) -> Lengths:
    """Each example's padded length: the `buckets` multiples of 8 that waste least in total."""
    rounded = -(-lengths // 8) * 8

    def padded(edges: Sequence[int]) -> Lengths:
        return np.asarray(edges)[np.searchsorted(edges, rounded)]

    edges = np.unique(rounded).tolist()
    while len(edges) > buckets:  # give up the edge that is missed least
        without = (edges[:i] + edges[i + 1 :] for i in range(len(edges) - 1))
        edges = min(without, key=lambda fewer: padded(fewer).sum())
    return padded(edges)


def take(
    examples: Examples, chosen: Int[np.ndarray, " chosen"], size: int, length: int
) -> Examples:
    """The chosen examples as a batch of exactly this shape. Filler rows are zero, weights too."""
    batch = {}
    for name, array in examples.items():
        part = array[chosen][..., :length] if name in _SEQUENCES else array[chosen]
        shape = (size, *part.shape[1:-1], length) if name in _SEQUENCES else (size, *part.shape[1:])
        batch[name] = np.zeros(shape, part.dtype)
        batch[name][tuple(map(slice, part.shape))] = part
    return batch


def epoch_batches(
    examples: Examples,
    padded: Lengths,
    rng: np.random.Generator,
    *,
    batch_size: int,
    devices: int = 1,
    chances: Float[np.ndarray, " examples"] | None = None,
) -> Iterator[Examples]:
    """One shuffled epoch, or as many draws by `chances`. Each example gets a dropout seed."""
    count = len(padded)
    order = rng.permutation(count) if chances is None else rng.choice(count, count, p=chances)
    order = order[np.argsort(padded[order], kind="stable")]
    size = -(-batch_size // devices) * devices
    for start in rng.permutation(range(0, count, batch_size)):
        chosen = order[start : start + batch_size]
        batch = take(examples, chosen, size, padded[chosen].max())
        seeds = rng.integers(2**32, size=batch_size, dtype=np.uint32)
        yield batch | {"seeds": np.pad(seeds, (0, size - batch_size))}
