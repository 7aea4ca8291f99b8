import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scratchnet.nn import lookups
from scratchnet.nn.lstm import reverse

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("count", "highest"), [(1, 9), (32, 1), (33, 3), (100, 9)])
def test_sorted_sums_add_each_rows_updates_for_every_member(count, highest):
    ids = RNG.integers(0, highest, (3, count))
    updates = RNG.integers(-9, 9, (3, count, 4)).astype(np.float32)  # whole, so sums are exact
    expected = np.zeros((3, 11, 4), np.float32)
    for member in range(3):
        np.add.at(expected[member], ids[member], updates[member])
    found = jax.jit(jax.vmap(lookups.sorted_sums))(expected, ids, updates)
    np.testing.assert_array_equal(found, expected)


def value_and_gradient(function, x):
    def waves(x):
        y = function(x)
        return (jnp.sin(y) * jnp.arange(y.size).reshape(y.shape)).sum()

    return jax.jit(jax.value_and_grad(waves))(x)


IDS = RNG.integers(0, 5, (3, 5))
MASK = np.arange(5) < np.array([[5], [2], [0]])


@pytest.mark.parametrize(
    ("ours", "plain", "shape"),
    [
        (lambda x: lookups.rows_of(x, IDS), lambda x: x[IDS], (7, 4)),
        (lambda x: lookups.picked(x, IDS[0]), lambda x: x[np.arange(5), IDS[0]], (5, 6)),
        (lambda x: reverse(x, MASK), lambda x: reverse.fun(x, MASK), (3, 5, 2)),
    ],
    ids=["rows_of", "picked", "reverse"],
)
def test_a_lookup_has_the_value_and_the_gradient_of_plain_indexing(ours, plain, shape):
    x = RNG.normal(size=shape).astype(np.float32)
    for found, expected in zip(*(value_and_gradient(f, x) for f in (ours, plain)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
