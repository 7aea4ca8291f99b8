"""A post-norm Transformer encoder (Vaswani et al., 2017)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from scratchnet.messages import ScratchnetError
from scratchnet.nn.gradients import softmax
from scratchnet.nn.layers import (
    NO_DROPOUT,
    AttentionWeights,
    Dense,
    Dropout,
    Embedding,
    Ids,
    LayerNorm,
    Mask,
    States,
)


def sinusoids(length: int, width: int) -> Float[np.ndarray, "length width"]:
    feature = np.arange(width)
    angles = np.arange(length)[:, None] / 10_000 ** (feature // 2 * 2 / width)
    return np.where(feature % 2 == 0, np.sin(angles), np.cos(angles))


class Attention(nnx.Module):
    """Each token attends to the real tokens of its own row."""

    def __init__(self, width: int, heads: int, *, rngs: nnx.Rngs) -> None:
        if width % heads:
            raise ScratchnetError(f"width ({width}) must be a multiple of heads ({heads}).")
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
    def __init__(self, width: int, heads: int, feed_forward: int, *, rngs: nnx.Rngs) -> None:
        self.attention = Attention(width, heads, rngs=rngs)
        self.attention_norm = LayerNorm(width)
        self.expand = Dense(width, feed_forward, rngs=rngs)
        self.contract = Dense(feed_forward, width, rngs=rngs)
        self.output_norm = LayerNorm(width)

    def __call__(self, x: States, mask: Mask, dropout: Dropout) -> tuple[States, AttentionWeights]:
        attended, weights = self.attention(x, mask, dropout)
        x = self.attention_norm(x + dropout(attended))
        hidden = dropout(jax.nn.relu(self.expand(x)))
        return self.output_norm(x + dropout(self.contract(hidden))), weights


class Transformer(nnx.Module):
    """From token ids to a state for each token.

    Args:
        width: The size of a token's state. `heads` must divide it.
        feed_forward: The width of the feed-forward layers; by default twice `width`.
        positions: Whether it sees the order of the tokens, through sinusoids.
        embedding: Any arguments of `Embedding`.
    """

    has_finite_padding = True

    def __init__(
        self,
        vocabulary_size: int,
        *,
        width: int = 32,
        layers: int = 1,
        heads: int = 2,
        feed_forward: int | None = None,
        positions: bool = True,
        rngs: nnx.Rngs,
        **embedding: Any,
    ) -> None:
        self.width, self.positions = width, positions
        self.embedding = Embedding(vocabulary_size, width, rngs=rngs, **embedding)
        self.layers = nnx.List(
            [Layer(width, heads, feed_forward or 2 * width, rngs=rngs) for _ in range(layers)]
        )

    def __call__(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout = NO_DROPOUT
    ) -> States:
        return self.attend(tokens, segments, mask, dropout)[0]

    def attend(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout = NO_DROPOUT
    ) -> tuple[States, list[AttentionWeights]]:
        """The token states, and each layer's attention weights."""
        x = self.embedding(tokens, segments)
        if self.positions:
            x += jnp.asarray(sinusoids(*x.shape[1:]), x.dtype)
        x, all_weights = dropout(x), []
        for layer in self.layers:
            x, weights = layer(x, mask, dropout)
            all_weights.append(weights)
        return x, all_weights
