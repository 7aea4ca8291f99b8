"""A start for a network that uses no labels: stem vectors, and contrastive training."""

import functools
import hashlib
from collections.abc import Sequence
from importlib import metadata

import numpy as np
from flax import nnx
from jaxtyping import Float

from scratchnet import storage
from scratchnet.models.classifier import PooledEncoder
from scratchnet.progress import log
from scratchnet.text.vectors import StemVectors
from scratchnet.training import checkpoints, devices
from scratchnet.training.batches import Examples, pad_rows
from scratchnet.training.config import TrainingConfig
from scratchnet.training.losses import contrastive

Tokens = Sequence[int]
_TOPICS, _PER_TOPIC, _GROUPS, _WINDOW = 4, 4, 4, 32
_PAIRS = _TOPICS * _PER_TOPIC
_loss = functools.partial(contrastive, queries=_PAIRS)


def with_stem_vectors(
    table: Float[np.ndarray, "stems width"], stems: Sequence[str], vectors: StemVectors
) -> Float[np.ndarray, "stems width"]:
    """The table, at the same scale, with the principal components of the stems' vectors in it."""
    from threadpoolctl import threadpool_limits

    table, found = table.copy(), vectors(stems)
    if (known := found.any(axis=1)).sum() > 1:
        with threadpool_limits(1):
            left, values, _ = np.linalg.svd(
                found[known] - found[known].mean(0), full_matrices=False
            )
        components = (left * values)[:, : table.shape[1]]
        if components.std() > 1e-6:
            table[known, : components.shape[1]] = components * table.std() / components.std()
    return table


def halves(topics: Sequence[Sequence[Tokens]], groups: int, seed: int) -> Examples:
    """Groups of passages, each dealt at random into a query and the passage that it should find.

    A group has several passages of each topic, so that the topic alone won't tell them apart.
    """
    rng, rows = np.random.default_rng(seed), []
    for _ in range(groups):
        pairs = []
        for topic in rng.choice(len(topics), _TOPICS, replace=len(topics) < _TOPICS):
            size = len(topics[topic])
            for passage in rng.choice(size, _PER_TOPIC, replace=size < _PER_TOPIC):
                tokens = np.array(topics[topic][passage])
                tokens = tokens[rng.integers(max(len(tokens) - _WINDOW, 0) + 1) :][:_WINDOW]
                first = rng.permutation(len(tokens)) % 2 == 0
                pairs.append((tokens[first], tokens[~first]))
        rows += [half for side in zip(*pairs, strict=True) for half in side]
    tokens = pad_rows(rows).reshape(groups, 2 * _PAIRS, -1)
    return {"tokens": tokens, "weights": np.ones(groups, np.float32)}


def train_contrastively(
    model: PooledEncoder, topics: Sequence[Sequence[Tokens]], config: TrainingConfig, seed: int
) -> None:
    """Train for `config.self_supervised_steps`, or take the result from the cache."""
    from scratchnet.training import loop

    if not (topics := [long for topic in topics if (long := [p for p in topic if len(p) > 1])]):
        return
    log.info("Contrastive training on the passages near the training claims")
    examples = halves(topics, config.self_supervised_steps * _GROUPS, seed)
    plain = TrainingConfig(epochs=1, batch_size=_GROUPS, buckets=1, devices=config.devices)
    start = checkpoints.to_arrays(nnx.state(model, nnx.Param))
    key = storage.value_hash(
        hashlib.sha256(storage.array_bytes(start | examples)).hexdigest(),
        [model.config, plain, seed, devices.describe_hardware(config.devices)],
        [metadata.version(name) for name in ("scratchnet", "jax", "jaxlib", "flax", "optax")],
    )
    # A finished checkpoint is the cache. Someone's own encoder may have been edited since.
    ours = type(model.encoder).__module__.startswith("scratchnet.")
    cached = storage.cache_dir() / "encoders" / f"{key[:32]}.bin" if ours else None
    loop.train(model, _loss, examples, plain, seed=seed, checkpoint=cached)
