"""From words to stems or lemmas. Nothing is downloaded."""

import functools
import zlib
from collections.abc import Callable, Sequence

from scratchnet.config.parts import LANGUAGES, TextConfig
from scratchnet.messages import ScratchnetError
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

_LIBRARIES = {"pystemmer": "PyStemmer", "snowball": "nltk", "porter": "nltk", "lemma": "simplemma"}
_UNLINKED = FILLERS - LINKS
_LONGEST_WORD = 64  # anything longer is a code or a run of letters, and slow to stem


class Tokenizer:
    """Turns text into the stems that retrieval and the classifiers read. It keeps the words of
    recent texts, so that a claim or a passage is not cut up again by each part that reads it."""

    def __init__(self, config: TextConfig) -> None:
        self.config = config
        self._cached_stem = remembering(self.stem, 2**17)
        self.words = remembering(self._words, 2**15)

    @functools.cached_property
    def stop_words(self) -> frozenset[str]:
        """What retrieval drops. A language without a list has none, and BM25 copes."""
        if self.config.language == "english":
            return STOP_WORDS
        from stop_words import AVAILABLE_LANGUAGES, get_stop_words

        listed = (
            get_stop_words(self.config.language)
            if self.config.language in AVAILABLE_LANGUAGES
            else []
        )
        return frozenset(map(self.normalise, listed))

    def dropped(self, words: str) -> frozenset[str]:
        """What a classifier drops, by `verdict.words`. Only the English list knows its fillers
        from its negations."""
        if words == "alphabetic":
            return self.stop_words
        if words == "all" or self.config.language != "english":
            return frozenset()
        return FILLERS if words == "content" else _UNLINKED

    @functools.cached_property
    def _stemmer(self) -> Callable[[str], str]:
        stemmer, language = self.config.stemmer, self.config.language
        try:
            return _new_stemmer(stemmer, language)
        except (KeyError, ValueError):
            raise ScratchnetError(
                f"The stemmer {stemmer} has no {language}. Choose another."
            ) from None

    def normalise(self, text: str) -> str:
        if self.config.version == 1:
            return normalise(text).replace(MINUS, " ")
        if self.config.language == "turkish":  # it pairs its dotted and its dotless i otherwise
            text = text.replace("\u0130", "i").replace("I", "\u0131")
        keep_accents = self.config.language != "english"  # the other stemmers need them
        text = normalise(without_bracket_marks(text), keep_accents=keep_accents)
        if self.config.version == 2:
            return in_character_pairs(text.replace(MINUS, " "), UNSPACED)
        return in_character_pairs(with_signs(text), UNSPACED + KOREAN)

    def normalise_all(self, texts: Sequence[str]) -> list[str]:
        """`normalise` for each. Most passages need only lower case."""
        if self.config.language == "turkish":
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

        library = _LIBRARIES.get(self.config.stemmer)
        stemmer = f"{self.config.stemmer} ({library} {version(library)})" if library else "none"
        if self.config.language == "english":
            return stemmer
        return f"{stemmer}, {self.config.language} (stop-words {version('stop-words')})"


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
