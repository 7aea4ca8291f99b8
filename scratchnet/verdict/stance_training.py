"""Train the networks of stances.py: their vocabulary, their first weights, and their rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from jaxtyping import Bool

from scratchnet.config.streams import Streams
from scratchnet.data.records import Pair
from scratchnet.inputs import count_stems, encode
from scratchnet.learned import History, Learned, Outcome
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.verdict.examples import Example
from scratchnet.verdict.groups import SeedGroup, member_streams
from scratchnet.verdict.training_rows import TrainingRows

# JAX is imported only when a network trains, so that a baseline never loads it.
if TYPE_CHECKING:
    from scratchnet.networks import Network
    from scratchnet.verdict.stances import StanceNetworks


@dataclass(frozen=True)
class StanceTrainer:
    """What one run's networks train with.

    Args:
        streams: The run's seeds.
        group: The runs whose networks train together with this one's.
        checkpoints: A folder to save to, and to continue from.
        start: What an earlier run learned, for a warm start.
        pairs: What the networks learn besides the examples. These are never held out.
    """

    unlabelled: Unlabelled
    streams: Streams
    group: SeedGroup
    checkpoints: Path | None = None
    start: Learned = field(default_factory=Learned)
    pairs: Sequence[Pair] = ()

    @property
    def is_warm(self) -> bool:
        return "stems" in self.start.vocabulary

    def for_part(self, prefix: str) -> Self:
        """One that starts from the earlier run's part of this name."""
        return replace(self, start=self.start.part(prefix))

    def prepare(self, networks: "StanceNetworks", examples: Sequence[Example]) -> None:
        """Give the networks their classes and vocabulary, from what some member will learn."""
        further = {label for pair in self.pairs for label in pair.among} - set(networks.labels)
        networks.classes = [*networks.labels, *sorted(further)]
        texts = [text for pair in self.pairs for text in (pair.claim, *pair.passages)]
        for example in examples:
            case = example.training_case
            texts += [case.claim, *case.texts, *dict(example.stances)]
        empty = replace(networks.architecture, classes=len(networks.classes))
        if not self.is_warm:
            networks.architecture = self.unlabelled.with_vocabulary(empty, texts, networks.training)
            return
        old, keys = empty.with_stems(self.start.vocabulary["stems"]).vocabulary, empty.inputs
        counts, size = count_stems(texts, empty.layout), len(old) + keys.vocabulary_size
        vocabulary = old.extended(counts, min_count=keys.min_count, size=size)
        networks.architecture = replace(empty, vocabulary=vocabulary)

    def first_members(
        self, networks: "StanceNetworks", seeds: Sequence[int], seed: int
    ) -> "list[Network]":
        """A network for each of `seeds`. `seed` is the run's."""
        from scratchnet.unlabelled.masked import train_masked
        from scratchnet.verdict.warm_start import warm_started

        architecture, training = networks.architecture, networks.training
        if not self.is_warm:
            return self.unlabelled.first_networks(architecture, training, seeds, seed)
        members = warm_started(self.start, architecture, networks.classes, seeds)
        if not training.masked_tokens:
            return members
        indexes = self.unlabelled.indexes
        return [train_masked(one, architecture, indexes, training, seed) for one in members]

    def fit(
        self,
        networks: "StanceNetworks",
        examples: Sequence[Example],
        learns_from: Bool[np.ndarray, "members examples"],
        validate: "Callable[[list[Network]], dict[str, float]] | None" = None,
    ) -> History:
        """Train a member for each row of `learns_from`, on those examples and on all the pairs."""
        from scratchnet.devices import device_memory
        from scratchnet.nn.epochs import Ensemble
        from scratchnet.nn.losses import Classification
        from scratchnet.training import settings_of, train_ensembles

        architecture, training, own = (
            networks.architecture,
            networks.training,
            networks.architecture.own,
        )

        def ensemble(streams: Streams) -> Ensemble:
            if networks.reseed:
                [streams] = member_streams(streams, 1)
            each = member_streams(streams, len(learns_from)) if len(learns_from) > 1 else [streams]
            members = self.first_members(networks, [one.init for one in each], streams.init)
            return Ensemble(members, [one.order for one in each], [one.dropout for one in each])

        def train(runs: Sequence[Streams]) -> list[Outcome]:
            needed = len(runs) * len(learns_from) * architecture.training_bytes(training.batch_size)
            if len(runs) > 1 and needed > device_memory():
                raise MemoryError  # so the group is halved before anything is compiled for it
            rows = TrainingRows.of(
                examples, self.pairs, networks.labels, networks.classes, networks.reads_singly
            )
            return train_ensembles(
                [ensemble(streams) for streams in runs],
                Classification(own.loss, training.label_smoothing, training.focal),
                encode(rows.inputs, architecture.vocabulary) | rows.targets(),
                rows.weights(learns_from, training.weighting),
                settings_of(training, architecture.model, own.optimizer),
                name=networks.name,
                validate=validate,
                checkpoint=self.group.checkpoint(self.checkpoints, networks.name, runs),
            )

        networks.members, history = self.group.networks(networks.name, self.streams, train)
        return history
