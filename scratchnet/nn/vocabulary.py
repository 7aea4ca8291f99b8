"""From texts to stems, and from stems to the arrays that a network reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from scratchnet.messages import ScratchnetError
from scratchnet.text.layout import SEPARATOR_STEM, Input, Layout
from scratchnet.text.stems import Tokenizer, stem_hash

SPECIAL = ("<pad>", "<unknown>", SEPARATOR_STEM)
PAD, UNKNOWN, SEPARATOR = range(len(SPECIAL))
# Arrays with one row for each example. `tokens` and `segments` end in a padded length axis.
Inputs = dict[str, np.ndarray]


class Vocabulary:
    """Numbers the stems: first the special tokens, then any hash buckets for
    unknown stems, and then the known stems. Its `layout` says how a claim and its passages are
    cut and joined."""

    def __init__(self, stems: Sequence[str] = SPECIAL, layout: Layout | None = None) -> None:
        self.stems, self.layout = list(stems), layout or Layout()
        self._ids = {stem: id for id, stem in enumerate(self.stems)}
        self._hashed = sum(stem.startswith("<hashed ") for stem in self.stems)

    @classmethod
    def fit(
        cls,
        texts: Iterable[str],
        size: int = 20_000,
        *,
        min_count: int = 1,
        hashed: int = 0,
        stemmer: str = "pystemmer",
        language: str = "english",
        **layout: Any,
    ) -> "Vocabulary":
        """The commonest stems of `texts`.

        Args:
            size: The most entries, apart from the hashed ones.
            min_count: A stem must occur in this many distinct texts.
            hashed: Unknown stems share this many entries. With 0 they all share one.
            layout: Any fields of `Layout`, such as `max_length`.
        """
        empty = cls.empty(hashed, Layout(Tokenizer(stemmer, language), **layout))
        counts = empty.layout.count_stems(set(_texts(texts, "texts")))
        if not counts:
            raise ScratchnetError("The texts have no words to make a vocabulary of.")
        return empty.extended(counts, min_count=min_count, size=size)

    @classmethod
    def empty(cls, hashed: int = 0, layout: Layout | None = None) -> "Vocabulary":
        return cls([*SPECIAL, *(f"<hashed {number}>" for number in range(hashed))], layout)

    def extended(self, counts: Mapping[str, int], *, min_count: int, size: int) -> "Vocabulary":
        """A copy with the commonest new stems after its own, and ties in alphabetical order."""
        new = [stem for stem, n in counts.items() if n >= min_count and stem not in self._ids]
        new.sort(key=lambda stem: (-counts[stem], stem))
        room = max(size + self._hashed - len(self), 0)
        return Vocabulary([*self.stems, *new[:room]], self.layout)

    def __len__(self) -> int:
        return len(self.stems)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} stems>"

    def encode(
        self, claims: Iterable[str], passages: Iterable[str | Sequence[str]] | None = None
    ) -> Inputs:
        """`tokens` and `segments`, with a row of `claim <separator> passage` for each claim.

        Args:
            passages: For each claim, one text, a list of them, or None.
        """
        claims = _texts(claims, "claims")
        if passages is None:
            passages = [()] * len(claims)
        elif isinstance(passages, str) or getattr(passages, "ndim", 1) != 1:
            raise ScratchnetError("passages must be a list with an entry for each claim.")
        groups = [_texts(_listed(entry), "passages") for entry in passages]
        if len(groups) != len(claims):
            raise ScratchnetError(
                f"There are {len(claims)} claims, but passages for {len(groups)}."
            )
        return self.arrays(list(map(self.layout.input, claims, groups)))

    def arrays(self, inputs: Sequence[Input]) -> Inputs:
        length = self.layout.max_length
        return {
            "tokens": pad_rows([self.ids(one.stems) for one in inputs], length),
            "segments": pad_rows([one.segments for one in inputs], length),
        }

    def ids(self, stems: Iterable[str]) -> list[int]:
        ids = self._ids
        return [ids[stem] if stem in ids else self._unknown(stem) for stem in stems]

    def _unknown(self, stem: str) -> int:
        return len(SPECIAL) + stem_hash(stem) % self._hashed if self._hashed else UNKNOWN


def _listed(entry: Any) -> Iterable[str]:
    if entry is None:
        return []
    return entry if isinstance(entry, Iterable) and not isinstance(entry, str) else [entry]


def _texts(values: Iterable[str], name: str) -> list[str]:
    if isinstance(values, str | Mapping) or getattr(values, "ndim", 1) != 1:
        raise ScratchnetError(f"{name} must be a list of texts, and not a {type(values).__name__}.")
    texts = list(values)
    for text in texts:
        if not isinstance(text, str):
            raise ScratchnetError(f"{name} must be texts, but one is {text!r:.40}.")
    return texts


def round_up(number: Any, multiple: int) -> Any:
    return (number + multiple - 1) // multiple * multiple


def pad_rows(rows: Sequence[Sequence[int]], max_length: int) -> Int[np.ndarray, "rows length"]:
    """Rows of one length: a coarse one, so that few shapes compile, and at most `max_length`."""
    length = min(round_up(max(map(len, rows), default=0) or 1, 64), max_length)
    padded = np.full((len(rows), length), PAD, np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
