"""From words to stems or lemmas. Nothing is downloaded."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from scratchnet.settings import Settings, setting
from scratchnet.text.stop_words import FILLERS, STOP_WORDS
from scratchnet.text.tokens import tokenize

Words = Literal["content", "alphabetic", "all"]
_LIBRARIES = {"pystemmer": "PyStemmer", "snowball": "nltk", "porter": "nltk", "lemma": "simplemma"}
_LONGEST_WORD = 64  # anything longer is a code or a run of letters, and slow to stem


@dataclass(frozen=True, kw_only=True)
class TextConfig(Settings):
    stemmer: Literal["pystemmer", "snowball", "porter", "lemma", "none"] = setting(
        "pystemmer", "Snowball in C, NLTK's Snowball or Porter, or simplemma's lemmas."
    )


class Analyzer:
    """Turns text into the stems that retrieval and the classifiers read."""

    def __init__(self, config: TextConfig) -> None:
        self.config = config
        self._cached_stem = functools.lru_cache(2**17)(self.stem)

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

    def stem(self, word: str) -> str:
        return self._stemmer(word) if len(word) <= _LONGEST_WORD else word

    def keywords(self, text: str) -> list[str]:
        """The stems that retrieval matches: no stop words."""
        return [self._cached_stem(word) for word in tokenize(text) if word not in STOP_WORDS]

    def stems(self, text: str, words: Words) -> list[str]:
        """The stems that a classifier reads. `content` keeps "not", "more", "less" and numbers."""
        kept = tokenize(text)
        if words == "content":
            kept = [word for word in kept if word not in FILLERS]
        elif words == "alphabetic":
            kept = [word for word in kept if word.isalpha() and word not in STOP_WORDS]
        return [self._cached_stem(word) for word in kept]

    def identity(self) -> str:
        """The stemmer and its library's version. Releases disagree on some words."""
        from importlib.metadata import version

        library = _LIBRARIES.get(self.config.stemmer)
        return f"{self.config.stemmer} ({library} {version(library)})" if library else "none"
