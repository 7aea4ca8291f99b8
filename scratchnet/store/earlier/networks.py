"""A lone network of release 0.3.0, which could call a passage unrelated."""

import numpy as np
from jaxtyping import Float

from scratchnet.data.labels import NOT_ENOUGH_INFO
from scratchnet.nn.metrics import softmax
from scratchnet.verdict.learner import Stances
from scratchnet.verdict.stances import StanceNetworks


class WithUnrelatedClass(StanceNetworks):
    def among_labels(self, logits: Float[np.ndarray, "inputs classes"]) -> Stances:
        """Where the labels have no NOT_ENOUGH_INFO, its probability is spread evenly over them."""
        if NOT_ENOUGH_INFO in self.labels or NOT_ENOUGH_INFO not in self.classes:
            return super().among_labels(logits)
        count = len(self.labels)
        rows = softmax(logits[:, [*range(count), self.classes.index(NOT_ENOUGH_INFO)]])
        return rows[:, :count] + rows[:, count:] / count
