"""Count and encode many texts for a network, on every core."""

import functools
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scratchnet.cores import in_processes
from scratchnet.nn.vocabulary import Inputs, Vocabulary, pad_rows
from scratchnet.progress import track
from scratchnet.text.layout import Layout


class Texts(NamedTuple):
    """The texts of one input."""

    claim: str
    passages: tuple[str, ...]


def texts_of(claim: str, passages: Sequence[str], *, separate: bool) -> list[Texts]:
    """One input for each passage, or one for all. Without passages, the claim stands alone."""
    if separate and passages:
        return [Texts(claim, (text,)) for text in passages]
    return [Texts(claim, tuple(passages))]


def count_stems(texts: Iterable[str], layout: Layout) -> Counter[str]:
    """In how many of the distinct texts each stem occurs."""
    distinct, counts = list(set(texts)), Counter[str]()
    batches = [distinct[start : start + 1000] for start in range(0, len(distinct), 1000)]
    for counted in in_processes(layout.count_stems, batches, least=25):
        counts.update(counted)
    return counts


def encode(inputs: Sequence[Texts], vocabulary: Vocabulary) -> Inputs:
    """What `Vocabulary.encode` gives. Marks are most of the work."""
    layout, work = vocabulary.layout, functools.partial(_numbered, vocabulary)
    found = in_processes(work, inputs, least=2500 if layout.marks else 10_000)
    rows = list(track(found, "Preparing inputs", len(inputs)))
    return {
        "tokens": pad_rows([tokens for tokens, _ in rows], layout.max_length),
        "segments": pad_rows([segments for _, segments in rows], layout.max_length),
    }


def _numbered(vocabulary: Vocabulary, texts: Texts) -> tuple[Sequence[int], Sequence[int]]:
    """As arrays, which are quick to send from a worker."""
    stems, segments = vocabulary.layout.kept_input(*texts)
    return array("i", vocabulary.ids(stems)), array("i", segments)
