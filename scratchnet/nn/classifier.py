"""From an encoder's states to one vector for each text, and from that to logits."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.messages import ScratchnetError, require_choice
from scratchnet.nn.layers import Dense, Dropout, Ids, Mask, Seeds, States
from scratchnet.nn.vocabulary import PAD, SEPARATOR, SPECIAL, UNKNOWN
from scratchnet.text.layout import IN_PASSAGE

POOLINGS = ("mean", "max", "last", "sides")
Logits = Float[Array, "batch classes"]


class Encoder(Protocol):
    """Any module of this shape will do. Padding is on the right, where `mask` is false.

    Its states there are zeroed, unless it saves that work by setting `has_finite_padding`.
    """

    def __call__(self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout) -> States: ...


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


def hide_stems(tokens: Ids, seeds: Seeds | None, rate: float) -> Ids:
    """Replace a share of the stems by `<unknown>`, so that a network can't rely on any one."""
    if seeds is None or not rate:
        return tokens
    is_kept = Dropout(rate, ~seeds)(jnp.ones(tokens.shape)) > 0  # not the encoder's seeds
    return jnp.where(is_kept | (tokens < len(SPECIAL)), tokens, UNKNOWN)


class Pooler(nnx.Module):
    """An encoder that gives one vector for each text. It is in training when it gets `seeds`.

    Args:
        pooling: `mean`, `max`, `last`; or `sides`, the maxima of claim and passage apart.
        dropout: The share of the activations that are zeroed in training.
        stem_dropout: The share of the stems that are hidden in training.
        augment: A function of tokens, segments and seeds that changes the tokens in training.
        width: The size of the encoder's states. By default it is inferred.
    """

    def __init__(
        self,
        encoder: Encoder,
        *,
        pooling: str = "mean",
        dropout: float = 0.1,
        stem_dropout: float = 0.1,
        augment: Callable[[Ids, Ids, Seeds], Ids] | None = None,
        width: int | None = None,
    ) -> None:
        require_choice("pooling", pooling, POOLINGS)
        self.encoder, self.pooling, self.augment = encoder, pooling, augment
        self.dropout, self.stem_dropout = _rates(dropout, stem_dropout)
        self.width = width or _width_of(encoder)

    def __call__(
        self, tokens: Ids, segments: Ids, seeds: Seeds | None = None
    ) -> Float[Array, "batch width"]:
        states, mask = self.states(tokens, segments, seeds), tokens != PAD
        if self.pooling != "sides":
            return pool(states, mask, self.pooling)
        in_passage = segments & IN_PASSAGE > 0
        sides = [pool(states, mask & side, "max") for side in (~in_passage, in_passage)]
        return jnp.concatenate(sides, axis=1)

    def states(self, tokens: Ids, segments: Ids, seeds: Seeds | None = None) -> States:
        mask = tokens != PAD
        if self.augment and seeds is not None:
            tokens = self.augment(tokens, segments, seeds)
        tokens = hide_stems(tokens, seeds, self.stem_dropout)
        states = self.encoder(tokens, segments, mask, Dropout(self.dropout, seeds))
        _require_shape(states, (*tokens.shape, self.width), "encoder", "(batch, length, width)")
        if getattr(self.encoder, "has_finite_padding", False):
            return states
        return jnp.where(mask[..., None], states, 0)  # or a NaN there would spread


class Classifier(Pooler):
    """An encoder, pooled, under a head that gives each class a logit.

    Args:
        head: Called as `head(width, classes, rngs=rngs)`, as `nnx.Linear` is.
        pooler: Any arguments of `Pooler`.
    """

    def __init__(
        self,
        encoder: Encoder,
        classes: int,
        *,
        head: Callable[..., Callable[[Array], Array]] = Dense,
        rngs: nnx.Rngs,
        **pooler: object,
    ) -> None:
        super().__init__(encoder, **pooler)  # type: ignore[arg-type]
        self.classes, sides = classes, 2 if self.pooling == "sides" else 1
        self.head = head(sides * self.width, classes, rngs=rngs)

    def __call__(self, tokens: Ids, segments: Ids, seeds: Seeds | None = None) -> Logits:
        logits = self.head(super().__call__(tokens, segments, seeds))
        _require_shape(logits, (len(tokens), self.classes), "head", "(batch, classes)")
        return logits


class Text(NamedTuple):
    """One side of a pair, in the form that an encoder takes."""

    tokens: Ids
    segments: Ids
    mask: Mask


class PairClassifier(nnx.Module):
    """Gives a model the claim and the passage apart: `model(claim, passage, dropout)`, where both
    are a `Text` that is padded on the right. The model returns logits.

    Args:
        dropout: The rate of the `Dropout` that the model gets in training.
        stem_dropout: The share of the stems that are hidden in training.
    """

    def __init__(
        self,
        model: Callable[[Text, Text, Dropout], Logits],
        classes: int,
        *,
        dropout: float = 0.1,
        stem_dropout: float = 0.1,
    ) -> None:
        self.model, self.classes = model, classes
        self.dropout, self.stem_dropout = _rates(dropout, stem_dropout)

    def __call__(self, tokens: Ids, segments: Ids, seeds: Seeds | None = None) -> Logits:
        tokens, places = hide_stems(tokens, seeds, self.stem_dropout), jnp.arange(tokens.shape[1])
        separator = (tokens == SEPARATOR).argmax(axis=1, keepdims=True)

        def side(start: Array | int, stop: Array | int) -> Text:
            source = jnp.broadcast_to(start + places, tokens.shape)
            ids, flags = (
                jnp.where(source < stop, jnp.take_along_axis(x, source, 1, mode="clip"), PAD)
                for x in (tokens, segments)
            )
            return Text(ids, flags, ids != PAD)

        claim, passage = side(0, separator), side(separator + 1, len(places))
        logits = self.model(claim, passage, Dropout(self.dropout, seeds))
        _require_shape(logits, (len(tokens), self.classes), "model", "(batch, classes)")
        return logits


def _rates(*rates: float) -> tuple[float, ...]:
    if not all(0 <= rate < 1 for rate in rates):
        raise ScratchnetError(f"dropout and stem_dropout must be from 0 to below 1, not {rates}.")
    return rates


def _width_of(encoder: Encoder) -> int:
    ids = np.ones((1, 8), np.int32)
    states = nnx.eval_shape(lambda one: one(ids, ids, ids > 0, Dropout()), encoder)
    return int(states.shape[-1])


def _require_shape(result: Array, expected: tuple[int, ...], part: str, axes: str) -> None:
    if (shape := getattr(result, "shape", type(result).__name__)) != expected:
        raise ScratchnetError(
            f"The {part} must return the shape {axes} = {expected}, but returned {shape}."
        )
