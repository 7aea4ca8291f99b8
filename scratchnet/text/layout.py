"""A network's input: a claim and its passages, as stems and segment ids."""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

from scratchnet.messages import ScratchnetError, require_choice
from scratchnet.text.marks import Marker
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import split_sentences

Phrase = list[str]
# A token's segment id is the sum of the flags that apply to it, and of any marks.
IN_PASSAGE, SHARED_STEM, SHARED_BIGRAM = 1, 2, 4
SEGMENTS = 8
SEPARATOR_STEM = "<separator>"


class Input(NamedTuple):
    stems: Phrase
    segments: list[int]


@dataclass(frozen=True)
class Layout:
    """How a claim and its passages are cut and joined.

    Args:
        words: Which are read: `all`; `content`, without fillers such as "the"; `linked`, which is
            `content` with "by", "from" and the like; or `alphabetic`, with no stop word or number.
        max_length: The most tokens in one input.
        long_passages: Of a passage that is too long, the `sentences` that match the claim best are
            read, or it is `cut`.
        pair: Whether a token's segment id says that it is in a passage.
        flags: Whether it also says that the other side has the same stem or bigram: `none`,
            `stems`, `bigrams` or `both`.
        marks: Whether it also has the token features of text/marks.py.
    """

    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    _: KW_ONLY
    words: str = "content"
    max_length: int = 96
    long_passages: str = "sentences"
    pair: bool = True
    flags: str = "both"
    marks: bool = False
    marker: ClassVar[type[Marker]] = Marker

    def __post_init__(self) -> None:
        require_choice("words", self.words, ("content", "linked", "alphabetic", "all"))
        require_choice("long_passages", self.long_passages, ("sentences", "cut"))
        require_choice("flags", self.flags, ("none", "stems", "bigrams", "both"))
        if self.max_length < 3:
            raise ScratchnetError(f"max_length must be at least 3, not {self.max_length}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(shared_layout, type(self), **self.options), ()  # type: ignore[arg-type]

    @property
    def options(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @functools.cached_property
    def stems(self) -> Callable[[str], Phrase]:
        return remembering(functools.partial(self.tokenizer.stems, words=self.words), 2**15)

    @functools.cached_property
    def kept_input(self) -> Callable[[str, tuple[str, ...]], Input]:
        """`input`, where recent ones are kept for a study's next seed."""
        return remembering(self.input, 2**14)

    @functools.cached_property
    def _marker(self) -> Marker:
        return self.marker(self.tokenizer)

    def count_stems(self, texts: Iterable[str]) -> Counter[str]:
        """In how many of the texts each stem occurs."""
        return Counter(stem for text in texts for stem in set(self.stems(text)))

    def input(self, claim_text: str, texts: Sequence[str]) -> Input:
        """`claim <separator> passage <separator> passage`, leaving room for the passages."""
        limit, passages = self.max_length, [self.stems(text) for text in texts]
        needed = sum(map(len, passages)) + max(len(passages), 1)
        claim = self.stems(claim_text)[: max(limit // 2, limit - needed)]
        if len(claim) + needed > limit and self.long_passages == "sentences":
            passages = self._best_sentences(claim, texts, limit - len(claim) - len(texts))
        stems, segments = list(claim), self._flags(claim, passages)
        for passage in passages or [[]]:
            stems += [SEPARATOR_STEM, *passage]
            side = IN_PASSAGE if self.pair else 0
            segments += [side, *(side + flags for flags in self._flags(passage, [claim]))]
        if self.marks:
            in_claim, in_evidence = self._marker(claim, stems[len(claim) :], [claim_text, *texts])
            segments = list(map(operator.add, segments, in_claim + in_evidence))
        return Input(stems[:limit], segments[:limit])

    def _flags(self, stems: Phrase, others: Sequence[Phrase]) -> list[int]:
        flags = [0] * len(stems)
        if self.flags in ("stems", "both"):
            shared = set().union(*others)
            flags = [SHARED_STEM * (stem in shared) for stem in stems]
        if self.flags in ("bigrams", "both"):
            bigrams = set().union(*map(itertools.pairwise, others))
            for i, bigram in enumerate(itertools.pairwise(stems)):
                if bigram in bigrams:
                    flags[i] |= SHARED_BIGRAM
                    flags[i + 1] |= SHARED_BIGRAM
        return flags

    def _best_sentences(self, claim: Phrase, texts: Sequence[str], room: int) -> list[Phrase]:
        """Fill `room` with the sentences that share most with the claim, in their own order."""
        wanted, owners, sentences = set(claim), [], []
        for number, text in enumerate(texts):
            for sentence in split_sentences(text):
                owners.append(number)
                sentences.append(self.stems(sentence))
        shared = [len(wanted.intersection(stems)) for stems in sentences]
        for n in sorted(range(len(sentences)), key=lambda n: -shared[n]):
            sentences[n] = _best_window(sentences[n], wanted, max(room, 0))
            room -= len(sentences[n])
        passages: list[Phrase] = [[] for _ in texts]
        for owner, stems in zip(owners, sentences, strict=True):
            passages[owner] += stems
        return passages


@functools.lru_cache(2)
def shared_layout(kind: type[Layout] = Layout, **options: Any) -> Layout:
    """One for equal options, so that a study's seeds or a worker's batches share its caches."""
    return kind(**options)


def _best_window(stems: Phrase, wanted: set[str], size: int) -> Phrase:
    hits = [0, *itertools.accumulate(stem in wanted for stem in stems)]
    start = max(range(len(stems) - size + 1), key=lambda i: hits[i + size] - hits[i], default=0)
    return stems[start : start + size]
