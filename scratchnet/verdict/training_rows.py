"""A network's training inputs: each one's label, the labels it chooses from, and its weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.data.records import Pair
from scratchnet.inputs import Texts, texts_of
from scratchnet.nn.batches import Weights
from scratchnet.nn.vocabulary import Inputs
from scratchnet.nn.weighting import example_weights
from scratchnet.verdict.examples import Example, weights_of


class TrainingRows(NamedTuple):
    """The examples' inputs, and then the pairs'. A source is known by the labels that it has."""

    classes: Sequence[str]
    inputs: list[Texts]
    labels: Int[np.ndarray, " inputs"]
    counts: Int[np.ndarray, " claims"]  # how many inputs each example and each pair has
    weights_of_examples: Float[np.ndarray, " examples"]
    sources: dict[tuple[str, ...], Bool[np.ndarray, " inputs"]]

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        pairs: Sequence[Pair],
        labels: Sequence[str],
        classes: Sequence[str],
        separate: bool,
    ) -> "TrainingRows":
        by_claim = [_labelled_inputs(example, separate) for example in examples]
        source_of = [tuple(labels)] * len(by_claim)
        for pair in pairs:
            label = classes.index(pair.label)
            texts = texts_of(pair.claim, pair.passages, separate=separate)
            by_claim.append([(one, label) for one in texts])
            source_of.append(pair.among)
        counts = np.array([len(of_claim) for of_claim in by_claim])
        sources = {
            among: np.repeat([source == among for source in source_of], counts)
            for among in dict.fromkeys(source_of)
        }
        inputs = [one for of_claim in by_claim for one, _ in of_claim]
        targets = np.array([label for of_claim in by_claim for _, label in of_claim], np.int32)
        return cls(classes, inputs, targets, counts, weights_of(examples), sources)

    def targets(self) -> Inputs:
        """An input chooses only among the labels of its source."""
        choices = np.zeros((len(self.labels), len(self.classes)), bool)
        for among, rows in self.sources.items():
            choices[rows] = np.isin(self.classes, among)
        return {"labels": self.labels, "allowed": choices}

    def weights(self, learns_from: Bool[np.ndarray, "members examples"], weighting: str) -> Weights:
        """A claim weighs the same however many passages it has, and labels are balanced within
        each source. Every member learns every pair."""
        members, examples = learns_from.shape
        pairs = np.ones((members, len(self.counts) - examples), bool)
        weights = np.repeat(
            np.hstack([learns_from * self.weights_of_examples, pairs]) / self.counts,
            self.counts,
            axis=1,
        )
        for rows in self.sources.values():
            labels = self.labels[rows]
            for of_member in weights:
                if of_member[rows].any():
                    of_member[rows] = example_weights(labels, weighting, of_member[rows])
        return weights


def _labelled_inputs(example: Example, separate: bool) -> list[tuple[Texts, int]]:
    """A passage that has no label of its own takes the claim's."""
    claim = example.training_case.claim
    if example.stances:
        return [(Texts(claim, (text,)), label) for text, label in example.stances]
    return [
        (one, example.label)
        for one in texts_of(claim, example.training_case.texts, separate=separate)
    ]
