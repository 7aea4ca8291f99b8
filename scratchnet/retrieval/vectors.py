"""Stem vectors from the corpus alone: an SVD of positive PMI (Levy, Goldberg and Dagan, 2015)."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import safetensors.numpy
from jaxtyping import Bool, Float

from scratchnet.config.retrieval import VectorsConfig
from scratchnet.cores import in_threads, one_thread
from scratchnet.data.files.cache import Files, cached_files
from scratchnet.data.files.manifests import (
    array_bytes,
    json_bytes,
    value_hash,
)
from scratchnet.learned import Learned
from scratchnet.linear import unit
from scratchnet.progress import log
from scratchnet.provenance import code_hash, machine
from scratchnet.retrieval.bm25 import BM25
from scratchnet.retrieval.index import INDEX_CODE, Index

Among = Bool[np.ndarray, " passages"]
_MOST_PAIRS = 3e8  # a larger corpus is sampled evenly, which bounds time and memory
_BLOCK, _COLUMNS = 1000, 24  # the rows and the columns that a thread multiplies at a time
_SPARE, _POWER_STEPS = 10, 3  # more of either makes the SVD more exact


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

    def learned(self) -> Learned:
        return Learned({"matrix": self.matrix}, {"stems": self.stems})

    @classmethod
    def restore(cls, learned: Learned) -> "StemVectors":
        return cls(learned.vocabulary["stems"], learned.weights["matrix"])


def stem_vectors(bm25: BM25, config: VectorsConfig, claims: Sequence[str]) -> StemVectors:
    """From the whole corpus; and beside those, from the passages near the claims, where a word
    has the sense that it has in their field."""
    index = bm25.index
    whole = cached_vectors(index, config.stems, config.size)
    if not config.nearby:
        return whole
    near = np.zeros(len(index), bool)
    for claim in claims:
        near[bm25.search(index.term_ids(claim), config.nearby).rows] = True
    matrices = whole.matrix, cached_vectors(index, config.stems, config.size, near).matrix
    return StemVectors(whole.stems, np.hstack(matrices) * np.float16(0.5**0.5))


def cached_vectors(index: Index, stems: int, size: int, among: Among | None = None) -> StemVectors:
    """`learn_vectors`, unless the cache has them whole."""
    chosen = np.ones(len(index), bool) if among is None else among

    def make() -> Files:
        vectors = learn_vectors(index, stems, size, chosen)
        matrix = array_bytes({"matrix": vectors.matrix})
        return {"stems.json": json_bytes(vectors.stems), "vectors.safetensors": matrix}

    key = value_hash(
        [index.content_hash, asdict(index.tokenizer), index.tokenizer.identity()],
        [hashlib.sha256(chosen.tobytes()).hexdigest(), stems, size],
        [metadata.version(name) for name in ("numpy", "scipy")],
        [code_hash(*INDEX_CODE, "retrieval/vectors", "linear"), machine()],
    )
    files = cached_files("vectors", key, make)
    matrix = safetensors.numpy.load(files["vectors.safetensors"])["matrix"]
    return StemVectors(json.loads(files["stems.json"]), matrix)


def learn_vectors(index: Index, stems: int, size: int, among: Among) -> StemVectors:
    """Unit vectors for the commonest stems. Stems that share passages with the same stems agree."""
    log.info("Learning stem vectors from the corpus")
    df = np.diff(index.offsets)
    terms = np.argsort(-df, kind="stable")[: min(stems, np.count_nonzero(df > 1))]
    matrix = np.zeros((len(terms), size), np.float16)
    if len(terms) and (pmi := positive_pmi(cooccurrences(index, terms.tolist(), among))).nnz:
        with one_thread():
            left, values = randomized_svd(pmi, min(size, len(terms)))
        # A stem without company would be rounding noise, scaled up.
        matrix[:, : len(values)] = unit(left * values**0.5) * (np.diff(pmi.indptr) > 0)[:, None]
    return StemVectors([index.terms[term] for term in terms], matrix)


def randomized_svd(
    matrix: Any, size: int
) -> tuple[Float[np.ndarray, "rows size"], Float[np.ndarray, " size"]]:
    """A sparse matrix's first left singular vectors and values (Halko, Martinsson and Tropp, 2011).
    Unlike scikit-learn's, it multiplies on every core."""
    from scipy import linalg

    def product(sparse: Any, dense: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "m k"]:
        columns = [
            dense[:, start : start + _COLUMNS] for start in range(0, dense.shape[1], _COLUMNS)
        ]
        return np.hstack(in_threads(sparse.dot, columns))

    start = np.random.RandomState(0).normal(size=(matrix.shape[1], size + _SPARE))
    basis = start.astype(matrix.dtype)
    for side in (matrix, matrix.T) * _POWER_STEPS:
        basis, _ = linalg.lu(product(side, basis), permute_l=True)  # keeps the columns apart
    basis, _ = linalg.qr(product(matrix, basis), mode="economic")
    _, values, rotation = linalg.svd(product(matrix.T, basis), full_matrices=False)
    left = basis @ rotation[:size].T
    largest = left[np.abs(left).argmax(axis=0), np.arange(size)]
    return left * np.sign(largest), values[:size]  # a vector's sign is arbitrary, so fix it


def cooccurrences(index: Index, terms: list[int], among: Among) -> Any:
    """Sparse, terms by terms: the passages that hold both, where there are at least two."""
    from scipy import sparse

    step = int(np.square(index.lengths[among], dtype=float).sum() // _MOST_PAIRS) + 1
    rows = [held[among[held] & (held % step == 0)] for held, _ in map(index.postings, terms)]
    starts = np.cumsum([0, *map(len, rows)])
    holders = sparse.csr_matrix(
        (np.ones(starts[-1], np.float32), np.concatenate(rows), starts), (len(terms), len(index))
    )
    by_passage = holders.T.tocsr()

    def block_from(start: int) -> Any:
        block = (holders[start : start + _BLOCK] @ by_passage).tocoo()
        block.data[(block.data < 2) | (block.row + start == block.col)] = 0
        block.eliminate_zeros()
        return block.tocsr()

    return sparse.vstack(in_threads(block_from, range(0, len(terms), _BLOCK)), format="csr")


def positive_pmi(counts: Any) -> Any:
    """max(0, ln(P(b | a) / P(b))), with P(b) from counts ** 0.75 to temper rare stems."""
    totals = np.asarray(counts.sum(axis=1)).ravel()
    context = totals**0.75 / (np.sum(totals**0.75) or 1)
    expected = np.repeat(totals, np.diff(counts.indptr)) * context[counts.indices]
    pmi = counts.copy()
    pmi.data = np.log(counts.data / expected).clip(min=0)
    pmi.eliminate_zeros()
    return pmi


def with_stem_vectors(
    table: Float[np.ndarray, "stems width"], stems: Sequence[str], vectors: StemVectors
) -> Float[np.ndarray, "stems width"]:
    """The table, at the same scale, with the principal components of the stems' vectors in it."""
    table, found = table.copy(), vectors(stems)
    if (known := found.any(axis=1)).sum() > 1:
        with one_thread():
            left, values, _ = np.linalg.svd(
                found[known] - found[known].mean(0), full_matrices=False
            )
        components = (left * values)[:, : table.shape[1]]
        if components.std() > 1e-6:
            table[known, : components.shape[1]] = components * table.std() / components.std()
    return table
