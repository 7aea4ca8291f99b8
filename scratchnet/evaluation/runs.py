"""Score a run: its result, what that result rests on, and what it cost."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scratchnet.checker import FactChecker
from scratchnet.config.data import DataConfig
from scratchnet.data.dataset import Dataset, EvidenceSource
from scratchnet.data.formats.tables import NoEvidenceError
from scratchnet.data.labels import identity
from scratchnet.data.loading import load_dataset
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.seen import scorable
from scratchnet.data.splits import (
    near_duplicates,
    partition,
    row_hash,
    with_known_gold,
)
from scratchnet.evaluation.alignment import shared_names
from scratchnet.evaluation.metrics import evidence_f, label_by_count, recall_at
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.evaluation.scores import evaluate, official_scores
from scratchnet.evaluation.selective import selective_scores
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.provenance import peak_memory
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.store.folder import CORPUS
from scratchnet.store.manifest import Data
from scratchnet.store.run import Run, dev_rows


def data_source(run: Run, given: str | None) -> str:
    """Where the data is that a run was trained on, unless the user names other data."""
    source: str = given or run.manifest.data.source
    if not given and (not source or (Path(source).is_absolute() and not Path(source).exists())):
        where = f"is not at {source}" if source else "has no file"
        raise ScratchnetError(
            f"The run's data {where}. Say where it is with --data, or in Python with data=."
        )
    return source


def run_dataset(
    run: Run, source: str | None, config: DataConfig, corpus: Path | None = None
) -> Dataset:
    """A table without evidence is scored on the given corpus, or on the one named in training."""
    named = run.manifest.data.named_corpus
    if named and not source and not os.path.isdir(run.manifest.data.source):  # noqa: PTH112
        raise ScratchnetError(
            "This run has no dev claims. Give a table of claims and labels with --data."
        )
    source = data_source(run, source)
    if named:
        return for_scoring(run, load_dataset(source, config, corpus=corpus or named))
    try:
        return for_scoring(run, load_dataset(source, config))
    except NoEvidenceError:
        if corpus is None:
            raise
        return for_scoring(run, load_dataset(source, config, corpus=corpus))


def for_scoring(run: Run, data: Dataset) -> Dataset:
    """The run's own table has the dev that it had in training. Any other is scored whole."""
    if not (table := data.single_table):
        return data
    dev = [] if data.has_named_corpus else dev_rows(run, table)
    _, learned = partition(table, run.seen.among(table))
    is_in_place = data.source and data.source == run.manifest.data.source
    # It may have been moved and edited too, but then most of the rows are still there.
    is_copy = learned and (
        2 * len(dev) >= len(run.dev) if run.dev else 2 * len(learned) >= len(run.seen)
    )
    if not (dev and (is_in_place or is_copy)):
        return data.scored_whole()
    if gone := len(set(run.dev or ()) - set(map(row_hash, dev))):
        warn(f"{gone:,} of the run's dev rows are no longer in {data.source}, and are not scored.")
    return data.with_splits({"train": learned, "dev": dev})


def claims_to_score(run: Run, data: Dataset, split: str) -> list[Claim]:
    """The split, without claims that the run learned from; unless it was published with them."""
    if split == "train":
        return data.split(split)
    return scorable(data.split(split), run.seen, published_training(data))


def published_training(data: Dataset | None) -> list[Claim]:
    """The training claims that came with a data set's other splits. A single table has none."""
    return training_claims(data) if data and not data.single_table else []


def learned_claims(run: Run, data: Dataset | None = None) -> list[Claim]:
    """The claims that the run and its ancestors were trained on, where they can still be found."""
    claims = _learned(run, training_claims(data)) if data else []
    if not claims:
        claims = _all_training_rows(own_data(run))
    for ancestor in run.manifest.ancestors:
        config = DataConfig().override(ancestor.data_keys)
        claims += _all_training_rows(_found_again(ancestor.data, config))
    return _learned(run, claims)


def own_data(run: Run) -> Dataset | None:
    return _found_again(run.manifest.data, run.config.data)


def _found_again(recorded: Data, config: DataConfig) -> Dataset | None:
    if not recorded.source:
        return None
    try:
        data = load_dataset(recorded.source, config, corpus=recorded.named_corpus)
        data.split("train")
    except ScratchnetError:
        return None
    return data


def _all_training_rows(data: Dataset | None) -> list[Claim]:
    return (list(data.single_table) or training_claims(data)) if data else []


def _learned(run: Run, claims: Sequence[Claim]) -> list[Claim]:
    return partition(claims, run.seen.among(claims))[1]


def run_cost(folder: Path, checker: FactChecker) -> dict[str, float]:
    """All of a cost record but the time for a claim. The corpus and its index are not counted."""
    files = [file for file in folder.iterdir() if file.is_file() and file.name != CORPUS]
    cost: dict[str, float] = msgspec.to_builtins(checker.run.manifest.cost)
    return cost | {
        "disk_bytes": sum(file.stat().st_size for file in files),
        "peak_memory_bytes": max(cost["peak_memory_bytes"], peak_memory()),
    }


def training_claims(data: Dataset) -> list[Claim]:
    """Those that a baseline could learn from: none, if the data has no labelled ones."""
    if "train" not in data.split_names or data.is_scored_whole:
        return []
    return [claim for claim in data.split("train") if claim.label]


def score_run(
    checker: FactChecker,
    claims: Sequence[Claim],
    training: Sequence[Claim],
    evidence: EvidenceSource,
    abstain: float | None = None,
) -> dict[str, Any]:
    """`evaluate`, with the overlap with training, the candidates' recall, and the diagnostics."""
    if evidence == "given" and not any(claim.label for claim in claims):
        raise ScratchnetError("These claims have no gold labels to score with. Use `predict`.")
    _check_labels(checker.run.manifest.labels, claims)
    abstention = None if abstain is None else checker.abstention(abstain, evidence)
    predictions = checker.predict(claims, evidence=evidence)
    scores = evaluate(predictions, claims) | {"evidence": evidence}
    if "accuracy" in scores:
        scores |= selective_scores(predictions, claims, abstention)
    if training and evidence == "retrieved":
        scores["overlap"] = overlap(claims, training, checker.searcher, predictions)
    elif training:
        scores["overlap"] = overlap(claims, training)
    judged = [claim for claim in claims if claim.evidence]
    if not judged or evidence == "given":
        return scores
    scores |= _candidate_recalls(checker.searcher, judged)
    if "accuracy" in scores:
        try:
            diagnosed = diagnose(checker, claims, training)
            scores["diagnostics"] = {
                name: accuracy(said, claims) for name, said in diagnosed.items()
            }
        except ScratchnetError as error:
            warn(f"There are no diagnostics. {error}")
    return scores


def _check_labels(known: Sequence[str], claims: Sequence[Claim]) -> None:
    """Before any work: refuse if the run has none of their labels, and warn if it lacks some."""
    names = shared_names(known, claims)
    possible = {identity(names.get(label, label)) for label in known}
    lost = [
        claim.label for claim in claims if claim.label and identity(claim.label) not in possible
    ]
    if lost:
        warn(
            f"The run can't answer {some(sorted(set(lost)))}, so {len(lost):,} claims must be "
            f"wrong. Its labels are {some(known)}; --data.labels renames those of a file."
        )


def warn_of_absent_gold(index: Index, claims: Sequence[Claim]) -> None:
    gold = dict.fromkeys(id for claim in claims for id in claim.evidence)
    if absent := [id for id in gold if index.ids.find(id) is None]:
        warn(
            f"{len(absent):,} of the {len(gold):,} gold passages are not in the corpus, so they "
            f"can't be retrieved: {some(absent, 3)}."
        )


def _candidate_recalls(searcher: Searcher, claims: Sequence[Claim]) -> dict[str, float]:
    ids, depth = searcher.index.ids, searcher.config.candidates
    warn_of_absent_gold(searcher.index, claims)
    found = [[ids[row] for row in searcher.candidates(claim.text).rows] for claim in claims]
    recalls = {}
    for k in sorted({min(100, depth), depth}):
        each = [recall_at(ranking, c.evidence, k) for ranking, c in zip(found, claims, strict=True)]
        recalls[f"recall@{k}"] = float(np.mean(each))
    return recalls


def overlap(
    claims: Sequence[Claim],
    training: Sequence[Claim],
    searcher: Searcher | None = None,
    predictions: Sequence[Prediction] | None = None,
) -> dict[str, Any]:
    """How much of the scored claims was in training, and how retrieval does with and without.

    A ranker remembers gold passages, so it does better where the gold was training gold. The
    first stage learns nothing, and shows whether those claims are simply easier.
    """
    is_known = with_known_gold(claims, training)
    has_gold = np.array([bool(claim.evidence) for claim in claims])
    found: dict[str, Any] = {"near_twins": int(near_duplicates(claims, training).sum())}
    for name, chosen in (("known_gold", is_known), ("new_gold", has_gold & ~is_known)):
        group = list(itertools.compress(claims, chosen))
        found[name] = {"claims": len(group)}
        if group and searcher:
            first = [[p.id for p in searcher.search(claim.text)] for claim in group]
            found[name]["first_stage_top_1"] = _top_1(first, group)
        if group and predictions:
            ranked = [p.evidence_ids for p in itertools.compress(predictions, chosen)]
            each_f = [evidence_f(ids, c.evidence) for ids, c in zip(ranked, group, strict=True)]
            found[name] |= official_scores(list(itertools.compress(predictions, chosen)), group)
            found[name] |= {"top_1": _top_1(ranked, group), "evidence_f": float(np.mean(each_f))}
    return found


def _top_1(rankings: Sequence[Sequence[str]], claims: Sequence[Claim]) -> float:
    pairs = zip(rankings, claims, strict=True)
    return float(np.mean([bool(ids) and ids[0] in claim.evidence for ids, claim in pairs]))


def diagnose(
    checker: FactChecker, claims: Sequence[Claim], training: Sequence[Claim]
) -> dict[str, list[str]]:
    """Labels under conditions that are not results, but show what a result rests on."""
    labels = {
        "gold_evidence": [str(p.label) for p in checker.predict(claims, evidence="gold")],
        "claim_alone": [str(p.label) for p in checker.predict(claims, evidence="none")],
    }
    if training:
        labels["passage_count_alone"] = label_by_count(training, claims)
    names = shared_names(checker.run.manifest.labels, claims)
    return {kind: [names.get(label, label) for label in said] for kind, said in labels.items()}
