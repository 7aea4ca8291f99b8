"""A pre-norm Transformer with rotary positions (Su et al., 2021) and a gated feed-forward layer
(Shazeer, 2020)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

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
from scratchnet.nn.vocabulary import SPECIAL

Heads = Float[Array, "batch length heads depth"]
SameStem = Bool[Array, "batch query key"]
_BIAS_GAIN = 4.0  # scales the bias, so that it learns as fast as the other weights


def rotated(x: Heads) -> Heads:
    """Each pair of features turned by an angle that grows with the position. The product of a
    query and a key then depends on how far apart they are, and not on where."""
    length, half = x.shape[1], x.shape[-1] // 2
    angles = np.arange(length)[:, None, None] / 1000 ** (np.arange(half) / half)
    cos, sin = jnp.asarray(np.cos(angles), x.dtype), jnp.asarray(np.sin(angles), x.dtype)
    first, second = x[..., :half], x[..., half:]
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)


class RotaryAttention(nnx.Module):
    def __init__(
        self, width: int, heads: int, *, rotates: bool, stem_bias: bool, rngs: nnx.Rngs
    ) -> None:
        if width % (2 * heads):
            raise ScratchnetError(f"width ({width}) must be a multiple of twice heads ({heads}).")
        self.heads, self.rotates = heads, rotates
        self.query, self.key, self.value, self.out = (
            Dense(width, width, rngs=rngs) for _ in range(4)
        )
        # Half of the heads start out looking at the other tokens of their own stem.
        start = (np.arange(heads) % 2).astype(np.float32)
        self.stem_bias = nnx.Param(jnp.asarray(start)) if stem_bias else None

    def __call__(
        self, x: States, mask: Mask, same_stem: SameStem
    ) -> tuple[States, AttentionWeights]:
        query, key, value = (
            project(x).reshape(*x.shape[:2], self.heads, -1)
            for project in (self.query, self.key, self.value)
        )
        if self.rotates:
            query, key = rotated(query), rotated(key)
        weights = self._weights(query, key, mask, same_stem)  # XLA drops them where they go unused
        if self._can_fuse(query):
            lengths = mask.sum(axis=1, dtype=jnp.int32).clip(min=1)
            mixed = jax.nn.dot_product_attention(
                query,
                key,
                value,
                query_seq_lengths=lengths,  # left out, it would lack the members' axis under vmap
                key_value_seq_lengths=lengths,
                implementation="cudnn",
            )
        else:
            mixed = (weights.astype(x.dtype) @ value.swapaxes(1, 2)).swapaxes(1, 2)
        return self.out(mixed.reshape(x.shape)), weights

    def _weights(
        self, query: Heads, key: Heads, mask: Mask, same_stem: SameStem
    ) -> AttentionWeights:
        query = query * query.shape[-1] ** -0.5
        scores = (query.swapaxes(1, 2) @ key.transpose(0, 2, 3, 1)).astype(jnp.float32)
        if self.stem_bias is not None:
            scores += same_stem[:, None] * (_BIAS_GAIN * self.stem_bias[...])[:, None, None]
        return softmax(scores + jnp.where(mask, 0, -1e9)[:, None, None, :])

    def _can_fuse(self, query: Heads) -> bool:
        """cuDNN's kernel takes half precision and certain sizes, and learns no bias like ours."""
        _, length, _, depth = query.shape
        fits = query.dtype == jnp.bfloat16 and length % 2 == depth % 8 == 0 and depth <= 128
        return fits and self.stem_bias is None and has_fused_attention()


def has_fused_attention() -> bool:
    """NVIDIA's GPUs have it from Ampere on."""
    device = jax.config.jax_default_device or jax.local_devices()[0]  # type: ignore[attr-defined]
    is_nvidia = "NVIDIA" in getattr(device, "device_kind", "")
    return is_nvidia and float(device.compute_capability) >= 8


class Block(nnx.Module):
    def __init__(
        self, attention: RotaryAttention, width: int, feed_forward: int, *, rngs: nnx.Rngs
    ) -> None:
        self.attention_norm, self.feed_norm = LayerNorm(width), LayerNorm(width)
        self.attention = attention
        self.gate = Dense(width, feed_forward, rngs=rngs)
        self.expand = Dense(width, feed_forward, rngs=rngs)
        self.contract = Dense(feed_forward, width, rngs=rngs)

    def __call__(
        self, x: States, mask: Mask, same_stem: SameStem, dropout: Dropout
    ) -> tuple[States, AttentionWeights]:
        attended, weights = self.attention(self.attention_norm(x), mask, same_stem)
        x += dropout(attended)
        normal = self.feed_norm(x)
        hidden = jax.nn.silu(self.gate(normal)) * self.expand(normal)
        return x + dropout(self.contract(hidden)), weights


class ModernTransformer(nnx.Module):
    """From token ids to a state for each token.

    Args:
        width: The size of a token's state. `heads` must divide it.
        feed_forward: The width of the feed-forward layers; by default twice `width`.
        positions: Whether it sees the order of the tokens.
        stem_bias: Whether each head can learn to favour the other tokens of the same stem.
        embedding: Any arguments of `Embedding`.
    """

    has_finite_padding = True

    def __init__(
        self,
        vocabulary_size: int,
        *,
        width: int = 64,
        layers: int = 3,
        heads: int = 4,
        feed_forward: int | None = None,
        positions: bool = True,
        stem_bias: bool = True,
        rngs: nnx.Rngs,
        **embedding: Any,
    ) -> None:
        def block() -> Block:
            attention = RotaryAttention(
                width, heads, rotates=positions, stem_bias=stem_bias, rngs=rngs
            )
            return Block(attention, width, feed_forward or 2 * width, rngs=rngs)

        self.width = width
        self.embedding = Embedding(vocabulary_size, width, rngs=rngs, **embedding)
        self.blocks = nnx.List([block() for _ in range(layers)])
        self.norm = LayerNorm(width)

    def __call__(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout = NO_DROPOUT
    ) -> States:
        return self.attend(tokens, segments, mask, dropout)[0]

    def attend(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout = NO_DROPOUT
    ) -> tuple[States, list[AttentionWeights]]:
        """The token states, and each layer's attention weights."""
        same_stem = (tokens[:, :, None] == tokens[:, None, :]) & (tokens >= len(SPECIAL))[:, None]
        same_stem &= ~np.eye(tokens.shape[1], dtype=bool)
        x, all_weights = dropout(self.embedding(tokens, segments)), []
        for block in self.blocks:
            x, weights = block(x, mask, same_stem, dropout)
            all_weights.append(weights)
        return self.norm(x), all_weights
