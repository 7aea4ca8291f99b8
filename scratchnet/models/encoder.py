"""The one encoder interface, and the layers that encoders share."""

from collections.abc import Callable
from typing import Protocol

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from scratchnet.models.config import ModelConfig
from scratchnet.models.dropout import Dropout
from scratchnet.models.operations import matmul
from scratchnet.text.layout import SEGMENTS

Ids = Int[Array, "batch length"]
Mask = Bool[Array, "batch length"]
States = Float[Array, "batch length width"]


class Encoder(Protocol):
    """Token ids, segments and mask in; token states out. Padding is on the right."""

    def __call__(self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout) -> States: ...


# Called as `EncoderClass(config, vocabulary_size, rngs=rngs)`.
EncoderClass = Callable[..., Encoder]


class Dense(nnx.Linear):
    """A linear layer computed as one flat 2-D product, whose gradient XLA runs faster on a CPU."""

    def __call__(self, x: Float[Array, "*batch in"]) -> Float[Array, "*batch out"]:  # type: ignore[override]
        flat = matmul(x.reshape(-1, x.shape[-1]), self.kernel[...].astype(x.dtype))
        return (flat + self.bias[...].astype(x.dtype)).reshape(*x.shape[:-1], -1)  # type: ignore[index]


class Embedding(nnx.Module):
    """A token's vector plus its segment's."""

    def __init__(self, config: ModelConfig, vocabulary_size: int, *, rngs: nnx.Rngs) -> None:
        self.dtype, self.scale = config.dtype, config.width**0.5
        start = nnx.initializers.variance_scaling(
            config.embedding_scale**2, "fan_in", "normal", out_axis=0
        )
        self.tokens = nnx.Embed(vocabulary_size, config.width, embedding_init=start, rngs=rngs)
        self.segments = nnx.Embed(SEGMENTS, config.width, rngs=rngs) if config.segments else None

    def __call__(self, tokens: Ids, segments: Ids) -> States:
        x = self.tokens(tokens)
        if self.segments is not None:
            x += self.segments(segments)
        return (x * self.scale).astype(self.dtype)


def pool(states: States, mask: Mask, how: str) -> Float[Array, "batch width"]:
    """One vector for each row, from its real tokens alone. A row of padding gives zeros."""
    states, real = states.astype(jnp.float32), mask[..., None]
    lengths = real.sum(axis=1)
    if how == "max":
        return jnp.where(lengths > 0, jnp.where(real, states, -1e9).max(axis=1), 0)
    if how == "last":
        is_last = jnp.arange(mask.shape[1])[None, :, None] == lengths[:, None] - 1
        return jnp.where(is_last, states, 0).sum(axis=1)
    return jnp.where(real, states, 0).sum(axis=1) / jnp.maximum(lengths, 1)
