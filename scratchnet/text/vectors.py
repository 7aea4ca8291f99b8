"""A vector for each stem, and what else a corpus offers without labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float


def unit(vectors: Float[np.ndarray, "*rows size"]) -> Float[np.ndarray, "*rows size"]:
    """Scaled to length 1. A zero vector stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


class StemVectors:
    def __init__(self, stems: Sequence[str], matrix: Float[np.ndarray, "stems size"]) -> None:
        self.stems, self.matrix = list(stems), matrix
        self.rows = {stem: row for row, stem in enumerate(stems)}

    def __call__(self, stems: Sequence[str]) -> Float[np.ndarray, "stems size"]:
        """Zero for a stem that has no vector."""
        rows = np.array([self.rows.get(stem, -1) for stem in stems], int)
        vectors = np.zeros((len(rows), self.matrix.shape[1]), np.float32)
        vectors[rows >= 0] = self.matrix[rows[rows >= 0]]
        return vectors


class Unlabelled(NamedTuple):
    """What a model may learn from without labels. Each costs time, so it is made on request."""

    vectors: Callable[[], StemVectors]
    nearby: Callable[[], list[list[str]]]  # for each training claim, the passages that match it
