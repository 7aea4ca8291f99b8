"""Make, and restore, networks that share a shape, a vocabulary and a start."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import jax
import numpy as np
from flax import nnx

from scratchnet.models.classifier import PooledEncoder, SequenceClassifier
from scratchnet.models.config import ModelConfig
from scratchnet.models.encoder import Embedding, EncoderClass
from scratchnet.storage import Arrays
from scratchnet.text.layout import Layout
from scratchnet.text.vectors import Unlabelled
from scratchnet.text.vocabulary import Vocabulary
from scratchnet.training import checkpoints, self_supervised
from scratchnet.training.config import TrainingConfig

Module = TypeVar("Module", bound=nnx.Module)


class Networks:
    """Without `classes` they have no head, and give one vector for each text."""

    vocabulary: Vocabulary

    def __init__(
        self,
        layout: Layout,
        model: ModelConfig,
        training: TrainingConfig,
        classes: int | None = None,
        encoder: EncoderClass | None = None,
    ) -> None:
        self.layout, self.model, self.training = layout, model, training
        self._classes, self._encoder = classes, encoder

    def prepare(self, texts: Iterable[str], unlabelled: Unlabelled, seed: int) -> None:
        """Learn all that needs no labels."""
        nearby = unlabelled.nearby() if self.training.self_supervised_steps else []
        self.vocabulary = self.layout.vocabulary(itertools.chain(texts, *nearby))
        self._vectors = unlabelled.vectors() if self.model.embeddings == "corpus" else None
        self._start: nnx.State | None = None
        if nearby:
            model = self._with_vectors(self._blank(None, seed))
            tokens = {text: self.tokens(text) for text in set(itertools.chain(*nearby))}
            topics = [[tokens[text] for text in topic] for topic in nearby]
            self_supervised.train_contrastively(model, topics, self.training, seed)
            self._start = nnx.state(model, nnx.Param)

    def tokens(self, text: str) -> Sequence[int]:
        return self.vocabulary.encode(self.layout.stems(text)[: self.layout.config.max_length])

    def new(self, seed: int) -> PooledEncoder:
        model = self._blank(self._classes, seed)
        if self._start is None:
            return self._with_vectors(model)
        nnx.update(model, self._start)
        return model

    def restore(self, *weights: Arrays) -> list[PooledEncoder]:
        return restore(lambda: self._blank(self._classes, 0), *weights)

    def _blank(self, classes: int | None, seed: int) -> PooledEncoder:
        size, rngs = len(self.vocabulary), nnx.Rngs(seed)
        if classes is None:
            return PooledEncoder(self.model, size, self._encoder, rngs=rngs)
        return SequenceClassifier(self.model, size, classes, self._encoder, rngs=rngs)

    def _with_vectors(self, model: PooledEncoder) -> PooledEncoder:
        embedding = getattr(model.encoder, "embedding", None)
        if self._vectors and isinstance(embedding, Embedding):
            table = embedding.tokens.embedding
            table[...] = self_supervised.with_stem_vectors(
                np.asarray(table[...]), self.vocabulary.stems, self._vectors
            )
        return model


def weights_of(model: nnx.Module) -> Arrays:
    return checkpoints.to_arrays(nnx.state(model, nnx.Param))


def restore(blank: Callable[[], Module], *weights: Arrays) -> list[Module]:
    """A model like `blank()` for each set of weights."""
    # Shapes only, where that will do: drawing weights just to replace them takes seconds.
    model = nnx.eval_shape(blank)
    if jax.tree.leaves(nnx.state(model, nnx.RngState)):
        model = blank()
    model.eval()
    graph, state = nnx.split(model)
    shapes, rest = nnx.split_state(state, nnx.Param, ...)
    return [nnx.merge(graph, checkpoints.from_arrays(shapes, own), rest) for own in weights]
