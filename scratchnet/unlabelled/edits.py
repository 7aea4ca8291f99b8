"""Edits that turn a sentence into a rival of itself: each says what the other denies."""

import functools
import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scratchnet.text.english import CARDINALS, ENTRIES, NEGATORS
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import STOP_WORDS

Words = list[str]
_WORD = re.compile(r"\w+(?:[.,'-]\w+)*")
AUXILIARIES = frozenset(
    "is are was were has have had do does did can could will would may might must should".split()  # noqa: SIM905
)
_ARTICLES = frozenset({"a", "an", "the", "some", "any", "its", "their", "his", "her"})
_HEDGES = frozenset("than over under about around nearly almost least most between".split())  # noqa: SIM905
_NOT_VERB = (
    "did not",
    "does not",
    "do not",
    "never",
    "failed to",
    "cannot",
    "no longer",
    "was not",
)
_RARER_NOT_VERB = ("refused to", "was unable to", "has yet to", "was not found to", "neither")
_DENIALS = ("There is no evidence that", "It is not true that", "Studies found no sign that")
_MORE = (
    "more than",
    "more than",
    "over",
    "above",
    "at least",
    "greater than",
    "exceeded",
)
_LESS = ("less than", "fewer than", "under", "below", "at most", "no more than")
_COMPARATIVES = (
    ("longer than", "shorter than"),
    ("higher than", "lower than"),
    ("larger than", "smaller than"),
    ("heavier than", "lighter than"),
    ("older than", "younger than"),
    ("faster than", "slower than"),
    ("after", "before"),
)


class Edit(NamedTuple):
    """Two wordings of a span. `claims[n]` follows from `passages[n]`, and contradicts the other."""

    start: int
    stop: int
    passages: tuple[Words, Words]
    claims: tuple[Words, Words]
    is_one_term: bool = False  # so the two can stand side by side: "red, not blue"


def words_of(sentence: str) -> Words:
    return _WORD.findall(sentence)


def is_content(word: str) -> bool:
    return word.lower() not in STOP_WORDS and word.lower() not in NEGATORS


def is_negator(word: str) -> bool:
    return word.lower() in NEGATORS or word.endswith(("n't", "cannot"))


def value_of(word: str) -> float | None:
    if re.fullmatch(r"\d{1,3}(,\d{3})+|\d{1,9}(\.\d+)?", word):
        return float(word.replace(",", ""))
    return CARDINALS.index(word) if word in CARDINALS[2:] else None


class Editor:
    """Knows only the built-in lists, and what the sentences show of names and verbs."""

    def __init__(
        self, sentences: Sequence[Words], tokenizer: Tokenizer, draw: random.Random
    ) -> None:
        self.draw = draw
        self.stem = functools.cache(lambda word: tokenizer.stem(word.lower()))
        self._listed: dict[str, list[tuple[list[Words], int]]] = defaultdict(list)
        for entry in ENTRIES:
            for number, words in enumerate(entry):
                for stem in dict.fromkeys(map(self.stem, words)):
                    self._listed[stem].append((entry, number))
        inner = Counter(word for words in sentences for word in words[1:])
        lower = {word for word in inner if word.islower()}
        self.names = [w for w in inner if w[0].isupper() and inner[w] > 2 * inner[w.lower()]]
        self.plain_words = [
            w for sentence in sentences[:5000] for w in sentence if w.islower() and is_content(w)
        ]
        pairs = (pair for words in sentences for pair in itertools.pairwise(words))
        infinitives = {
            self.stem(word) for before, word in pairs if before == "to" and word in lower
        }
        self._verbs = infinitives & {self.stem(word) for word in lower if word.endswith("ed")}
        self._past_forms = [word for word in self.plain_words if word.endswith("ed")] or ["used"]
        self._kinds = {
            self.negation: 24,
            self.opposite: 20,
            self.comparison: 30,  # few sentences have a number, so those are tried for it first
            self.number: 20,
        }

    def edit(self, words: Words) -> Edit | None:
        """A random edit that fits the sentence."""
        for kind in self.draw.choices(list(self._kinds), list(self._kinds.values()), k=6):
            edit = kind(words)
            # Under a negation, two rivals may both be true.
            if edit and not any(map(is_negator, words[max(edit.start - 7, 0) : edit.start])):
                return edit
        return None

    def synonym(self, word: str) -> str:
        if found := self._listed.get(self.stem(word)):
            entry, number = self.draw.choice(found)
            return self.draw.choice(entry[number])
        return word

    def negation(self, words: Words) -> Edit | None:
        """Passage and claim each say no in a way of their own."""
        place = self._place(words, lambda n: words[n] in AUXILIARIES or self._is_verb(words, n))
        if place is None or place + 1 == len(words):
            return None
        stop, plain = place + 1, [words[place]]
        if "with" in words[1:-1] and self.draw.random() < 0.15:
            place, has = words.index("with", 1), self.draw.choice(("with", "has", "contains"))
            denials = [self.draw.choice(("without", "lacks", f"{has} no")).split() for _ in "pc"]
            return Edit(place, place + 1, (["with"], denials[0]), ([has], denials[1]))
        if words[stop] in ("not", "never"):
            stop += 1
        elif words[stop] in ("a", "an", "no") and self.draw.random() < 0.7:
            denial = [
                [words[place], *self.draw.choice(("no", "no", "not a", "not any")).split()]
                for _ in "pc"
            ]
            return Edit(place, stop + 1, ([*plain, "a"], denial[0]), ([*plain, "a"], denial[1]))
        if any(map(is_negator, words[stop : stop + 5])):
            return None
        if place < 6 and self.draw.random() < 0.15:  # the denial comes first, far from the verb
            said = [
                words[0].lower() if not is_content(words[0]) else words[0],
                *words[1:place],
                *plain,
            ]
            bare = said[1:] if said[0] in _ARTICLES else said
            denied = self.draw.choice(
                (["No", *bare], ["None", "of", *said], [*self.draw.choice(_DENIALS).split(), *said])
            )
            return Edit(0, stop, (said, denied), (said, [*said[:-1], *self._denied(plain[0])]))
        verb = self._other_verb(plain[0]) if is_content(plain[0]) else plain[0]
        return Edit(place, stop, (plain, self._denied(plain[0])), ([verb], self._denied(verb)))

    def opposite(self, words: Words) -> Edit | None:
        place = self._place(words, lambda n: bool(self._contraries(words[n])))
        if place is None:
            return None
        entry, number = self.draw.choice(self._contraries(words[place]))
        others = self.draw.choice([choice for n, choice in enumerate(entry) if n != number])
        first, second = words[place], self.draw.choice(others)
        if self.draw.random() < 0.08:
            second = f"un{first}"
        if first[0].isupper():
            second = second.capitalize()
        passages = claims = [first], [second]
        chance = self.draw.random()
        if chance < 0.45:
            claims = [self.draw.choice(entry[number])], [self.draw.choice(others)]
        elif chance < 0.5:  # "not low" follows from "high"
            claims = ["not", second], ["not", first]
        elif chance < 0.54 and len(entry) == 2:
            passages = ["not", second], ["not", first]
        return Edit(place, place + 1, passages, claims, is_one_term=len(passages[0]) == 1)

    def number(self, words: Words) -> Edit | None:
        if (place := self._number_place(words)) is None:
            return None
        value = value_of(words[place]) or 0
        other = self._beside(value, self.draw.choice((-1, 1)))
        passages = [words[place]], [self._spelled(other)]
        claims = (
            ([self._spelled(value)], [self._spelled(other)])
            if self.draw.random() < 0.2
            else passages
        )
        return Edit(place, place + 1, passages, claims, is_one_term=True)

    def comparison(self, words: Words) -> Edit | None:
        """The claims name a threshold that lies between the two passages' numbers."""
        if (place := self._number_place(words)) is None:
            return None
        value, direction = value_of(words[place]) or 0, self.draw.choice((-1, 1))
        threshold = self._beside(value, direction)
        low, high = sorted((value, self._beside(threshold, direction)))
        more, less = self.draw.choice(_MORE), self.draw.choice(_LESS)
        if self.draw.random() < 0.25:
            more, less = self.draw.choice(_COMPARATIVES)
        start = place
        if _is_year(value):
            more, less = self.draw.choice(
                (("after", "before"), ("after", "before"), ("later than", "earlier than"))
            )
            start -= words[place - 1].lower() in ("in", "on")
        limit, before = self._spelled(threshold), words[start:place]
        passages = [*before, self._spelled(high)], [*before, self._spelled(low)]
        claims = [*more.split(), limit], [*less.split(), limit]
        return Edit(start, place + 1, passages, claims) if low < threshold < high else None

    def _place(self, words: Words, fits: Callable[[int], bool]) -> int | None:
        places = list(range(1, len(words)))
        self.draw.shuffle(places)
        return next(filter(fits, places), None)

    def _is_verb(self, words: Words, place: int) -> bool:
        word, before = words[place], words[place - 1].lower()
        if not word.islower() or not is_content(word) or word.endswith("ing"):
            return False
        follows_subject = (
            is_content(before) or before in AUXILIARIES or before in ("he", "she", "it", "they")
        )
        return follows_subject and (word.endswith("ed") or self.stem(word) in self._verbs)

    def _other_verb(self, verb: str) -> str:
        """Now and then a random one, which stands for a synonym that no list has."""
        return (
            self.draw.choice(self._past_forms) if self.draw.random() < 0.3 else self.synonym(verb)
        )

    def _denied(self, word: str) -> Words:
        if word in AUXILIARIES:
            return [word, *self.draw.choice(("not", "not", "not", "never", "no longer")).split()]
        return [
            *self.draw.choice(
                _NOT_VERB * 3 + ("does not", "did not") * 6 + _RARER_NOT_VERB
            ).split(),
            word,
        ]

    def _contraries(self, word: str) -> list[tuple[list[Words], int]]:
        return [found for found in self._listed.get(self.stem(word), ()) if len(found[0]) > 1]

    def _number_place(self, words: Words) -> int | None:
        return self._place(
            words, lambda n: bool(value_of(words[n])) and words[n - 1] not in _HEDGES
        )

    def _beside(self, value: float, direction: int) -> float:
        """A number of the same sort, on that side."""
        if _is_year(value):
            return value + direction * self.draw.choice((1, 2, 3, 5, 10, 20, 50))
        other = value * self.draw.choice((1.05, 1.2, 1.5, 2, 3, 10)) ** direction
        if value != int(value):
            return round(other, 2)
        other = round(float(f"{other:.2g}"))
        return other if (other - value) * direction > 0 else value + direction

    def _spelled(self, value: float) -> str:
        if value in range(len(CARDINALS)) and self.draw.random() < 0.5:
            return CARDINALS[int(value)]
        return f"{value:.10g}"


def _is_year(value: float) -> bool:
    return value in range(1000, 2101)
