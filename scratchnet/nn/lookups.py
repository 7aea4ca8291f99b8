"""Lookups whose gradients need no scatter-add.

On a GPU with determinism on, a scatter-add takes its updates one at a time where many hit one row,
and more so under `vmap`. These use products, sorting and gathers instead.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Table = Float[Array, "rows width"]


def picked(
    values: Float[Array, "*batch size"], ids: Int[Array, "*batch"]
) -> Float[Array, "*batch"]:
    """One value from each row."""
    return values.sum(axis=-1, where=ids[..., None] == jnp.arange(values.shape[-1]))


@jax.custom_vjp
def rows_of(table: Table, ids: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
    """`table[ids]`, for a table that is too large to multiply by one-hot rows."""
    return jnp.take(table, ids, axis=0)


def _forward(table: Table, ids: Array) -> tuple[Array, Any]:
    return rows_of(table, ids), (table, ids)


def _backward(saved: Any, gradient: Array) -> tuple[Table, None]:
    table, ids = saved
    flat = table, ids.ravel(), gradient.reshape(-1, table.shape[1])
    return jax.lax.platform_dependent(*flat, cuda=sorted_sums, default=scattered_sums), None


rows_of.defvjp(_forward, _backward)


def scattered_sums(table: Table, ids: Int[Array, " n"], updates: Float[Array, "n width"]) -> Table:
    """For each row of the table, the sum of its updates."""
    return jnp.zeros_like(table).at[ids].add(updates)


def sorted_sums(table: Table, ids: Int[Array, " n"], updates: Float[Array, "n width"]) -> Table:
    """The same, by a scan (Hillis and Steele, 1986) within each run of equal ids. Each pass doubles
    the stretch that a place has summed, until a run's last place holds all of it."""
    order = jnp.argsort(ids)
    ids, sums, reach = ids[order], updates[order], 1
    while reach < len(ids):
        is_same_run = ids[reach:] == ids[:-reach]
        earlier = jnp.where(is_same_run[:, None], sums[:-reach], 0)
        sums += jnp.pad(earlier, ((reach, 0), (0, 0)))
        reach *= 2
    rows = jnp.arange(len(table))
    last = jnp.searchsorted(ids, rows, side="right", method="scan_unrolled") - 1
    return jnp.where((ids[last] == rows)[:, None], sums[last], 0)
