"""From words to stems or lemmas. Nothing is downloaded."""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from scratchnet.messages import ScratchnetError, require_choice
from scratchnet.text.memo import remembering
from scratchnet.text.tokens import (
    FILLERS,
    KOREAN,
    LINKS,
    MINUS,
    STOP_WORDS,
    UNSPACED,
    in_character_pairs,
    may_have_markup,
    normalise,
    split_words,
    with_signs,
    without_bracket_marks,
)

_LANGUAGES = """arabic:ar armenian:hy basque:eu catalan:ca czech:cs danish:da dutch:nl english:en
esperanto:eo estonian:et finnish:fi french:fr german:de greek:el hindi:hi hungarian:hu
indonesian:id irish:ga italian:it lithuanian:lt nepali:ne norwegian:nb persian:fa polish:pl
portuguese:pt romanian:ro russian:ru serbian:sr sesotho:st spanish:es swedish:sv tamil:ta
turkish:tr yiddish:yi"""
LANGUAGES = dict(entry.split(":") for entry in _LANGUAGES.split())  # Snowball's, with their codes
_LIBRARIES = {"pystemmer": "PyStemmer", "snowball": "nltk", "porter": "nltk", "lemma": "simplemma"}
_UNLINKED = FILLERS - LINKS
_LONGEST_WORD = 64  # anything longer is a code or a run of letters, and slow to stem


@dataclass(frozen=True)
class Tokenizer:
    """Turns text into the stems that retrieval and the classifiers read.

    Args:
        signs: Whether -5 is another word than 5.
        bracket_marks: Whether FEVER's `-LRB-` and the like are punctuation, and not words.
        native_letters: Whether languages other than English keep their accents.
        unspaced_pairs: Whether Chinese, Japanese, Thai and the like are cut into character pairs.
        korean_pairs: Whether Korean is too.
    """

    stemmer: str = "pystemmer"
    language: str = "english"
    signs: bool = True
    bracket_marks: bool = True
    native_letters: bool = True
    unspaced_pairs: bool = True
    korean_pairs: bool = True

    def __post_init__(self) -> None:
        require_choice("stemmer", self.stemmer, [*_LIBRARIES, "none"])
        require_choice("language", self.language, LANGUAGES)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, astuple(self)  # without what it has cached

    @functools.cached_property
    def words(self) -> Callable[[str], tuple[str, ...]]:
        """A text's words. Those of recent texts are kept, since several parts read each text."""
        return remembering(self._words, 2**15)

    @functools.cached_property
    def _cached_stem(self) -> Callable[[str], str]:
        return remembering(self.stem, 2**17)

    @functools.cached_property
    def stop_words(self) -> frozenset[str]:
        """What retrieval drops. A language without a list has none, and BM25 copes."""
        if self.language == "english":
            return STOP_WORDS
        from stop_words import AVAILABLE_LANGUAGES, get_stop_words

        listed = get_stop_words(self.language) if self.language in AVAILABLE_LANGUAGES else []
        return frozenset(map(self.normalise, listed))

    def dropped(self, words: str) -> frozenset[str]:
        """What a classifier drops, by `verdict.words`. Only the English list knows its fillers
        from its negations."""
        if words == "alphabetic":
            return self.stop_words
        if words == "all" or self.language != "english":
            return frozenset()
        return FILLERS if words == "content" else _UNLINKED

    @functools.cached_property
    def _stemmer(self) -> Callable[[str], str]:
        stemmer, language = self.stemmer, self.language
        try:
            return _new_stemmer(stemmer, language)
        except (KeyError, ValueError):
            raise ScratchnetError(
                f"The stemmer {stemmer} has no {language}. Choose another."
            ) from None

    def normalise(self, text: str) -> str:
        if self.native_letters and self.language == "turkish":  # its dotless i has its own capital
            text = text.replace("\u0130", "i").replace("I", "\u0131")
        if self.bracket_marks:
            text = without_bracket_marks(text)
        text = normalise(text, keep_accents=self.native_letters and self.language != "english")
        text = with_signs(text) if self.signs else text.replace(MINUS, " ")
        scripts = UNSPACED * self.unspaced_pairs + KOREAN * self.korean_pairs
        return in_character_pairs(text, scripts) if scripts else text

    def normalise_all(self, texts: Sequence[str]) -> list[str]:
        """`normalise` for each. Most passages need only lower case."""
        if self.language == "turkish":
            return list(map(self.normalise, texts))
        return [
            text.lower() if text.isascii() and not has_markup else self.normalise(text)
            for text, has_markup in zip(texts, may_have_markup(texts).tolist(), strict=True)
        ]

    def _words(self, text: str) -> tuple[str, ...]:
        return tuple(split_words(self.normalise(text)))

    def stem(self, word: str) -> str:
        return self._stemmer(word) if len(word) <= _LONGEST_WORD else word

    def keywords(self, text: str) -> list[str]:
        """The stems that retrieval matches: no stop words."""
        return [self._cached_stem(word) for word in self.words(text) if word not in self.stop_words]

    def stems(self, text: str, words: str) -> list[str]:
        """The stems that a classifier reads. `content` keeps "not", "more", "less" and numbers."""
        dropped = self.dropped(words)
        kept = [word for word in self.words(text) if word not in dropped]
        if words == "alphabetic":
            kept = [word for word in kept if word.isalpha()]
        return [self._cached_stem(word) for word in kept]

    def identity(self) -> str:
        """The stemmer and its library's version. Releases disagree on some words."""
        from importlib.metadata import version

        library = _LIBRARIES.get(self.stemmer)
        stemmer = f"{self.stemmer} ({library} {version(library)})" if library else "none"
        if self.language == "english":
            return stemmer
        return f"{stemmer}, {self.language} (stop-words {version('stop-words')})"


def _new_stemmer(stemmer: str, language: str) -> Callable[[str], str]:
    if stemmer == "pystemmer":
        import Stemmer

        return Stemmer.Stemmer(language, 0).stemWord  # type: ignore[no-any-return]
    if stemmer in ("snowball", "porter"):
        from nltk.stem import PorterStemmer, SnowballStemmer

        return (PorterStemmer() if stemmer == "porter" else SnowballStemmer(language)).stem  # type: ignore[no-any-return]
    if stemmer == "lemma":
        import simplemma

        simplemma.lemmatize("a", lang=LANGUAGES[language])  # fails now if it lacks the language
        return lambda word: simplemma.lemmatize(word, lang=LANGUAGES[language]).lower()
    return str


def stem_hash(stem: str) -> int:
    return zlib.crc32(stem.encode(errors="replace"))
