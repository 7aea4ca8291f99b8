"""The pipeline's networks: parts of `nn`, put together as a config says, and stored as weights."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet import nn
from scratchnet.config.networks import LayoutConfig, ModelConfig
from scratchnet.config.own import NO_PARTS, OwnParts
from scratchnet.data.files.manifests import value_hash
from scratchnet.learned import Learned
from scratchnet.nn.layers import Dense, Ids, Seeds, random_bits
from scratchnet.nn.losses import Classification
from scratchnet.nn.parameters import Module, with_weights
from scratchnet.nn.prediction import outputs
from scratchnet.nn.vocabulary import SPECIAL, Inputs, Vocabulary
from scratchnet.text.layout import Layout
from scratchnet.text.marks import CAPITAL, MARKS
from scratchnet.text.stems import Tokenizer

Network = nn.Pooler | nn.PairClassifier
_PLAIN_ALIASES = 0.2  # how often other stems get an alias, compared with names


@dataclass(frozen=True)
class Architecture:
    """What networks of one shape share. Without `classes` they give a vector for each text."""

    model: ModelConfig
    inputs: LayoutConfig
    vocabulary: Vocabulary
    classes: int | None = None
    own: OwnParts = NO_PARTS

    @classmethod
    def of(
        cls,
        model: ModelConfig,
        inputs: LayoutConfig,
        tokenizer: Tokenizer,
        own: OwnParts = NO_PARTS,
    ) -> Self:
        """One whose vocabulary has no stems yet."""
        # A user's module is promised segment ids from 0 to 7.
        layout = inputs.layout(tokenizer, marks=model.marks and not (own.encoder or own.model))
        return cls(model, inputs, Vocabulary.empty(model.hashed_stems, layout), own=own)

    @property
    def layout(self) -> Layout:
        return self.vocabulary.layout

    def with_stems(self, stems: Sequence[str]) -> Self:
        return replace(self, vocabulary=Vocabulary(stems, self.layout))

    def new(self, seed: int) -> Network:
        config, own, size, rngs = self.model, self.own, len(self.vocabulary), nnx.Rngs(seed)
        encoder_of = own.encoder or functools.partial(new_encoder, marks=self.layout.marker.count)
        network: Network
        if self.classes is None:
            network = new_pooler(config, size, encoder_of, rngs=rngs)
        elif own.model:
            model = own.model(config, size, self.classes, rngs=rngs)
            rates = {"dropout": config.dropout, "stem_dropout": config.stem_dropout}
            network = nn.PairClassifier(model, self.classes, **rates)
        else:
            encoder = encoder_of(config, size, rngs=rngs)
            head = own.head or Dense
            network = nn.Classifier(encoder, self.classes, head=head, rngs=rngs, **_pooling(config))
        # In the graph, they keep code that was compiled for a part from serving an edited one.
        network.own_parts = nnx.static((own.model, own.encoder, own.head))  # type: ignore[union-attr]
        return network

    def training_bytes(self, batch_size: int) -> int:
        """Roughly what one more member takes of a GPU. `make cuda-check` compares it with XLA's."""
        model, length = self.model, self.layout.max_length
        parameters = len(self.vocabulary) * model.width + 12 * model.layers * model.width**2
        of_token = model.layers * (14 * model.width + 2 * model.heads * length)
        return 4 * (6 * parameters + batch_size * length * of_token)

    def restore(self, stored: Sequence[Learned]) -> list[Network]:
        return restore_networks(lambda: self.new(0), stored)

    def outputs(self, network: Network, inputs: Inputs) -> Float[np.ndarray, "inputs outputs"]:
        return outputs(network, inputs, precision=self.model.precision)


def new_encoder(
    config: ModelConfig, vocabulary_size: int, *, marks: int = len(MARKS), rngs: nnx.Rngs
) -> Any:
    """The built-in encoder that `model.kind` names."""
    options: dict[str, Any] = {
        "width": config.width,
        "layers": config.layers,
        "embedding_scale": config.embedding_scale,
        "segments": config.segments,
        "marks": marks if config.marks else 0,
        "dtype": config.state_dtype,
        "rngs": rngs,
    }
    if config.kind == "lstm":
        return nn.LSTM(vocabulary_size, bidirectional=config.bidirectional, **options)
    options |= {
        "heads": config.heads,
        "feed_forward": config.feed_forward,
        "positions": config.positions != "none",
    }
    if config.kind == "modern":
        return nn.ModernTransformer(vocabulary_size, stem_bias=config.twins, **options)
    return nn.Transformer(vocabulary_size, **options)


def new_pooler(
    config: ModelConfig, vocabulary_size: int, encoder: Any = None, *, rngs: nnx.Rngs
) -> nn.Pooler:
    return nn.Pooler(
        (encoder or new_encoder)(config, vocabulary_size, rngs=rngs), **_pooling(config)
    )


def _pooling(config: ModelConfig) -> dict[str, Any]:
    return {
        "pooling": config.pooling,
        "dropout": config.dropout,
        "stem_dropout": config.stem_dropout,
        "augment": Aliases(config.aliases, config.hashed_stems) if config.aliases else None,
        "width": config.width,
    }


@dataclass(frozen=True)
class Aliases:
    """Replaces some stems by random hashed ones, the same wherever an example repeats the stem.

    A network can then still match a name, but gains little by remembering what was said of it.
    """

    rate: float  # for names
    hashed: int

    def __call__(self, tokens: Ids, segments: Ids, seeds: Seeds) -> Ids:
        first = len(SPECIAL)
        rate = self.rate * jnp.where(segments & CAPITAL > 0, 1, _PLAIN_ALIASES)
        is_drawn = random_bits(seeds + 2, tokens) / 2.0**32 < rate
        is_hashed = tokens < first + self.hashed
        aliases = first + (random_bits(seeds + 3, tokens) % self.hashed).astype(tokens.dtype)
        return jnp.where((is_drawn | is_hashed) & (tokens >= first), aliases, tokens)


def stem_embedding(network: Network) -> nn.Embedding | None:
    """That of a built-in encoder, or of a user's module that has one as `embedding`."""
    owner = network.model if isinstance(network, nn.PairClassifier) else network.encoder
    embedding = getattr(owner, "embedding", None)
    return embedding if isinstance(embedding, nn.Embedding) else None


def restore_networks(blank: Callable[[], Module], stored: Sequence[Learned]) -> list[Module]:
    # Shapes only, where that will do: drawing weights just to replace them takes seconds.
    network = nnx.eval_shape(blank)
    if jax.tree.leaves(nnx.state(network, nnx.RngState)):
        network = blank()
    return [with_weights(network, learned.weights) for learned in stored]


def computation_hash(architecture: Architecture) -> str:
    """The hash of what a network computes: its first weights, its output and its gradients, and
    what a user's loss and optimiser make of those.

    A class's source would miss the helpers and globals that it uses, and a notebook has no source.
    """
    loss, optimizer = architecture.own.loss, architecture.own.optimizer
    tokens, seeds = np.ones((2, architecture.layout.max_length), np.int32), np.ones(2, np.uint32)

    def everything(tokens: Array, seeds: Array, rate: Array) -> Any:
        graph, variables = nnx.split(architecture.new(0))
        params, rest = nnx.split_state(variables, nnx.Param, ...)

        def total_loss(params: Any, seeds: Any) -> Array:
            batch = {"tokens": tokens, "segments": tokens, "seeds": seeds, "labels": tokens[:, 0]}
            return Classification(loss)(nnx.merge(graph, params, rest, copy=True), batch).sum()

        gradients = jax.grad(total_loss)(params, seeds)
        if optimizer is not None:
            rule = optimizer(rate) if callable(optimizer) else optimizer
            # A state that is not a constant, or the program would leave out how it is used.
            state = jax.tree.map(lambda x: x + rate.astype(x.dtype), rule.init(params))
            gradients = rule.update(gradients, state, params)
        return params, total_loss(params, None), gradients

    return value_hash(jax.jit(everything).lower(tokens, seeds, np.float32(1)).as_text())
