"""A post-norm Transformer encoder (Vaswani et al., 2017)."""

import jax
import jax.numpy as jnp
from flax import nnx

from scratchnet.config.parts import ModelConfig
from scratchnet.models.gradients import softmax
from scratchnet.models.layers import (
    AttentionWeights,
    Dense,
    Dropout,
    Embedding,
    Ids,
    LayerNorm,
    Mask,
    States,
    sinusoids,
)


class Attention(nnx.Module):
    """Each token attends to the real tokens of its own row."""

    def __init__(self, width: int, heads: int, *, rngs: nnx.Rngs) -> None:
        self.heads = heads
        self.query, self.key, self.value, self.out = (
            Dense(width, width, rngs=rngs) for _ in range(4)
        )

    def __call__(self, x: States, mask: Mask, dropout: Dropout) -> tuple[States, AttentionWeights]:
        batch, length, width = x.shape
        query, key, value = (
            project(x).reshape(batch, length, self.heads, -1).swapaxes(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(2, 3)
        weights = softmax(scores.astype(jnp.float32) + jnp.where(mask, 0, -1e9)[:, None, None, :])
        mixed = dropout(weights).astype(x.dtype) @ value  # batch, heads, length, depth
        return self.out(mixed.swapaxes(1, 2).reshape(batch, length, width)), weights


class Layer(nnx.Module):
    def __init__(self, config: ModelConfig, *, rngs: nnx.Rngs) -> None:
        self.attention = Attention(config.width, config.heads, rngs=rngs)
        self.attention_norm = LayerNorm(config.width)
        self.expand = Dense(config.width, config.feed_forward, rngs=rngs)
        self.contract = Dense(config.feed_forward, config.width, rngs=rngs)
        self.output_norm = LayerNorm(config.width)

    def __call__(self, x: States, mask: Mask, dropout: Dropout) -> tuple[States, AttentionWeights]:
        attended, weights = self.attention(x, mask, dropout)
        x = self.attention_norm(x + dropout(attended))
        hidden = dropout(jax.nn.relu(self.expand(x)))
        return self.output_norm(x + dropout(self.contract(hidden))), weights


class Transformer(nnx.Module):
    def __init__(self, config: ModelConfig, vocabulary_size: int, *, rngs: nnx.Rngs) -> None:
        self.positions = config.positions
        self.embedding = Embedding(config, vocabulary_size, rngs=rngs)
        self.layers = nnx.List([Layer(config, rngs=rngs) for _ in range(config.layers)])

    def __call__(self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout) -> States:
        return self.attend(tokens, segments, mask, dropout)[0]

    def attend(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout
    ) -> tuple[States, list[AttentionWeights]]:
        """The token states, and each layer's attention weights."""
        x = self.embedding(tokens, segments)
        if self.positions == "sinusoidal":
            x += jnp.asarray(sinusoids(*x.shape[1:]), x.dtype)
        x, all_weights = dropout(x), []
        for layer in self.layers:
            x, weights = layer(x, mask, dropout)
            all_weights.append(weights)
        return x, all_weights


ENCODER = Transformer
