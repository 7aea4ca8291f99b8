"""A run's scores on only some of its verdicts: the settled, the surest, or those not withheld."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.data.records import Claim, Prediction
from scratchnet.evaluation.outcomes import match, outcomes
from scratchnet.verdict.abstaining import Abstention
from scratchnet.verdict.coverage import cuts_of

_STEPS = 5


def selective_scores(
    predictions: Sequence[Prediction], claims: Sequence[Claim], abstention: Abstention | None
) -> dict[str, Any]:
    if any(new := [not prediction.seen for prediction in predictions]):  # repeats never count here
        predictions, claims = list(compress(predictions, new)), list(compress(claims, new))
    correct = outcomes([match(predictions, claims)[0]], claims).correct[0]
    confidence = np.array([max(p.probabilities.values()) for p in predictions])
    scores: dict[str, Any] = {
        "by_coverage": [
            _scores_of(confidence >= cut.threshold, correct, confidence)
            for cut in cuts_of(confidence, correct, _STEPS)
        ],
    }
    if predictions[0].settled is not None:
        is_settled = np.array([p.settled for p in predictions])
        scores["settled"] = _scores_of(is_settled, correct, confidence)
    if abstention:
        is_answered = np.array([not abstention(p).abstained for p in predictions])
        scores["abstain"] = vars(abstention) | _scores_of(is_answered, correct, confidence)
    return scores


def _scores_of(
    chosen: Bool[np.ndarray, " claims"],
    correct: Bool[np.ndarray, " claims"],
    confidence: Float[np.ndarray, " claims"],
) -> dict[str, Any]:
    from scratchnet.evaluation.statistics import wilson  # SciPy's statistics are slow to import

    count, right = int(chosen.sum()), int(correct[chosen].sum())
    share = {"claims": count, "coverage": count / len(chosen)}
    if not count:
        return share
    stated = float(confidence[chosen].mean())
    return share | {
        "accuracy": right / count,
        "interval": wilson(right, count),
        "probability": stated,
    }
