"""Score a run: its result, what that result rests on, and what it cost."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from scratchnet.checker import FactChecker
from scratchnet.config.data import DataConfig
from scratchnet.data.dataset import Dataset
from scratchnet.data.loading import load_dataset
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import near_twins, warn_if_seen, with_known_gold
from scratchnet.evaluation.costs import peak_memory
from scratchnet.evaluation.metrics import evidence_f, label_by_count, recall_at
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.evaluation.scores import evaluate, official_scores
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.search.searcher import Searcher
from scratchnet.store.folder import CORPUS
from scratchnet.store.run import Run


def data_source(run: Run, given: str | None) -> str:
    """Where the data is that a run was trained on, unless the user names other data."""
    source: str = given or run.facts["data"]["source"]
    if not given and (not source or (Path(source).is_absolute() and not Path(source).exists())):
        where = f"is not at {source}" if source else "has no file"
        raise ScratchnetError(
            f"The run's data {where}. Say where it is with --data, or in Python with data=."
        )
    return source


def run_dataset(run: Run, source: str | None, config: DataConfig) -> Dataset:
    return load_dataset(data_source(run, source), config)


def run_cost(folder: Path, checker: FactChecker) -> dict[str, float]:
    """All of a cost record but the time for a claim. The corpus and its index are not counted."""
    files = [file for file in folder.iterdir() if file.is_file() and file.name != CORPUS]
    cost: dict[str, float] = checker.run.facts["cost"]
    return cost | {
        "disk_bytes": sum(file.stat().st_size for file in files),
        "peak_memory_bytes": max(cost["peak_memory_bytes"], peak_memory()),
    }


def training_claims(data: Dataset) -> list[Claim]:
    """Those that a baseline could learn from: none, if the data has no labelled ones."""
    claims = data.split("train") if "train" in data.split_names else []
    return [claim for claim in claims if claim.label]


def score_run(
    checker: FactChecker,
    claims: Sequence[Claim],
    training: Sequence[Claim],
    evidence: Literal["retrieved", "given"],
) -> dict[str, Any]:
    """`evaluate`, with the overlap with training, the candidates' recall, and the diagnostics."""
    if evidence == "given" and not any(claim.label for claim in claims):
        raise ScratchnetError("These claims have no gold labels to score with. Use `predict`.")
    warn_if_seen(claims, checker.run.seen)
    predictions = checker.predict(claims, evidence=evidence)
    scores = evaluate(predictions, claims) | {"evidence": evidence}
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
            scores["diagnostics"] = {name: accuracy(own, claims) for name, own in diagnosed.items()}
        except ScratchnetError as error:
            warn(f"There are no diagnostics. {error}")
    return scores


def _candidate_recalls(searcher: Searcher, claims: Sequence[Claim]) -> dict[str, float]:
    ids, depth = searcher.index.ids, searcher.config.candidates
    if lacking := [c.id for c in claims if all(ids.find(id) is None for id in c.evidence)]:
        warn(f"The corpus has no gold passage of {some(lacking, 3)}, so none can be retrieved.")
    found = [[ids[row] for row in searcher.candidates(claim.text).rows] for claim in claims]
    recalls = {}
    for k in sorted({min(100, depth), depth}):
        each = [recall_at(own, c.evidence, k) for own, c in zip(found, claims, strict=True)]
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
    found: dict[str, Any] = {"near_twins": int(near_twins(claims, training).sum())}
    for name, chosen in (("known_gold", is_known), ("new_gold", has_gold & ~is_known)):
        own = list(itertools.compress(claims, chosen))
        found[name] = {"claims": len(own)}
        if own and searcher:
            first = [[p.id for p in searcher.search(claim.text)] for claim in own]
            found[name]["first_stage_top_1"] = _top_1(first, own)
        if own and predictions:
            ranked = [p.evidence_ids for p in itertools.compress(predictions, chosen)]
            each_f = [evidence_f(ids, c.evidence) for ids, c in zip(ranked, own, strict=True)]
            found[name] |= official_scores(list(itertools.compress(predictions, chosen)), own)
            found[name] |= {"top_1": _top_1(ranked, own), "evidence_f": float(np.mean(each_f))}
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
    return labels | ({"passage_count_alone": label_by_count(training, claims)} if training else {})
