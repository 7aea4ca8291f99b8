"""A post-norm Transformer encoder (Vaswani et al., 2017)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.models.config import ModelConfig
from scratchnet.models.dropout import Dropout
from scratchnet.models.encoder import Dense, Embedding, Ids, Mask, States

Weights = Float[Array, "batch heads query key"]


def sinusoids(length: int, width: int) -> Float[np.ndarray, "length width"]:
    feature = np.arange(width)
    angles = np.arange(length)[:, None] / 10_000 ** (feature // 2 * 2 / width)
    return np.where(feature % 2 == 0, np.sin(angles), np.cos(angles))


class Attention(nnx.Module):
    """Each token attends to the real tokens of its own row."""

    def __init__(self, width: int, heads: int, *, rngs: nnx.Rngs) -> None:
        self.heads = heads
        self.qkv = Dense(width, 3 * width, rngs=rngs)
        self.out = Dense(width, width, rngs=rngs)

    def __call__(self, x: States, mask: Mask, dropout: Dropout) -> tuple[States, Weights]:
        batch, length, width = x.shape
        qkv = self.qkv(x).reshape(batch, length, 3, self.heads, -1)
        query, key, value = qkv.transpose(2, 0, 3, 1, 4)  # each: batch, heads, length, depth
        scores = jnp.einsum("bhqd,bhkd->bhqk", query * query.shape[-1] ** -0.5, key)
        scores = scores.astype(jnp.float32) + jnp.where(mask, 0, -1e9)[:, None, None, :]
        weights = jax.nn.softmax(scores)
        mixed = jnp.einsum("bhqk,bhkd->bhqd", dropout(weights).astype(x.dtype), value)
        return self.out(mixed.transpose(0, 2, 1, 3).reshape(batch, length, width)), weights


class Layer(nnx.Module):
    def __init__(self, config: ModelConfig, *, rngs: nnx.Rngs) -> None:
        self.attention = Attention(config.width, config.heads, rngs=rngs)
        self.attention_norm = nnx.LayerNorm(config.width, dtype=config.dtype, rngs=rngs)
        self.expand = Dense(config.width, config.feed_forward, rngs=rngs)
        self.contract = Dense(config.feed_forward, config.width, rngs=rngs)
        self.output_norm = nnx.LayerNorm(config.width, dtype=config.dtype, rngs=rngs)

    def __call__(self, x: States, mask: Mask, dropout: Dropout) -> tuple[States, Weights]:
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
    ) -> tuple[States, list[Weights]]:
        """The token states, and each layer's attention weights."""
        x = self.embedding(tokens, segments)
        if self.positions == "sinusoidal":
            x += jnp.asarray(sinusoids(*x.shape[1:]), x.dtype)
        x, all_weights = dropout(x), []
        for layer in self.layers:
            x, weights = layer(x, mask, dropout)
            all_weights.append(weights)
        return x, all_weights
