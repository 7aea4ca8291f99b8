"""A verdict from a Transformer, an LSTM or a user's own encoder."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int

from scratchnet.errors import ScratchnetError
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.models.classifier import SequenceClassifier
from scratchnet.models.config import ModelConfig
from scratchnet.models.dropout import Dropout
from scratchnet.models.encoder import EncoderClass
from scratchnet.text.vocabulary import PAD, Vocabulary
from scratchnet.training import checkpoints
from scratchnet.training.batches import Examples, pad_rows
from scratchnet.training.config import TrainingConfig
from scratchnet.training.inference import infer
from scratchnet.training.losses import cross_entropy
from scratchnet.training.weights import class_weights
from scratchnet.verdict.base import Case, Learned, Probabilities, labels_of
from scratchnet.verdict.combine import combine, softmax
from scratchnet.verdict.inputs import Layout


class AttentionMap(NamedTuple):
    """One input of the network. Each query's weights over the keys sum to 1."""

    stems: list[str]
    weights: Float[np.ndarray, "layers heads query key"]


class NeuralClassifier:
    def __init__(
        self,
        layout: Layout,
        classes: int,
        *,
        model: ModelConfig,
        training: TrainingConfig,
        seed: int,
        encoder: EncoderClass | None = None,
        checkpoint: Path | None = None,
    ) -> None:
        self.layout, self.classes, self.training, self.seed = layout, classes, training, seed
        self.checkpoint = checkpoint
        self._build = functools.partial(SequenceClassifier, model, classes=classes, encoder=encoder)

    def fit(self, cases: Sequence[Case], held_out: Sequence[Case]) -> checkpoints.History:
        from scratchnet.training import loop  # it imports Optax, which prediction does without

        config = self.layout.config
        texts = {
            text for c in cases for text in (c.claim, *(passage.text for passage in c.evidence))
        }
        self.vocabulary = Vocabulary.build(
            (set(self.layout.stems(text)) for text in texts),
            min_count=config.min_count,
            size=config.vocabulary_size,
        )
        self.model = self._build(len(self.vocabulary), rngs=nnx.Rngs(self.seed))
        examples, counts = self.encode(cases)
        labels, balanced = labels_of(cases), self.training.balanced_sampling
        scheme = "inverse" if balanced else self.training.class_weights
        # A claim weighs the same however many passages it has.
        weights = np.repeat(class_weights(labels, self.classes, scheme)[labels] / counts, counts)
        examples["labels"] = np.repeat(labels, counts)
        examples["weights"] = (np.ones_like(weights) if balanced else weights).astype(np.float32)
        encoded = self.encode(held_out)

        def validate() -> dict[str, float]:
            return classification_scores(labels_of(held_out), self._combined(*encoded))

        history = loop.train(
            self.model,
            cross_entropy,
            examples,
            self.training,
            seed=self.seed,
            validate=validate if held_out else None,
            chances=weights / weights.sum() if balanced else None,
            checkpoint=self.checkpoint,
        )
        history[loop.best_epoch(history, self.training) - 1]["chosen"] = True
        return history

    def probabilities(self, cases: Sequence[Case]) -> Probabilities:
        return self._combined(*self.encode(cases))

    def attention(self, case: Case) -> list[AttentionMap]:
        if not hasattr(self.model.encoder, "attend"):
            raise ScratchnetError(f"{type(self.model.encoder).__name__} has no attention weights.")
        examples, _ = self.encode([case])
        tokens, segments = examples["tokens"], examples["segments"]
        _, layers = self.model.encoder.attend(tokens, segments, tokens != PAD, Dropout())
        return [
            AttentionMap(row.stems, weights[..., : len(row.stems), : len(row.stems)])
            for row, weights in zip(self.layout.rows(case), np.stack(layers, axis=1), strict=True)
        ]

    def encode(self, cases: Sequence[Case]) -> tuple[Examples, Int[np.ndarray, " cases"]]:
        """All cases' rows as arrays, and how many rows each case has."""
        by_case = [self.layout.rows(case) for case in cases]
        rows = [row for own in by_case for row in own]
        examples = {
            "tokens": pad_rows([self.vocabulary.encode(row.stems) for row in rows]),
            "segments": pad_rows([row.segments for row in rows]),
        }
        return examples, np.array([len(own) for own in by_case])

    def learned(self) -> Learned:
        weights = checkpoints.to_arrays(nnx.state(self.model, nnx.Param))
        return Learned(weights, {"stems": self.vocabulary.stems})

    def restore(self, learned: Learned) -> None:
        self.vocabulary = Vocabulary(learned.vocabulary["stems"])

        def build() -> SequenceClassifier:
            return self._build(len(self.vocabulary), rngs=nnx.Rngs(0))

        # Shapes only, where that will do: drawing weights just to replace them takes seconds.
        self.model = nnx.eval_shape(build)
        if jax.tree.leaves(nnx.state(self.model, nnx.RngState)):
            self.model = build()
        shapes = nnx.state(self.model, nnx.Param)
        nnx.update(self.model, checkpoints.from_arrays(shapes, learned.weights))
        self.model.eval()

    def _combined(self, examples: Examples, counts: Int[np.ndarray, " cases"]) -> Probabilities:
        by_case = np.split(softmax(infer(self.model, examples)), np.cumsum(counts)[:-1])
        return np.stack([combine(rows, self.layout.config.combine) for rows in by_case])
