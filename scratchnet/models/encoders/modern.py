"""A pre-norm Transformer with rotary positions (Su et al., 2021) and a gated feed-forward layer
(Shazeer, 2020)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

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
)
from scratchnet.text.layout import SPECIAL

Heads = Float[Array, "batch length heads depth"]
Twins = Bool[Array, "batch query key"]
_TWIN_GAIN = 4.0  # so that the few weights behind the bias move as fast as the others matter


def rotated(x: Heads) -> Heads:
    """Each pair of features turned by an angle that grows with the position. The product of a
    query and a key then depends on how far apart they are, and not on where."""
    length, half = x.shape[1], x.shape[-1] // 2
    angles = np.arange(length)[:, None, None] / 1000 ** (np.arange(half) / half)
    cos, sin = jnp.asarray(np.cos(angles), x.dtype), jnp.asarray(np.sin(angles), x.dtype)
    first, second = x[..., :half], x[..., half:]
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)


class RotaryAttention(nnx.Module):
    def __init__(self, config: ModelConfig, *, rngs: nnx.Rngs) -> None:
        self.heads, self.rotates = config.heads, config.positions != "none"
        self.query, self.key, self.value, self.out = (
            Dense(config.width, config.width, rngs=rngs) for _ in range(4)
        )
        # Half of the heads start out looking at the other tokens of their own stem.
        start = (np.arange(config.heads) % 2).astype(np.float32)
        self.twin_bias = nnx.Param(jnp.asarray(start)) if config.twins else None

    def __call__(self, x: States, mask: Mask, twins: Twins) -> tuple[States, AttentionWeights]:
        query, key, value = (
            project(x).reshape(*x.shape[:2], self.heads, -1)
            for project in (self.query, self.key, self.value)
        )
        if self.rotates:
            query, key = rotated(query), rotated(key)
        weights = self._weights(query, key, mask, twins)  # XLA drops them where they go unused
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

    def _weights(self, query: Heads, key: Heads, mask: Mask, twins: Twins) -> AttentionWeights:
        query = query * query.shape[-1] ** -0.5
        scores = (query.swapaxes(1, 2) @ key.transpose(0, 2, 3, 1)).astype(jnp.float32)
        if self.twin_bias is not None:
            scores += twins[:, None] * (_TWIN_GAIN * self.twin_bias[...])[:, None, None]
        return softmax(scores + jnp.where(mask, 0, -1e9)[:, None, None, :])

    def _can_fuse(self, query: Heads) -> bool:
        """cuDNN's kernel takes half precision and certain sizes, and learns no bias like ours."""
        _, length, _, depth = query.shape
        fits = query.dtype == jnp.bfloat16 and length % 2 == depth % 8 == 0 and depth <= 128
        return fits and self.twin_bias is None and has_fused_attention()


def has_fused_attention() -> bool:
    """NVIDIA's GPUs have it from Ampere on."""
    device = jax.config.jax_default_device or jax.local_devices()[0]  # type: ignore[attr-defined]
    is_nvidia = "NVIDIA" in getattr(device, "device_kind", "")
    return is_nvidia and float(device.compute_capability) >= 8


class Block(nnx.Module):
    def __init__(self, config: ModelConfig, *, rngs: nnx.Rngs) -> None:
        self.attention_norm, self.feed_norm = LayerNorm(config.width), LayerNorm(config.width)
        self.attention = RotaryAttention(config, rngs=rngs)
        self.gate = Dense(config.width, config.feed_forward, rngs=rngs)
        self.expand = Dense(config.width, config.feed_forward, rngs=rngs)
        self.contract = Dense(config.feed_forward, config.width, rngs=rngs)

    def __call__(
        self, x: States, mask: Mask, twins: Twins, dropout: Dropout
    ) -> tuple[States, AttentionWeights]:
        attended, weights = self.attention(self.attention_norm(x), mask, twins)
        x += dropout(attended)
        normal = self.feed_norm(x)
        hidden = jax.nn.silu(self.gate(normal)) * self.expand(normal)
        return x + dropout(self.contract(hidden)), weights


class Modern(nnx.Module):
    def __init__(self, config: ModelConfig, vocabulary_size: int, *, rngs: nnx.Rngs) -> None:
        self.embedding = Embedding(config, vocabulary_size, rngs=rngs)
        self.blocks = nnx.List([Block(config, rngs=rngs) for _ in range(config.layers)])
        self.norm = LayerNorm(config.width)

    def __call__(self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout) -> States:
        return self.attend(tokens, segments, mask, dropout)[0]

    def attend(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout
    ) -> tuple[States, list[AttentionWeights]]:
        """The token states, and each layer's attention weights."""
        same_stem = (tokens[:, :, None] == tokens[:, None, :]) & (tokens >= len(SPECIAL))[:, None]
        twins = same_stem & ~np.eye(tokens.shape[1], dtype=bool)
        x, all_weights = dropout(self.embedding(tokens, segments)), []
        for block in self.blocks:
            x, weights = block(x, mask, twins, dropout)
            all_weights.append(weights)
        return self.norm(x), all_weights


ENCODER = Modern
