"""The three further marks that networks before 0.4.0 learned with: those of changed roles."""

import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar

from scratchnet.store.earlier.roles import Sentence, displaced_stems, reversed_stems
from scratchnet.text.layout import Layout
from scratchnet.text.marks import MARKS, Marker
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer

CROSSED, REVERSED, DISPLACED = (MARKS[-1] << shift for shift in (1, 2, 3))
_CLAIM_WORDS, _PASSAGE_WORDS = 300, 3000  # in which roles are looked for: each meets each


class RoleMarker(Marker):
    count = Marker.count + 3

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self._sentence = remembering(
            lambda text, most: Sentence(text, self.capitalised(text), tokenizer, most), 2**12
        )

    def __call__(
        self, claim: Sequence[str], evidence: Sequence[str], texts: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        in_claim, in_evidence = super().__call__(claim, evidence, texts)
        for place, other, mark in self._crossed(claim, evidence):
            in_claim[place] |= mark
            in_evidence[other] |= mark
        for stem, mark in set(self.other_roles(texts[0], texts[1:])):
            for stems, side in ((claim, in_claim), (evidence, in_evidence)):
                for place in (n for n, found in enumerate(stems) if found == stem):
                    side[place] |= mark
        return in_claim, in_evidence

    def other_roles(self, claim_text: str, texts: Sequence[str]) -> Iterator[tuple[str, int]]:
        claim = self._sentence(claim_text, _CLAIM_WORDS)
        for passage in (self._sentence(text, _PASSAGE_WORDS) for text in texts):
            yield from ((stem, REVERSED) for stem in reversed_stems(claim, passage))
            yield from ((stem, DISPLACED) for stem in displaced_stems(claim, passage, self._akin))

    def _crossed(
        self, claim: Sequence[str], evidence: Sequence[str]
    ) -> Iterator[tuple[int, int, int]]:
        """Shared stems that follow each other in the claim, but not anywhere in the evidence."""
        first = {stem: place for place, stem in reversed(list(enumerate(evidence)))}
        last = {stem: place for place, stem in enumerate(evidence)}
        shared = [(n, s) for n, s in enumerate(claim) if s in first and s not in self._fillers]
        for (place, stem), (next_place, next_stem) in itertools.pairwise(shared):
            if last[next_stem] < first[stem]:
                yield place, first[stem], CROSSED
                yield next_place, last[next_stem], CROSSED


class RoleLayout(Layout):
    marker: ClassVar[type[Marker]] = RoleMarker
