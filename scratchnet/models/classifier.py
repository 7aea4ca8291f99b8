"""Any encoder, pooled to one vector, and the same under a linear head."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt32

from scratchnet.errors import ScratchnetError
from scratchnet.models.config import ModelConfig
from scratchnet.models.dropout import Dropout
from scratchnet.models.encoder import Dense, EncoderClass, Ids, States, pool
from scratchnet.models.lstm import LSTM
from scratchnet.models.transformer import Transformer
from scratchnet.text.vocabulary import PAD, SPECIAL, UNKNOWN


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
        encoder = encoder or (LSTM if config.kind == "lstm" else Transformer)
        self.encoder = encoder(config, vocabulary_size, rngs=rngs)

    def __call__(
        self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None = None
    ) -> Float[Array, "batch width"]:
        """Dropout is on when each example has a seed."""
        return pool(self.states(tokens, segments, seeds), tokens != PAD, self.config.pooling)

    def states(self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None) -> States:
        mask = tokens != PAD
        if seeds is not None and self.config.stem_dropout:
            kept = Dropout(self.config.stem_dropout, ~seeds)(jnp.ones(tokens.shape)) > 0
            tokens = jnp.where(kept | (tokens < len(SPECIAL)), tokens, UNKNOWN)
        states = self.encoder(tokens, segments, mask, Dropout(self.config.dropout, seeds))
        if states.shape != (expected := (*tokens.shape, self.config.width)):
            raise ScratchnetError(
                f"The encoder must return states of shape (batch, length, width) = {expected}, "
                f"but returned {states.shape}."
            )
        return states


class SequenceClassifier(PooledEncoder):
    def __init__(
        self,
        config: ModelConfig,
        vocabulary_size: int,
        classes: int,
        encoder: EncoderClass | None = None,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(config, vocabulary_size, encoder, rngs=rngs)
        self.head = Dense(config.width, classes, rngs=rngs)

    def __call__(
        self, tokens: Ids, segments: Ids, seeds: UInt32[Array, " batch"] | None = None
    ) -> Float[Array, "batch classes"]:
        """Logits."""
        return self.head(super().__call__(tokens, segments, seeds))
