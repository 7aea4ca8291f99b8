"""Which of the ranked passages are returned as evidence."""

import numpy as np

from scratchnet.retrieval.bm25 import Scores


def cascade(scores: Scores, thresholds: tuple[float, ...]) -> int:
    """System A's rule: those above the first threshold that any passes, or else all."""
    return next((n for t in thresholds if (n := int(np.count_nonzero(scores > t)))), len(scores))


def best_expected_f(probabilities: Scores, gold_size: float) -> int:
    """The k with the highest 2 * expected hits / (k + the usual number of gold passages)."""
    expected = np.cumsum(probabilities) / (np.arange(1, len(probabilities) + 1) + gold_size)
    return int(expected.argmax()) + 1 if len(expected) else 0
