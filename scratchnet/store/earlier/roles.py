"""Two signs that a claim has a passage's words, but gives them other roles.

Both are guesses from word order, made without a parser. They only mark a network's input.
"""

import bisect
import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from scratchnet.text.english import CARDINALS, PRONOUNS
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import is_number

_YEAR = re.compile(r"1\d{3}|20\d\d")
_NUMBERS = frozenset(CARDINALS)
_BE = frozenset({"is", "are", "was", "were", "be", "been", "being"})
_BEFORE_NOUNS = frozenset({"a", "an", "the", "of", "in", "on", "at", "for", "with", "its", "and"})
_CLAUSE_STARTS = frozenset({"and", "but", "while", "whereas", "although", "which", "after", "with"})
_FARTHEST = 8  # words between the one who acts and the one who is acted on
_MOST_ALIKE = 3
_NEAR_ENOUGH = 0.3
_CLEARLY = 1.25  # how much nearer a rival must stand


class Term(NamedTuple):
    """A whole name, or any other word that is not a stop word."""

    start: int
    stop: int
    kind: str  # name, year, number or plain
    stems: tuple[str, ...]


class Sentence:
    def __init__(self, text: str, names: Collection[str], tokenizer: Tokenizer, most: int) -> None:
        """Of the first `most` words. `names` are the stems of its capitalised words."""
        self.words, self.terms = tokenizer.words(text)[:most], list[Term]()
        places = [n for n, word in enumerate(self.words) if word not in tokenizer.stop_words]
        for place, stem in zip(places, tokenizer.keywords(text), strict=False):
            kind = "name" if stem in names else _kind_of(self.words[place])
            last = self.terms[-1] if self.terms else None
            if last and last.kind == kind == "name" and last.stop == place:
                self.terms[-1] = Term(last.start, place + 1, kind, (*last.stems, stem))
            else:
                self.terms.append(Term(place, place + 1, kind, (stem,)))
        self.holders: dict[str, list[Term]] = {}
        for term in self.terms:
            for stem in term.stems:
                self.holders.setdefault(stem, []).append(term)

    def find(self, stems: Collection[str]) -> list[Term]:
        """The terms that have most of these stems."""
        found = [term for stem in stems for term in self.holders.get(stem, ())]
        if len(found) < 2:
            return found
        counts = Counter(term.start for term in found)
        most = max(counts.values())
        return sorted({term.start: term for term in found if counts[term.start] == most}.values())

    def between(self, one: Term, other: Term) -> Sequence[str]:
        return self.words[min(one.stop, other.stop) : max(one.start, other.start)]


def _kind_of(word: str) -> str:
    if is_number(word):
        return "year" if _YEAR.fullmatch(word) else "number"
    return "number" if word in _NUMBERS else "plain"


def reversed_stems(claim: Sentence, passage: Sentence) -> Iterator[str]:
    """Those of A and B, where the claim has A act on B and the passage has B act on A."""
    for subject, verb, target in zip(claim.terms, claim.terms[1:], claim.terms[2:], strict=False):
        before, after = claim.between(subject, verb), claim.between(verb, target)
        if verb.kind != "plain" or not _looks_like_a_verb(claim.words[verb.start], before, after):
            continue
        subjects, targets = passage.find(subject.stems), passage.find(target.stems)
        if len(subjects) != 1 or len(targets) != 1:
            continue
        first, second = sorted([*subjects, *targets])
        link = passage.between(first, second)
        verbs = passage.find(verb.stems)
        is_elsewhere = verbs and not any(first < found < second for found in verbs)
        if is_elsewhere or not _links_two_roles(link):
            continue
        actor = second if "by" in link else first
        if actor != (targets if "by" in after else subjects)[0]:
            yield from subject.stems + target.stems


def _looks_like_a_verb(word: str, before: Sequence[str], after: Sequence[str]) -> bool:
    if not _BEFORE_NOUNS.isdisjoint(before) or "of" in after or not _BE.isdisjoint(after):
        return False
    return _BE.isdisjoint(before) or "by" in after or "than" in after


def _links_two_roles(link: Sequence[str]) -> bool:
    if not 0 < len(link) <= _FARTHEST or set(link) <= _BEFORE_NOUNS or "and" in link:
        return False
    is_active = _BE.isdisjoint(link) or any(word.endswith("ing") for word in link)
    return is_active or "by" in link or "than" in link


def displaced_stems(
    claim: Sentence, passage: Sentence, akin: Mapping[str, Collection[str]]
) -> Iterator[str]:
    """Those of a name or number and of its rival: one that the claim lacks, and that stands
    nearer to the claim's other words. "Born in Ely, she died in Hesk" displaces "born in Hesk"."""

    @functools.cache
    def nearness(term: Term) -> float:
        anchors = (
            passage.find(other.stems) or passage.find(akin.get(other.stems[0], ()))
            for other in claim.terms
            if other.kind == "plain"
        )
        return sum(1 / _distance(passage, term, places) for places in anchors if places)

    for term in claim.terms:
        if term.kind == "plain" or not (rivals := _rivals(term, claim, passage)):
            continue
        of_itself = sum(map(nearness, passage.find(term.stems)))
        best, rival = max((nearness(rival), rival) for rival in rivals)
        if best > max(_CLEARLY * of_itself, _NEAR_ENOUGH):
            yield from term.stems + rival.stems


def _rivals(term: Term, claim: Sentence, passage: Sentence) -> list[Term]:
    alike = [other for other in passage.terms if other.kind == term.kind]
    same = passage.find(term.stems)
    if not 0 < len(alike) <= _MOST_ALIKE or len(same) > 1:  # nearness would mean little
        return []
    if same == passage.terms[:1] and not _BE.isdisjoint(passage.words[: same[0].stop + 2]):
        return []  # the whole passage is about it
    if not same and (term.kind != "name" or not PRONOUNS.isdisjoint(passage.words)):
        return []  # a pronoun may stand for it
    return [
        rival
        for rival in alike
        if not claim.find(rival.stems)
        and not any(_are_listed(passage, rival, itself) for itself in same)
        and passage.words[rival.start - 1] not in ("a", "an")  # as in "an Irish singer"
    ]


def _are_listed(passage: Sentence, one: Term, other: Term) -> bool:
    """Members of one list, or parts of one date or place, have the same role."""
    first, second = sorted((one, other))
    return not any(term.kind == "plain" and first < term < second for term in passage.terms)


def _distance(passage: Sentence, term: Term, places: Sequence[Term]) -> int:
    """To the nearest of these places, which are in order."""
    after = bisect.bisect(places, term)
    links = (passage.between(term, place) for place in places[max(after - 1, 0) : after + 1])
    return min(1 + len(link) + 3 * sum(word in _CLAUSE_STARTS for word in link) for link in links)
