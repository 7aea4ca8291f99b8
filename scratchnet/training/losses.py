"""Losses: a model and a batch in, one loss for each example out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scratchnet.text.vocabulary import PAD

Batch = dict[str, Array]
Loss = Callable[[Any, Batch], Float[Array, " batch"]]


def cross_entropy(model: Any, batch: Batch) -> Float[Array, " batch"]:
    """-log softmax(logits)[label]"""
    logits = model(batch["tokens"], batch["segments"], batch["seeds"])
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), batch["labels"][:, None], axis=1)[:, 0]


def contrastive(model: Any, batch: Batch, queries: int) -> Float[Array, " batch"]:
    """InfoNCE (van den Oord et al., 2018): -log softmax(10 cosine) of each query's own passage.

    An example is a group of rows, `queries` queries and then passages, and the i-th passage
    belongs to the i-th query. Negatives come from the group and not from the batch, so the loss
    is the same however a batch is spread over devices.
    """
    tokens = batch["tokens"]
    groups, rows, length = tokens.shape
    flat, seeds = tokens.reshape(-1, length), batch["seeds"][:, None] + jnp.arange(rows, dtype="u4")
    vectors = model(flat, jnp.zeros_like(flat), seeds.ravel()).reshape(groups, rows, -1)
    vectors *= jax.lax.rsqrt((vectors**2).sum(-1, keepdims=True) + 1e-12)
    cosines = vectors[:, :queries] @ vectors[:, queries:].swapaxes(1, 2)
    logits = jnp.where(tokens[:, None, queries:, 0] != PAD, 10 * cosines, -1e9)
    return -jnp.diagonal(jax.nn.log_softmax(logits), axis1=1, axis2=2).mean(axis=1)
