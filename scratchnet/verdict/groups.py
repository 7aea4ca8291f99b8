"""Runs of one config that differ only in their seeds, and so can train as one program."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet.config.streams import Streams
from scratchnet.data.files.manifests import value_hash
from scratchnet.learned import History, Outcome
from scratchnet.messages import ScratchnetError, is_out_of_memory
from scratchnet.progress import log

Train = Callable[[Sequence[Streams]], list[Outcome]]


def member_seeds(seed: int, count: int) -> list[int]:
    return (np.random.SeedSequence(seed).generate_state(count) // 2).tolist()  # type: ignore[no-any-return]


def member_streams(streams: Streams, count: int) -> list[Streams]:
    """Seeds for each of a run's networks."""
    inits, orders = member_seeds(streams.init, count), member_seeds(streams.order, count)
    return list(map(Streams, inits, orders, member_seeds(streams.dropout, count)))


class SeedGroup:
    """When the first run asks for its networks, those of all the runs with its sample train.

    Args:
        checkpoints: A folder for the whole group, in place of that of the run that asks.
    """

    def __init__(self, runs: Sequence[Streams], checkpoints: Path | None = None) -> None:
        self.runs, self.checkpoints = tuple(runs), checkpoints
        self.sizes: dict[Streams, int] = {}  # how many runs were in each one's program
        self._outcomes: dict[tuple[str, Streams], Outcome] = {}

    def networks(self, name: str, run: Streams, train: Train) -> tuple[list[Any], History]:
        if (name, run) not in self._outcomes:
            self._train(name, [other for other in self.runs if other.sample == run.sample], train)
        if isinstance(outcome := self._outcomes.pop((name, run)), ScratchnetError):
            raise outcome
        return outcome

    def checkpoint(self, folder: Path | None, name: str, runs: Sequence[Streams]) -> Path | None:
        """A group may have to train in several parts, so each part has a file."""
        folder = self.checkpoints or folder
        part = f"-{value_hash(runs)[:8]}" if len(self.runs) > 1 else ""
        return folder / f"{name.replace(' ', '-')}{part}.bin" if folder else None

    def _train(self, name: str, runs: Sequence[Streams], train: Train) -> None:
        try:
            for run, outcome in zip(runs, train(runs), strict=True):
                self._outcomes[name, run] = outcome
                self.sizes[run] = len(runs)
            return
        except (MemoryError, RuntimeError) as error:
            if len(runs) == 1 or not is_out_of_memory(error):
                raise
        # Only here has the error let go of the arrays that filled the memory.
        log.warning("%d seeds don't fit in memory together, so they train in halves", len(runs))
        self._train(name, runs[: len(runs) // 2], train)
        self._train(name, runs[len(runs) // 2 :], train)
