"""Lay a claim and its passages out as rows of stems and segment ids."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scratchnet.settings import Settings, setting
from scratchnet.text.stems import Analyzer
from scratchnet.text.tokens import split_sentences
from scratchnet.text.vocabulary import SEPARATOR, SPECIAL, Vocabulary

Stems = list[str]
# A token's segment id is the sum of the marks that apply to it.
IN_PASSAGE, SHARED_STEM, SHARED_BIGRAM = 1, 2, 4
SEGMENTS = 8


@dataclass(frozen=True, kw_only=True)
class LayoutConfig(Settings):
    passages: Literal["separate", "joined"] = setting(
        "separate", "Read each passage with the claim, or all in one input."
    )
    pair: bool = setting(True, "Mark which tokens are the claim's and which the passage's.")
    flags: Literal["none", "stems", "bigrams", "both"] = setting(
        "both", "Mark the stems and bigrams that claim and passage share."
    )
    words: Literal["content", "alphabetic", "all"] = setting(
        "content",
        "`content` drops fillers but keeps negations and numbers; `alphabetic` drops those too.",
    )
    max_length: int = setting(96, "Most tokens in one input.", 8, 8192)
    long_passages: Literal["sentences", "cut"] = setting(
        "sentences", "Keep the best-matching sentences of what is too long, or its start."
    )
    min_count: int = setting(2, "Texts that a stem must occur in to enter the vocabulary.", 1)
    vocabulary_size: int = setting(20_000, "Most stems in the vocabulary.", 5)


class Row(NamedTuple):
    stems: Stems
    segments: list[int]


class Layout:
    def __init__(self, analyzer: Analyzer, config: LayoutConfig) -> None:
        self.analyzer, self.config = analyzer, config
        self.stems = functools.lru_cache(2**15)(
            functools.partial(analyzer.stems, words=config.words)
        )

    def vocabulary(self, texts: Iterable[str]) -> Vocabulary:
        return Vocabulary.build(
            (set(self.stems(text)) for text in set(texts)),
            min_count=self.config.min_count,
            size=self.config.vocabulary_size,
        )

    def rows(self, claim: str, passages: Sequence[str]) -> list[Row]:
        """One row for each passage, or one for all; without passages, the claim alone."""
        if self.config.passages == "joined" or not passages:
            return [self._row(self.stems(claim), passages)]
        return [self._row(self.stems(claim), [text]) for text in passages]

    def _row(self, claim: Stems, texts: Sequence[str]) -> Row:
        """`claim <separator> passage <separator> passage`, leaving room for the passages."""
        limit, passages = self.config.max_length, [self.stems(text) for text in texts]
        needed = sum(map(len, passages)) + max(len(passages), 1)
        claim = claim[: max(limit // 2, limit - needed)]
        if len(claim) + needed > limit and self.config.long_passages == "sentences":
            passages = self._best_sentences(claim, texts, limit - len(claim) - len(texts))
        stems, segments = list(claim), self._flags(claim, passages)
        for passage in passages or [[]]:
            stems += [SPECIAL[SEPARATOR], *passage]
            segments += [
                IN_PASSAGE * self.config.pair + f for f in [0, *self._flags(passage, [claim])]
            ]
        return Row(stems[:limit], segments[:limit])

    def _flags(self, stems: Stems, others: Sequence[Stems]) -> list[int]:
        flags = [0] * len(stems)
        if self.config.flags in ("stems", "both"):
            shared = set().union(*others)
            flags = [SHARED_STEM * (stem in shared) for stem in stems]
        if self.config.flags in ("bigrams", "both"):
            bigrams = set().union(*map(itertools.pairwise, others))
            for i, bigram in enumerate(itertools.pairwise(stems)):
                if bigram in bigrams:
                    flags[i] |= SHARED_BIGRAM
                    flags[i + 1] |= SHARED_BIGRAM
        return flags

    def _best_sentences(self, claim: Stems, texts: Sequence[str], room: int) -> list[Stems]:
        """Fill `room` with the sentences that share most with the claim, in their own order."""
        wanted = set(claim)
        sentences = [
            (n, self.stems(s)) for n, text in enumerate(texts) for s in split_sentences(text)
        ]
        kept: dict[int, Stems] = {}
        for i in sorted(
            range(len(sentences)), key=lambda i: -len(wanted.intersection(sentences[i][1]))
        ):
            kept[i] = _best_window(sentences[i][1], wanted, max(room, 0))
            room -= len(kept[i])
        passages: list[Stems] = [[] for _ in texts]
        for i in sorted(kept):
            passages[sentences[i][0]] += kept[i]
        return passages


def _best_window(stems: Stems, wanted: set[str], size: int) -> Stems:
    hits = [0, *itertools.accumulate(stem in wanted for stem in stems)]
    start = max(range(len(stems) - size + 1), key=lambda i: hits[i + size] - hits[i], default=0)
    return stems[start : start + size]
