"""Texts as bags of keywords: the form in which the feature ranker compares them."""

import functools
import itertools
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from scratchnet.retrieval.bm25 import lucene_idf
from scratchnet.retrieval.index import Index
from scratchnet.text.stop_words import STOP_WORDS
from scratchnet.text.tokens import tokenize
from scratchnet.text.vectors import StemVectors, unit

Terms = Int[np.ndarray, " terms"]


class Words(NamedTuple):
    """One text. All of it comes from normalised tokens, so formatting can't show."""

    terms: Terms  # its distinct keywords, by their ids in the index
    bigrams: Int[np.ndarray, " bigrams"]  # hashes of neighbouring stems, stop words included
    keywords: int
    words: int


class Bags(NamedTuple):
    """Several texts, over only the terms that occur in them."""

    words: list[Words]
    terms: Terms
    idf: Float[np.ndarray, " terms"]
    term_vectors: Float[np.ndarray, "terms size"]
    weights: Any  # sparse, texts by terms: idf, with each row scaled to length 1
    vectors: Float[np.ndarray, "texts size"]  # the weighted sums of term vectors, likewise

    def dot(self, terms: Terms, values: Float[np.ndarray, " terms"]) -> Float[np.ndarray, " texts"]:
        """Each text's weights times a vector that is given over other terms."""
        return self.weights @ pick(terms, values, self.terms, 0)  # type: ignore[no-any-return]


def pick(
    terms: Terms, values: Float[np.ndarray, " terms"], wanted: Terms, default: float
) -> Float[np.ndarray, " wanted"]:
    """The value of each wanted term."""
    picked = np.full(len(wanted), default, np.float32)
    _, given, at = np.intersect1d(terms, wanted, assume_unique=True, return_indices=True)
    picked[at] = values[given]
    return picked


class Reader:
    """Makes bags. Claims share many candidates, so it keeps what it has read."""

    def __init__(self, index: Index, vectors: StemVectors) -> None:
        self.index, self.vectors = index, vectors
        self._idf = lucene_idf(np.diff(index.offsets), len(index)).astype(np.float32)
        self._matrix = np.pad(vectors.matrix, ((0, 1), (0, 0))).astype(np.float32)
        self._vector_rows = np.full(len(index.terms), -1)  # filled in as terms are met
        self._word = functools.lru_cache(2**18)(self._read_word)
        self._text = functools.lru_cache(2**19)(self._read_text)

    def passages(self, rows: Sequence[int] | Int[np.ndarray, " rows"]) -> Bags:
        return self.bags([self.index.texts[row] for row in rows])

    def bags(self, texts: Sequence[str]) -> Bags:
        words = list(map(self._text, texts))
        sizes = [len(text.terms) for text in words]
        held = np.concatenate([np.empty(0, np.int32), *(text.terms for text in words)])
        terms, columns = np.unique(held, return_inverse=True)
        owners, idf = np.repeat(np.arange(len(words)), sizes), self._idf[held]
        values = (idf / np.sqrt(np.bincount(owners, idf**2))[owners]).astype(np.float32)
        shape = (len(words), len(terms))
        weights = sparse.csr_matrix((values, columns, np.cumsum([0, *sizes])), shape)
        vectors = self._matrix[self._vector_rows[terms]]
        return Bags(words, terms, self._idf[terms], vectors, weights, unit(weights @ vectors))

    def _read_word(self, word: str) -> tuple[int, int | None]:
        """The hash of its stem, and its term if it is a keyword of the corpus."""
        stem = self.index.analyzer.stem(word)
        if (term := None if word in STOP_WORDS else self.index.terms.find(stem)) is not None:
            self._vector_rows[term] = self.vectors.rows.get(stem, -1)
        return zlib.crc32(stem.encode(errors="replace")), term

    def _read_text(self, text: str) -> Words:
        read = list(map(self._word, tokenize(text)))
        terms = [term for _, term in read if term is not None]
        bigrams = {a << 31 ^ b for (a, _), (b, _) in itertools.pairwise(read)}
        return Words(
            np.array(sorted(set(terms)), np.int32),
            np.array(sorted(bigrams), np.int64),
            len(terms),
            len(read),
        )
