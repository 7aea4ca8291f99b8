"""What to know about a data set before training on it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from scratchnet.config import Config
from scratchnet.data.dataset import Dataset
from scratchnet.data.records import Claim
from scratchnet.data.splits import folds, twin_key
from scratchnet.evaluation.baselines import label_by_count
from scratchnet.evaluation.outcomes import accuracy, twin_groups
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.text.layout import Layout


def inspect(data: Dataset, config: Config) -> dict[str, Any]:
    splits = {name: data.split(name) for name in data.split_names}
    index = cached_index(data.corpus, config.text)
    keys = {name: [twin_key(claim.text) for claim in claims] for name, claims in splits.items()}
    shared = {}
    for first, second in itertools.combinations(splits, 2):
        seen = set(keys[first])
        pairs = zip(splits[second], keys[second], strict=True)
        shared[f"{second} in {first}"] = [claim.id for claim, key in pairs if key in seen]
    return {
        "passages": len(index),
        "passage_keywords": _spread(index.lengths),
        "passages_without_keywords": int((index.lengths == 0).sum()),
        "splits": {
            name: _describe(claims, index, config) for name, claims in splits.items() if claims
        },
        "duplicates_across_splits": shared,
        "passage_count": _count_leak(splits.get("train", [])),
    }


def _spread(values: Sequence[int] | np.ndarray) -> dict[str, int]:
    return dict(
        zip(("median", "95%", "max"), map(int, np.quantile(values, [0.5, 0.95, 1])), strict=True)
    )


def _describe(claims: Sequence[Claim], index: Index, config: Config) -> dict[str, Any]:
    stems, twins = (
        Layout(index.analyzer, config.verdict).stems,
        Counter(twin_key(c.text) for c in claims),
    )
    inputs, missing = [], []
    for claim in claims:
        rows = {id: index.ids.find(id) for id in claim.evidence}
        missing += [id for id, row in rows.items() if row is None]
        lengths = [1 + len(stems(index.texts[row])) for row in rows.values() if row is not None]
        lengths = [sum(lengths)] if config.verdict.passages == "joined" else lengths
        inputs += [len(stems(claim.text)) + length for length in lengths or [1]]
    return {
        "claims": len(claims),
        "labels": dict(Counter(claim.label for claim in claims if claim.label).most_common()),
        "claim_stems": _spread([len(stems(claim.text)) for claim in claims]),
        "gold_passages": _spread([len(claim.evidence) for claim in claims]),
        "input_tokens": _spread(inputs),
        "truncated_inputs": float(np.mean(np.array(inputs) > config.verdict.max_length)),
        "claims_with_a_duplicate": sum(count for count in twins.values() if count > 1),
        "gold_ids_missing_from_corpus": missing,
    }


def _count_leak(claims: Sequence[Claim]) -> dict[str, Any] | None:
    """Whether the number of gold passages predicts the label, out of fold."""
    from scratchnet.evaluation.statistics import ALPHA, mcnemar

    if not all(claim.label for claim in claims) or len({twin_key(c.text) for c in claims}) < 5:
        return None
    scored, guesses = [], []
    for rest, fold in folds(claims, 5, seed=0):
        scored += fold
        guesses += label_by_count(rest, fold)
    gold = np.array([claim.label for claim in scored])
    constant = gold == Counter(gold.tolist()).most_common(1)[0][0]
    score, p = accuracy(guesses, scored), mcnemar(gold == guesses, constant, twin_groups(scored))
    leaks = bool(score > constant.mean() and p < ALPHA)
    return {"accuracy": score, "majority_accuracy": float(constant.mean()), "predicts_label": leaks}
