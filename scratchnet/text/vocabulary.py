"""Stems to token ids."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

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


def stem_hash(stem: str) -> int:
    return zlib.crc32(stem.encode(errors="replace"))
