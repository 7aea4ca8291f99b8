"""Seeded, stratified splits that keep related claims on one side, and how related two sets are."""

import hashlib
import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import regex
from jaxtyping import Bool, Int

from scratchnet.config.data import DataConfig
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.records import Claim, are_pairs

Split = tuple[list[Claim], list[Claim]]
# For each fold, which examples it holds out. Nothing that learns for a fold may see those.
Folds = Bool[np.ndarray, "folds examples"]
NEAR_DUPLICATE = (
    0.7  # the least share of their distinct words that two near duplicates have in common
)
_DASH = regex.compile(r"[\p{Pd}\u2212]")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# A whole number with its sign and point; or letters, and symbols such as < and $.
_TELLING = regex.compile(
    r"((?:(?<![\w)%-]|\d\s)-\p{Sc}?)?(?:(?<![\w.])\.)?\d+(?:[.,:/]\d+)*)"
    r"|([\p{L}\p{M}\p{No}\p{Nl}]+|[\p{Sm}\p{Sc}%])"
)


def duplicate_key(text: str) -> str:
    """Equal for claims that differ only in case, spacing or punctuation outside their numbers."""
    plain = _DASH.sub("-", unicodedata.normalize("NFKC", text).casefold())
    kept = _TELLING.findall(_THOUSANDS.sub("", plain))
    return "".join(letters or f"({number})" for number, letters in kept) or text


def claim_hash(claim: Claim) -> str:
    return hashlib.sha256(duplicate_key(claim.text).encode()).hexdigest()[:16]


def row_hash(claim: Claim) -> str:
    """Of a table's row, whatever its place, its id and its label."""
    return value_hash(duplicate_key(claim.text), sorted(passage.id for passage in claim.passages))[
        :16
    ]


def hold_out(
    claims: Sequence[Claim],
    share: float,
    config: DataConfig,
    key: Callable[[str], str] = duplicate_key,
) -> Folds:
    """One fold, of about `share` of each label. No label leaves the rest entirely."""
    left = Counter(claim.label for claim in claims)
    held_out, owed = np.zeros((1, len(claims)), bool), 0.5
    for group in _shuffled_groups(claims, config, key=key):
        owed += share * len(group)
        labels = Counter(claims[n].label for n in group)
        if owed >= (1 + len(group)) / 2 and all(left[label] > n for label, n in labels.items()):
            held_out[0, group] = True
            owed -= len(group)
            left -= labels
    return held_out


def deal(claims: Sequence[Claim], count: int, config: DataConfig) -> Folds:
    """Folds that hold out each claim once. Few distinct claims make fewer than `count`."""
    groups = _shuffled_groups(claims, config)
    folds = np.zeros((min(count, len(groups)), len(claims)), bool)
    sizes = [0] * len(folds)
    for group in groups:
        smallest = sizes.index(min(sizes))
        folds[smallest, group] = True
        sizes[smallest] += len(group)
    return folds


def among(folds: Folds, is_dealt: Bool[np.ndarray, " claims"]) -> Folds:
    """Folds of some claims, as folds of them all. The others are never held out."""
    widened = np.zeros((len(folds), len(is_dealt)), bool)
    widened[:, is_dealt] = folds
    return widened


def halves(claims: Sequence[Claim], share: float, config: DataConfig) -> Folds:
    """`hold_out`, as two folds. With too few claims the second is empty."""
    held_out = hold_out(claims, share, config)[0]
    dealt = deal(partition(claims, held_out)[1], 2, config)
    return among(np.pad(dealt, ((0, 2 - len(dealt)), (0, 0))), held_out)


def partition(claims: Sequence[Claim], held_out: Bool[np.ndarray, " claims"]) -> Split:
    """The rest, and those that are held out."""
    return list(itertools.compress(claims, ~held_out)), list(itertools.compress(claims, held_out))


def split_table(claims: Sequence[Claim], config: DataConfig) -> dict[str, list[Claim]]:
    """A single table's splits. A row's side comes from a hash of its own evidence or claim, so it
    stays when other rows come and go.

    A row of the dev side that still shares something with a training row is in `overlap`.
    """
    keys = [duplicate_key(claim.text) for claim in claims]
    parts_passages = config.groups != "claims" and are_pairs(claims)
    drawn_by = keys
    if parts_passages:
        evidence = [min(c.evidence, default=key) for c, key in zip(claims, keys, strict=True)]
        # Where most claims stand in several rows, nearly all would be on both sides.
        if config.groups == "passages" or 1.5 * len(set(keys)) > len(set(evidence)):
            drawn_by = evidence
    is_dev = np.array([_draw(key, config.split_seed) < config.dev_share for key in drawn_by], bool)
    train, others = partition(claims, is_dev)
    taught = {key for key, side in zip(keys, is_dev, strict=True) if not side}
    overlaps = np.array([duplicate_key(claim.text) in taught for claim in others], bool)
    if parts_passages:
        overlaps |= with_known_gold(others, train)
    dev, overlap = partition(others, overlaps)
    splits = {"dev": dev, "overlap": overlap}
    return {"train": train} | {name: rows for name, rows in splits.items() if rows}


def _draw(key: str, seed: int) -> float:
    """A number from 0 up to 1, evenly spread."""
    return int(value_hash(seed, key)[:13], 16) / 16**13


def related_groups(claims: Sequence[Claim], config: DataConfig) -> Int[np.ndarray, " claims"]:
    """Each claim's group: duplicates share one, and so do a table's rows with one passage."""
    numbers = np.zeros(len(claims), int)
    for number, group in enumerate(_shuffled_groups(claims, config)):
        numbers[group] = number
    return numbers


def nested_sample(
    claims: Sequence[Claim], size: int, seed: int, key: Callable[[str], str] = duplicate_key
) -> list[Claim]:
    """At most `size` of the claims, in their order; all of them for a size of 0.

    The seed puts the groups of duplicates in one queue, with each label spread evenly along it.
    A sample is the front of that queue, so it is stratified, and lies within every larger one.
    """
    if not 0 < size < len(claims):
        return list(claims)
    by_labels: dict[frozenset[str | None], list[list[int]]] = defaultdict(list)
    config = DataConfig(split_seed=seed, groups="claims")
    for group in _shuffled_groups(claims, config, "sample ", key):
        by_labels[frozenset(claims[n].label for n in group)].append(group)
    queue = []
    for labels, groups in by_labels.items():
        total, before = sum(map(len, groups)), 0
        for number, group in enumerate(groups):
            is_needed = len(labels) == 1 and number < 2  # training takes two claims of a label
            queue.append((0 if is_needed else (before + len(group) / 2) / total, group))
            before += len(group)
    chosen: list[int] = []
    for _, group in sorted(queue, key=lambda entry: entry[0]):
        if len(chosen) + len(group) > size:
            break
        chosen += group
    return [claims[n] for n in sorted(chosen)]


def near_duplicates(
    claims: Sequence[Claim], others: Sequence[Claim]
) -> Bool[np.ndarray, " claims"]:
    """Which claims have nearly the words of one of the others, as its negation has."""
    claim_words = [set(re.findall(r"\w+(?:[.,']\w+)*", c.text.casefold())) for c in claims]
    other_words = [set(re.findall(r"\w+(?:[.,']\w+)*", c.text.casefold())) for c in others]
    uses = Counter(word for words in other_words for word in words)

    def rarest(words: set[str]) -> list[str]:
        """Two sets can't be near duplicates without sharing one of these."""
        may_differ = len(words) - math.floor(NEAR_DUPLICATE * len(words))
        return sorted(words, key=lambda word: (uses[word], word))[: may_differ + 1]

    holders = defaultdict(list)
    for words in other_words:
        for word in rarest(words):
            holders[word].append(words)

    def has_twin(words: set[str]) -> bool:
        candidates = (other for word in rarest(words) for other in holders[word])
        return any(
            len(words & other) / len(words | other) >= NEAR_DUPLICATE for other in candidates
        )

    return np.array([has_twin(words) for words in claim_words], bool)


def with_known_gold(
    claims: Sequence[Claim], others: Sequence[Claim]
) -> Bool[np.ndarray, " claims"]:
    """Which claims have a gold passage that is gold for one of the others too."""
    known = {id for claim in others for id in claim.evidence}
    return np.array([not known.isdisjoint(claim.evidence) for claim in claims], bool)


def _shuffled_groups(
    claims: Sequence[Claim],
    config: DataConfig,
    salt: str = "",
    key: Callable[[str], str] = duplicate_key,
) -> list[list[int]]:
    """Related claims' positions, label by label, so that dealing them out in order stratifies.

    A hash does the shuffling: the split then depends on no library and on no row order.
    Another `salt` gives an unrelated order under the same seed.
    """
    groups: dict[str, list[int]] = defaultdict(list)
    for number, claim in enumerate(claims):
        groups[key(claim.text)].append(number)
    if config.groups != "claims" and are_pairs(claims):
        groups = _joined_by_passage(groups, claims)

    def order(name: str) -> tuple[list[str], bytes]:
        labels = sorted({claims[n].label or "" for n in groups[name]})
        return labels, hashlib.sha256(f"{salt}{config.split_seed} {name}".encode()).digest()

    return [groups[name] for name in sorted(groups, key=order)]


def _joined_by_passage(
    duplicates: dict[str, list[int]], claims: Sequence[Claim]
) -> dict[str, list[int]]:
    """Chains of shared passages can reach every row, so a group stops growing at a fiftieth of
    the rows; in a small table, at a tenth."""
    from scipy.cluster.hierarchy import DisjointSet

    largest = max(len(claims) // 50, min(len(claims) // 10, 50))
    users: dict[str, set[str]] = defaultdict(set)
    first_ids = _first_ids(claims)
    for key, numbers in duplicates.items():
        for number in numbers:
            for id in claims[number].evidence:
                users[first_ids.get(id, id)].add(key)
    sets, sizes = (
        DisjointSet(sorted(duplicates)),
        {key: len(rows) for key, rows in duplicates.items()},
    )
    for id in sorted(users, key=lambda id: (len(users[id]), id)):
        first, *others = sorted(users[id])
        for other in others:
            size = sizes[sets[first]] + sizes[sets[other]]
            if size <= largest and sets.merge(first, other):
                sizes[sets[first]] = size
    return {
        min(keys): [n for key in sorted(keys) for n in duplicates[key]] for keys in sets.subsets()
    }


def _first_ids(claims: Sequence[Claim]) -> dict[str, str]:
    """For each given passage, the first id of its text: a copy under another id is no new one."""
    passages = sorted({passage for claim in claims for passage in claim.passages})
    by_text: dict[str, str] = {}
    return {id: by_text.setdefault(text, id) for id, text in passages}
