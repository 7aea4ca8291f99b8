"""Stem vectors from the corpus alone: an SVD of positive PMI (Levy, Goldberg and Dagan, 2015)."""

import hashlib
import json
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import numpy as np
import safetensors.numpy
from jaxtyping import Bool

from scratchnet import storage
from scratchnet.errors import ScratchnetError
from scratchnet.progress import log
from scratchnet.retrieval.bm25 import BM25
from scratchnet.retrieval.config import VectorsConfig
from scratchnet.retrieval.index import Index
from scratchnet.text.vectors import StemVectors, unit

Mask = Bool[np.ndarray, " passages"]
_MOST_PAIRS = 3e8  # a larger corpus is sampled evenly, which bounds time and memory
_BLOCK = 1000


def stem_vectors(bm25: BM25, config: VectorsConfig, claims: Sequence[str]) -> StemVectors:
    """From the whole corpus; and beside those, from the passages near the claims, where a word
    has the sense that it has in their field."""
    whole = cached_vectors(index := bm25.index, config.stems, config.size)
    if not config.nearby:
        return whole
    near = np.zeros(len(index), bool)
    for claim in claims:
        near[bm25.search(index.term_ids(claim), config.nearby).rows] = True
    matrices = whole.matrix, cached_vectors(index, config.stems, config.size, near).matrix
    return StemVectors(whole.stems, np.hstack(matrices) * np.float16(0.5**0.5))


def cached_vectors(index: Index, stems: int, size: int, among: Mask | None = None) -> StemVectors:
    """`learn_vectors`, unless the cache has them whole."""
    among = np.ones(len(index), bool) if among is None else among
    key = storage.value_hash(
        index.content_hash,
        index.analyzer.identity(),
        hashlib.sha256(among.tobytes()).hexdigest(),
        [stems, size, storage.FORMAT_VERSIONS["vectors"]],
        [metadata.version(name) for name in ("numpy", "scipy", "scikit-learn")],
    )
    folder = storage.cache_dir() / "vectors" / key[:32]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with storage.locked(folder):
        try:
            storage.read_manifest(folder, "vectors")
        except ScratchnetError:
            log.info("Learning stem vectors from the corpus")
            vectors = learn_vectors(index, stems, size, among)
            with storage.atomic(folder) as draft:
                draft.mkdir()
                (draft / "stems.json").write_bytes(storage.json_bytes(vectors.stems))
                arrays = storage.array_bytes({"matrix": vectors.matrix})
                (draft / "vectors.safetensors").write_bytes(arrays)
                storage.write_manifest(draft, "vectors", {})
        matrix = safetensors.numpy.load_file(folder / "vectors.safetensors")["matrix"]
        return StemVectors(json.loads((folder / "stems.json").read_bytes()), matrix)


def learn_vectors(index: Index, stems: int, size: int, among: Mask) -> StemVectors:
    """Unit vectors for the commonest stems. Stems that share passages with the same stems agree."""
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    df = np.diff(index.offsets)
    terms = np.argsort(-df, kind="stable")[: min(stems, np.count_nonzero(df > 1))]
    matrix = np.zeros((len(terms), size), np.float16)
    if len(terms) and (pmi := positive_pmi(cooccurrences(index, terms.tolist(), among))).nnz:
        with threadpool_limits(1):  # sums then have one order, whatever the core count
            left, values, _ = randomized_svd(pmi, min(size, len(terms)), n_iter=3, random_state=0)
        # A stem without company would be rounding noise, scaled up.
        matrix[:, : len(values)] = unit(left * values**0.5) * (np.diff(pmi.indptr) > 0)[:, None]
    return StemVectors([index.terms[term] for term in terms], matrix)


def cooccurrences(index: Index, terms: list[int], among: Mask) -> Any:
    """Sparse, terms by terms: the passages that hold both, where there are at least two."""
    from scipy import sparse

    step = int(np.square(index.lengths[among], dtype=float).sum() // _MOST_PAIRS) + 1
    rows = [held[among[held] & (held % step == 0)] for held, _ in map(index.postings, terms)]
    starts = np.cumsum([0, *map(len, rows)])
    holders = sparse.csr_matrix(
        (np.ones(starts[-1], np.float32), np.concatenate(rows), starts), (len(terms), len(index))
    )
    by_passage, blocks = holders.T.tocsr(), []
    for start in range(0, len(terms), _BLOCK):
        block = (holders[start : start + _BLOCK] @ by_passage).tocoo()
        block.data[(block.data < 2) | (block.row + start == block.col)] = 0
        block.eliminate_zeros()
        blocks.append(block.tocsr())
    return sparse.vstack(blocks, format="csr")


def positive_pmi(counts: Any) -> Any:
    """max(0, ln(P(b | a) / P(b))), with P(b) from counts ** 0.75 to temper rare stems."""
    totals = np.asarray(counts.sum(axis=1)).ravel()
    context = totals**0.75 / (np.sum(totals**0.75) or 1)
    expected = np.repeat(totals, np.diff(counts.indptr)) * context[counts.indices]
    pmi = counts.copy()
    pmi.data = np.log(counts.data / expected).clip(min=0)
    pmi.eliminate_zeros()
    return pmi
