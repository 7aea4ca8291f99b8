"""A stacked LSTM encoder (Hochreiter and Schmidhuber, 1997), optionally bidirectional."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.messages import ScratchnetError
from scratchnet.nn.gradients import with_one_kernel_product
from scratchnet.nn.layers import NO_DROPOUT, Dense, Dropout, Embedding, Ids, Mask, States, by_inputs

Gates = Float[Array, "length batch 4*width"]
Kernel = Float[Array, "width 4*width"]
Outputs = Float[Array, "length batch width"]


def recur(inputs: Gates, kernel: Kernel) -> Outputs:
    """The recurrence, given what the inputs add to the four gates at every step."""

    def step(carry: tuple[Array, Array], from_input: Array) -> tuple[tuple[Array, Array], Array]:
        hidden, cell = carry
        write, forget, new, read = jnp.split(from_input + hidden @ kernel, 4, axis=-1)
        # The 1 starts the forget gate open, so that early training can see far back.
        cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
        hidden = jax.nn.sigmoid(read) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros_like(inputs[0, :, : kernel.shape[0]])
    return jax.lax.scan(step, (zeros, zeros), inputs)[1]


fast_recur = with_one_kernel_product(recur)


class Direction(nnx.Module):
    """One layer that reads from left to right."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.input = Dense(inputs, 4 * width, rngs=rngs)
        self.kernel = nnx.Param(by_inputs(rngs.params(), (width, 4 * width)))

    def __call__(self, x: Float[Array, "batch length inputs"]) -> States:
        gates = self.input(x.swapaxes(0, 1))
        return fast_recur(gates, self.kernel[...].astype(x.dtype)).swapaxes(0, 1)


@jax.custom_vjp
def reverse(x: States, mask: Mask) -> States:
    """Reverse each row's real tokens. Padding stays last, where it can't reach them."""
    positions = jnp.arange(mask.shape[1])
    source = jnp.where(mask, mask.sum(axis=1, keepdims=True) - 1 - positions, positions)
    return jnp.take_along_axis(x, source[..., None], axis=1)


# Reversing is its own inverse, so its gradient needs no scatter-add.
reverse.defvjp(lambda x, mask: (reverse(x, mask), mask), lambda mask, g: (reverse(g, mask), None))


class LSTM(nnx.Module):
    """From token ids to a state for each token.

    Args:
        width: The size of a token's state.
        bidirectional: Whether it reads both ways, with half of `width` each way.
        embedding: Any arguments of `Embedding`.
    """

    has_finite_padding = True

    def __init__(
        self,
        vocabulary_size: int,
        *,
        width: int = 32,
        layers: int = 1,
        bidirectional: bool = False,
        rngs: nnx.Rngs,
        **embedding: Any,
    ) -> None:
        if bidirectional and width % 2:
            raise ScratchnetError(f"width ({width}) must be even for a bidirectional LSTM.")

        def stack() -> nnx.List[Direction]:
            outputs = width // 2 if bidirectional else width
            return nnx.List([Direction(width, outputs, rngs=rngs) for _ in range(layers)])

        self.width = width
        self.embedding = Embedding(vocabulary_size, width, rngs=rngs, **embedding)
        self.forward = stack()
        self.backward = stack() if bidirectional else None

    def __call__(
        self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout = NO_DROPOUT
    ) -> States:
        x = self.embedding(tokens, segments)
        for depth, forward in enumerate(self.forward):
            x = dropout(x)
            outputs = [forward(x)]
            if self.backward is not None:
                outputs.append(reverse(self.backward[depth](reverse(x, mask)), mask))
            x = jnp.concatenate(outputs, axis=-1)
        return x
