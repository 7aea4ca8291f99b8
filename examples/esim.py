"""ESIM (Chen et al., 2017), as an example of a whole model of your own.

    scratchnet train plain --model examples/esim.py:ESIM --out runs/esim

It reads claim and passage apart, aligns each token with the other side, and reads what differs.
"""

import jax
import jax.numpy as jnp
from flax import nnx

from scratchnet import nn


class BiLSTM(nnx.Module):
    """Half of the width reads forwards, and half backwards from the last real token."""

    def __init__(self, width, *, rngs):
        forward, backward = (
            nnx.RNN(nnx.OptimizedLSTMCell(width, width // 2, rngs=rngs), rngs=False)
            for _ in range(2)
        )
        self.width, self.both = width, nnx.Bidirectional(forward, backward, rngs=False)

    def __call__(self, x, mask):
        zeros = jnp.zeros((len(x), self.width // 2))
        return self.both(x, initial_carry=((zeros, zeros),) * 2, seq_lengths=mask.sum(axis=1))


class ESIM(nnx.Module):
    def __init__(self, config, vocabulary_size, classes, *, rngs):
        width = config.width
        self.embedding = nn.Embedding(vocabulary_size, width, rngs=rngs)
        self.encode, self.compose = BiLSTM(width, rngs=rngs), BiLSTM(width, rngs=rngs)
        self.project = nnx.Linear(4 * width, width, rngs=rngs)
        self.hidden = nnx.Linear(4 * width, width, rngs=rngs)
        self.output = nnx.Linear(width, classes, rngs=rngs)

    def __call__(self, claim, passage, dropout):
        a, b = (
            self.encode(dropout(self.embedding(side.tokens, side.segments)), side.mask)
            for side in (claim, passage)
        )
        scores = a @ b.swapaxes(1, 2)  # batch, claim's tokens, passage's tokens
        of_claim = self.compare(a, aligned(scores, b, passage.mask), claim.mask, dropout)
        of_passage = self.compare(
            b, aligned(scores.swapaxes(1, 2), a, claim.mask), passage.mask, dropout
        )
        both = dropout(jnp.concatenate([of_claim, of_passage], axis=1))
        return self.output(dropout(jnp.tanh(self.hidden(both))))

    def compare(self, x, other, mask, dropout):
        """One vector for a side, from how each of its tokens differs from what it matched."""
        features = jnp.concatenate([x, other, x - other, x * other], axis=-1)
        states = self.compose(dropout(nnx.relu(self.project(features))), mask)
        real = mask[..., None]
        mean = states.sum(axis=1, where=real) / real.sum(axis=1).clip(min=1)
        return jnp.concatenate([mean, states.max(axis=1, where=real, initial=-1)], axis=1)


def aligned(scores, states, mask):
    """For each token, a weighted mean of the other side's states; zeros if that side is empty."""
    return (jax.nn.softmax(jnp.where(mask[:, None], scores, -1e9)) * mask[:, None]) @ states
