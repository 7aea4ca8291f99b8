"""An encoder over image patches (Dosovitskiy et al., 2021), and its fusion with a text encoder."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, UInt8, UInt32

from scratchnet.config.networks import PATCH, ModelConfig
from scratchnet.networks import new_pooler
from scratchnet.nn.classifier import pool
from scratchnet.nn.layers import Dense, Dropout, Ids, States
from scratchnet.nn.transformer import Layer, sinusoids
from scratchnet.nn.vocabulary import PAD

Pixels = UInt8[Array, "batch size size 3"]
Seeds = UInt32[Array, " batch"] | None
Pooled = Float[Array, "batch width"]
_HIDDEN = 0.1  # share of pictures hidden in training, so that fusion can do without one


def patches(pixels: Pixels) -> Float[Array, "batch patches values"]:
    """The squares row by row, each flattened, with values from -1 to 1."""
    batch, across = len(pixels), pixels.shape[1] // PATCH
    squares = pixels.reshape(batch, across, PATCH, across, PATCH, 3).swapaxes(2, 3)
    return squares.reshape(batch, across**2, -1) / 127.5 - 1


def _layers(config: ModelConfig, rngs: nnx.Rngs) -> nnx.List[Layer]:
    sizes = config.width, config.heads, config.feed_forward
    return nnx.List([Layer(*sizes, rngs=rngs) for _ in range(config.layers)])


class ImageEncoder(nnx.Module):
    def __init__(self, config: ModelConfig, size: int, *, rngs: nnx.Rngs) -> None:
        self.config = config
        self.embed = Dense(3 * PATCH**2, config.width, rngs=rngs)
        # A position that is only added drops out of a mean: left and right would start alike.
        self.gains = nnx.Param(jax.random.normal(rngs(), ((size // PATCH) ** 2, config.width)))
        self.layers = _layers(config, rngs)

    def states(self, pixels: Pixels, dropout: Dropout) -> States:
        x = self.embed(patches(pixels).astype(self.config.state_dtype))
        x *= self.gains[...].astype(x.dtype)
        x = dropout(x + jnp.asarray(sinusoids(*x.shape[1:]), x.dtype))
        for layer in self.layers:
            x, _ = layer(x, jnp.ones(x.shape[:2], bool), dropout)
        return x

    def __call__(self, pixels: Pixels, seeds: Seeds = None) -> Pooled:
        states = self.states(pixels, Dropout(self.config.dropout, seeds))
        return states.astype(jnp.float32).mean(axis=1)


class Fusion(nnx.Module):
    """Token states and patch states, each projected, then read as one sequence."""

    def __init__(self, config: ModelConfig, words: int, size: int, *, rngs: nnx.Rngs) -> None:
        self.config = config
        self.text = new_pooler(config, words, rngs=rngs)
        self.image = ImageEncoder(config, size, rngs=rngs)
        self.from_text = Dense(config.width, config.width, rngs=rngs)
        self.from_image = Dense(config.width, config.width, rngs=rngs)
        self.layers = _layers(config, rngs)

    def __call__(
        self,
        tokens: Ids,
        segments: Ids,
        pixels: Pixels,
        shown: Bool[Array, " batch"],
        seeds: Seeds = None,
    ) -> Pooled:
        """Where a picture is not `shown`, its patches are masked like padding."""
        image_seeds = None if seeds is None else seeds + 1  # other masks than the text encoder's
        dropout = Dropout(self.config.dropout, image_seeds)
        shown &= (
            Dropout(_HIDDEN, None if image_seeds is None else ~image_seeds)(jnp.ones(len(shown)))
            > 0
        )
        text = self.from_text(self.text.states(tokens, segments, seeds))
        image = self.from_image(self.image.states(pixels, dropout))
        x = jax.nn.relu(jnp.concatenate([text, image], axis=1))
        mask = jnp.concatenate([tokens != PAD, shown[:, None].repeat(image.shape[1], 1)], axis=1)
        for layer in self.layers:
            x, _ = layer(x, mask, dropout)
        # From random weights, attention alone is slow to find what needs both text and picture.
        product = pool(text, tokens != PAD, "mean") * image.mean(axis=1) * shown[:, None]
        return pool(x, mask, "mean") + product
