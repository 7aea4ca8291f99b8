"""The siamese and pair rankers, trained from scratch on gold pairs against prematched negatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from scratchnet.config.parts import LayoutConfig, ModelConfig, RankerConfig, TrainingConfig
from scratchnet.learned import Learned
from scratchnet.linear import probabilities_of, unit
from scratchnet.models.classifier import PooledEncoder
from scratchnet.networks import Batch, Blueprint, cross_entropy, infer, learned_by
from scratchnet.retrieval.bm25 import Scores
from scratchnet.retrieval.index import Index, Rows
from scratchnet.retrieval.memory import Solved
from scratchnet.text.layout import PAD, UNKNOWN, Layout, Vocabulary
from scratchnet.training.batches import Examples, pad_rows
from scratchnet.unlabelled.knowledge import Unlabelled

Group = tuple[str, list[str]]  # a claim; one gold passage, and then negatives
_MAX_LENGTH = 64


@dataclass(frozen=True)
class NetworkRanker:
    blueprint: Blueprint
    network: PooledEncoder

    # What each kind sets:
    start: ClassVar[ModelConfig]
    classes: ClassVar[int | None]
    batch_size: ClassVar[int]
    loss: ClassVar[Any]

    @classmethod
    def fit(
        cls,
        solved: Sequence[Solved],
        allowed: Bool[np.ndarray, "members claims"],
        unlabelled: Unlabelled,
        config: RankerConfig,
        *,
        seed: int,
        devices: int,
        checkpoint: Path | None,
    ) -> list[Self]:
        """A ranker for each row of `allowed`, which says what claims it learns from."""
        from scratchnet.training.loop import fit_networks  # prediction does without Optax

        index = unlabelled.searcher.index
        layout, model = cls._shape(index, config)
        training = TrainingConfig(
            epochs=config.epochs,
            batch_size=cls.batch_size,
            self_supervised_steps=config.self_supervised_steps,
            buckets=2,
            devices=devices,
        )
        nearby = {
            row for claim in solved for row in unlabelled.searcher.candidates(claim.text).rows
        }
        texts = [*(claim.text for claim in solved), *(index.texts[row] for row in nearby)]
        vocabulary = unlabelled.vocabulary(layout, texts, model, training)
        blueprint, seeds = Blueprint(layout, model, vocabulary, cls.classes), [seed] * len(allowed)
        networks = unlabelled.first_networks(blueprint, training, [seed], seed) * len(allowed)
        groups, owners = _groups(solved, index, config.negatives, seed)
        if groups:
            examples, sizes = cls._examples(blueprint, groups, config)
            weights = allowed[:, np.repeat(owners, sizes)].astype(float)
            networks, _ = fit_networks(
                networks,
                cls.loss,
                examples,
                weights,
                training,
                seeds=seeds,
                name="ranker",
                checkpoint=checkpoint,
            )
        return [cls(blueprint, network) for network in networks]

    def learned(self) -> Learned:
        return learned_by(self.network) | Learned({}, {"stems": self.blueprint.vocabulary.stems})

    @classmethod
    def restore(cls, learned: Learned, index: Index, config: RankerConfig) -> Self:
        layout, model = cls._shape(index, config)
        blueprint = Blueprint(layout, model, Vocabulary(learned.vocabulary["stems"]), cls.classes)
        return cls(blueprint, blueprint.restore([learned])[0])

    def scores(
        self, index: Index, claims: Sequence[str], candidates: Sequence[Rows]
    ) -> list[Scores]:
        """For each claim, a score for each of its candidates."""
        raise NotImplementedError

    @staticmethod
    def _examples(
        blueprint: Blueprint, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Examples, list[int]]:
        """The examples, and how many of them each group gives."""
        raise NotImplementedError

    @classmethod
    def _shape(cls, index: Index, config: RankerConfig) -> tuple[Layout, ModelConfig]:
        size = {"width": config.width, "layers": config.layers, "feed_forward": 2 * config.width}
        return Layout(index.tokenizer, LayoutConfig(max_length=_MAX_LENGTH)), cls.start.override(
            size
        )


def _groups(
    solved: Sequence[Solved], index: Index, negatives: int, seed: int
) -> tuple[list[Group], list[int]]:
    """The groups to learn from, and the number of each one's claim."""
    rng, groups, owners = np.random.default_rng(seed), [], []
    for number, claim in enumerate(solved):
        # Gold that prematch misses shares fewer words with the claim than the negatives do,
        # and would teach the network to prefer passages that don't match.
        for gold in np.intersect1d(claim.gold, claim.matched):
            rows = [gold, *rng.permutation(claim.negatives)[:negatives]]
            groups.append((claim.text, [index.texts[row] for row in rows]))
            owners.append(number)
    return groups, owners


def _finds_gold(network: PooledEncoder, batch: Batch) -> Float[Array, " batch"]:
    """InfoNCE (van den Oord et al., 2018): -log softmax(10 cosine) of the claim's gold passage.

    Negatives come from the example's own group and not from the batch, so the loss is the same
    however a batch is spread over devices.
    """
    tokens = batch["tokens"]
    groups, rows, length = tokens.shape
    flat = tokens.reshape(-1, length)
    seeds = batch["seeds"][:, None] + jnp.arange(rows, dtype=jnp.uint32)
    vectors = network(flat, jnp.zeros_like(flat), seeds.ravel()).reshape(groups, rows, -1)
    vectors *= jax.lax.rsqrt((vectors**2).sum(-1, keepdims=True) + 1e-12)
    cosines = (vectors[:, :1] * vectors[:, 1:]).sum(-1)
    logits = jnp.where(tokens[:, 1:, 0] != PAD, 10 * cosines, -1e9)
    return -jax.nn.log_softmax(logits)[:, 0]


class SiameseRanker(NetworkRanker):
    """One encoder reads claim and passage apart. The score is the cosine of their vectors."""

    # Positions would be common to all texts, and raise every cosine.
    start = ModelConfig(positions="none", embedding_scale=2.0, stem_dropout=0.1)
    classes, batch_size, loss = None, 16, staticmethod(_finds_gold)

    def scores(
        self, index: Index, claims: Sequence[str], candidates: Sequence[Rows]
    ) -> list[Scores]:
        rows = np.unique(np.concatenate(candidates))
        texts = [*(index.texts[row] for row in rows), *claims]
        tokens = pad_rows([_tokens(self.blueprint, text) for text in texts], _MAX_LENGTH)
        vectors = unit(infer(self.network, {"tokens": tokens, "segments": np.zeros_like(tokens)}))
        return [
            vectors[rows.searchsorted(of_claim)] @ vector
            for of_claim, vector in zip(candidates, vectors[len(rows) :], strict=True)
        ]

    @staticmethod
    def _examples(
        blueprint: Blueprint, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Examples, list[int]]:
        size, rows = 2 + config.negatives, []
        for claim, passages in groups:
            rows += [_tokens(blueprint, text) for text in (claim, *passages)]
            rows += [[]] * (size - 1 - len(passages))
        tokens = pad_rows(rows, _MAX_LENGTH).reshape(len(groups), size, -1)
        return {"tokens": tokens}, [1] * len(groups)


def _tokens(blueprint: Blueprint, text: str) -> list[int]:
    return blueprint.vocabulary.encode(blueprint.layout.stems(text)[:_MAX_LENGTH]) or [UNKNOWN]


class PairRanker(NetworkRanker):
    """Reads claim and passage together. The score is its probability that the pair is gold."""

    start = ModelConfig(embedding_scale=0.5, stem_dropout=0.1)
    classes, batch_size, loss = 2, 64, staticmethod(cross_entropy)

    def scores(
        self, index: Index, claims: Sequence[str], candidates: Sequence[Rows]
    ) -> list[Scores]:
        def chances(claim: str, rows: Rows) -> Scores:
            if not len(rows):
                return np.empty(0)
            inputs = self.blueprint.layout.inputs(claim, [index.texts[row] for row in rows])
            return probabilities_of(infer(self.network, self.blueprint.encode(inputs)))[:, 1]

        return list(map(chances, claims, candidates))

    @staticmethod
    def _examples(
        blueprint: Blueprint, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Examples, list[int]]:
        inputs = [pair for group in groups for pair in blueprint.layout.inputs(*group)]
        sizes = [len(passages) for _, passages in groups]
        is_gold = np.concatenate([np.arange(size) == 0 for size in sizes])
        return blueprint.encode(inputs) | {"labels": is_gold.astype(np.int32)}, sizes


NETWORK_RANKERS: dict[str, type[NetworkRanker]] = {"siamese": SiameseRanker, "pair": PairRanker}
