"""From words to stems or lemmas. Nothing is downloaded."""

import functools
import zlib
from collections.abc import Callable

from scratchnet.config.parts import TextConfig
from scratchnet.text.tokens import (
    FILLERS,
    LINKS,
    STOP_WORDS,
    normalise,
    split_words,
    without_bracket_marks,
)

# The words that a classifier does not read, for each value of `verdict.words`.
DROPPED = {
    "content": FILLERS,
    "linked": FILLERS - LINKS,
    "alphabetic": STOP_WORDS,
    "all": frozenset[str](),
}
_LIBRARIES = {"pystemmer": "PyStemmer", "snowball": "nltk", "porter": "nltk", "lemma": "simplemma"}
_LONGEST_WORD = 64  # anything longer is a code or a run of letters, and slow to stem


class Analyzer:
    """Turns text into the stems that retrieval and the classifiers read. It keeps the words of
    recent texts, so that a claim or a passage is not cut up again by each part that reads it."""

    def __init__(self, config: TextConfig) -> None:
        self.config = config
        self._cached_stem = functools.lru_cache(2**17)(self.stem)
        self.words = functools.lru_cache(2**15)(self._words)

    @functools.cached_property
    def _stemmer(self) -> Callable[[str], str]:
        match self.config.stemmer:
            case "pystemmer":
                import Stemmer

                return Stemmer.Stemmer("english", 0).stemWord  # type: ignore[no-any-return]
            case "snowball" | "porter":
                from nltk.stem import PorterStemmer, SnowballStemmer

                porter = self.config.stemmer == "porter"
                return (PorterStemmer() if porter else SnowballStemmer("english")).stem  # type: ignore[no-any-return]
            case "lemma":
                import simplemma

                return lambda word: simplemma.lemmatize(word, lang="en").lower()
        return str

    def normalise(self, text: str) -> str:
        return normalise(without_bracket_marks(text) if self.config.version > 1 else text)

    def _words(self, text: str) -> tuple[str, ...]:
        return tuple(split_words(self.normalise(text)))

    def stem(self, word: str) -> str:
        return self._stemmer(word) if len(word) <= _LONGEST_WORD else word

    def keywords(self, text: str) -> list[str]:
        """The stems that retrieval matches: no stop words."""
        return [self._cached_stem(word) for word in self.words(text) if word not in STOP_WORDS]

    def stems(self, text: str, words: str) -> list[str]:
        """The stems that a classifier reads. `content` keeps "not", "more", "less" and numbers."""
        dropped = DROPPED[words]
        kept = [word for word in self.words(text) if word not in dropped]
        if words == "alphabetic":
            kept = [word for word in kept if word.isalpha()]
        return [self._cached_stem(word) for word in kept]

    def identity(self) -> str:
        """The stemmer and its library's version. Releases disagree on some words."""
        from importlib.metadata import version

        library = _LIBRARIES.get(self.config.stemmer)
        return f"{self.config.stemmer} ({library} {version(library)})" if library else "none"


def stem_hash(stem: str) -> int:
    return zlib.crc32(stem.encode(errors="replace"))
