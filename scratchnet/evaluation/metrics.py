"""Measures of verdicts, of rankings, and of scores that answer yes or no."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.data.records import Claim
from scratchnet.nn.metrics import Confusion, ratio

Labels = Int[np.ndarray, " claims"]
Margins = Float[np.ndarray, " rows"]
Answers = Bool[np.ndarray, " rows"]
Points = Float[np.ndarray, "*batch points"]
Value = Float[np.ndarray, "*batch"]


def evidence_f(predicted: Sequence[str], gold: Collection[str]) -> float:
    """The course's F1 of passage ids. A repeated id counts again in precision's denominator."""
    correct = sum(id in predicted for id in gold)
    if not correct:
        return 0.0
    precision, recall = correct / len(predicted), correct / len(gold)
    return (2 * precision * recall) / (precision + recall)


def harmonic_mean(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    return ratio(2 * a * b, a + b)


def precision_recall_f1(matrix: Confusion) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label. A label that is never predicted has precision 0."""
    hits = np.diagonal(matrix, axis1=-2, axis2=-1)
    precision, recall = ratio(hits, matrix.sum(axis=-2)), ratio(hits, matrix.sum(axis=-1))
    return precision, recall, harmonic_mean(precision, recall)


def macro_precision_recall(matrix: Confusion) -> tuple[np.ndarray, np.ndarray]:
    """The means over the labels that `macro_f1` counts."""
    precision, recall, _ = precision_recall_f1(matrix)
    count = (matrix.sum(axis=-1) + matrix.sum(axis=-2) > 0).sum(axis=-1)
    return precision.sum(axis=-1) / count, recall.sum(axis=-1) / count


def recall_at(ranking: Sequence[str], gold: Collection[str], k: int | None) -> float:
    return len(set(ranking[:k]).intersection(gold)) / len(gold)


def reciprocal_rank(ranking: Sequence[str], gold: Collection[str]) -> float:
    return next((1 / rank for rank, id in enumerate(ranking, 1) if id in gold), 0.0)


def ndcg_at(ranking: Sequence[str], grades: Mapping[str, int], k: int) -> float:
    """Sum of grade / log2(rank + 1) over the best possible such sum, as trec_eval has it."""

    def gain(found: Sequence[int]) -> float:
        return float(sum(grade / np.log2(rank + 1) for rank, grade in enumerate(found[:k], 1)))

    found = [grades.get(id, 0) for id in dict.fromkeys(ranking)]
    return gain(found) / gain(sorted(grades.values(), reverse=True))


def calibration(
    confidence: Float[np.ndarray, " claims"], correct: np.ndarray, bins: int = 10
) -> list[tuple[float, float, int]]:
    """Mean confidence, accuracy and count, in each bin of equal width that holds a claim."""
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    members = [which == bin for bin in np.unique(which)]
    return [(float(confidence[m].mean()), float(correct[m].mean()), int(m.sum())) for m in members]


def label_by_count(training: Sequence[Claim], claims: Sequence[Claim]) -> list[str]:
    """Without reading a word: the commonest label of training claims with as many gold passages."""
    by_count: dict[int, Counter[str]] = defaultdict(Counter)
    for claim in training:
        by_count[len(claim.evidence)][str(claim.label)] += 1
    overall = Counter(str(claim.label) for claim in training)
    return [by_count.get(len(claim.evidence), overall).most_common(1)[0][0] for claim in claims]


class Curve(NamedTuple):
    """Of scores that answer yes above a threshold.

    Point n says yes to the n highest distinct scores, from none of them to all.
    """

    scores: Float[np.ndarray, " distinct"]  # falling
    hits: Points
    false_alarms: Points

    @classmethod
    def of(
        cls, scores: Margins, gold: Answers, counts: Float[np.ndarray, "*batch rows"] | None = None
    ) -> "Curve":
        """`counts` says how often each row was drawn, in each of several resamples."""
        order = np.argsort(-scores, kind="stable")
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        counts = np.ones(len(scores)) if counts is None else counts[..., order]
        hits, false_alarms = (
            np.insert((counts * kind).cumsum(axis=-1)[..., ends], 0, 0, axis=-1)
            for kind in (gold[order], ~gold[order])
        )
        return cls(scores[order][ends], hits, false_alarms)

    @property
    def precision(self) -> Points:
        return ratio(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> Points:
        return ratio(self.hits, self.hits[..., -1:])

    @property
    def false_positive_rate(self) -> Points:
        return ratio(self.false_alarms, self.false_alarms[..., -1:])

    @property
    def f1(self) -> Points:
        return ratio(2 * self.hits, self.hits + self.false_alarms + self.hits[..., -1:])

    @property
    def average_precision(self) -> Value:
        """Each point's precision, weighted by the recall that it adds."""
        return (np.diff(self.recall) * self.precision[..., 1:]).sum(axis=-1)

    @property
    def roc_auc(self) -> Value:
        return np.asarray(np.trapezoid(self.recall, self.false_positive_rate))

    def point(self, threshold: float) -> int:
        return int((self.scores > threshold).sum())

    def best_threshold(self) -> float:
        """The one with the highest F1, midway between the scores that it parts."""
        edges = [self.scores[0] + 1, *self.scores, self.scores[-1] - 1]
        best = int(self.f1.argmax())
        return float(edges[best] + edges[best + 1]) / 2
