"""System A's two rankers, trained from scratch on gold pairs against prematched negatives."""

import copy
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from scratchnet.models.config import ModelConfig
from scratchnet.retrieval.bm25 import Scores
from scratchnet.retrieval.config import RankerConfig
from scratchnet.retrieval.index import Index, Rows
from scratchnet.retrieval.memory import Solved
from scratchnet.text.layout import Layout, LayoutConfig
from scratchnet.text.vectors import Unlabelled, unit
from scratchnet.text.vocabulary import UNKNOWN, Vocabulary
from scratchnet.training.batches import Examples, encode_rows, pad_rows
from scratchnet.training.config import TrainingConfig
from scratchnet.training.inference import infer
from scratchnet.training.learned import Learned
from scratchnet.training.logistic import softmax
from scratchnet.training.losses import Loss, contrastive, cross_entropy
from scratchnet.training.networks import Networks, weights_of

Group = tuple[str, list[str]]  # a claim; one gold passage, and then negatives


class NeuralRanker:
    loss: Loss
    classes: int | None
    batch_size: int
    start: ModelConfig

    def __init__(self, index: Index, config: RankerConfig, *, seed: int, devices: int) -> None:
        self.index, self.config, self.seed = index, config, seed
        size = {"width": config.width, "layers": config.layers, "feed_forward": 2 * config.width}
        model = self.start.override(size)
        training = TrainingConfig(
            epochs=config.epochs,
            batch_size=self.batch_size,
            self_supervised_steps=config.self_supervised_steps,
            buckets=2,
            devices=devices,
        )
        layout = Layout(index.analyzer, LayoutConfig(max_length=64))
        self.networks = Networks(layout, model, training, self.classes)

    def prepare(self, claims: Sequence[str], unlabelled: Unlabelled) -> None:
        self.networks.prepare(itertools.chain(claims, *unlabelled.nearby()), unlabelled, self.seed)

    def fitted(self, solved: Sequence[Solved], checkpoint: Path | None) -> Self:
        """A copy that has learned from these claims."""
        from scratchnet.training import loop  # it imports Optax, which prediction does without

        rng, groups = np.random.default_rng(self.seed), []
        for claim in solved:
            # Gold that prematch misses shares fewer words with the claim than the negatives do,
            # and would teach the network to prefer passages that don't match.
            for gold in np.intersect1d(claim.gold, claim.matched):
                rows = [gold, *rng.permutation(claim.negatives)[: self.config.negatives]]
                groups.append((claim.text, [self.index.texts[row] for row in rows]))
        new = copy.copy(self)
        new.model = self.networks.new(self.seed)
        if groups:
            examples = self._examples(groups)
            examples["weights"] = np.ones(len(examples["tokens"]), np.float32)
            config, loss = self.networks.training, self.loss
            loop.train(new.model, loss, examples, config, seed=self.seed, checkpoint=checkpoint)
        return new

    def learned(self) -> Learned:
        return Learned(weights_of(self.model), {"stems": self.networks.vocabulary.stems})

    def restore(self, learned: Learned) -> None:
        self.networks.vocabulary = Vocabulary(learned.vocabulary["stems"])
        [self.model] = self.networks.restore(learned.weights)

    def scores(self, claims: Sequence[str], candidates: Sequence[Rows]) -> list[Scores]:
        """For each claim, a score for each of its candidates."""
        raise NotImplementedError

    def _examples(self, groups: Sequence[Group]) -> Examples:
        raise NotImplementedError


class SiameseRanker(NeuralRanker):
    """One encoder reads claim and passage apart. The score is the cosine of their vectors."""

    loss = staticmethod(functools.partial(contrastive, queries=1))
    classes, batch_size = None, 16
    # Positions would be common to all texts, and raise every cosine.
    start = ModelConfig(positions="none", embedding_scale=2.0, stem_dropout=0.1)

    def scores(self, claims: Sequence[str], candidates: Sequence[Rows]) -> list[Scores]:
        rows = np.unique(np.concatenate(candidates))
        texts = [*(self.index.texts[row] for row in rows), *claims]
        tokens = pad_rows(list(map(self._tokens, texts)))
        vectors = unit(infer(self.model, {"tokens": tokens, "segments": np.zeros_like(tokens)}))
        return [
            vectors[rows.searchsorted(own)] @ vector
            for own, vector in zip(candidates, vectors[len(rows) :], strict=True)
        ]

    def _examples(self, groups: Sequence[Group]) -> Examples:
        size = 2 + self.config.negatives
        rows = [
            row
            for claim, passages in groups
            for row in [*map(self._tokens, [claim, *passages]), *[[]] * size][:size]
        ]
        return {"tokens": pad_rows(rows).reshape(len(groups), size, -1)}

    def _tokens(self, text: str) -> Sequence[int]:
        return self.networks.tokens(text) or [UNKNOWN]


class PairRanker(NeuralRanker):
    """Reads claim and passage together. The score is its probability that the pair is gold."""

    loss = staticmethod(cross_entropy)
    classes, batch_size = 2, 64
    start = ModelConfig(embedding_scale=0.5, stem_dropout=0.1)

    def scores(self, claims: Sequence[str], candidates: Sequence[Rows]) -> list[Scores]:
        def own(claim: str, rows: Rows) -> Scores:
            pairs = self._pairs([(claim, [self.index.texts[row] for row in rows])])
            return softmax(infer(self.model, pairs))[:, 1] if len(rows) else np.empty(0)

        return list(map(own, claims, candidates))

    def _examples(self, groups: Sequence[Group]) -> Examples:
        labels = [n == 0 for _, passages in groups for n in range(len(passages))]
        return self._pairs(groups) | {"labels": np.array(labels, np.int32)}

    def _pairs(self, groups: Sequence[Group]) -> Examples:
        rows = [row for group in groups for row in self.networks.layout.rows(*group)]
        return encode_rows(rows, self.networks.vocabulary)


KINDS = {"siamese": SiameseRanker, "pair": PairRanker}
