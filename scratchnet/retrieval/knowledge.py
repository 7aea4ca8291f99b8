"""What the rankers need of all that is learned without labels. unlabelled/ provides it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

from scratchnet.config.networks import TrainingConfig
from scratchnet.learned import Learned
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors

if TYPE_CHECKING:
    from scratchnet.networks import Architecture, Network


class Knowledge(Protocol):
    searcher: Searcher

    @property
    def vectors(self) -> StemVectors: ...

    def with_vocabulary(
        self, architecture: "Architecture", texts: Iterable[str], training: TrainingConfig
    ) -> "Architecture": ...

    def first_networks(
        self,
        architecture: "Architecture",
        training: TrainingConfig,
        seeds: Sequence[int],
        seed: int,
    ) -> "list[Network]": ...

    def learned(self) -> Learned: ...
    def restore(self, learned: Learned) -> None: ...
