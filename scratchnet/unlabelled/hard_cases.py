"""Harder passages for a claim: ones that quote it, deny it, or have its words but another point."""

from typing import NamedTuple

from scratchnet.retrieval.searcher import Searcher
from scratchnet.text.tokens import split_sentences, without_bracket_marks
from scratchnet.unlabelled.edits import Editor, Words, is_content, is_negator, words_of
from scratchnet.unlabelled.frames import Framer

_HITS = 5
_LONGEST_FRAMED = 22  # words; a longer sentence would push its frame out of a network's input


class Trio(NamedTuple):
    """A claim, with a passage for each label."""

    claim: Words
    supporting: Words
    refuting: Words
    unsettling: Words
    rival: Words  # the claim that the refuting passage supports


class Hardener:
    """Replaces parts of a trio, and leaves each of its labels true."""

    def __init__(self, editor: Editor, searcher: Searcher, sentences: list[Words]) -> None:
        self.editor, self.searcher, self.draw = editor, searcher, editor.draw
        self.sentences, self.frame = sentences, Framer(editor.draw)

        self._shares = {
            self.unchanged: 50,
            self.quoted: 12,
            self.framed: 12,
            self.denying: 2,
            self.retrieved: 15,
            self.about_another: 9,
        }

    def __call__(self, trio: Trio) -> Trio:
        [harden] = self.draw.choices(list(self._shares), list(self._shares.values()))
        return harden(trio)

    def unchanged(self, trio: Trio) -> Trio:
        return trio

    def quoted(self, trio: Trio) -> Trio:
        """The claim and its rival stand word for word among the words of another sentence."""
        around = [word for word in self.draw.choice(self.sentences) if not is_negator(word)]
        cut = self.draw.randint(0, len(around))
        before = around[:cut][-self.draw.randint(1, 8) :] if self.draw.random() < 0.6 else []
        if before and self.draw.random() < 0.5:  # or any unknown word before "that" would deny
            before.append("that")
        after = around[cut:][: self.draw.randint(0, 12)]
        supporting, refuting = ([*before, *said, *after] for said in (trio.claim, trio.rival))
        return trio._replace(supporting=supporting, refuting=refuting)

    def framed(self, trio: Trio) -> Trio:
        """The same sentence is affirmed, denied and merely mentioned."""
        is_short = len(trio.supporting) <= _LONGEST_FRAMED
        said = trio.supporting if is_short and self.draw.random() < 0.5 else trio.claim
        affirmed = self.frame("affirms", said) if self.draw.random() < 0.7 else said
        denied = self.frame("denies", said)
        if self.draw.random() < 0.15:  # or an affirming frame alone would tell the label
            denied = self.frame("affirms", trio.refuting)
        mentioned = self.frame("mentions", said)
        return trio._replace(supporting=affirmed, refuting=denied, unsettling=mentioned)

    def denying(self, trio: Trio) -> Trio:
        """The claim itself is a denial."""
        denial = self.frame("denies", trio.claim)
        return trio._replace(claim=denial, supporting=trio.refuting, refuting=trio.supporting)

    def retrieved(self, trio: Trio) -> Trio:
        return trio._replace(unsettling=self._retrieved(trio) or trio.unsettling)

    def about_another(self, trio: Trio) -> Trio:
        return trio._replace(unsettling=self._about_another(trio) or trio.unsettling)

    def _retrieved(self, trio: Trio) -> Words | None:
        """A sentence that BM25 finds for the claim's words, and that lacks two of its source's."""
        index, shared = self.searcher.index, self._shared_stems(trio.claim, trio.supporting)
        terms = index.term_ids(" ".join(trio.claim))
        rows = self.searcher.bm25.search(terms[self.draw.randint(0, 1) :], _HITS).rows.tolist()
        for row in self.draw.sample(rows, len(rows)):
            sentences = map(words_of, split_sentences(without_bracket_marks(index.texts[row])))
            best = max(sentences, key=lambda words: len(self._shared_stems(trio.claim, words)))
            if len(set(shared) - set(self._shared_stems(trio.claim, best))) >= 2:
                return best
        return None

    def _about_another(self, trio: Trio) -> Words | None:
        """Other words take the place of the claim's subject, and of half of the rest."""
        passage = self.draw.choice((trio.supporting, trio.refuting))
        shared = self._shared_stems(trio.claim, passage)
        if len(shared) < 2:
            return None
        gone = {shared[0], *self.draw.sample(shared[1:], len(shared) // 2)}
        return [self._other(word) if self.editor.stem(word) in gone else word for word in passage]

    def _other(self, word: str) -> str:
        names = self.editor.names if word[0].isupper() else []
        return self.draw.choice(names or self.editor.plain_words)

    def _shared_stems(self, claim: Words, passage: Words) -> list[str]:
        """In the claim's order."""
        held = set(map(self.editor.stem, passage))
        stems = dict.fromkeys(self.editor.stem(word) for word in claim if is_content(word))
        return [stem for stem in stems if stem in held]
