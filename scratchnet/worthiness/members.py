"""A member gives each row a vector of length 1, and so a linear kernel. These learn no labels."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from scratchnet.data.splits import Folds
from scratchnet.evaluation.metrics import Margins
from scratchnet.learned import Learned
from scratchnet.linear import unit
from scratchnet.messages import ScratchnetError
from scratchnet.text.tfidf import Document, Tfidf, character_ngrams
from scratchnet.text.tweets import KINDS, kinded_tokens, tweet_words, word_ngrams
from scratchnet.worthiness.items import Items


class Outputs(NamedTuple):
    vectors: Any  # sparse, a row for each item
    scores: Margins | None = None  # from the member's own classifier, if it has one


class Member(Protocol):
    def fit(self, items: Items, folds: Folds, checkpoints: Path | None = None) -> Outputs:
        """No row's view may depend on its own label."""

    def __call__(self, items: Items) -> Outputs: ...

    def learned(self) -> Learned: ...

    def restore(self, learned: Learned) -> None: ...


def patterns(text: str) -> list[str]:
    """Short words stay, and others give way to their kind: "we have -ed 0 -s" fits any topic."""
    tokens = [w if len(w) <= 4 and KINDS[k] != "0" else KINDS[k] for w, k in kinded_tokens(text)]
    return word_ngrams(["<start>", *tokens], 3)


NGRAMS: dict[str, Callable[[str], list[str]]] = {
    "words": lambda text: word_ngrams(tweet_words(text), 2),
    "characters": lambda text: character_ngrams(tweet_words(text), range(2, 6)),
    "patterns": patterns,
    "text": lambda text: word_ngrams(tweet_words(text), 3),  # of a further column
}


class Ngrams:
    def __init__(self, kind: str, column: str = "") -> None:
        self.terms, self.column = NGRAMS[kind], column

    def fit(self, items: Items, folds: Folds, checkpoints: Path | None = None) -> Outputs:
        self.tfidf = Tfidf.fit(self._documents(items), min_count=2)
        return self(items)

    def __call__(self, items: Items) -> Outputs:
        return Outputs(self.tfidf(self._documents(items)))

    def learned(self) -> Learned:
        return Learned({"idf": self.tfidf.idf}, {"terms": list(self.tfidf.columns)})

    def restore(self, learned: Learned) -> None:
        self.tfidf = Tfidf(learned.vocabulary["terms"], learned.weights["idf"])

    def _documents(self, items: Items) -> Iterator[Document]:
        texts = items.extra_texts[self.column] if self.column else items.texts
        return ([(self.terms(text), 1)] for text in texts)


class OwnFeatures:
    """One of the user's own arrays, centred. A further column holds the usual distance from the
    centre, or scaling to length 1 would leave only the sign of a lone probability."""

    def __init__(self, position: int) -> None:
        self.position = position

    def fit(self, items: Items, folds: Folds, checkpoints: Path | None = None) -> Outputs:
        rows = items.features[self.position]
        self.mean, self.radius = rows.mean(axis=0), np.sqrt(rows.var(axis=0).sum(keepdims=True))
        return self(items)

    def __call__(self, items: Items) -> Outputs:
        if (rows := items.features[self.position]).shape[1] != len(self.mean):
            raise ScratchnetError(
                f"File {self.position + 1} of --features has {rows.shape[1]} columns, but had "
                f"{len(self.mean)} in training. Give the same features, in the same order."
            )
        return Outputs(
            sparse.csr_matrix(unit(np.c_[rows - self.mean, self.radius.repeat(len(rows))]))
        )

    def learned(self) -> Learned:
        return Learned({"mean": self.mean, "radius": self.radius})

    def restore(self, learned: Learned) -> None:
        self.mean, self.radius = learned.weights["mean"], learned.weights["radius"]
