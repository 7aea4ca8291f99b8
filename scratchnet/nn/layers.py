"""The layers that the encoders share."""

import math
from collections.abc import Sequence
from typing import Any

import jax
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


def uniform(key: Array, shape: Sequence[int], deviation: float) -> Array:
    """First weights with this standard deviation.

    NumPy draws them, unless the key is being traced: JAX would compile a program for each shape,
    which takes longer than a small training.
    """
    words = jax.random.key_data(key)
    if isinstance(words, jax.core.Tracer):
        return _traced_uniform(jnp, words, tuple(shape), deviation)  # type: ignore[no-any-return]
    return jax.device_put(_uniform(np, np.asarray(words), shape, deviation))  # type: ignore[no-any-return]


def _uniform(xp: Any, words: Any, shape: Sequence[int], deviation: float) -> Any:
    bits = random_bits(words[1:2], random_bits(words[:1], xp.arange(math.prod(shape))))
    centred = (bits >> 8).astype(np.float32) - np.float32(2**23 - 0.5)
    return (centred * np.float32(12**0.5 * deviation / 2**24)).reshape(shape)


_traced_uniform = jax.jit(_uniform, static_argnums=(0, 2, 3))  # so that a shape is traced once


def by_inputs(key: Array, shape: Sequence[int], dtype: Any = None) -> Array:
    """LeCun's rule for a kernel: an output starts with the variance of an input."""
    return uniform(key, shape, shape[0] ** -0.5)


def filled(shape: Sequence[int] | int, value: float) -> Array:
    return jax.device_put(np.full(shape, value, np.float32))  # type: ignore[no-any-return]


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

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs, **options: Any) -> None:
        options.setdefault("kernel_init", by_inputs)
        options.setdefault("bias_init", lambda key, shape, dtype: filled(shape, 0))
        super().__init__(inputs, outputs, rngs=rngs, **options)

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

        def table(rows: int, scale: float = 1.0) -> nnx.Embed:
            def start(key: Array, shape: Sequence[int], dtype: Any = None) -> Array:
                return uniform(key, shape, scale / self.scale)

            return nnx.Embed(rows, width, embedding_init=start, rngs=rngs)

        self.tokens = table(vocabulary_size, embedding_scale)
        self.segments = table(SEGMENTS) if segments else None
        self.marks = table(marks) if marks else None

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
        self.scale, self.bias = nnx.Param(filled(width, 1)), nnx.Param(filled(width, 0))

    def __call__(self, x: States) -> States:
        normal = standardize(x.astype(jnp.float32))
        return (normal * self.scale[...] + self.bias[...]).astype(x.dtype)
