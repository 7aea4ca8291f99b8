"""The layers that the encoders share."""

import math

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, UInt32

from scratchnet.nn.gradients import standardize
from scratchnet.nn.lookups import rows_of
from scratchnet.text.layout import SEGMENTS

Ids = Int[Array, "batch length"]
Mask = Bool[Array, "batch length"]
States = Float[Array, "batch length width"]
Seeds = UInt32[Array, " batch"]
AttentionWeights = Float[Array, "batch heads query key"]
_GOLDEN = np.uint32(0x9E3779B9)


def random_bits(seeds: Seeds, positions: Int[Array, "*batch size"]) -> UInt32[Array, "batch size"]:
    """The numbers at these positions of each seed's own random stream.

    They come from MurmurHash3's finaliser, which is several times cheaper on a CPU than Threefry.
    """
    x = seeds[:, None] ^ (positions.astype(jnp.uint32) * _GOLDEN)
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


class Dropout:
    """Made anew for each forward pass; every call draws a new mask. Without seeds it is off.

    Each example has its own seed, so it is treated the same on whichever device it lands.
    """

    def __init__(self, rate: float = 0.0, seeds: Seeds | None = None) -> None:
        self.rate, self.seeds, self._drawn = rate, seeds, 0

    def __call__(self, x: Float[Array, "batch *rest"]) -> Float[Array, "batch *rest"]:
        if self.seeds is None or self.rate == 0:
            return x
        size = math.prod(x.shape[1:])
        positions = jnp.arange(size, dtype=jnp.uint32) + np.uint32(self._drawn % 2**32)
        self._drawn += size
        is_kept = random_bits(self.seeds, positions).reshape(x.shape) >= np.uint32(
            self.rate * 2**32
        )
        return jnp.where(is_kept, x * (1 / (1 - self.rate)), 0)


NO_DROPOUT = Dropout()


class Dense(nnx.Linear):
    """A linear layer computed as one flat 2-D product, whose gradient XLA runs faster on a CPU."""

    def __call__(self, x: Float[Array, "*batch in"]) -> Float[Array, "*batch out"]:  # type: ignore[override]
        flat = x.reshape(-1, x.shape[-1]) @ self.kernel[...].astype(x.dtype)
        return (flat + self.bias[...].astype(x.dtype)).reshape(*x.shape[:-1], -1)  # type: ignore[index]


class Embedding(nnx.Module):
    """A token's vector, plus its segment's, plus one for each further feature that it has.

    Args:
        embedding_scale: The standard deviation of the stems' first vectors.
        segments: Whether segment ids from 0 to 7 get a vector. Their bits say that the token is in
            a passage, and that the other side has its stem or its bigram.
        marks: How many higher bits of a segment id are features, each with a vector of its own.
        dtype: The type of the states. The weights stay float32.
    """

    def __init__(
        self,
        vocabulary_size: int,
        width: int,
        *,
        embedding_scale: float = 0.1,
        segments: bool = True,
        marks: int = 0,
        dtype: str = "float32",
        rngs: nnx.Rngs,
    ) -> None:
        self.dtype, self.scale = dtype, width**0.5
        start = nnx.initializers.variance_scaling(
            embedding_scale**2, "fan_in", "normal", out_axis=0
        )
        self.tokens = nnx.Embed(vocabulary_size, width, embedding_init=start, rngs=rngs)
        self.segments = nnx.Embed(SEGMENTS, width, rngs=rngs) if segments else None
        self.marks = nnx.Embed(marks, width, rngs=rngs) if marks else None

    def __call__(self, tokens: Ids, segments: Ids) -> States:
        x = rows_of(self.tokens.embedding[...], tokens)
        # The small tables are multiplied, since a lookup's gradient is slow on a GPU.
        if self.segments is not None:
            is_segment = segments[..., None] % SEGMENTS == np.arange(SEGMENTS)
            x += is_segment.astype(x.dtype) @ self.segments.embedding[...]
        if self.marks is not None:
            bits = SEGMENTS * 2 ** np.arange(self.marks.num_embeddings)
            x += (segments[..., None] & bits > 0).astype(x.dtype) @ self.marks.embedding[...]
        return (x * self.scale).astype(self.dtype)


class LayerNorm(nnx.Module):
    def __init__(self, width: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(self, x: States) -> States:
        normal = standardize(x.astype(jnp.float32))
        return (normal * self.scale[...] + self.bias[...]).astype(x.dtype)
