"""The members that are networks: the text encoder, the image encoder and their fusion."""

import itertools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float
from scipy import sparse

from scratchnet.models.classifier import PooledEncoder
from scratchnet.models.encoder import Dense
from scratchnet.models.vision import Fusion, ImageEncoder
from scratchnet.progress import log
from scratchnet.text.layout import Row
from scratchnet.text.tweets import kinded_tokens
from scratchnet.text.vectors import unit
from scratchnet.text.vocabulary import Vocabulary
from scratchnet.training import loop
from scratchnet.training.batches import Examples, encode_rows
from scratchnet.training.inference import infer
from scratchnet.training.learned import Learned
from scratchnet.training.losses import Batch
from scratchnet.training.networks import restore, weights_of
from scratchnet.training.weights import class_weights
from scratchnet.worthiness.config import WorthinessConfig
from scratchnet.worthiness.items import Items
from scratchnet.worthiness.members import HELD_OUT, Folds, View

_INPUTS = {
    "encoder": ("tokens", "segments"),
    "image": ("pixels",),
    "fusion": ("tokens", "segments", "pixels", "shown"),
}


class Network(nnx.Module):
    body: Callable[..., Array]

    def __init__(self, kind: str, config: WorthinessConfig, words: int, *, rngs: nnx.Rngs) -> None:
        self.kind = kind
        if kind == "encoder":
            self.body = PooledEncoder(config.model, words, rngs=rngs)
        elif kind == "image":
            self.body = ImageEncoder(config.model, config.image_size, rngs=rngs)
        else:
            self.body = Fusion(config.model, words, config.image_size, rngs=rngs)
        self.head = Dense(config.model.width, 1, rngs=rngs)

    def __call__(self, batch: Batch) -> Float[Array, "batch 1+width"]:
        """The logit, then the vector that it was read from."""
        vectors = self.body(*(batch[name] for name in _INPUTS[self.kind]), batch.get("seeds"))
        return jnp.concatenate([self.head(vectors), vectors], axis=1)


def _loss(model: Network, batch: Batch) -> Float[Array, " batch"]:
    return optax.sigmoid_binary_cross_entropy(model(batch)[:, 0], batch["labels"])


class NetworkMember:
    """A network for each fold, trained on the other folds.

    An SVM would trust a network too much on the rows that it was trained on. But two networks'
    vectors can't be compared, so each has its own block of columns. A training row fills only the
    block of the network that never saw it. A held-out or new row fills all, for their mean score.
    """

    def __init__(self, kind: str, config: WorthinessConfig) -> None:
        self.kind, self.config = kind, config

    def fit(self, items: Items, folds: Folds) -> View:
        words = (set(row.stems) for row in self._rows(items))
        self.vocabulary = Vocabulary.build(words, min_count=2, size=20_000)
        examples, usable = self._examples(items)
        labels, training = items.gold.astype(np.int32), self.config.training
        weights = class_weights(labels, 2, training.class_weights)[labels].astype(np.float32)
        examples |= {"labels": labels.astype(np.float32), "weights": weights}
        seeds = np.random.SeedSequence(self.config.seed).generate_state(folds.max() + 1) // 2
        self.networks = []
        for fold, seed in enumerate(seeds.tolist()):
            log.info("%s: network %d of %d", self.kind.capitalize(), fold + 1, len(seeds))
            self.networks.append(network := self._blank(seed))
            network.eval()
            if (rest := (folds != fold) & (folds != HELD_OUT) & usable).any():
                loop.train(network, _loss, _some(examples, rest), training, seed=seed)
        shares = np.where(folds[:, None] == HELD_OUT, 1 / len(seeds), np.eye(len(seeds))[folds])
        return self._view(examples, shares * usable[:, None])

    def __call__(self, items: Items) -> View:
        (examples, usable), count = self._examples(items), len(self.networks)
        return self._view(examples, np.full(count, 1 / count) * usable[:, None])

    def learned(self) -> Learned:
        parts = {f"network{n}": Learned(weights_of(m)) for n, m in enumerate(self.networks, 1)}
        return Learned.of(parts) | Learned({}, {"words": self.vocabulary.stems})

    def restore(self, learned: Learned) -> None:
        self.vocabulary = Vocabulary(learned.vocabulary["words"])
        parts = (learned.part(f"network{n}").weights for n in itertools.count(1))
        self.networks = restore(lambda: self._blank(0), *itertools.takewhile(bool, parts))

    def _blank(self, seed: int) -> Network:
        return Network(self.kind, self.config, len(self.vocabulary), rngs=nnx.Rngs(seed))

    def _rows(self, items: Items) -> list[Row]:
        length = 0 if self.kind == "image" else self.config.max_length
        tokens = (kinded_tokens(text)[:length] or [("", 0)] for text in items.texts)
        return [Row([word for word, _ in own], [kind for _, kind in own]) for own in tokens]

    def _examples(self, items: Items) -> tuple[Examples, np.ndarray]:
        """The networks' inputs, and which rows have something for them to read."""
        examples = encode_rows(self._rows(items), self.vocabulary)
        if items.pictures and self.kind != "encoder":
            examples |= items.pictures._asdict()
        everything = np.ones(len(items.ids), bool)
        return examples, examples["shown"] if self.kind == "image" else everything

    def _view(self, examples: Examples, shares: Float[np.ndarray, "rows networks"]) -> View:
        blocks, scores = [], np.zeros(len(shares))
        for network, share in zip(self.networks, shares.T, strict=True):
            outputs = np.zeros((len(share), 1 + self.config.model.width))
            if (own := share > 0).any():
                outputs[own] = infer(network, _some(examples, own), Network.__call__)
            scores += share * outputs[:, 0]
            blocks.append(sparse.csr_matrix(share[:, None] * unit(outputs[:, 1:])))
        return View(sparse.hstack(blocks, format="csr"), scores)


def _some(examples: Examples, rows: np.ndarray) -> Examples:
    return {name: array[rows] for name, array in examples.items()}
