"""What to know about a data set before training on it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet.config.data import DataConfig
from scratchnet.config.presets import Config
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import Corpus, documents_in
from scratchnet.data.dataset import Dataset
from scratchnet.data.formats import beir
from scratchnet.data.loading import is_folder_of_pages, load_dataset
from scratchnet.data.predictions import is_trec_run
from scratchnet.data.records import Claim
from scratchnet.data.splits import deal, duplicate_key, partition
from scratchnet.evaluation.metrics import label_by_count
from scratchnet.evaluation.outcomes import accuracy, twin_groups
from scratchnet.evaluation.runs import overlap
from scratchnet.messages import ScratchnetError
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.retrieval.searcher import Searcher


def open_to_inspect(source: str, config: DataConfig) -> Dataset:
    """A data set; or one of its files alone: claims without a corpus, or a corpus."""
    path = Path(source)
    if (
        is_folder_of_pages(path)
        or documents_in(path)
        or (path.is_file() and _is_corpus(path, config))
    ):
        return Dataset(Corpus(path, config), {})
    if path.is_file() and beir.is_qrels(path):
        return Dataset({}, {path.name: beir.read_split(None, path, config.encoding)})
    if path.is_file() and is_trec_run(path):
        raise ScratchnetError(f"{path} is a ranking. Score it with `eval --predictions`.")
    if path.is_file():
        claims = read_claims(path, config, fields="any")
        if not all(claim.label for claim in claims) or not any(claim.passages for claim in claims):
            return Dataset({}, {path.name: claims})
    return load_dataset(source, config)


def _is_corpus(path: Path, config: DataConfig) -> bool:
    by_name = path.name.lower().startswith(
        ("corpus.", "evidence.", "collection.", "wiki-", "wiki_")
    )
    return by_name or bool(config.corpus_text_column)


def inspect_data(data: Dataset, config: Config) -> dict[str, Any]:
    splits = {name: data.split(name) for name in data.split_names}
    has_corpus = next(iter(data.corpus), None) is not None
    index = cached_index(data.corpus, config.text.tokenizer) if has_corpus else None
    lengths = index.lengths if index else np.empty(0)
    labels = Counter(claim.label for claims in splits.values() for claim in claims if claim.label)
    keys = {
        name: [duplicate_key(claim.text) for claim in claims] for name, claims in splits.items()
    }
    searcher = Searcher(index, config.retrieval) if index and data.evidence == "retrieved" else None
    shared = {}
    for first, second in itertools.combinations(splits, 2):
        seen = set(keys[first])
        pairs = zip(splits[second], keys[second], strict=True)
        shared[f"{second} in {first}"] = [claim.id for claim, key in pairs if key in seen]
    return {
        "claims": sum(map(len, splits.values())),
        "labels": dict(labels.most_common()),
        "evidence": data.evidence,
        "passages": len(lengths),
        "passage_keywords": _spread(lengths if index else [0]),
        "passages_without_keywords": int((lengths == 0).sum()),
        "splits": {
            name: _describe(claims, index, config) for name, claims in splits.items() if claims
        },
        "duplicates_across_splits": shared,
        "overlap": {
            name: overlap(claims, splits["train"], searcher)
            for name, claims in splits.items()
            if claims and name != "train" and splits.get("train")
        },
        "passage_count": _count_leak(splits.get("train", [])),
    }


def _spread(values: Sequence[int] | np.ndarray) -> dict[str, int]:
    return dict(
        zip(("median", "95%", "max"), map(int, np.quantile(values, [0.5, 0.95, 1])), strict=True)
    )


def _describe(claims: Sequence[Claim], index: Index | None, config: Config) -> dict[str, Any]:
    stems = config.verdict.layout(config.text.tokenizer).stems
    duplicates = Counter(duplicate_key(claim.text) for claim in claims)
    inputs, missing = [], []
    for claim in claims:
        texts = dict(claim.passages)
        for id in claim.evidence:
            if index and (row := index.ids.find(id)) is not None:
                texts[id] = index.texts[row]
        missing += [id for id in claim.evidence if index and id not in texts]
        lengths = [1 + len(stems(texts[id])) for id in claim.evidence if id in texts]
        lengths = [sum(lengths)] if config.verdict.passages == "joined" else lengths
        inputs += [len(stems(claim.text)) + length for length in lengths or [1]]
    return {
        "claims": len(claims),
        "labels": dict(Counter(claim.label for claim in claims if claim.label).most_common()),
        "claim_stems": _spread([len(stems(claim.text)) for claim in claims]),
        "gold_passages": _spread([len(claim.evidence) for claim in claims]),
        "claims_without_evidence": sum(not claim.evidence for claim in claims),
        "input_tokens": _spread(inputs),
        "truncated_inputs": float(np.mean(np.array(inputs) > config.verdict.max_length)),
        "claims_with_a_duplicate": sum(count for count in duplicates.values() if count > 1),
        "gold_ids_missing_from_corpus": missing,
    }


def _count_leak(claims: Sequence[Claim]) -> dict[str, Any] | None:
    """Whether the number of gold passages predicts the label, out of fold."""
    from scratchnet.evaluation.statistics import ALPHA, mcnemar

    if not all(claim.label for claim in claims) or len({duplicate_key(c.text) for c in claims}) < 5:
        return None
    scored, guesses = [], []
    for held_out in deal(claims, 5, DataConfig()):
        rest, fold = partition(claims, held_out)
        scored += fold
        guesses += label_by_count(rest, fold)
    gold = np.array([claim.label for claim in scored])
    constant = gold == Counter(gold.tolist()).most_common(1)[0][0]
    score, p = accuracy(guesses, scored), mcnemar(gold == guesses, constant, twin_groups(scored))
    leaks = bool(score > constant.mean() and p < ALPHA)
    return {"accuracy": score, "majority_accuracy": float(constant.mean()), "predicts_label": leaks}
