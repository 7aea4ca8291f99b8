"""Operations with hand-derived gradients, which XLA runs faster on a CPU than autodiff's.

Each saves over a twentieth of a step. The values are those of `jax.nn.softmax`,
`jax.nn.standardize` and the plain recurrence.
"""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, Float

_Vectors = Float[Array, "*batch width"]


@jax.custom_vjp
def softmax(x: _Vectors) -> _Vectors:
    return jax.nn.softmax(x)


def _softmax_backward(y: _Vectors, gradient: _Vectors) -> tuple[_Vectors]:
    return (y * (gradient - (y * gradient).sum(-1, keepdims=True)),)


softmax.defvjp(lambda x: (jax.nn.softmax(x),) * 2, _softmax_backward)


@jax.custom_vjp
def standardize(x: _Vectors) -> _Vectors:
    return _standardize_forward(x)[0]


def _standardize_forward(x: _Vectors) -> tuple[_Vectors, tuple[_Vectors, Array]]:
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale, (centred * scale, scale)


def _standardize_backward(saved: tuple[_Vectors, Array], gradient: _Vectors) -> tuple[_Vectors]:
    y, scale = saved
    along_y = y * (gradient * y).mean(-1, keepdims=True)
    return (scale * (gradient - gradient.mean(-1, keepdims=True) - along_y),)


standardize.defvjp(_standardize_forward, _standardize_backward)


def with_one_kernel_product(
    recur: Callable[[Array, Array], Array],
) -> Callable[[Array, Array], Array]:
    """A recurrence over `inputs + outputs[t - 1] @ kernel`, whose kernel gets its gradient from
    one large product, where autodiff makes a small one at each step."""

    def forward(inputs: Array, kernel: Array) -> tuple[Array, Any]:
        outputs, pull_back = jax.vjp(lambda x: recur(x, kernel), inputs)
        return outputs, (outputs, pull_back)

    def backward(saved: Any, gradient: Array) -> tuple[Array, Array]:
        outputs, pull_back = saved
        (gates,) = pull_back(gradient)
        before = outputs[:-1].reshape(-1, outputs.shape[-1])
        after = gates[1:].reshape(-1, gates.shape[-1])
        return gates, before.T @ after

    fast = jax.custom_vjp(recur)
    fast.defvjp(forward, backward)
    return fast
