"""The plan of an epoch: which examples each member takes at each step, and at what length."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from scratchnet.nn.vocabulary import PAD, Inputs, round_up

Lengths = Int[np.ndarray, " examples"]
# How much each example counts for each member. A member never sees an example of weight 0.
Weights = Float[np.ndarray, "members examples"]
_SEQUENCES = ("tokens", "segments")


class Rows(NamedTuple):
    """The batches of some steps. A place that no example fills has the weight 0."""

    examples: Int[np.ndarray, "members steps batch"]
    weights: Float[np.ndarray, "members steps batch"]
    seeds: UInt32[np.ndarray, "members steps batch"]  # of each example's dropout


class Plan(NamedTuple):
    rows: Rows
    buckets: Int[np.ndarray, " steps"]  # which of the few lengths each step pads to

    def between(self, start: int, stop: int) -> "Plan":
        return Plan(Rows(*(x[:, start:stop] for x in self.rows)), self.buckets[start:stop])

    def padded(self, steps: int) -> "Plan":
        after = (0, steps - len(self.buckets))
        rows = Rows(*(np.pad(x, [(0, 0), after, (0, 0)]) for x in self.rows))
        return Plan(rows, np.pad(self.buckets, after))


def plan_epoch(
    weights: Weights,
    buckets: Int[np.ndarray, " examples"],
    order_seeds: Sequence[int],
    dropout_seeds: Sequence[int],
    *,
    epoch: int,
    batch_size: int,
    balanced_sampling: bool = False,
) -> Plan:
    """Give each member each of its examples once, among others of their length.

    With `balanced_sampling` examples are drawn in proportion to their weights instead. The plan
    depends on the seeds and the epoch's number alone, so a stopped training can draw it again.
    """
    steps = steps_in_epoch(weights, batch_size)
    shape = (len(weights), steps, batch_size)
    rows = Rows(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.uint32))
    for member, of_member in enumerate(weights):
        rng = np.random.default_rng([order_seeds[member], epoch])
        order = rng.permutation(np.flatnonzero(of_member))
        if balanced_sampling and len(order):
            order = rng.choice(len(of_member), len(order), p=of_member / of_member.sum())
        order = order[np.argsort(buckets[order], kind="stable")]
        for step, batch in enumerate(np.array_split(order, steps)):
            rows.examples[member, step, : len(batch)] = batch
            rows.weights[member, step, : len(batch)] = 1 if balanced_sampling else of_member[batch]
        rng = np.random.default_rng([dropout_seeds[member], epoch, 1])
        rows.seeds[member] = rng.integers(2**32, size=shape[1:], dtype=np.uint32)
    # Members share each step's length, so the order of the steps can use no member's seed.
    longest = np.where(rows.weights > 0, buckets[rows.examples], 0).max(axis=(0, 2))
    shuffled = np.random.default_rng([epoch, steps]).permutation(steps)
    return Plan(Rows(*(x[:, shuffled] for x in rows)), longest[shuffled].astype(np.int32))


def steps_in_epoch(weights: Weights, batch_size: int) -> int:
    return max(math.ceil(np.count_nonzero(weights, axis=1).max() / batch_size), 1)


def rounded_lengths(inputs: Inputs, multiple: int) -> Lengths:
    """Each example's length, rounded up to `multiple`, and at most the arrays' width."""
    tokens = inputs["tokens"]
    lengths = (tokens != PAD).sum(axis=-1).reshape(len(tokens), -1).max(axis=1)
    return np.minimum(round_up(lengths.clip(min=1), multiple), tokens.shape[-1])  # type: ignore[no-any-return]


def choose_buckets(lengths: Lengths, most: int) -> tuple[int, ...]:
    """The few lengths to pad to that waste least in total."""
    distinct, counts = np.unique(lengths, return_counts=True)

    def tokens_with(edges: Sequence[int]) -> int:
        return int(np.asarray(edges)[np.searchsorted(edges, distinct)] @ counts)

    edges = distinct.tolist()
    while len(edges) > most:  # give up the edge that is missed least
        edges = min((edges[:n] + edges[n + 1 :] for n in range(len(edges) - 1)), key=tokens_with)
    return tuple(edges)


def cut_to(batch: dict[str, Any], length: int | None) -> dict[str, Any]:
    return {k: array[..., :length] if k in _SEQUENCES else array for k, array in batch.items()}
