"""System A with its pretrained models, beside a scratchnet run, and their parts crossed.

If the run's data is a folder of split tables, one encoder is fine-tuned on its pairs instead.
Run the same command again to continue after a stop.
"""

import dataclasses
import json
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import tyro
from bert_models import DEVICE, Pretrained, fine_tune
from bert_pairs import PairJudge

from scratchnet import (
    Claim,
    Dataset,
    Evidence,
    FactChecker,
    Passage,
    Prediction,
    ScratchnetError,
)
from scratchnet.data.records import claims_hash
from scratchnet.data.splits import split_off
from scratchnet.evaluation.costs import cost_output, peak_memory, write_cost
from scratchnet.evaluation.metrics import classification_scores, evidence_f
from scratchnet.files.manifests import value_hash
from scratchnet.files.writing import write_text
from scratchnet.models.linear import class_weights, probabilities_of
from scratchnet.progress import log
from scratchnet.ranking.weighing import cascade
from scratchnet.runs.probe import probe_judge, read_minimal_pairs
from scratchnet.runs.score import run_cost, run_dataset
from scratchnet.search.searcher import Searcher
from scratchnet.store.run import load_run
from scratchnet.training.devices import tune_process
from scratchnet.verdict.combiners import vote_of

Found = list[tuple[Evidence, ...]]  # for each claim


@dataclasses.dataclass(frozen=True)
class Settings:
    siamese: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The SBERT ranker, which is used as it comes."""
    pair: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The pair ranker. System A's is google-bert/bert-base-uncased, which wants a GPU."""
    classifier: str = "google-bert/bert-base-uncased"
    candidates: Literal["bm25", "prematch"] = "bm25"
    """BM25's 100 hold more of the gold passages."""
    epochs: int = 2
    negatives: int = 4
    learning_rate: float = 2e-5
    bfloat16: bool = False
    """Train in mixed precision, which halves the time where the processor has bfloat16."""


class SystemA:
    def __init__(self, settings: Settings, checker: FactChecker, work: Path) -> None:
        self.settings, self.labels, self.work = settings, checker.labels, work
        retrieval = checker.config.retrieval.override({"method": settings.candidates})
        self.searcher = Searcher(checker.searcher.index, retrieval)
        self.siamese, self.pair = Pretrained(settings.siamese), Pretrained(settings.pair, 1)
        self.classifier = Pretrained(settings.classifier, len(self.labels))

    def candidates(self, claim: Claim) -> list[Evidence]:
        return list(map(self.searcher.index.evidence, self.searcher.candidates(claim.text).rows))

    def retrieve(self, claims: Sequence[Claim], ranker: str) -> Found:
        """The ranker's best passages, through its cascade."""

        def chosen(claim: Claim) -> tuple[Evidence, ...]:
            if not (passages := self.candidates(claim)):
                return ()
            if ranker == "siamese":
                vectors = self.siamese.vectors([claim.text, *(p.text for p in passages)])
                scores, thresholds = vectors[1:] @ vectors[0], (0.7, 0.5)
            else:
                logits = self.pair.logits([(claim.text, p.text) for p in passages])[:, 0]
                scores, thresholds = logits, (np.log(0.8 / 0.2), 0)  # probabilities 0.8 and 0.5
            best = np.argsort(-scores, kind="stable")[: self.searcher.config.top_k]
            return tuple(passages[i] for i in best[: cascade(scores[best], thresholds)])

        return list(map(chosen, claims))

    def probabilities(self, claims: Sequence[Claim], found: Found) -> np.ndarray:
        """The shares of the vote among passages that are read separately."""
        by_claim = [_pairs(claim, own) for claim, own in zip(claims, found, strict=True)]
        stances = probabilities_of(
            self.classifier.logits([pair for own in by_claim for pair in own])
        )
        return vote_of(np.split(stances, np.cumsum(list(map(len, by_claim)))[:-1]))

    def judge(self, claims: Sequence[Claim], found: Found) -> list[str]:
        return [self.labels[row.argmax()] for row in self.probabilities(claims, found)]

    def fit(self, claims: Sequence[Claim], held_out: Sequence[Claim]) -> dict[str, Any]:
        gold = self.searcher.gold(claims)
        return {
            "pair": self._fit_pair(claims, gold, held_out),
            "classifier": self._fit_classifier(claims, gold, held_out),
        }

    def _fit_pair(self, claims: Sequence[Claim], gold: Found, held_out: Sequence[Claim]) -> Any:
        draw, pairs, targets = random.Random(0), [], []
        for claim, own in zip(claims, gold, strict=True):
            others = [p for p in self.candidates(claim) if p.id not in claim.evidence]
            others = draw.sample(others, min(len(others), self.settings.negatives * len(own)))
            pairs += [(claim.text, passage.text) for passage in (*own, *others)]
            targets += [1.0] * len(own) + [0.0] * len(others)
        is_gold = torch.tensor(targets, device=DEVICE)

        def loss(logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
            return torch.nn.BCEWithLogitsLoss()(logits[:, 0], is_gold[batch])

        def validate() -> float:
            found = zip(held_out, self.retrieve(held_out, "pair"), strict=True)
            return float(np.mean([evidence_f([p.id for p in own], c.evidence) for c, own in found]))

        return fine_tune(self.pair, pairs, loss, validate, **self._schedule("pair"))

    def _fit_classifier(
        self, claims: Sequence[Claim], gold: Found, held_out: Sequence[Claim]
    ) -> Any:
        # A claim without gold passages, as SciFact's NOT_ENOUGH_INFO, gets its best candidates.
        by_claim = [
            _pairs(c, own or self.candidates(c)[:2]) for c, own in zip(claims, gold, strict=True)
        ]
        labels, counts = self._numbers(claims), list(map(len, by_claim))
        # As in scratchnet: square-root class weights, and every claim weighs the same.
        by_label = class_weights(labels, len(self.labels), "sqrt")
        weights = np.repeat(by_label[labels] / counts, counts)
        weights, targets = (
            torch.tensor(x, device=DEVICE)
            for x in (weights / weights.mean(), labels.repeat(counts))
        )

        def loss(logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
            losses = torch.nn.functional.cross_entropy(logits, targets[batch], reduction="none")
            return (losses * weights[batch]).mean()

        found: Found = []

        def validate() -> float:
            found[:] = found or self.retrieve(held_out, "pair")
            scores = classification_scores(
                self._numbers(held_out), self.probabilities(held_out, found)
            )
            return scores["macro_f1"]

        pairs = [pair for own in by_claim for pair in own]
        return fine_tune(self.classifier, pairs, loss, validate, **self._schedule("classifier"))

    def _numbers(self, claims: Sequence[Claim]) -> np.ndarray:
        return np.array([self.labels.index(claim.label) for claim in claims])

    def _schedule(self, name: str) -> dict[str, Any]:
        log.info("Fine-tuning the %s model on %s", name, DEVICE)
        return {
            "epochs": self.settings.epochs,
            "rate": self.settings.learning_rate,
            "bfloat16": self.settings.bfloat16,
            "checkpoint": self.work / f"{name}.pt",
        }


def _pairs(claim: Claim, passages: Sequence[Evidence]) -> list[tuple[str, str]]:
    return [(claim.text, passage.text) for passage in passages] or [(claim.text, "")]


def timed(job: Callable[..., Any], claims: Sequence[Claim], *rest: Any) -> tuple[Any, Counter[str]]:
    start, result = time.perf_counter(), job(claims, *rest)
    return result, Counter(seconds_per_claim=(time.perf_counter() - start) / len(claims))


def write(path: Path, claims: Sequence[Claim], labels: Sequence[str], found: Found) -> None:
    """The course's format without the claims' text, which is not ours to distribute."""
    entries = {
        claim.id: {"claim_label": label, "evidences": [passage.id for passage in own]}
        for claim, label, own in zip(claims, labels, found, strict=True)
    }
    write_text(path, json.dumps(entries) + "\n")


def record_cost(predictions: Path, cost: Mapping[str, float]) -> None:
    write_cost(cost_output(predictions, overwrite=True), predictions, cost)


def judge_pairs(
    settings: Settings, checker: FactChecker, data: Dataset, run: Path, out: Path, work: Path
) -> None:
    """Both systems' verdicts on every split but `train`, a folder for each, and on the probe."""
    training, peer = data.split("train"), PairJudge(settings.classifier, checker.labels)
    checkpoint = work / value_hash(settings, claims_hash(training))[:16] / "pairs.pt"
    schedule = {"epochs": settings.epochs, "rate": settings.learning_rate}
    trained = peer.fit(training, **schedule, bfloat16=settings.bfloat16, checkpoint=checkpoint)
    peer_cost = peer.net.size | {
        "training_seconds": trained["seconds"],
        "peak_memory_bytes": trained["peak"],
    }

    def ours(claims: Sequence[Claim]) -> list[str]:
        return [str(p.label) for p in checker.predict(claims, evidence="given")]

    for name, judge, cost in (
        ("scratchnet", ours, run_cost(run, checker)),
        ("peer", peer.judge, peer_cost),
    ):
        for split in set(data.split_names) - {"train"}:
            claims, path = data.split(split), out / split / f"{name}.json"
            labels, per_claim = timed(judge, claims)
            write(path, claims, labels, [()] * len(claims))
            record_cost(path, {**cost, **per_claim})
        probed = probe_judge(judge, read_minimal_pairs())
        write_text(out / f"{name}-probe.json", json.dumps(probed, indent=1) + "\n")


def main(
    run: Path,
    /,
    *,
    out: Path,
    work: Path,
    data: str | None = None,
    split: str | None = None,
    settings: tyro.conf.OmitArgPrefixes[Settings] = Settings(),
) -> None:
    """Write prediction files and cost records for `scratchnet compare`.

    Args:
        run: A scratchnet run. System A gets its data, index and split seed.
        out: A folder for the prediction files.
        work: A folder for the checkpoints, about 2 GB.
        data: Where the run's data is now, if it has moved.
        split: The claims to predict. By default dev, else test.
    """
    tune_process()  # as scratchnet's commands do; it saves PyTorch a fifth of a step
    stored = load_run(run)
    dataset = run_dataset(stored, data, stored.config.data)
    checker = FactChecker.load(run, corpus=dataset.corpus if data else None)
    claims, training = dataset.split(split), dataset.split("train")
    if dataset.evidence == "given":
        judge_pairs(settings, checker, dataset, run, out, work)
        return
    fitted, held_out = split_off(training, 0.1, checker.config.data)
    key = value_hash(
        settings,
        fitted,
        held_out,
        checker.searcher.index.content_hash,
        checker.config.retrieval,
        checker.config.text,
    )

    ours: list[Prediction]
    ours, per_claim = timed(checker.predict, claims)
    our_evidence = [prediction.evidence for prediction in ours]
    write(out / "scratchnet.json", claims, [p.label for p in ours], our_evidence)
    record_cost(out / "scratchnet.json", run_cost(run, checker) | per_claim)

    system = SystemA(settings, checker, work / key[:16])  # other settings never resume this work
    trained = system.fit(fitted, held_out)
    write_text(system.work / "training.json", json.dumps(trained, indent=1))
    for name, ranker in (("sbert", "siamese"), ("bert", "pair")):
        found, retrieving = timed(system.retrieve, claims, ranker)
        labels, judging = timed(system.judge, claims, found)
        peak = max(peak_memory(), *(part["peak"] for part in trained.values()))
        cost = retrieving + judging + Counter(peak_memory_bytes=peak)
        for part in (ranker, "classifier"):
            cost.update(getattr(system, part).size)
            cost.update(training_seconds=trained.get(part, {}).get("seconds", 0))
        write(out / f"{name}.json", claims, labels, found)
        record_cost(out / f"{name}.json", cost)

    labels = system.judge(claims, our_evidence)
    write(out / "scratchnet-evidence-bert-verdict.json", claims, labels, our_evidence)
    given = [
        Claim(claim.id, claim.text, passages=tuple(Passage(p.id, p.text) for p in own))
        for claim, own in zip(claims, found, strict=True)
    ]
    labels = [prediction.label for prediction in checker.predict(given, evidence="given")]
    write(out / "bert-evidence-scratchnet-verdict.json", claims, labels, found)


if __name__ == "__main__":
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        tyro.cli(main)
    except ScratchnetError as error:
        raise SystemExit(f"error: {error}") from None
