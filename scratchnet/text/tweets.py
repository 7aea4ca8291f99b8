"""Tweets and spoken sentences as tokens, where case, numbers and punctuation may all matter."""

from collections.abc import Sequence

import regex

from scratchnet.text.tokens import normalise

_PICTURE = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]"
_PLACEHOLDERS = {
    " <url> ": regex.compile(r"\b(?:https?://|www\.|pic\.twitter\.com/)\S+", regex.IGNORECASE),
    " <user> ": regex.compile(r"(?<!\w)@\w+"),
    " <emoji> ": regex.compile(rf"{_PICTURE}(?:{_PICTURE}|[\s\u200d\ufe0f\U000e0020-\U000e007f])*"),
}
_TOKEN = regex.compile(r"<(?:url|user|emoji)>|\d+(?:[.,]\d+)*|['\u2019]?\p{L}[\p{L}\p{M}]*|\S")
KINDS = ("word", "Capital", "0", "-ed", "-ing", "-s", "-ly", "mark")


def with_placeholders(text: str) -> str:
    for placeholder, pattern in _PLACEHOLDERS.items():
        text = pattern.sub(placeholder, text)
    return text


def tweet_words(text: str) -> list[str]:
    """A tweet's tokens: in lower case, split on white space, and at least two characters long."""
    return [word for word in normalise(with_placeholders(text)).split() if len(word) > 1]


def kinded_tokens(text: str) -> list[tuple[str, int]]:
    """Words, numbers and marks, each with its place in `KINDS`, which outlives an unknown word."""
    tokens = _TOKEN.findall(with_placeholders(text))
    return [(normalise(token), KINDS.index(_kind(token, n))) for n, token in enumerate(tokens)]


def _kind(token: str, position: int) -> str:
    if token[0].isdigit():
        return "0"
    if not token[0].isalpha():
        return "mark"
    if token[0].isupper() and position:
        return "Capital"
    endings = (kind for kind in KINDS if kind[0] == "-" and token[2:].endswith(kind[1:]))
    return next(endings, "word")


def word_ngrams(words: Sequence[str], longest: int) -> list[str]:
    sizes = range(1, longest + 1)
    return [" ".join(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1)]
