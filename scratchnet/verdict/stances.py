"""A network that reads a claim with a passage, and gives that passage's stance."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scratchnet.errors import ScratchnetError
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.dropout import Dropout
from scratchnet.text.layout import Row
from scratchnet.text.vocabulary import PAD
from scratchnet.training.batches import encode_rows
from scratchnet.training.checkpoints import History
from scratchnet.training.config import TrainingConfig
from scratchnet.training.inference import infer
from scratchnet.training.logistic import softmax
from scratchnet.training.losses import cross_entropy
from scratchnet.training.networks import Networks
from scratchnet.training.weights import class_weights
from scratchnet.verdict.base import Case, Stances, labels_of
from scratchnet.verdict.combine import combine


class AttentionMap(NamedTuple):
    """One input of the network. Each query's weights over the keys sum to 1."""

    stems: list[str]
    weights: Float[np.ndarray, "layers heads query key"]


def training_texts(cases: Sequence[Case]) -> list[str]:
    return [text for c in cases for text in (c.claim, *c.taught().texts, *dict(c.stances))]


class StanceNetwork(NamedTuple):
    model: PooledEncoder
    networks: Networks

    def fit(
        self,
        cases: Sequence[Case],
        held_out: Sequence[Case],
        config: TrainingConfig,
        *,
        how: str,
        seed: int,
        checkpoint: Path | None,
    ) -> History:
        """`how` combines the held-out claims' stances for scoring."""
        from scratchnet.training import loop  # it imports Optax, which prediction does without

        by_case = list(map(self._labelled_rows, cases))
        rows, labels = zip(*(pair for own in by_case for pair in own), strict=True)
        examples = encode_rows(rows, self.networks.vocabulary)
        examples["labels"] = np.array(labels, np.int32)
        # A claim weighs the same however many passages it has.
        shares = np.array([1 / len(own) for own in by_case for _ in own])
        by_label = class_weights(examples["labels"], max(labels) + 1, config.weighting, shares)
        weights, balanced = shares * by_label[examples["labels"]], config.balanced_sampling
        examples["weights"] = (np.ones_like(weights) if balanced else weights).astype(np.float32)

        def validate() -> dict[str, float]:
            return classification_scores(labels_of(held_out), combine(self(held_out), how))

        history = loop.train(
            self.model,
            cross_entropy,
            examples,
            config,
            seed=seed,
            validate=validate if held_out else None,
            chances=weights / weights.sum() if balanced else None,
            checkpoint=checkpoint,
        )
        history[loop.best_epoch(history, config) - 1]["chosen"] = True
        return history

    def __call__(self, cases: Sequence[Case]) -> list[Stances]:
        """For each case, the probabilities of each input: one for each passage, or one for all."""
        by_case = [self.networks.layout.rows(case.claim, case.texts) for case in cases]
        examples = encode_rows([row for own in by_case for row in own], self.networks.vocabulary)
        ends = np.cumsum([len(own) for own in by_case])
        return np.split(softmax(infer(self.model, examples)), ends[:-1])

    def attention(self, case: Case) -> list[AttentionMap]:
        if not hasattr(encoder := self.model.encoder, "attend"):
            raise ScratchnetError(f"{type(encoder).__name__} has no attention weights.")
        rows = self.networks.layout.rows(case.claim, case.texts)
        tokens, segments = encode_rows(rows, self.networks.vocabulary).values()
        _, layers = encoder.attend(tokens, segments, tokens != PAD, Dropout())
        return [
            AttentionMap(row.stems, weights[..., : len(row.stems), : len(row.stems)])
            for row, weights in zip(rows, np.stack(layers, axis=1), strict=True)
        ]

    def _labelled_rows(self, case: Case) -> list[tuple[Row, int]]:
        """A passage without a label of its own takes the claim's."""
        rows = self.networks.layout.rows
        if case.stances:
            return [(rows(case.claim, [text])[0], label) for text, label in case.stances]
        return [(row, case.label) for row in rows(case.claim, case.taught().texts)]
