"""Any encoder, pooled to one vector, and the same under a head."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt32

from scratchnet.config.parts import ModelConfig
from scratchnet.messages import ScratchnetError
from scratchnet.models.encoders import EncoderClass, encoder_class
from scratchnet.models.layers import Dense, Dropout, Embedding, Ids, States, pool, with_aliases
from scratchnet.text.layout import IN_PASSAGE, PAD, SEGMENTS, SPECIAL, UNKNOWN

# Called as `HeadClass(width, classes, rngs=rngs)`, as `nnx.Linear` is.
HeadClass = Callable[..., Callable[[Array], Array]]


class PooledEncoder(nnx.Module):
    def __init__(
        self,
        config: ModelConfig,
        vocabulary_size: int,
        encoder: EncoderClass | None = None,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.config = config
        self.own_encoder = nnx.static(encoder)  # so that a compiled program knows whose it is
        encoder = encoder or encoder_class(config.kind)
        self.encoder = encoder(config, vocabulary_size, rngs=rngs)

    def __call__(
        self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None = None
    ) -> Float[Array, "batch width"]:
        """Dropout is on when each example has a seed."""
        states, mask = self.states(tokens, segments, seeds), tokens != PAD
        if self.config.pooling != "sides":
            return pool(states, mask, self.config.pooling)
        in_passage = segments & IN_PASSAGE > 0
        sides = [pool(states, mask & side, "max") for side in (~in_passage, in_passage)]
        return jnp.concatenate(sides, axis=1)

    def states(self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None) -> States:
        mask = tokens != PAD
        if seeds is not None and self.config.aliases:
            tokens = with_aliases(tokens, segments, seeds, self.config)
        if seeds is not None and self.config.stem_dropout:
            kept = Dropout(self.config.stem_dropout, ~seeds)(jnp.ones(tokens.shape)) > 0
            tokens = jnp.where(kept | (tokens < len(SPECIAL)), tokens, UNKNOWN)
        if not stem_embedding(self):
            segments = (
                segments % SEGMENTS
            )  # any other encoder is promised ids 0 to 7, without marks
        states = self.encoder(tokens, segments, mask, Dropout(self.config.dropout, seeds))
        if states.shape != (expected := (*tokens.shape, self.config.width)):
            raise ScratchnetError(
                f"The encoder must return states of shape (batch, length, width) = {expected}, "
                f"but returned {states.shape}."
            )
        if self.own_encoder:  # its padding may hold anything, even NaN
            return jnp.where(mask[..., None], states, 0)
        return states


class SequenceClassifier(PooledEncoder):
    def __init__(
        self,
        config: ModelConfig,
        vocabulary_size: int,
        classes: int,
        encoder: EncoderClass | None = None,
        head: HeadClass | None = None,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(config, vocabulary_size, encoder, rngs=rngs)
        self.classes, self.own_head = classes, nnx.static(head)
        self.head = (head or Dense)(config.pooled_width, classes, rngs=rngs)

    def __call__(
        self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None = None
    ) -> Float[Array, "batch classes"]:
        """Logits."""
        logits = self.head(super().__call__(tokens, segments, seeds))
        if logits.shape != (expected := (len(tokens), self.classes)):
            raise ScratchnetError(
                f"The head must return logits of shape (batch, classes) = {expected}, "
                f"but returned {logits.shape}."
            )
        return logits


def stem_embedding(network: PooledEncoder) -> Embedding | None:
    """The embedding of a built-in encoder, or of a user's that is made the same way."""
    embedding = getattr(network.encoder, "embedding", None)
    return embedding if isinstance(embedding, Embedding) else None
