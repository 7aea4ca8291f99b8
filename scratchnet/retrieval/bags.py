"""Texts as bags of keywords: the form in which the feature ranker compares them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from scratchnet.linear import unit
from scratchnet.retrieval.bm25 import lucene_idf
from scratchnet.retrieval.index import Index, Rows, differs_from_last
from scratchnet.retrieval.vectors import StemVectors
from scratchnet.text.english import PRONOUNS
from scratchnet.text.memo import remembering
from scratchnet.text.stems import stem_hash
from scratchnet.text.store import Tokens, spans

Terms = Int[np.ndarray, " terms"]
NO_TERM, _NOT_LOOKED_UP = -1, -2


class Bags(NamedTuple):
    """Several texts, over only the terms that occur in them. All of it comes from normalised
    tokens, so formatting can't show."""

    terms: Terms  # by their numbers in the index, rising
    idf: Float[np.ndarray, " terms"]
    term_vectors: Float[np.ndarray, "terms size"]
    weights: Any  # sparse, texts by terms: idf, with each row scaled to length 1
    vectors: Float[np.ndarray, "texts size"]  # the weighted sums of term vectors, likewise
    keyword_counts: Int[np.ndarray, " texts"]
    word_counts: Int[np.ndarray, " texts"]
    bigrams: Tokens  # hashes of neighbouring stems, stop words included
    tokens: Tokens  # terms in order, with `NO_TERM` for stop words and unknown words
    starts_with_pronoun: Bool[np.ndarray, " texts"]

    def opening(self, count: int) -> Int[np.ndarray, "texts count"]:
        """Each text's first keywords, filled up with `NO_TERM`."""
        terms, owners = (array[self.tokens.ids != NO_TERM] for array in self.tokens)
        places = np.arange(len(owners)) - owners.searchsorted(owners)
        opening, is_early = np.full((len(self.vectors), count), NO_TERM), places < count
        opening[owners[is_early], places[is_early]] = terms[is_early]
        return opening

    def terms_of(self, text: int) -> Terms:
        starts = self.weights.indptr
        return self.terms[self.weights.indices[starts[text] : starts[text + 1]]]  # type: ignore[no-any-return]

    def total(self, texts: Int[np.ndarray, " some"]) -> Float[np.ndarray, " terms"]:
        """The sum of these texts' weights. Indexing the matrix would take several times as long."""
        places, _ = spans(self.weights.indptr, texts)
        sums = np.bincount(self.weights.indices[places], self.weights.data[places], len(self.terms))
        return sums.astype(np.float32)

    def dot(self, terms: Terms, values: Float[np.ndarray, " terms"]) -> Float[np.ndarray, " texts"]:
        """Each text's weights times a vector that is given over other terms."""
        return self.weights @ values_at(terms, values, self.terms, 0)  # type: ignore[no-any-return]


def values_at(
    terms: Terms, values: Float[np.ndarray, " terms"], wanted: Terms, default: float
) -> Float[np.ndarray, " wanted"]:
    """The value of each wanted term. `terms` are in rising order."""
    picked = np.full(len(wanted), default, np.float32)
    if len(terms):
        at = terms.searchsorted(wanted).clip(max=len(terms) - 1)
        is_given = terms[at] == wanted
        picked[is_given] = values[at[is_given]]
    return picked


def _term_and_hash(index: Index, word: str) -> tuple[int, int]:
    stem = index.tokenizer.stem(word)
    term = None if word in index.tokenizer.stop_words else index.term_of(stem)
    return NO_TERM if term is None else term, stem_hash(stem)


class BagMaker:
    """Makes bags of passages, from the corpus's token store, and of claims."""

    def __init__(self, index: Index, vectors: StemVectors) -> None:
        self.index, self._vectors = index, vectors
        self._idf = lucene_idf(np.diff(index.offsets), len(index)).astype(np.float32)
        self._matrix = np.pad(vectors.matrix, ((0, 1), (0, 0))).astype(np.float32)
        self._vector_rows = np.full(len(index.terms), _NOT_LOOKED_UP, np.int32)
        self._term_and_hash = remembering(functools.partial(_term_and_hash, index), 2**16)
        stop_hashes = [stem_hash(index.tokenizer.stem(word)) for word in index.tokens.stop_words]
        self._pronouns = np.array([stem_hash(index.tokenizer.stem(word)) for word in PRONOUNS])
        self._hashes = np.append(np.array(stop_hashes, np.uint32), index.terms.hashes())

    def __reduce__(self) -> tuple[Any, ...]:
        return BagMaker, (self.index, self._vectors)

    def passages(self, rows: Rows) -> Bags:
        ids, owners = self.index.tokens.take(rows)
        first_keyword = self.index.tokens.first_keyword
        terms = np.where(ids < first_keyword, NO_TERM, ids - first_keyword)
        return self._bags(Tokens(terms, owners), self._hashes[ids], len(rows))

    def claims(self, texts: Sequence[str]) -> Bags:
        by_text = list(map(self.index.tokenizer.words, texts))
        pairs = [self._term_and_hash(word) for words in by_text for word in words]
        terms, hashes = np.array(pairs, np.int64).reshape(-1, 2).T
        owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, by_text), int))
        return self._bags(Tokens(terms, owners), hashes, len(texts))

    def keywords(self, terms: Tokens, count: int) -> Bags:
        """Of texts that are known only by their sets of terms, and so have no real bigrams."""
        return self._bags(terms, np.zeros(len(terms.ids), np.int64), count)

    def _bags(self, tokens: Tokens, hashes: Int[np.ndarray, " tokens"], count: int) -> Bags:
        is_keyword = tokens.ids != NO_TERM
        owners = tokens.owners[is_keyword]
        # One sort puts the distinct pairs of term and text in the order of a matrix by columns.
        pairs = np.sort(tokens.ids[is_keyword].astype(np.int64) << 32 | owners)
        pairs = pairs[differs_from_last(pairs)]
        held, holders = pairs >> 32, (pairs & 0xFFFFFFFF).astype(np.int32)
        starts = np.flatnonzero(differs_from_last(held))
        terms, idf = held[starts], self._idf[held]
        values = (idf / np.sqrt(np.bincount(holders, idf**2))[holders]).astype(np.float32)
        columns = values, holders, np.append(starts, len(held)).astype(np.int32)
        weights = sparse.csc_array(columns, (count, len(terms))).tocsr()
        vectors = self._term_vectors(terms)
        in_one_text = tokens.owners[1:] == tokens.owners[:-1]
        bigrams = hashes[:-1].astype(np.int64) << 31 ^ hashes[1:]
        firsts = np.flatnonzero(differs_from_last(tokens.owners))
        starts_with_pronoun = np.zeros(count, bool)
        is_pronoun = (hashes[firsts] == self._pronouns[:, None]).any(axis=0)
        starts_with_pronoun[tokens.owners[firsts]] = is_pronoun
        return Bags(
            terms,
            self._idf[terms],
            vectors,
            weights,
            unit(weights @ vectors),
            keyword_counts=np.bincount(owners, minlength=count),
            word_counts=np.bincount(tokens.owners, minlength=count),
            bigrams=Tokens(bigrams[in_one_text], tokens.owners[1:][in_one_text]),
            tokens=tokens,
            starts_with_pronoun=starts_with_pronoun,
        )

    def _term_vectors(self, terms: Terms) -> Float[np.ndarray, "terms size"]:
        zeros = len(self._matrix) - 1  # the row for a stem that has no vector
        for term in terms[self._vector_rows[terms] == _NOT_LOOKED_UP].tolist():
            self._vector_rows[term] = self._vectors.rows.get(self.index.terms[term], zeros)
        return self._matrix.take(self._vector_rows[terms], axis=0)
