"""Masked-stem training (Devlin et al., 2019): hide a quarter of the stems, and predict them.

Passages that share a rare stem are packed side by side, so that the encoder learns to look across
a separator, as it must from a claim to its evidence.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from scratchnet.config.networks import TrainingConfig
from scratchnet.data.files.cache import cache_folder
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.files.writing import locked
from scratchnet.devices import describe_devices
from scratchnet.networks import Architecture, Network, computation_hash, stem_embedding
from scratchnet.nn.classifier import Pooler
from scratchnet.nn.epochs import Settings
from scratchnet.nn.layers import Dense, LayerNorm, random_bits
from scratchnet.nn.losses import Batch, cross_entropy
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.vocabulary import SEPARATOR, SPECIAL, UNKNOWN, Inputs, round_up
from scratchnet.progress import log
from scratchnet.provenance import machine, versions
from scratchnet.retrieval.index import Index
from scratchnet.text.layout import IN_PASSAGE
from scratchnet.training import train_members

_EVERY = 4  # one stem in so many is hidden
_TOKENS_A_STEP = 4096


class MaskedModel(nnx.Module):
    """An encoder under a head that names stems. The head shares our own encoders' embeddings."""

    def __init__(self, body: Pooler, vocabulary_size: int, *, rngs: nnx.Rngs) -> None:
        self.body, width = body, body.width
        self.dense, self.norm = Dense(width, width, rngs=rngs), LayerNorm(width)
        self.bias = nnx.Param(jnp.zeros(vocabulary_size))
        self.stems = None if stem_embedding(body) else nnx.Embed(vocabulary_size, width, rngs=rngs)

    def __call__(self, states: Float[Array, "hidden width"]) -> Float[Array, "hidden vocabulary"]:
        embedding = stem_embedding(self.body)
        table = embedding.tokens.embedding if embedding else self.stems.embedding  # type: ignore[union-attr]
        asked = self.norm(jax.nn.gelu(self.dense(states)))
        return asked @ table[...].T.astype(asked.dtype) + self.bias[...]


def masked_loss(model: MaskedModel, batch: Batch) -> Float[Array, " batch"]:
    """The mean of -log P(stem) over the hidden places: one of every four in a row, at random."""
    tokens, seeds = batch["tokens"], batch["seeds"]
    size, length = tokens.shape
    count = length // _EVERY
    # Masks in place of indices, whose gradients are slow on a GPU.
    is_chosen = (random_bits(seeds + 1, jnp.arange(count)) % _EVERY)[..., None] == jnp.arange(
        _EVERY
    )
    wanted = tokens[:, : count * _EVERY].reshape(is_chosen.shape).sum(axis=2, where=is_chosen)
    is_stem = wanted >= len(SPECIAL)
    is_hidden = (is_chosen & is_stem[..., None]).reshape(size, -1)
    hidden = jnp.where(jnp.pad(is_hidden, ((0, 0), (0, length % _EVERY))), UNKNOWN, tokens)
    states = model.body.states(hidden, batch["segments"], seeds)[:, : count * _EVERY]
    asked = states.reshape(*is_chosen.shape, -1).sum(axis=2, where=is_chosen[..., None])
    logits = model(asked.reshape(size * count, -1)).astype(jnp.float32)
    losses = cross_entropy(logits, wanted.ravel())
    return (losses.reshape(wanted.shape) * is_stem).sum(axis=1) / is_stem.sum(axis=1).clip(min=1)


def packed_stream(
    index: Index, architecture: Architecture, budget: int
) -> Int[np.ndarray, " tokens"]:
    """About `budget` tokens, or the whole corpus: related passages, with separators between."""
    store, shuffled = index.tokens, index.related_order()
    enough = np.searchsorted(np.cumsum(np.diff(store.offsets)[shuffled]), budget) + 1
    ids, owners = store.take(shuffled[:enough])
    dropped = index.tokenizer.dropped(architecture.layout.words)
    kept = ~np.isin(ids, [id for id, word in enumerate(store.stop_words) if word in dropped])
    ids, owners = ids[kept], owners[kept]
    used = np.flatnonzero(np.bincount(ids)).tolist()
    token_of = np.zeros(store.first_keyword + len(store.keywords), np.int32)
    token_of[used] = architecture.vocabulary.ids(store.stem(id, index.tokenizer) for id in used)
    return np.insert(token_of[ids], np.flatnonzero(np.diff(owners)) + 1, SEPARATOR)


def train_masked(
    start: Network,
    architecture: Architecture,
    indexes: Sequence[Index],
    training: TrainingConfig,
    seed: int,
) -> Pooler:
    """Spend the budget on the corpora in their order, in several passes if they are too small."""
    assert isinstance(start, Pooler)  # a user's whole model is refused before
    budget, length = training.masked_tokens, architecture.layout.max_length
    stream = np.empty(0, np.int32)
    for index in indexes:
        if len(stream) < budget:
            stream = np.append(stream, packed_stream(index, architecture, budget - len(stream)))
    if not len(stream):
        return start
    passes = max(round(budget / len(stream)), 1)
    tokens = np.pad(stream, (0, round_up(len(stream), length) - len(stream))).reshape(-1, length)
    past_a_separator = np.maximum.accumulate(tokens == SEPARATOR, axis=1)
    examples = {
        "tokens": tokens,
        "segments": np.where(past_a_separator, IN_PASSAGE, 0).astype(np.int32),
    }
    settings = Settings(
        epochs=passes,
        batch_size=min(max(_TOKENS_A_STEP // length, training.batch_size), len(tokens)),
        optimizer=training.optimizer,
        learning_rate=training.learning_rate,
        weight_decay=training.weight_decay,
        buckets=1,
        devices=training.devices,
        precision=architecture.model.precision,
    )
    model = MaskedModel(start, len(architecture.vocabulary), rngs=nnx.Rngs(seed))
    log.info("Masked-stem training on %s tokens", f"{passes * len(stream):,}")
    checkpoint = cached_training(model, architecture, examples, settings, seed)
    weights = np.ones((1, len(tokens)))
    # Of a study's workers, one trains it while the others wait. Several hosts must all take part.
    is_shared = checkpoint is not None and jax.process_count() == 1
    with locked(Path(f"{checkpoint}.job")) if is_shared else contextlib.nullcontext():
        [trained] = train_members(
            [model],
            masked_loss,
            examples,
            weights,
            settings,
            seeds=[seed],
            name="masked stems",
            checkpoint=checkpoint,
        )
    return trained.body


def cached_training(
    network: nnx.Module, architecture: Architecture, examples: Inputs, settings: Settings, seed: int
) -> Path | None:
    """A checkpoint in the cache, named after all that the training depends on. A finished one is
    its result, and an unfinished one is continued."""
    digest = hashlib.sha256()
    for name, array in sorted((weights_of(network) | examples).items()):
        digest.update(f"{name} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    key = value_hash(
        [digest.hexdigest(), architecture.model, settings, seed],
        [versions(), machine(), describe_devices(settings.devices)],
        computation_hash(architecture) if architecture.own.encoder else None,
    )
    folder = cache_folder("encoders")
    return folder / f"{key[:32]}.bin" if folder else None
