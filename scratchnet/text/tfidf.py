"""TF-IDF features that are stored as a list of terms and one array."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from scratchnet.text.memo import remembering

# Parts that share no term, each with the length that its features are scaled to.
Document = Sequence[tuple[Sequence[str], float]]


class Tfidf:
    def __init__(self, terms: Sequence[str], idf: Float[np.ndarray, " terms"]) -> None:
        self.columns, self.idf = {term: column for column, term in enumerate(terms)}, idf

    @classmethod
    def fit(cls, documents: Iterable[Document], min_count: int = 1) -> "Tfidf":
        df: Counter[str] = Counter()
        count = 0
        for document in documents:
            df.update(term for part, _ in document for term in set(part))
            count += 1
        terms = sorted(term for term in df if df[term] >= min_count)
        return cls(terms, 1 + np.log((1 + count) / (1 + np.array([df[t] for t in terms]))))

    def __call__(self, documents: Iterable[Document]) -> Any:
        """Sparse, documents by terms: (1 + ln tf) * idf."""
        from scipy import sparse

        columns, values, starts = [np.empty(0, int)], [np.empty(0)], [0]
        for document in documents:
            starts.append(starts[-1])
            for part, scale in document:
                counts = Counter(map(self.columns.get, part))
                del counts[None]  # the unknown terms
                columns.append(np.array(list(counts), int))
                weights = (1 + np.log(list(counts.values()))) * self.idf[columns[-1]]
                values.append(weights * scale / (np.linalg.norm(weights) or 1))
                starts[-1] += len(counts)
        shape = (len(starts) - 1, len(self.columns))
        return sparse.csr_matrix((np.concatenate(values), np.concatenate(columns), starts), shape)


def character_ngrams(words: Sequence[str], sizes: range) -> list[str]:
    """Within words, whose ends count as a space."""
    return list(itertools.chain.from_iterable(_ngrams_of(word, sizes) for word in words))


def _all_ngrams(word: str, sizes: range) -> list[str]:
    spaced = f" {word} "
    return [spaced[i : i + n] for n in sizes for i in range(len(spaced) - n + 1)]


_ngrams_of = remembering(_all_ngrams, 2**13)
