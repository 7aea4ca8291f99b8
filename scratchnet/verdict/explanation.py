"""Why a verdict was given: how much of its probability each passage and the claim's wording add.

A passage's share is its Shapley value (Shapley, 1953): what it adds to the passages before it, as
a mean over the orders in which they could be read. The shares then add up to the whole.
"""

import itertools
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from scratchnet.data.records import Prediction
from scratchnet.notebook import html_table
from scratchnet.verdict.cases import Case
from scratchnet.verdict.judge import Judge

_UNSETTLED = "No passage settles this claim, so the verdict is a guess. Do not rely on it."
_EXACT_UP_TO, _SAMPLED_ORDERS = 5, 8


@dataclass(frozen=True)
class Explanation:
    """The verdict's probability is `even_share + wording + sum(passages)`."""

    prediction: Prediction
    even_share: float  # one over the number of labels
    wording: float  # what the claim alone adds to that
    passages: tuple[float, ...]
    is_settled: bool | None  # as the prediction's `settled`

    @property
    def note(self) -> str | None:
        is_guess = self.is_settled is False or not self.prediction.evidence
        return _UNSETTLED if is_guess else None

    def shares(self) -> dict[str, Any]:
        """For JSON, beside the prediction."""
        return {name: value for name, value in vars(self).items() if name != "prediction"}

    def rows(self) -> list[tuple[str, float]]:
        numbered = enumerate(zip(self.prediction.evidence, self.passages, strict=True), 1)
        shares = [(f"Passage {n} [{passage.id}]", share) for n, (passage, share) in numbered]
        return [("An even share", self.even_share), ("The claim's wording", self.wording), *shares]

    def _repr_html_(self) -> str:
        caption = (
            f"Where the probability of {self.prediction.label or 'the likeliest label'} comes from"
        )
        return self.prediction._repr_html_() + html_table(caption, ["Source", "Adds"], self.rows())


def explain(prediction: Prediction, judge: Judge) -> Explanation:
    """The judge is asked once, about every subset of the passages that some order starts with."""
    passages, labels = prediction.evidence, list(prediction.probabilities)
    orders = _orders(len(passages))
    starts = [[tuple(sorted(order[:n])) for n in range(len(order) + 1)] for order in orders]
    subsets = sorted({subset for of_order in starts for subset in of_order})
    cases = [Case(prediction.text, tuple(passages[n] for n in subset)) for subset in subsets]
    chances = judge.verdicts(cases).probabilities[:, labels.index(str(prediction.label))]
    chance_with = dict(zip(subsets, chances.tolist(), strict=True))
    shares = np.zeros(len(passages))
    for order, of_order in zip(orders, starts, strict=True):
        shares[list(order)] += np.diff([chance_with[subset] for subset in of_order]) / len(orders)

    even = 1 / len(labels)
    return Explanation(
        prediction, even, chance_with[()] - even, tuple(shares.tolist()), prediction.settled
    )


def _orders(count: int) -> list[tuple[int, ...]]:
    """All of them; or a fixed sample, with each order's reverse."""
    if count <= _EXACT_UP_TO:
        return list(itertools.permutations(range(count)))
    draw = random.Random(0)
    drawn = [tuple(draw.sample(range(count), count)) for _ in range(_SAMPLED_ORDERS // 2)]
    return drawn + [order[::-1] for order in drawn]
