"""How a claim's candidates match it, in numbers that need no labels.

A new feature is a new entry in `text_features`. A stored ranker names the ones that it learned
from and ignores the others, so never change what a name means.
"""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.linear import unit
from scratchnet.retrieval.bags import NO_TERM, Bags, values_at
from scratchnet.retrieval.bm25 import Scores
from scratchnet.text.english import PRONOUNS

Features = dict[str, Float[np.ndarray, " passages"]]
_OPENING = 6  # keywords
_PRONOUN = re.compile(rf"\W*({'|'.join(sorted(PRONOUNS))})\b", re.IGNORECASE)


def matches(claim: Bags, passages: Bags) -> Bool[np.ndarray, "passages claim_terms"]:
    wanted = values_at(claim.terms, np.arange(len(claim.terms)), passages.terms, -1).astype(int)
    by_entry = wanted[passages.weights.indices]
    entries = np.flatnonzero(by_entry >= 0)
    held = np.zeros((len(passages.vectors), len(claim.terms)), bool)
    held[passages.weights.indptr.searchsorted(entries, "right") - 1, by_entry[entries]] = True
    return held


def text_features(claim: Bags, passages: Bags, bm25: Scores) -> Features:
    """`claim` holds one text, and `bm25` the passages' scores for it."""
    held, share = matches(claim, passages), claim.idf / claim.idf.sum()
    order = np.argsort(-bm25, kind="stable")
    keywords, words = passages.keyword_counts, passages.word_counts
    closest = _closest_terms(claim, passages)
    features = {
        "bm25": bm25,
        "bm25_of_best": bm25 / (np.abs(bm25).max() or 1),
        "bm25_of_possible": bm25 / claim.idf.sum(),
        # Tied passages share a rank, so that their place in the corpus is no cue.
        "bm25_rank": np.log1p(np.searchsorted(-bm25[order], -bm25)),
        "shared_keywords": held.sum(axis=1),
        "coverage": held @ share,
        "soft_coverage": closest @ share,
        "near_coverage": closest**3 @ share,
        "shared_bigrams": _shared_bigrams(claim, passages),
        "keyword_cosine": passages.dot(claim.terms, claim.weights.data),
        "vector_cosine": passages.vectors @ claim.vectors[0],
        "length": np.log1p(keywords),
        "keyword_share": keywords / words.clip(min=1),
        "claim_length": np.full(len(bm25), np.log(len(claim.terms))),
    }
    for count in (10, 50):  # pseudo-relevance feedback: evidence resembles the best matches
        best = order[:count]
        centre = unit(passages.total(best))
        features[f"keywords_like_best_{count}"] = passages.weights @ centre
        features[f"vector_like_best_{count}"] = passages.vectors @ unit(
            passages.vectors[best].sum(axis=0)
        )
    return features


def opening_features(claim: Bags, passages: Bags, texts: Sequence[str]) -> Features:
    """Whether a passage is about the claim's subject. Both tend to open with theirs, unless the
    passage says "he" or "it"; then only the rest of the claim can match."""
    held, share = matches(claim, passages), claim.idf / claim.idf.sum()
    [asked], opening = claim.opening(_OPENING), passages.opening(_OPENING)
    is_subject = np.isin(claim.terms, asked[:2])
    rest = share * ~is_subject
    agrees = (opening == asked) & (asked != NO_TERM)
    agrees_so_far = np.logical_and.accumulate(agrees, axis=1)
    features = {
        "subject_coverage": held[:, is_subject].mean(axis=1),
        "has_subject": held[:, is_subject].all(axis=1),
        "rest_coverage": held @ rest / (rest.sum() or 1),
        "same_opening": np.log1p(agrees_so_far.sum(axis=1)),
        "opens_with_pronoun": _opens_with_pronoun(passages, texts),
    }
    for name in ("has_subject", "opens_with_pronoun"):
        features[f"rest_coverage_if_{name}"] = features[name] * features["rest_coverage"]
    for count in (1, 3, _OPENING):
        is_match = opening[:, :count, None] == claim.terms
        features[f"coverage_by_first_{count}"] = is_match.any(axis=1) @ share
        features[f"matches_in_first_{count}"] = is_match.any(axis=2).mean(axis=1)
    return features


def _opens_with_pronoun(passages: Bags, texts: Sequence[str]) -> Bool[np.ndarray, " passages"]:
    """After its title, if it has one. A title is the first of several lines."""
    opens = passages.starts_with_pronoun.copy()
    for number, text in enumerate(texts):
        if body := text.partition("\n")[2]:
            opens[number] = bool(_PRONOUN.match(body))
    return opens


def _closest_terms(claim: Bags, passages: Bags) -> Float[np.ndarray, "passages claim_terms"]:
    """For each of the claim's terms, the highest cosine to any term of the passage."""
    same = claim.terms[:, None] == passages.terms
    cosines = np.maximum(claim.term_vectors @ passages.term_vectors.T, same)
    by_entry = cosines.take(passages.weights.indices, axis=1)
    starts, closest = passages.weights.indptr, np.zeros((len(passages.vectors), len(claim.terms)))
    filled = np.diff(starts) > 0
    closest[filled] = np.maximum.reduceat(by_entry, starts[:-1][filled], axis=1).T
    return closest


def _shared_bigrams(claim: Bags, passages: Bags) -> Float[np.ndarray, " passages"]:
    """The share of the claim's distinct bigrams that each passage has."""
    wanted, (bigrams, owners) = np.unique(claim.bigrams.ids), passages.bigrams
    is_wanted = np.isin(bigrams, wanted)
    held = np.zeros((len(passages.vectors), len(wanted)), bool)
    held[owners[is_wanted], wanted.searchsorted(bigrams[is_wanted])] = True
    return held.sum(axis=1) / max(len(wanted), 1)
