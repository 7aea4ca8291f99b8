"""The members that are networks: the text encoder, the image encoder and their fusion."""

import functools
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float
from scipy import sparse

from scratchnet.data.cross_fit import CrossFitted, Positions, cross_fit, out_of_fold
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.linear import unit
from scratchnet.networks import new_pooler, restore_networks
from scratchnet.nn.layers import Dense
from scratchnet.nn.losses import Batch, cross_entropy
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.prediction import outputs
from scratchnet.nn.vocabulary import Inputs, Vocabulary
from scratchnet.nn.weighting import example_weights
from scratchnet.progress import log
from scratchnet.text.layout import Input, Layout
from scratchnet.text.tweets import kinded_tokens
from scratchnet.verdict.groups import member_seeds
from scratchnet.worthiness.config import WorthinessConfig
from scratchnet.worthiness.items import Items
from scratchnet.worthiness.members import Outputs
from scratchnet.worthiness.vision import Fusion, ImageEncoder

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
            self.body = new_pooler(config.model, words, rngs=rngs)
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
    """A no has the logit 0, and a yes the network's."""
    return cross_entropy(jnp.pad(model(batch)[:, :1], ((0, 0), (1, 0))), batch["labels"])


class NetworkMember:
    """A network for each fold, trained on the other folds.

    An SVM would trust a network too much on the rows that it was trained on. But two networks'
    vectors can't be compared, so each has its own block of columns. A training row fills only the
    block of the network that never saw it. A held-out or new row fills all, for their mean score.
    """

    def __init__(self, kind: str, config: WorthinessConfig) -> None:
        self.kind, self.config = kind, config
        self._layout = Layout(max_length=config.max_length)

    def fit(self, items: Items, folds: Folds, checkpoints: Path | None = None) -> Outputs:
        from scratchnet.training import settings_of, train_members  # prediction does without Optax

        counts = Counter(word for row in self._inputs(items) for word in set(row.stems))
        empty = Vocabulary.empty(self.config.model.hashed_stems, self._layout)
        self.vocabulary = empty.extended(counts, min_count=2, size=20_000)
        examples, usable = self._examples(items)
        labels, training = items.gold.astype(np.int32), self.config.training
        weights = example_weights(labels, training.class_weights) * usable
        seeds = member_seeds(self.config.seed, len(folds))

        def learn(allowed: Bool[np.ndarray, "members rows"]) -> list[Network]:
            return train_members(
                [self._blank(seed) for seed in seeds],
                _loss,
                examples | {"labels": labels},
                allowed * weights,
                settings_of(training, self.config.model),
                seeds=seeds,
                name=self.kind,
                checkpoint=checkpoints and checkpoints / f"{self.kind}.bin",
            )

        log.info("%s: %d networks", self.kind.capitalize(), len(folds))
        fitted = cross_fit(learn, functools.partial(self._outputs, examples), folds)
        self.networks = list(fitted.members)
        return self._view(fitted, usable)

    def __call__(self, items: Items) -> Outputs:
        examples, usable = self._examples(items)
        unseen = np.ones((len(self.networks), len(usable)), bool)
        return self._view(
            out_of_fold(self.networks, functools.partial(self._outputs, examples), unseen), usable
        )

    def learned(self) -> Learned:
        parts = {f"network{n}": Learned(weights_of(m)) for n, m in enumerate(self.networks, 1)}
        return Learned.of(parts) | Learned({}, {"words": self.vocabulary.stems})

    def restore(self, learned: Learned) -> None:
        self.vocabulary = Vocabulary(learned.vocabulary["words"], self._layout)
        self.networks = restore_networks(lambda: self._blank(0), learned.numbered("network"))

    def _blank(self, seed: int) -> Network:
        return Network(self.kind, self.config, len(self.vocabulary), rngs=nnx.Rngs(seed))

    def _inputs(self, items: Items) -> list[Input]:
        length = 0 if self.kind == "image" else self.config.max_length
        tokens = (kinded_tokens(text)[:length] or [("", 0)] for text in items.texts)
        return [Input([word for word, _ in row], [kind for _, kind in row]) for row in tokens]

    def _examples(self, items: Items) -> tuple[Inputs, np.ndarray]:
        """The networks' inputs, and which rows have something for them to read."""
        examples = self.vocabulary.arrays(self._inputs(items))
        if items.pictures and self.kind != "encoder":
            examples |= items.pictures._asdict()
        everything = np.ones(len(items.ids), bool)
        return examples, examples["shown"] if self.kind == "image" else everything

    def _view(
        self, fitted: CrossFitted[Network, np.ndarray], usable: Bool[np.ndarray, " rows"]
    ) -> Outputs:
        blocks = np.zeros((len(usable), len(self.networks), self.config.model.width))
        scores = np.zeros(len(usable))
        for row in np.flatnonzero(usable):
            by_network = fitted.outputs[row]
            for number, output in by_network.items():
                scores[row] += output[0] / len(by_network)
                blocks[row, number] = unit(output[1:]) / len(by_network)
        return Outputs(sparse.csr_matrix(blocks.reshape(len(usable), -1)), scores)

    def _outputs(
        self, examples: Inputs, network: Network, rows: Positions
    ) -> Float[np.ndarray, "rows 1+width"]:
        chosen = {name: array[rows] for name, array in examples.items()}
        return outputs(network, chosen, Network.__call__, precision=self.config.model.precision)
