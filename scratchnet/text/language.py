"""Whether a text seems to be in another language than a run was trained for."""

from collections.abc import Callable

from scratchnet.text.stems import LANGUAGES, Tokenizer
from scratchnet.text.tokens import is_number


def language_note(text: str, tokenizer: Tokenizer, is_common: Callable[[str], bool]) -> str | None:
    """If over half of its words are neither in the language's dictionary nor common in the corpus.
    Names say nothing, so capitalised words after the first are left out."""
    language, (first, *others) = tokenizer.language, text.split() or [""]
    plain = " ".join([first, *(word for word in others if not word[0].isupper())])
    words = [word for word in tokenizer.words(plain) if not is_number(word)]
    strange = [word for word in words if word not in tokenizer.stop_words and not is_common(word)]
    if 2 * len(strange) > len(words):
        import simplemma

        try:
            strange = [
                word for word in strange if not simplemma.is_known(word, LANGUAGES[language])
            ]
        except ValueError:  # it has no dictionary of this language
            return None
    if len(strange) < 2 or 2 * len(strange) <= len(words):
        return None
    return (
        f"This does not seem to be {language.title()}, which the model was trained for, so its "
        "verdict means little."
    )
