"""Dropout whose masks come from a hash of each example's own seed.

An example is therefore treated the same on whichever device it lands. The hash is also several
times cheaper on a CPU than JAX's Threefry generator.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

_GOLDEN = 0x9E3779B9


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser: each input bit flips half of the output bits."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


class Dropout:
    """Made anew for each forward pass; every call draws a new mask. Without seeds it is off."""

    def __init__(self, rate: float = 0.0, seeds: UInt32[Array, " batch"] | None = None) -> None:
        self.rate, self.seeds, self._drawn = rate, seeds, 0

    def __call__(self, x: Float[Array, "batch *rest"]) -> Float[Array, "batch *rest"]:
        if self.seeds is None or self.rate == 0:
            return x
        size = math.prod(x.shape[1:])
        counters = jnp.arange(size, dtype=jnp.uint32) + np.uint32(self._drawn % 2**32)
        self._drawn += size
        bits = _mix(self.seeds[:, None] ^ (counters * np.uint32(_GOLDEN))).reshape(x.shape)
        return jnp.where(bits >= np.uint32(self.rate * 2**32), x * (1 / (1 - self.rate)), 0)
