"""Examples as padded arrays, and the plan of an epoch: who takes which of them at each step."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from scratchnet.config.parts import TrainingConfig
from scratchnet.text.layout import PAD, Input, Vocabulary

# Arrays with one row for each example. `tokens` and `segments` end in a padded length axis.
Examples = dict[str, np.ndarray]
Lengths = Int[np.ndarray, " examples"]
# How much each example counts for each member. A member never sees an example of weight 0.
Weights = Float[np.ndarray, "members examples"]
CHUNK = 32  # steps that the device takes without the host
_SEQUENCES = ("tokens", "segments")


def round_up(number: Any, multiple: int) -> Any:
    return (number + multiple - 1) // multiple * multiple


def pad_rows(rows: Sequence[Sequence[int]], max_length: int) -> Int[np.ndarray, "rows length"]:
    """Padded coarsely, so that few shapes compile, and never beyond `max_length`."""
    length = min(round_up(max(map(len, rows), default=0) or 1, 64), max_length)
    padded = np.full((len(rows), length), PAD, np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def encode(inputs: Sequence[Input], vocabulary: Vocabulary, max_length: int) -> Examples:
    return {
        "tokens": pad_rows([vocabulary.encode(one.stems) for one in inputs], max_length),
        "segments": pad_rows([one.segments for one in inputs], max_length),
    }


def rounded_lengths(examples: Examples, multiple: int) -> Lengths:
    """Each example's length as a multiple, but within the arrays, and so within `max_length`."""
    tokens = examples["tokens"]
    lengths = (tokens != PAD).sum(axis=-1).reshape(len(tokens), -1).max(axis=1)
    return np.minimum(round_up(lengths.clip(min=1), multiple), tokens.shape[-1])  # type: ignore[no-any-return]


def cut_to(batch: dict[str, Any], length: int) -> dict[str, Any]:
    return {k: array[..., :length] if k in _SEQUENCES else array for k, array in batch.items()}


def choose_buckets(lengths: Lengths, most: int) -> tuple[int, ...]:
    """The few lengths to pad to that waste least in total."""
    distinct, counts = np.unique(lengths, return_counts=True)

    def tokens_with(edges: Sequence[int]) -> int:
        return int(np.asarray(edges)[np.searchsorted(edges, distinct)] @ counts)

    edges = distinct.tolist()
    while len(edges) > most:  # give up the edge that is missed least
        edges = min((edges[:n] + edges[n + 1 :] for n in range(len(edges) - 1)), key=tokens_with)
    return tuple(edges)


class Steps(NamedTuple):
    """Consecutive steps of training. A place in a batch that no example fills has weight 0."""

    chosen: Int[np.ndarray, "members steps batch"]
    weights: Float[np.ndarray, "members steps batch"]
    seeds: UInt32[np.ndarray, "members steps batch"]  # of each example's dropout
    buckets: Int[np.ndarray, " steps"]

    def between(self, start: int, stop: int) -> "Steps":
        span = slice(start, stop)
        return Steps(
            self.chosen[:, span], self.weights[:, span], self.seeds[:, span], self.buckets[span]
        )

    def of(self, member: int) -> "Steps":
        part = slice(member, member + 1)
        return Steps(self.chosen[part], self.weights[part], self.seeds[part], self.buckets)

    def padded(self, steps: int, devices: int) -> "Steps":
        _, taken, batch = self.chosen.shape
        after = [(0, 0), (0, steps - taken), (0, round_up(batch, devices) - batch)]
        chosen, weights, seeds = (np.pad(x, after) for x in (self.chosen, self.weights, self.seeds))
        return Steps(chosen, weights, seeds, np.pad(self.buckets, after[1]))

    def share(self, device: int, devices: int) -> "Steps":
        size = self.chosen.shape[-1] // devices
        part = np.s_[..., device * size : (device + 1) * size]
        return Steps(self.chosen[part], self.weights[part], self.seeds[part], self.buckets)


def steps_in_epoch(weights: Weights, batch_size: int) -> int:
    return max(math.ceil(np.count_nonzero(weights, axis=1).max() / batch_size), 1)


def usual_epochs(steps: int) -> int:
    """Small data sets need many passes; a thousand claims overfit after three."""
    return min(max(round(450 / steps), 3), 100)


def plan_epoch(
    weights: Weights,
    buckets: Int[np.ndarray, " examples"],
    seeds: Sequence[int],
    epoch: int,
    config: TrainingConfig,
    dropout_seeds: Sequence[int] = (),
) -> Steps:
    """Each member gets each of its examples once, among others of their length.

    With `balanced_sampling` the weights are chances instead, by which as many are drawn. The plan
    depends on the seeds and the epoch's number alone, so a stopped training can draw it again.
    Dropout has the seeds of the order unless it is given others.
    """
    steps = steps_in_epoch(weights, config.batch_size)
    shape = (len(seeds), steps, config.batch_size)
    chosen, counted = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    dropout = np.zeros(shape, np.uint32)
    for member, of_member in enumerate(weights):
        order, _ = _draw_order(of_member, seeds[member], epoch, config)
        order = order[np.argsort(buckets[order], kind="stable")]
        for step, batch in enumerate(np.array_split(order, steps)):
            chosen[member, step, : len(batch)] = batch
            counted[member, step, : len(batch)] = (
                1 if config.balanced_sampling else of_member[batch]
            )
        # Dropout goes on from where an order's draws end, which is what a stored seed means.
        _, rng = _draw_order(of_member, (dropout_seeds or seeds)[member], epoch, config)
        dropout[member] = rng.integers(2**32, size=shape[1:], dtype=np.uint32)
    # Members share each step's length. Its order needs no seed, so who else trains doesn't matter.
    longest = np.where(counted > 0, buckets[chosen], 0).max(axis=(0, 2)).astype(np.int32)
    shuffled = np.random.default_rng([epoch, steps]).permutation(steps)
    return Steps(chosen[:, shuffled], counted[:, shuffled], dropout[:, shuffled], longest[shuffled])


def _draw_order(
    weights: Float[np.ndarray, " examples"], seed: int, epoch: int, config: TrainingConfig
) -> tuple[Int[np.ndarray, " some"], np.random.Generator]:
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(np.flatnonzero(weights))
    if config.balanced_sampling and len(order):
        order = rng.choice(len(weights), len(order), p=weights / weights.sum())
    return order, rng
