"""Features for claims about something with a name, as in "Blue Velvet stars Dennis Hopper".

A passage that lacks the subject may still be about it, and one that lacks a number may refute it.
So each kind of keyword is matched apart. Only the claim's capitals are read, never a passage's.
"""

import re

import numpy as np
from jaxtyping import Bool, Int

from scratchnet.retrieval.bags import NO_TERM, Bags
from scratchnet.retrieval.features import Features, matches
from scratchnet.retrieval.index import Index

_JOINERS = {"of", "the", "and", "in", "a", "to", "de", "on", "for"}  # as in "Game of Thrones"
_WORD = re.compile(r"\w[^\s/-]*")  # whole, as in "2.7" and "O'Brien"
_OPENING = 8  # keywords


def name_features(text: str, claim: Bags, passages: Bags, index: Index) -> Features:
    """`claim` is the bag of `text`."""
    held, kinds = matches(claim, passages), _kinds(text, claim, index)
    features = {}
    for kind, is_of_kind in kinds.items():
        idf = claim.idf * is_of_kind
        features[f"{kind}_share_held"] = held @ idf / (idf.sum() or 1)
        features[f"{kind}_held"] = held @ idf
        features[f"{kind}_lacked"] = ~held @ idf

    subject, (terms, owners) = claim.terms[kinds["subject"]], passages.tokens
    size, count = max(len(subject), 1), len(held)
    opening = np.isin(passages.opening(_OPENING), subject)
    in_first_phrase, in_subject = _in_first_phrase(terms, owners), np.isin(terms, subject)
    # A keyword that most candidates have tells little, however rare it is in the corpus.
    idf_among_candidates = np.log((count + 1) / (held.sum(axis=0) + 1))
    total_idf = passages.weights.sign() @ passages.idf
    distinct_keywords = np.diff(passages.weights.indptr)
    return features | {
        "opens_with_subject": opening[:, 0],
        "subject_in_opening": opening[:, : len(subject) + 1].sum(axis=1) / size,
        "subject_in_first_phrase": np.bincount(owners, in_first_phrase & in_subject, count) / size,
        "others_in_first_phrase": np.log1p(
            np.bincount(owners, in_first_phrase & ~in_subject, count)
        ),
        "rarest_held": (held * claim.idf).max(axis=1),
        "rarest_lacked": (~held * claim.idf).max(axis=1),
        "lacked_keywords": (~held).sum(axis=1),
        "telling_keywords": held @ idf_among_candidates,
        "mean_idf": total_idf / distinct_keywords.clip(min=1),
    }


def subject_of(text: str) -> str:
    """The capitalised words and numbers that a claim opens with."""
    words = text.split()
    ends = (n for n, word in enumerate(words) if word[0].islower() and word not in _JOINERS)
    return " ".join(words[: next(ends, len(words))])


def _kinds(text: str, claim: Bags, index: Index) -> dict[str, Bool[np.ndarray, " claim_terms"]]:
    def among(words: list[str]) -> Bool[np.ndarray, " claim_terms"]:
        return np.isin(claim.terms, index.term_ids(" ".join(words)))

    words = _WORD.findall(text)
    subject = among([subject_of(text)])
    names = among([word for word in words if word[0].isupper()]) & ~subject
    numbers = among([word for word in words if word[0].isdigit()]) & ~subject
    words_left = ~(subject | names | numbers)
    return {"subject": subject, "names": names, "numbers": numbers, "words": words_left}


def _in_first_phrase(
    terms: Int[np.ndarray, " tokens"], owners: Int[np.ndarray, " tokens"]
) -> Bool[np.ndarray, " tokens"]:
    """A text's first keywords, up to the next stop word. "Wild is a film" is about another thing
    than "Wild Strawberries is a film"."""
    places = np.flatnonzero(terms != NO_TERM)
    first_of_text = owners[places].searchsorted(owners[places])
    keywords_before = np.arange(len(places)) - first_of_text
    in_phrase = np.zeros(len(terms), bool)
    in_phrase[places] = places - places[first_of_text] == keywords_before
    return in_phrase
