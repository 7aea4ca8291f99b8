"""Normalise text, and cut it into sentences and words; and the English words that are dropped."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import regex  # unlike `re`, it knows the combining marks that Hindi or Thai words contain
from jaxtyping import Bool

# These two are traces of Wikipedia's markup. Left in, they would tell a learned ranker which
# articles a passage came from, instead of what it says.
_EDITORIAL = re.compile(r"\[(?:[a-z ]+ needed|[a-z ]+\?|update|vague|specify|dubious[^\]]{0,20})\]")
_SUBSCRIPT = re.compile(r"\b(CO|CH|SO|NO|SF|NH|[HN](?=\s2O))\s(\dO?)\b(?![.,]\d)")
_MAYBE_SUBSCRIPT = re.compile(r"[OHFN]\s\d")

_LATIN_ACCENT = re.compile("[\u0300-\u036f](?<=[A-Za-z].)[\u0300-\u036f]*")  # accent first: faster
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_APOSTROPHE = re.compile("[\u2018\u2019\u02bc\u00b4]")
MINUS = "\u2212"  # the one sign that is part of a word
# A dash after a word or a number joins the two, as in "COVID-19" and "1990 -1995".
_SIGN = regex.compile(
    r"(?<![\w)\]%\p{Pd}])(?:\u2212|(?<!\d\s)[-\u2010-\u2013])(?P<currency>\p{Sc}?)(?=\.?\d)"
)
_LEADING_POINT = re.compile(r"(?<![^\s(\[=<>~\u2212])\.(?=\d)")
_WORD = regex.compile(
    r"(?:\u2212(?=\d))?(?:\d+(?:[.,]\d+)+|[\p{L}\p{N}])(?:\d[.,]\d|'\p{L}|[\p{L}\p{M}\p{N}])*"
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_CLITIC = re.compile(r"(?:'(?:s|re|ve|ll|d|m))+$")
_IRREGULAR = {"can't": "can", "cannot": "can", "won't": "will", "shan't": "shall", "ain't": "is"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z\s])|(?<=[。！？])|\n")  # noqa: RUF001
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
KOREAN = r"\p{Hangul}"  # it has spaces, but writes a noun and its particle as one word
_MAYBE_UNSPACED = re.compile("[\\u0e00-\\u19ff\\u2e80-\\U0010ffff]")  # a quick first look
_BRACKET_MARK = re.compile(r"-(?:[LR][RSC]B|COLON)-")  # FEVER's way to write ( ) [ ] { } :
_SPACES = bytes(code for code in range(128) if chr(code).isspace())
# For `may_have_markup`, one character stands for all that those patterns allow in its place.
_KINDS = bytes.maketrans(
    b"OHFN" + b"LRC" + b"0123456789" + b".$" + _SPACES,
    b"OOOO" + b"LLL" + b"0000000000" + b"--" + b" " * len(_SPACES),
)

# Retrieval drops both lists; a verdict depends on the second.
FILLERS = frozenset(
    """
    a an the this that these those there here i me my myself we us our ours ourselves you your
    yours yourself yourselves he him his himself she her hers herself it its itself they them
    their theirs themselves what which who whom whose when where why how am is are was were be
    been being have has had having do does did doing and or as of at by for with about into
    through during to from in on so such also then own each s t
    """.split()  # noqa: SIM905
)

MEANINGFUL = frozenset(
    """
    no not nor never without against but if because until while although however than more most
    less least few all any both some other same only just very too above below over under up
    down out off before after between again further once now can could will would should may might
    """.split()  # noqa: SIM905
)

LINKS = frozenset(
    {"by", "from", "to", "into", "with", "of", "and", "or"}
)  # fillers that give roles
STOP_WORDS = FILLERS | MEANINGFUL
NEGATIONS = frozenset({"no", "not", "nor", "never", "without"})


def without_bracket_marks(text: str) -> str:
    return _BRACKET_MARK.sub(" ", text) if "B-" in text or "-COLON-" in text else text


def with_signs(text: str) -> str:
    """With `MINUS` before each negative number and nowhere else, and with ".5" as "0.5"."""
    signed = _SIGN.sub("\\g<currency>\0", text.replace("\0", " "))
    return _LEADING_POINT.sub("0.", signed.replace(MINUS, " ").replace("\0", MINUS))


def is_number(word: str) -> bool:
    return word.removeprefix(MINUS)[:1].isdigit()


def in_character_pairs(text: str, scripts: str) -> str:
    """Text in these scripts becomes overlapping pairs of characters, which serve as words."""

    def pairs(run: regex.Match[str]) -> str:
        characters = regex.findall(r"\X", run[0])
        return f" {' '.join(map(''.join, itertools.pairwise(characters))) or run[0]} "

    if text.isascii() or not _MAYBE_UNSPACED.search(text):
        return text
    return regex.sub(f"[{scripts}]+", pairs, text)


def normalise(text: str, *, keep_accents: bool = False) -> str:
    """One spelling for what reads the same: case, Unicode forms, Latin accents and markup."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _APOSTROPHE.sub("'", _INVISIBLE.sub("", text)))
        text = unicodedata.normalize("NFC", text if keep_accents else _LATIN_ACCENT.sub("", text))
    if "[" in text:
        text = _EDITORIAL.sub(" ", text)
    if _MAYBE_SUBSCRIPT.search(text):
        text = _SUBSCRIPT.sub(r"\1\2", text)
    return text.lower()


def may_have_markup(texts: Sequence[str]) -> Bool[np.ndarray, " texts"]:
    """False where an ASCII text has no editorial note, bracket mark, subscript, sign or leading
    point. It looks at all the texts' characters at once, which is far quicker than the patterns."""
    joined = " ".join(["", *texts, " "]).encode("ascii", "replace")
    kinds = np.frombuffer(joined.translate(_KINDS), np.uint8)
    first, second, third = kinds[:-2], kinds[1:-1], kinds[2:]
    is_subscript = (first == ord("O")) & (second == ord(" ")) & (third == ord("0"))
    is_mark = (second == ord("-")) & (third == ord("L"))
    is_signed = (first != ord("0")) & (second == ord("-")) & (third == ord("0"))
    places = np.flatnonzero(is_subscript | is_mark | is_signed | (second == ord("[")))
    ends = (np.fromiter(map(len, texts), int) + 1).cumsum()
    return np.bincount(ends.searchsorted(places, "right"), minlength=len(texts)) > 0


def split_words(normalised: str) -> list[str]:
    """Words of normalised text. "1.5" stays whole, and "isn't" becomes "is", "not"."""
    if normalised.isalpha() and normalised not in _IRREGULAR:  # most of what the indexer asks
        return [normalised]
    words = []
    for word in _WORD.findall(normalised):
        if "," in word:
            words += _THOUSANDS.sub("", word).split(",")
        elif word in _IRREGULAR or word.endswith("n't"):
            words += filter(None, (_IRREGULAR.get(word, word[:-3]), "not"))
        else:
            words.append(_CLITIC.sub("", word) if "'" in word else word)
    return words


def tokenize(text: str) -> list[str]:
    return split_words(with_signs(normalise(text)))


def split_sentences(text: str) -> list[str]:
    """Roughly, to shorten a passage. Stored networks depend on these very cuts."""
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
