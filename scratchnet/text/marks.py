"""Marks that tell a network how a token relates to the other side, beyond sharing its stem.

From random weights it could not learn which of two numbers is larger, or that two rare words are
opposites. A mark only says so; what follows from it is the network's to learn.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scratchnet.text.english import (
    ENTRIES,
    MULTIPLIERS,
    NEGATIVE_PREFIXES,
    NEGATORS,
    NUMBER_WORDS,
)
from scratchnet.text.memo import remembering
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import FILLERS, MINUS, is_number

MARKS = tuple(8 * 2**bit for bit in range(6))  # the three lowest bits are the segment's
SMALLER, LARGER, OPPOSITE, AKIN, CAPITAL, DENIED = MARKS
_CAPITALISED = re.compile(r"\b[A-Z\u00c0-\u00de]\w*")
_NUMERAL = re.compile(r"(\u2212?\d{1,15}(?:\.\d+)?)(?:st|nd|rd|th|s)?")
_SCOPE = 3  # stems that a negation reaches
_ROOT = 5  # first letters that make two stems akin, as in `conduct` and `conductor`
_NEAR = 4  # stems on each side of a number that say what it counts


class Number(NamedTuple):
    place: int
    value: float
    context: dict[str, float]  # nearer stems weigh more

    @property
    def is_year(self) -> bool:
        return 1000 <= self.value <= 2100 and self.value == int(self.value)


class Marker:
    count = len(MARKS)

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, stem = tokenizer, tokenizer.stem
        self._values = {stem(word): value for word, value in NUMBER_WORDS.items()}
        self._multipliers = {stem(word): value for word, value in MULTIPLIERS.items()}
        self._fillers = {stem(word) for word in FILLERS}
        self._negators = {stem(word) for word in NEGATORS}
        self._akin: dict[str, set[str]] = defaultdict(set)
        self._opposite: dict[str, set[str]] = defaultdict(set)
        for entry in ENTRIES:
            alternatives = [set(map(stem, words)) for words in entry]
            for synonyms in alternatives:
                for word in synonyms:
                    self._akin[word] |= synonyms - {word}
                    self._opposite[word] |= set().union(*alternatives) - synonyms
        self.capitalised = remembering(self._capitalised, 2**12)

    def __call__(
        self, claim: Sequence[str], evidence: Sequence[str], texts: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        """The marks of the claim's stems and of the evidence's. `texts` are what they came from."""
        capitalised = frozenset[str]().union(*map(self.capitalised, texts))
        in_claim = self._marks_within(claim, capitalised)
        in_evidence = self._marks_within(evidence, capitalised)
        for place, other, mark in self._related_words(claim, evidence):
            in_claim[place] |= mark
            in_evidence[other] |= mark
        for number, counterpart in self._paired_numbers(claim, evidence):
            if number.value < counterpart.value:
                marks = SMALLER, LARGER
            elif number.value > counterpart.value:
                marks = LARGER, SMALLER
            else:
                marks = AKIN, AKIN
            in_claim[number.place] |= marks[0]
            in_evidence[counterpart.place] |= marks[1]
        return in_claim, in_evidence

    def share_met(self, claim: str, passage: str) -> float:
        """The share of the claim's keywords that the passage has, or has a counterpart of: a
        listed synonym or opposite, or another number."""
        wanted, held = set(self._tokenizer.keywords(claim)), set(self._tokenizer.keywords(passage))
        has_number = any(map(self._is_number, held))
        met = [
            stem in held
            or not held.isdisjoint([*self._akin.get(stem, ()), *self._opposite.get(stem, ())])
            or (has_number and self._is_number(stem))
            for stem in wanted
        ]
        return sum(met) / max(len(met), 1)

    def _is_number(self, stem: str) -> bool:
        return is_number(stem) or stem in self._values

    def _marks_within(self, stems: Sequence[str], capitalised: frozenset[str]) -> list[int]:
        marks = [CAPITAL if stem in capitalised else 0 for stem in stems]
        for place, stem in enumerate(stems):
            if stem in self._negators:
                for reached in range(place, min(place + 1 + _SCOPE, len(stems))):
                    marks[reached] |= DENIED
        return marks

    def _capitalised(self, text: str) -> frozenset[str]:
        return frozenset(self._tokenizer.keywords(" ".join(_CAPITALISED.findall(text))))

    def _related_words(
        self, claim: Sequence[str], evidence: Sequence[str]
    ) -> Iterator[tuple[int, int, int]]:
        """Among the stems that only one side has: a shared one needs no stand-in."""
        unshared = set(evidence) - set(claim)
        negated = {_without_prefix(stem): stem for stem in evidence}
        roots = {stem[:_ROOT]: stem for stem in evidence if len(stem) >= _ROOT and stem.isalpha()}
        for place, stem in enumerate(claim):
            if stem in evidence:
                continue
            prefixed = {_without_prefix(stem), negated.get(stem)}
            opposite = unshared & {*self._opposite.get(stem, ()), *prefixed}
            akin = unshared & {*self._akin.get(stem, ()), roots.get(stem[:_ROOT])}
            for other, found in enumerate(evidence) if opposite or akin else ():
                if found in opposite or found in akin:
                    yield place, other, OPPOSITE if found in opposite else AKIN

    def _paired_numbers(
        self, claim: Sequence[str], evidence: Sequence[str]
    ) -> Iterator[tuple[Number, Number]]:
        """Each number of the claim, with the evidence's that most likely counts the same thing."""
        numbers = self._numbers(claim)
        others = self._numbers(evidence) if numbers else []
        for number in numbers if others else ():
            yield number, max(others, key=functools.partial(_likeness, number))

    def _numbers(self, stems: Sequence[str]) -> list[Number]:
        found = []
        for place, stem in enumerate(stems):
            numeral = is_number(stem) and _NUMERAL.fullmatch(stem)
            value = float(numeral[1].replace(MINUS, "-")) if numeral else self._values.get(stem)
            if value is None:
                continue
            if place + 1 < len(stems):
                value *= self._multipliers.get(stems[place + 1], 1)
            near = range(max(place - _NEAR, 0), min(place + _NEAR + 1, len(stems)))
            context = {
                stems[n]: 1 / abs(n - place) ** 0.5
                for n in near
                if n != place and stems[n] not in self._fillers
            }
            found.append(Number(place, value, context))
        return found


def _find_without_prefix(stem: str) -> str | None:
    """`safe` for `unsafe`."""
    for prefix in NEGATIVE_PREFIXES:
        if stem.startswith(prefix) and len(stem) >= len(prefix) + 4:
            return stem.removeprefix(prefix)
    return None


_without_prefix = remembering(_find_without_prefix, 2**16)


def _likeness(number: Number, other: Number) -> float:
    context = sum(weight * other.context.get(stem, 0) for stem, weight in number.context.items())
    distance = abs(math.log1p(abs(number.value)) - math.log1p(abs(other.value)))
    alike = (number.is_year == other.is_year) + 0.3 * (number.value == other.value)
    return context + alike - 0.4 * min(distance, 3)
