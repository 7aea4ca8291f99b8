"""Seeded, stratified splits that keep duplicate claims on one side."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Int

from scratchnet.data.records import Claim
from scratchnet.errors import ScratchnetError, some, warn

Split = tuple[list[Claim], list[Claim]]


def twin_key(text: str) -> str:
    """Equal for claims that differ only in case, spacing or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold())) or text


def claim_hash(claim: Claim) -> str:
    return hashlib.sha256(twin_key(claim.text).encode()).hexdigest()[:16]


def warn_if_seen(scored: Sequence[Claim], seen: Iterable[str]) -> None:
    """`seen` holds the hashes of the training claims."""
    hashes = set(seen)
    if again := [claim.id for claim in scored if claim_hash(claim) in hashes]:
        warn(
            f"{len(again):,} of the {len(scored):,} scored claims repeat training claims, "
            f"which flatters the scores: {some(again, 5)}."
        )


def split_off(claims: Sequence[Claim], share: float, seed: int) -> Split:
    """The rest, and about `share` of each label. No label leaves the rest entirely."""
    left = Counter(claim.label for claim in claims)
    taken, owed = set(), 0.5
    for key, twins in _shuffled_twins(claims, seed):
        owed += share * len(twins)
        labels = Counter(claim.label for claim in twins)
        if owed >= (1 + len(twins)) / 2 and all(left[label] > n for label, n in labels.items()):
            taken.add(key)
            owed -= len(twins)
            left -= labels
    return _partition(claims, taken)


def folds(claims: Sequence[Claim], count: int, seed: int) -> list[Split]:
    """For each of `count` folds, the other claims and the fold's own."""
    keys: list[set[str]] = [set() for _ in range(count)]
    sizes = [0] * count
    for key, twins in _shuffled_twins(claims, seed):
        smallest = sizes.index(min(sizes))
        keys[smallest].add(key)
        sizes[smallest] += len(twins)
    if not all(sizes):
        raise ScratchnetError(f"{count} folds need {count} distinct claims. Use fewer folds.")
    return [_partition(claims, fold) for fold in keys]


def inner_folds(claims: Sequence[Claim], count: int, seed: int) -> Int[np.ndarray, " claims"]:
    """Each claim's fold, for learning out of fold. Few claims make fewer folds."""
    count = min(count, len({twin_key(claim.text) for claim in claims}))
    numbers = {c.id: n for n, (_, own) in enumerate(folds(claims, count, seed)) for c in own}
    return np.array([numbers[claim.id] for claim in claims])


def _shuffled_twins(claims: Sequence[Claim], seed: int) -> list[tuple[str, list[Claim]]]:
    """Groups of duplicates, label by label, so that dealing them out in order stratifies.

    A hash does the shuffling: the split then depends on no library and on no row order.
    """
    groups = defaultdict(list)
    for claim in claims:
        groups[twin_key(claim.text)].append(claim)

    def order(key: str) -> tuple[list[str], bytes]:
        labels = sorted({claim.label or "" for claim in groups[key]})
        return labels, hashlib.sha256(f"{seed} {key}".encode()).digest()

    return [(key, groups[key]) for key in sorted(groups, key=order)]


def _partition(claims: Sequence[Claim], keys: set[str]) -> Split:
    split: Split = ([], [])
    for claim in claims:
        split[twin_key(claim.text) in keys].append(claim)
    return split
