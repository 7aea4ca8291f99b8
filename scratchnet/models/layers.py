"""The layers that encoders share."""

import math

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, UInt32

from scratchnet.config.parts import ModelConfig
from scratchnet.models.gradients import standardize
from scratchnet.models.lookups import rows_of
from scratchnet.text.layout import SEGMENTS, SPECIAL
from scratchnet.text.marks import CAPITAL, MARKS

Ids = Int[Array, "batch length"]
Mask = Bool[Array, "batch length"]
States = Float[Array, "batch length width"]
AttentionWeights = Float[Array, "batch heads query key"]
_GOLDEN = 0x9E3779B9
_PLAIN_ALIASES = 0.2  # how often other stems get an alias, compared with names


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser: each input bit flips half of the output bits."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


class Dropout:
    """Made anew for each forward pass; every call draws a new mask. Without seeds it is off.

    Masks come from a hash of each example's own seed, so an example is treated the same on
    whichever device it lands. The hash is also several times cheaper on a CPU than Threefry.
    """

    def __init__(self, rate: float = 0.0, seeds: UInt32[Array, " batch"] | None = None) -> None:
        self.rate, self.seeds, self._drawn = rate, seeds, 0

    def __call__(self, x: Float[Array, "batch *rest"]) -> Float[Array, "batch *rest"]:
        if self.seeds is None or self.rate == 0:
            return x
        size = math.prod(x.shape[1:])
        bits = random_bits(self.seeds, size, self._drawn).reshape(x.shape)
        self._drawn += size
        return jnp.where(bits >= np.uint32(self.rate * 2**32), x * (1 / (1 - self.rate)), 0)


def random_bits(
    seeds: UInt32[Array, " batch"], size: int, start: int = 0
) -> UInt32[Array, "batch size"]:
    """Each seed's own stream, from position `start` on."""
    counters = jnp.arange(size, dtype=jnp.uint32) + np.uint32(start % 2**32)
    return _bits_at(seeds, counters)


def _bits_at(seeds: UInt32[Array, " batch"], positions: Array) -> UInt32[Array, "batch size"]:
    return _mix(seeds[:, None] ^ (positions.astype(jnp.uint32) * np.uint32(_GOLDEN)))


def with_aliases(
    tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"], config: ModelConfig
) -> Ids:
    """Some stems replaced by random hashed ones, the same wherever an example repeats the stem.

    A network can then still match a name, but gains little by remembering what was said of it.
    """
    first, count = len(SPECIAL), config.hashed_stems
    rate = config.aliases * jnp.where(segments & CAPITAL > 0, 1, _PLAIN_ALIASES)
    is_drawn = _bits_at(seeds + 2, tokens) / 2.0**32 < rate
    is_hashed = tokens < first + count
    aliases = first + (_bits_at(seeds + 3, tokens) % count).astype(tokens.dtype)
    return jnp.where((is_drawn | is_hashed) & (tokens >= first), aliases, tokens)


class Dense(nnx.Linear):
    """A linear layer computed as one flat 2-D product, whose gradient XLA runs faster on a CPU."""

    def __call__(self, x: Float[Array, "*batch in"]) -> Float[Array, "*batch out"]:  # type: ignore[override]
        flat = x.reshape(-1, x.shape[-1]) @ self.kernel[...].astype(x.dtype)
        return (flat + self.bias[...].astype(x.dtype)).reshape(*x.shape[:-1], -1)  # type: ignore[index]


class Embedding(nnx.Module):
    """A token's vector plus its segment's, plus one for each further mark that it has."""

    def __init__(self, config: ModelConfig, vocabulary_size: int, *, rngs: nnx.Rngs) -> None:
        self.dtype, self.scale = config.state_dtype, config.width**0.5
        start = nnx.initializers.variance_scaling(
            config.embedding_scale**2, "fan_in", "normal", out_axis=0
        )
        self.tokens = nnx.Embed(vocabulary_size, config.width, embedding_init=start, rngs=rngs)
        self.segments = nnx.Embed(SEGMENTS, config.width, rngs=rngs) if config.segments else None
        self.marks = nnx.Embed(len(MARKS), config.width, rngs=rngs) if config.marks else None

    def __call__(self, tokens: Ids, segments: Ids) -> States:
        """The small tables are multiplied, since a lookup's gradient is slow on a GPU."""
        x = rows_of(self.tokens.embedding[...], tokens)
        if self.segments is not None:
            is_segment = segments[..., None] % SEGMENTS == np.arange(SEGMENTS)
            x += is_segment.astype(x.dtype) @ self.segments.embedding[...]
        if self.marks is not None:
            has_mark = segments[..., None] & np.array(MARKS) > 0
            x += has_mark.astype(x.dtype) @ self.marks.embedding[...]
        return (x * self.scale).astype(self.dtype)


class LayerNorm(nnx.Module):
    def __init__(self, width: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(self, x: States) -> States:
        normal = standardize(x.astype(jnp.float32))
        return (normal * self.scale[...] + self.bias[...]).astype(x.dtype)


def sinusoids(length: int, width: int) -> Float[np.ndarray, "length width"]:
    feature = np.arange(width)
    angles = np.arange(length)[:, None] / 10_000 ** (feature // 2 * 2 / width)
    return np.where(feature % 2 == 0, np.sin(angles), np.cos(angles))


def pool(states: States, mask: Mask, how: str) -> Float[Array, "batch width"]:
    """One vector for each row, from its real tokens alone. A row of padding gives zeros."""
    states, real = states.astype(jnp.float32), mask[..., None]
    lengths = real.sum(axis=1)
    if how == "max":  # on a CPU, adding to the states is faster than choosing among them
        return jnp.where(lengths > 0, (states + jnp.where(real, 0, -1e9)).max(axis=1), 0)
    if how == "last":
        is_last = jnp.arange(mask.shape[1])[None, :, None] == lengths[:, None] - 1
        return jnp.where(is_last, states, 0).sum(axis=1)
    return jnp.where(real, states, 0).sum(axis=1) / jnp.maximum(lengths, 1)
