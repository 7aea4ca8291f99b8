"""The pretrained systems: one that judges given pairs, and system A, which also retrieves."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from excerpts import Excerpts
from pretrained import Pretrained, Texts
from task import Recipe, Task

from scratchnet import Claim, Evidence, Prediction
from scratchnet.data.checks import training_labels
from scratchnet.nn.metrics import softmax
from scratchnet.nn.weighting import class_weights
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.weighing import cascade
from scratchnet.verdict.cases import as_evidence
from scratchnet.verdict.combiners import vote_of

_NEGATIVES = 4  # for each gold passage
_SIAMESE = "sentence-transformers/all-MiniLM-L6-v2"
_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # BERT-base would need a GPU


class PairJudge:
    """One encoder reads a claim with all of its passages, as `reader` does."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.labels = task, training_labels(task.training, "The training claims")
        self.classifier = Pretrained(task.settings.model, len(self.labels), seed=seed)
        self.models, self.excerpts = [self.classifier], Excerpts(task.config)

    def fit(self, recipe: Recipe, checkpoints: Path) -> float:
        """Labels are balanced within each source, as in scratchnet."""
        sources = list(filter(None, [self.task.training, self.task.contrasts]))
        targets = [np.array([self.labels.index(c.label) for c in claims]) for claims in sources]
        weighting = self.task.config.training.weighting
        weights = [class_weights(some, len(self.labels), weighting)[some] for some in targets]
        pairs = [self._joined(claim) for claims in sources for claim in claims]
        checkpoint = checkpoints / "classifier.pt"
        return self.classifier.fine_tune(
            pairs, np.concatenate(targets), np.concatenate(weights), recipe, checkpoint
        )

    def predict(self, claims: Sequence[Claim], *, evidence: str) -> list[Prediction]:
        logits = self.classifier.logits(list(map(self._joined, claims)))
        return [
            Prediction(claim.id, claim.text, self.labels[row.argmax()], ())
            for claim, row in zip(claims, logits, strict=True)
        ]

    def _joined(self, claim: Claim) -> Texts:
        return self.excerpts.pair(claim.text, [passage.text for passage in claim.passages])


class SystemA:
    """A ranker picks among BM25's candidates, and the classifier's verdicts on those vote."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.labels = task, training_labels(task.training, "The training claims")
        retrieval = task.config.retrieval.override({"method": "bm25"})
        self.searcher = Searcher(cached_index(task.corpus, task.config.text.tokenizer), retrieval)
        self.is_siamese = task.settings.ranker == "siamese"
        self.ranker = (
            Pretrained(_SIAMESE) if self.is_siamese else Pretrained(_CROSS_ENCODER, 1, seed=seed)
        )
        self.classifier = Pretrained(task.settings.model, len(self.labels), seed=seed)
        self.models, self.excerpts = [self.ranker, self.classifier], Excerpts(task.config)

    def fit(self, recipe: Recipe, checkpoints: Path) -> float:
        """A Siamese ranker is used as it comes."""
        seconds = 0 if self.is_siamese else self._fit_ranker(recipe, checkpoints / "ranker.pt")
        return seconds + self._fit_classifier(recipe, checkpoints / "classifier.pt")

    def predict(self, claims: Sequence[Claim], *, evidence: str) -> list[Prediction]:
        if evidence == "given":
            found = [as_evidence(claim.passages) for claim in claims]
        else:
            found = list(map(self._retrieve, claims))
        by_claim = list(map(self._separate, claims, found))
        logits = self.classifier.logits([pair for pairs in by_claim for pair in pairs])
        ends = np.cumsum(list(map(len, by_claim)))
        votes = vote_of(np.split(softmax(logits), ends[:-1]))
        return [
            Prediction(claim.id, claim.text, self.labels[shares.argmax()], passages)
            for claim, shares, passages in zip(claims, votes, found, strict=True)
        ]

    def _separate(self, claim: Claim, passages: Sequence[Evidence]) -> list[Texts]:
        """A pair for each passage; without passages, the claim alone."""
        groups = [[passage.text] for passage in passages] or [[]]
        return [self.excerpts.pair(claim.text, texts) for texts in groups]

    def _candidates(self, claim: Claim) -> list[Evidence]:
        return list(map(self.searcher.index.evidence, self.searcher.candidates(claim.text).rows))

    def _retrieve(self, claim: Claim) -> tuple[Evidence, ...]:
        if not (passages := self._candidates(claim)):
            return ()
        pairs = self._separate(claim, passages)
        if self.is_siamese:
            vectors = self.ranker.vectors([claim.text, *(passage for _, passage in pairs)])
            scores, thresholds = vectors[1:] @ vectors[0], (0.7, 0.5)
        else:
            scores = self.ranker.logits(pairs)[:, 0]
            thresholds = np.log(0.8 / 0.2), 0  # the probabilities 0.8 and 0.5
        best = np.argsort(-scores, kind="stable")[: self.searcher.config.top_k]
        return tuple(passages[n] for n in best[: cascade(scores[best], thresholds)])

    def _fit_ranker(self, recipe: Recipe, checkpoint: Path) -> float:
        claims, draw, pairs, is_gold = self.task.training, random.Random(self.ranker.seed), [], []
        for claim, gold in zip(claims, self.searcher.gold(claims), strict=True):
            others = [p for p in self._candidates(claim) if p.id not in claim.evidence]
            others = draw.sample(others, min(len(others), _NEGATIVES * len(gold)))
            pairs += [self.excerpts.pair(claim.text, [p.text]) for p in (*gold, *others)]
            is_gold += [1] * len(gold) + [0] * len(others)
        weights = np.ones(len(pairs))
        return self.ranker.fine_tune(pairs, np.array(is_gold), weights, recipe, checkpoint)

    def _fit_classifier(self, recipe: Recipe, checkpoint: Path) -> float:
        """As in scratchnet, a claim weighs the same however many passages it has."""
        claims = self.task.training
        # A claim without gold passages, as SciFact's NOT_ENOUGH_INFO, gets its best candidates.
        by_claim = [
            self._separate(claim, gold or self._candidates(claim)[:2])
            for claim, gold in zip(claims, self.searcher.gold(claims), strict=True)
        ]
        targets = np.array([self.labels.index(claim.label) for claim in claims])
        counts = list(map(len, by_claim))
        by_label = class_weights(targets, len(self.labels), self.task.config.training.weighting)
        weights = np.repeat(by_label[targets] / counts, counts)
        pairs = [pair for of_claim in by_claim for pair in of_claim]
        return self.classifier.fine_tune(pairs, targets.repeat(counts), weights, recipe, checkpoint)
