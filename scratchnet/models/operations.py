"""Three operations with hand-derived gradients, which XLA runs faster on a CPU than autodiff's.

Together they save about a tenth of a Transformer step. The values are those of `a @ b`,
`jax.nn.softmax` and `jax.nn.standardize`.
"""

import jax
from jaxtyping import Array, Float

Vectors = Float[Array, "*batch width"]


@jax.custom_vjp
def matmul(
    a: Float[Array, "*batch n k"], b: Float[Array, "*batch k m"]
) -> Float[Array, "*batch n m"]:
    return a @ b


def _matmul_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    a, b = (x.swapaxes(-1, -2) for x in saved)
    # XLA's fast CPU kernel takes no transposed left side, so the barrier has it written out.
    a = jax.lax.platform_dependent(a, cpu=jax.lax.optimization_barrier, default=lambda a: a)
    return gradient @ b, a @ gradient


matmul.defvjp(lambda a, b: (a @ b, (a, b)), _matmul_backward)


@jax.custom_vjp
def softmax(x: Vectors) -> Vectors:
    return jax.nn.softmax(x)


def _softmax_backward(y: Vectors, gradient: Vectors) -> tuple[Vectors]:
    return (y * (gradient - (y * gradient).sum(-1, keepdims=True)),)


softmax.defvjp(lambda x: (jax.nn.softmax(x),) * 2, _softmax_backward)


@jax.custom_vjp
def standardize(x: Vectors) -> Vectors:
    return _standardize_forward(x)[0]


def _standardize_forward(x: Vectors) -> tuple[Vectors, tuple[Vectors, Array]]:
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale, (centred * scale, scale)


def _standardize_backward(saved: tuple[Vectors, Array], gradient: Vectors) -> tuple[Vectors]:
    y, scale = saved
    along_y = y * (gradient * y).mean(-1, keepdims=True)
    return (scale * (gradient - gradient.mean(-1, keepdims=True) - along_y),)


standardize.defvjp(_standardize_forward, _standardize_backward)
