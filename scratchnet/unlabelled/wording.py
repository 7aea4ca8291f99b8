"""Claims and passages, written around an edit."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from scratchnet.text.english import NUMBER_WORDS
from scratchnet.text.tokens import FILLERS
from scratchnet.unlabelled.edits import Edit, Editor, Words, is_content, is_negator
from scratchnet.unlabelled.hard_cases import Trio

_PADDING = (
    "the",
    "a",
    "is",
    "was",
    "has",
    "of",
    "in",
    "to",
    "are",
    "its",
    "at",
    "for",
    "were",
    "had",
)
_EDITS_A_SENTENCE = 12  # at most, where a corpus is small


class Rivals(NamedTuple):
    claims: list[Words]
    passages: list[Words]
    hollow: list[Words]  # the passages, with what the claims are about cut out


def text_of(words: Words) -> str:
    text = " ".join(words)
    return text[:1].upper() + text[1:]


class Writer:
    """Writes claims and passages around an edit, with changes that leave the label alone."""

    def __init__(self, editor: Editor) -> None:
        self.editor, self.draw = editor, editor.draw

    def chance(self, probability: float) -> bool:
        return self.draw.random() < probability

    def trios(self, sentences: list[Words], edits: int) -> list[Trio]:
        """Two for each edit. Edits are taken in twos, so that each has a related passage."""
        neighbours = zip(sentences, sentences[1:] + sentences[:1], strict=True)
        drafts = itertools.starmap(self.rivals, list(neighbours) * _EDITS_A_SENTENCE)
        found = list(itertools.islice(filter(None, drafts), edits + edits % 2))
        trios = []
        for one, other in zip(found[::2], found[1::2], strict=False):
            for (claims, passages, hollow), related in ((one, other), (other, one)):
                unsettling = hollow if self.chance(0.6) else related.passages
                unsettling = self.draw.sample(unsettling, 2)
                for n, claim in enumerate(claims):
                    trios.append(
                        Trio(
                            claim, passages[n], passages[1 - n], unsettling[n], rival=claims[1 - n]
                        )
                    )
        return trios

    def rivals(self, words: Words, neighbour: Words) -> Rivals | None:
        if not (edit := self.editor.edit(words)):
            return None
        start = max(edit.start - self.draw.randint(1, 8), 0)
        stop = edit.stop + self.draw.randint(0, 8)
        subject = words[: min(self.draw.randint(1, 4), start)] if self.chance(0.8) else []
        before, after = words[start : edit.start], words[edit.stop : stop]
        if sum(map(is_content, [*subject, *before, *edit.claims[0], *after])) < 3:
            return None
        claims = self._claims(edit, subject, before, after)
        opening, ending = words[:start], words[stop:]
        if subject and subject[0].istitle() and is_content(subject[0]) and self.chance(0.08):
            rest = itertools.dropwhile(str.istitle, opening)
            opening = [self.draw.choice(("It", "He", "She", "They")), *rest]
        if self.chance(0.5):  # or only the hollow passages would have a seam
            ending = [
                *self.draw.choices(self.editor.plain_words, k=self.draw.randint(1, 4)),
                *ending[4:],
            ]
        spans = (
            self._with_rejected_term(edit)
            if edit.is_one_term and self.chance(0.06)
            else edit.passages
        )
        passages = [[*opening, *before, *span, *after, *ending] for span in spans]
        hollow = self._hollow(opening or before[:2], spans, ending, neighbour)
        if len(edit.passages[0]) < 5 and len(words) < 28 and self.chance(0.2):
            passages, hollow = self._with_asides(edit, neighbour, passages, hollow)
        return Rivals(claims, passages, hollow)

    def _claims(self, edit: Edit, subject: Words, before: Words, after: Words) -> list[Words]:
        """Both get the same loose wording around the edit."""
        noise = self.draw.choice((0.0, 0.5, 1.0, 1.0))
        parts = [subject, before, after]
        if self.chance(0.55):  # a short claim, as a person would make it, with a word of its own
            parts = [self._few(part) for part in parts]
            for _ in range(self.draw.choice((0, 1, 1, 2))):
                part = self.draw.choice(parts)
                part.insert(
                    self.draw.randint(0, len(part)), self.draw.choice(self.editor.plain_words)
                )
            noise /= 2
        subject, before, after = (self._reworded(part, noise) for part in parts)
        if edit.is_one_term and edit.claims[0][0].istitle() and self.chance(0.35):
            # "The mill was built by Hesk" becomes "Hesk built the mill".
            deed = [word for word in before if is_content(word) or is_negator(word)]
            topic = [word.lower() if word.lower() in FILLERS else word for word in subject]
            return [[*claim, *deed[::-1], *topic, *after] for claim in edit.claims]
        if len(edit.claims[0]) > 2 or self.chance(0.5):
            return [[*subject, *before, *claim, *after] for claim in edit.claims]
        # People put the same facts in another order: "the capital of X is Y", "Y is X's capital".
        cut = self.draw.randint(0, len(after))
        phrases = [subject, before[:-1], after[:cut], after[cut:]]
        self.draw.shuffle(phrases)
        place = self.draw.randint(1, 4)
        first = [word for phrase in phrases[:place] for word in phrase]
        last = [word for phrase in phrases[place:] for word in phrase]
        return [[*first, *before[-1:], *claim, *last] for claim in edit.claims]

    def _few(self, words: Words) -> Words:
        """One or two of the content words, each perhaps with the filler before it."""
        content = [n for n, word in enumerate(words) if is_content(word)]
        kept = set(self.draw.sample(content, min(self.draw.choice((1, 1, 2)), len(content))))
        fillers = {n - 1 for n in kept if n - 1 not in content and self.chance(0.6)}
        return [word for n, word in enumerate(words) if n in kept | fillers]

    def _reworded(self, words: Words, noise: float) -> Words:
        """Some words dropped, added or replaced. A random word stands for an unlisted synonym."""
        kept = []
        for word in words:
            is_plain = word.islower() and is_content(word) and word not in NUMBER_WORDS
            if is_negator(word):
                kept.append(word)
            elif self.chance(0.15 * noise):
                continue
            elif is_plain and self.chance(0.12 * noise):
                kept.append(self.draw.choice(self.editor.plain_words))
            elif word.islower() and self.chance(0.2 * noise):
                kept.append(self.editor.synonym(word))
            else:
                kept.append(word)
            if self.chance(0.08 * noise):
                kept.append(
                    self.draw.choice(_PADDING if self.chance(0.7) else self.editor.plain_words)
                )
        return kept

    def _with_rejected_term(self, edit: Edit) -> tuple[Words, Words]:
        link = self.draw.choice(("not", "rather than", "instead of", "and not")).split()
        first, second = edit.passages
        return [*first, *link, *second], [*second, *link, *first]

    def _hollow(
        self, opening: Words, spans: Sequence[Words], ending: Words, neighbour: Words
    ) -> list[Words]:
        """Other words replace what the claim says of its subject. The edit may be left standing."""
        piece = self._piece(neighbour, self.draw.randint(4, 12))
        if len(spans[0]) < 3 and self.chance(0.3):
            return [[*opening[1:], *piece[:3], *span, *piece[3:], *ending] for span in spans]
        return [[*opening, *piece, *ending]] * 2

    def _with_asides(
        self, edit: Edit, neighbour: Words, passages: list[Words], hollow: list[Words]
    ) -> tuple[list[Words], list[Words]]:
        """A clause that says the rival's words of something else, so their place must be read."""
        piece, link = (
            self._piece(neighbour, 6),
            self.draw.choice(("while", "but", "whereas", "and", "although")),
        )
        asides = [[*piece[:3], *span, *piece[3:]] for span in reversed(edit.passages)]
        comes_first = self.chance(0.4)

        def joined(main: Words, aside: Words) -> Words:
            return [*aside, link, *main] if comes_first else [*main, link, *aside]

        return list(map(joined, passages, asides)), list(map(joined, hollow, asides))

    def _piece(self, words: Words, length: int) -> Words:
        start = self.draw.randint(0, max(len(words) - length, 0))
        return [word for word in words[start : start + length] if not is_negator(word)]
