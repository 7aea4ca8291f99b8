"""Stems to token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence

SPECIAL = ("<pad>", "<unknown>", "<separator>")
PAD, UNKNOWN, SEPARATOR = range(len(SPECIAL))


class Vocabulary:
    def __init__(self, stems: Sequence[str]) -> None:
        self.stems = list(stems)
        self._ids = {stem: id for id, stem in enumerate(self.stems)}

    @classmethod
    def build(cls, texts: Iterable[Iterable[str]], *, min_count: int, size: int) -> "Vocabulary":
        """The commonest stems of `texts`, with ties in alphabetical order."""
        counts = Counter(stem for text in texts for stem in text if stem not in SPECIAL)
        common = sorted(
            (s for s in counts if counts[s] >= min_count), key=lambda s: (-counts[s], s)
        )
        return cls([*SPECIAL, *common][:size])

    def __len__(self) -> int:
        return len(self.stems)

    def encode(self, stems: Iterable[str]) -> list[int]:
        return [self._ids.get(stem, UNKNOWN) for stem in stems]
