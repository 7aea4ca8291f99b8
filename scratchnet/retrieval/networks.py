"""The siamese and pair rankers, trained from scratch on gold pairs against prematched negatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from scratchnet.config.networks import LayoutConfig, ModelConfig, TrainingConfig
from scratchnet.config.retrieval import RankerConfig
from scratchnet.learned import Learned
from scratchnet.linear import unit
from scratchnet.networks import Architecture, Network
from scratchnet.nn.losses import Batch, Classification, cross_entropy
from scratchnet.nn.metrics import softmax
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.vocabulary import PAD, UNKNOWN, Inputs, Vocabulary, pad_rows
from scratchnet.retrieval.bm25 import Scores
from scratchnet.retrieval.index import Index, Rows
from scratchnet.retrieval.knowledge import Knowledge
from scratchnet.retrieval.memory import Solved

Group = tuple[str, list[str]]  # a claim; one gold passage, and then negatives
_MAX_LENGTH = 64


@dataclass(frozen=True)
class NetworkRanker:
    architecture: Architecture
    network: Network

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
        unlabelled: Knowledge,
        config: RankerConfig,
        *,
        seed: int,
        devices: int,
        checkpoint: Path | None,
    ) -> list[Self]:
        """A ranker for each row of `allowed`, which says what claims it learns from."""
        from scratchnet.training import settings_of, train_members  # prediction does without Optax

        index = unlabelled.searcher.index
        training = TrainingConfig(
            epochs=config.epochs,
            batch_size=cls.batch_size,
            masked_tokens=config.masked_tokens,
            buckets=2,
            devices=devices,
        )
        nearby = {
            row for claim in solved for row in unlabelled.searcher.candidates(claim.text).rows
        }
        texts = [*(claim.text for claim in solved), *(index.texts[row] for row in nearby)]
        architecture = unlabelled.with_vocabulary(cls._architecture(index, config), texts, training)
        networks = unlabelled.first_networks(architecture, training, [seed], seed) * len(allowed)
        groups, owners = _groups(solved, index, config.negatives, seed)
        if groups:
            examples, sizes = cls._examples(architecture.vocabulary, groups, config)
            weights = allowed[:, np.repeat(owners, sizes)].astype(float)
            networks = train_members(
                networks,
                cls.loss,
                examples,
                weights,
                settings_of(training, architecture.model),
                seeds=[seed] * len(allowed),
                name="ranker",
                checkpoint=checkpoint,
            )
        return [cls(architecture, network) for network in networks]

    def learned(self) -> Learned:
        return Learned(weights_of(self.network), {"stems": self.architecture.vocabulary.stems})

    @classmethod
    def restore(cls, learned: Learned, index: Index, config: RankerConfig) -> Self:
        architecture = cls._architecture(index, config).with_stems(learned.vocabulary["stems"])
        return cls(architecture, architecture.restore([learned])[0])

    def scores(
        self, index: Index, claims: Sequence[str], candidates: Sequence[Rows]
    ) -> list[Scores]:
        """For each claim, a score for each of its candidates."""
        raise NotImplementedError

    @staticmethod
    def _examples(
        vocabulary: Vocabulary, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Inputs, list[int]]:
        """The examples, and how many of them each group gives."""
        raise NotImplementedError

    @classmethod
    def _architecture(cls, index: Index, config: RankerConfig) -> Architecture:
        size = {"width": config.width, "layers": config.layers, "feed_forward": 2 * config.width}
        model, inputs = cls.start.override(size), LayoutConfig(max_length=_MAX_LENGTH)
        return replace(Architecture.of(model, inputs, index.tokenizer), classes=cls.classes)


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


def _finds_gold(network: Network, batch: Batch) -> Float[Array, " batch"]:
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
    gold = jnp.zeros(groups, int)
    return cross_entropy(10 * cosines, gold, allowed=tokens[:, 1:, 0] != PAD)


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
        tokens = pad_rows(
            [_tokens(self.architecture.vocabulary, text) for text in texts], _MAX_LENGTH
        )
        inputs = {"tokens": tokens, "segments": np.zeros_like(tokens)}
        vectors = unit(self.architecture.outputs(self.network, inputs))
        return [
            vectors[rows.searchsorted(of_claim)] @ vector
            for of_claim, vector in zip(candidates, vectors[len(rows) :], strict=True)
        ]

    @staticmethod
    def _examples(
        vocabulary: Vocabulary, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Inputs, list[int]]:
        size, rows = 2 + config.negatives, []
        for claim, passages in groups:
            rows += [_tokens(vocabulary, text) for text in (claim, *passages)]
            rows += [[]] * (size - 1 - len(passages))
        tokens = pad_rows(rows, _MAX_LENGTH).reshape(len(groups), size, -1)
        return {"tokens": tokens}, [1] * len(groups)


def _tokens(vocabulary: Vocabulary, text: str) -> list[int]:
    return vocabulary.ids(vocabulary.layout.stems(text)[:_MAX_LENGTH]) or [UNKNOWN]


class PairRanker(NetworkRanker):
    """Reads claim and passage together. The score is its probability that the pair is gold."""

    start = ModelConfig(embedding_scale=0.5, stem_dropout=0.1)
    classes, batch_size, loss = 2, 64, Classification()

    def scores(
        self, index: Index, claims: Sequence[str], candidates: Sequence[Rows]
    ) -> list[Scores]:
        def chances(claim: str, rows: Rows) -> Scores:
            if not len(rows):
                return np.empty(0)
            passages = [index.texts[row] for row in rows]
            inputs = self.architecture.vocabulary.encode([claim] * len(rows), passages)
            return softmax(self.architecture.outputs(self.network, inputs))[:, 1]

        return list(map(chances, claims, candidates))

    @staticmethod
    def _examples(
        vocabulary: Vocabulary, groups: Sequence[Group], config: RankerConfig
    ) -> tuple[Inputs, list[int]]:
        pairs = [(claim, passage) for claim, passages in groups for passage in passages]
        inputs = vocabulary.encode(*zip(*pairs, strict=True))
        sizes = [len(passages) for _, passages in groups]
        is_gold = np.concatenate([np.arange(size) == 0 for size in sizes])
        return inputs | {"labels": is_gold.astype(np.int32)}, sizes


NETWORK_RANKERS: dict[str, type[NetworkRanker]] = {"siamese": SiameseRanker, "pair": PairRanker}
