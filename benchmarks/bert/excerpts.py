"""The text that our network reads of a long input, so that the peer can be given the same."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence

from scratchnet import Config
from scratchnet.data.formats.fever import with_brackets
from scratchnet.inputs import texts_of
from scratchnet.text.layout import SEPARATOR_STEM
from scratchnet.text.tokens import split_sentences


class Excerpts:
    """Asks the preset's own layout which stems it keeps, and finds the words that they stand for.
    The peer gets those words as they were written, with their case and punctuation."""

    def __init__(self, config: Config) -> None:
        self._layout = config.verdict.layout(config.text.tokenizer)
        self._reads_singly = config.verdict.passages == "separate"
        self._reads_all = config.model.kind == "linear"

    def pair(self, claim: str, passages: Sequence[str]) -> tuple[str, str]:
        """The claim, and its passages as one text. FEVER's bracket marks become the brackets that
        the peer was pretrained on."""
        if not self._reads_all:
            texts = texts_of(claim, passages, separate=self._reads_singly)
            inputs = [_parts(self._layout.input(*one).stems) for one in texts]
            kept = [stems for parts in inputs for stems in parts[1:]]
            claim = self._excerpt(claim, max((parts[0] for parts in inputs), key=len))
            passages = list(map(self._excerpt, passages, kept))
        return with_brackets(claim), with_brackets(" ".join(filter(None, passages)))

    def _excerpt(self, text: str, kept: list[str]) -> str:
        if kept == self._layout.stems(text):
            return text
        sentences = split_sentences(text)
        stems = list(map(self._layout.stems, sentences))
        starts = [0, *itertools.accumulate(map(len, stems))]
        found = []
        for first, size in _runs(list(itertools.chain(*stems)), kept):
            for sentence, (start, end) in zip(sentences, itertools.pairwise(starts), strict=True):
                low, high = max(first, start), min(first + size, end)
                if low < high:
                    found.append(self._words(sentence, low - start, high - start))
        return " ".join(found)

    def _words(self, sentence: str, low: int, high: int) -> str:
        """The whole words that give the sentence's stems from `low` to `high`, with any
        punctuation and dropped words at their ends."""
        cuts = [0, *(word.end() for word in re.finditer(r"\S+", sentence))]

        def stems_before(cut: int) -> int:
            return len(self._layout.stems(sentence[:cut]))

        def cuts_around(count: int) -> tuple[int, int]:
            first = bisect.bisect_left(cuts, count, key=stems_before)
            last = bisect.bisect_right(cuts, count, key=stems_before) - 1
            return cuts[first], cuts[last]

        return sentence[min(cuts_around(low)) : max(cuts_around(high))].strip()


def _runs(stems: list[str], kept: list[str]) -> Iterator[tuple[int, int]]:
    """The start and size of each run of `stems` that `kept` consists of, each as long as it can
    be. difflib would lose some where a text repeats itself."""
    latest: list[int] = []  # for each kept stem, the last place that leaves room for the rest
    end = len(stems)
    for stem in reversed(kept):
        if places := [place for place in range(end) if stems[place] == stem]:
            end = places[-1]
            latest.insert(0, end)

    def size_at(start: int) -> int:
        pairs = zip(stems[start : start + len(latest)], latest, strict=False)
        return len(list(itertools.takewhile(lambda pair: pair[0] == stems[pair[1]], pairs)))

    end = 0
    while latest:
        start = max(range(end, latest[0] + 1), key=size_at)
        size = size_at(start)
        yield start, size
        end, latest = start + size, latest[size:]


def _parts(stems: Sequence[str]) -> list[list[str]]:
    """An input's stems: the claim's, and then each passage's."""
    parts: list[list[str]] = [[]]
    for stem in stems:
        if stem == SEPARATOR_STEM:
            parts.append([])
        else:
            parts[-1].append(stem)
    return parts
