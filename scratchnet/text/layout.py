"""A network's inputs: a claim and its passages as stems and segment ids, and the stems' ids."""

import functools
import itertools
import operator
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from scratchnet.config.parts import LayoutConfig, TextConfig
from scratchnet.cores import in_processes
from scratchnet.progress import track
from scratchnet.text.marks import Marker
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer, stem_hash
from scratchnet.text.tokens import split_sentences

Phrase = list[str]
# A token's segment id is the sum of the flags that apply to it, and of any marks.
IN_PASSAGE, SHARED_STEM, SHARED_BIGRAM = 1, 2, 4
SEGMENTS = 8


class Input(NamedTuple):
    stems: Phrase
    segments: list[int]


class Texts(NamedTuple):
    """The texts of one input."""

    claim: str
    passages: tuple[str, ...]


class Numbered(NamedTuple):
    """An input, compactly."""

    tokens: Sequence[int]
    segments: Sequence[int]


class Layout:
    def __init__(self, tokenizer: Tokenizer, config: LayoutConfig, *, marks: bool = False) -> None:
        self.tokenizer, self.config = tokenizer, config
        self._marker = Marker(tokenizer) if marks else None
        self._kept_input = remembering(self._input, 2**14)  # for a study's next seed
        self.stems = remembering(functools.partial(tokenizer.stems, words=config.words), 2**15)

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_layout, (self.tokenizer.config, self.config, self._marker is not None)

    def with_config(self, config: LayoutConfig) -> "Layout":
        return shared_layout(self.tokenizer.config, config, self._marker is not None)

    def count_stems(self, texts: Iterable[str]) -> Counter[str]:
        """In how many of the distinct texts each stem occurs."""
        distinct, counts = list(set(texts)), Counter[str]()
        batches = [distinct[start : start + 1000] for start in range(0, len(distinct), 1000)]
        for counted in in_processes(self._count, batches, least=25):
            counts.update(counted)
        return counts

    def _count(self, texts: Sequence[str]) -> Counter[str]:
        return Counter(stem for text in texts for stem in set(self.stems(text)))

    def inputs(self, claim: str, passages: Sequence[str]) -> list[Input]:
        return [self._input(*texts) for texts in self.texts(claim, passages)]

    def texts(self, claim: str, passages: Sequence[str]) -> list[Texts]:
        """One input for each passage, or one for all; without passages, the claim alone."""
        if self.config.passages == "joined" or not passages:
            return [Texts(claim, tuple(passages))]
        return [Texts(claim, (text,)) for text in passages]

    def ids(self, inputs: Sequence[Texts], vocabulary: "Vocabulary") -> list[Numbered]:
        """On every core, where there are many. Marks are most of the work."""
        work = functools.partial(self._ids, vocabulary)
        found = in_processes(work, inputs, least=2500 if self._marker else 10_000)
        return list(track(found, "Preparing inputs", len(inputs)))

    def _ids(self, vocabulary: "Vocabulary", texts: Texts) -> Numbered:
        stems, segments = self._kept_input(*texts)
        return Numbered(array("i", vocabulary.encode(stems)), array("i", segments))

    def _input(self, claim_text: str, texts: Sequence[str]) -> Input:
        """`claim <separator> passage <separator> passage`, leaving room for the passages."""
        limit, passages = self.config.max_length, [self.stems(text) for text in texts]
        needed = sum(map(len, passages)) + max(len(passages), 1)
        claim = self.stems(claim_text)[: max(limit // 2, limit - needed)]
        if len(claim) + needed > limit and self.config.long_passages == "sentences":
            passages = self._best_sentences(claim, texts, limit - len(claim) - len(texts))
        stems, segments = list(claim), self._flags(claim, passages)
        for passage in passages or [[]]:
            stems += [SPECIAL[SEPARATOR], *passage]
            side = IN_PASSAGE if self.config.pair else 0
            segments += [side, *(side + flags for flags in self._flags(passage, [claim]))]
        if self._marker:
            in_claim, in_evidence = self._marker(claim, stems[len(claim) :], [claim_text, *texts])
            segments = list(map(operator.add, segments, in_claim + in_evidence))
        return Input(stems[:limit], segments[:limit])

    def _flags(self, stems: Phrase, others: Sequence[Phrase]) -> list[int]:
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
def shared_layout(text: TextConfig, config: LayoutConfig, marks: bool) -> Layout:
    """A study's seeds, or a worker's batches, share a layout and so what it has looked up."""
    return Layout(Tokenizer(text), config, marks=marks)


def _best_window(stems: Phrase, wanted: set[str], size: int) -> Phrase:
    hits = [0, *itertools.accumulate(stem in wanted for stem in stems)]
    start = max(range(len(stems) - size + 1), key=lambda i: hits[i + size] - hits[i], default=0)
    return stems[start : start + size]


SPECIAL = ("<pad>", "<unknown>", "<separator>")
PAD, UNKNOWN, SEPARATOR = range(len(SPECIAL))


class Vocabulary:
    """The special tokens, then any that unknown stems share by hash, then the stems."""

    def __init__(self, stems: Sequence[str]) -> None:
        self.stems = list(stems)
        self._ids = {stem: id for id, stem in enumerate(self.stems)}
        self._hashed = sum(stem.startswith("<hashed ") for stem in self.stems)

    @classmethod
    def empty(cls, hashed: int = 0) -> "Vocabulary":
        return cls([*SPECIAL, *(f"<hashed {number}>" for number in range(hashed))])

    def extended(self, counts: Mapping[str, int], *, min_count: int, size: int) -> "Vocabulary":
        """With the commonest new stems after its own, and ties in alphabetical order."""
        new = [stem for stem, n in counts.items() if n >= min_count and stem not in self._ids]
        new.sort(key=lambda stem: (-counts[stem], stem))
        room = max(size + self._hashed - len(self), 0)
        return Vocabulary([*self.stems, *new[:room]])

    def __len__(self) -> int:
        return len(self.stems)

    def encode(self, stems: Iterable[str]) -> list[int]:
        ids = self._ids
        return [ids[stem] if stem in ids else self._unknown(stem) for stem in stems]

    def _unknown(self, stem: str) -> int:
        if not self._hashed:
            return UNKNOWN
        return len(SPECIAL) + stem_hash(stem) % self._hashed
