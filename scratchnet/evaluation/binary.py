"""Measures of scores that answer yes or no. The answer is yes above a threshold."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.evaluation.metrics import ratio

Margins = Float[np.ndarray, " rows"]
Answers = Bool[np.ndarray, " rows"]
Points = Float[np.ndarray, "*batch points"]
Value = Float[np.ndarray, "*batch"]


class Curve(NamedTuple):
    """Point n says yes to the n highest distinct scores, from none of them to all."""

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
