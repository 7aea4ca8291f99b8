"""BM25's search as one compiled loop, where Numba is installed. It ranks exactly as NumPy does.

NumPy adds each term's scores into an array as long as the corpus, and mostly waits for memory.
This takes the corpus a window at a time, so that the sums stay in the processor's cache.
"""

import heapq

import numba
import numpy as np
from jaxtyping import Float, Int

WINDOW = 2**14  # passages


def best_rows(
    rows: Int[np.ndarray, " postings"],
    counts: Int[np.ndarray, " postings"],
    damping: Float[np.ndarray, " passages"],
    spans: Int[np.ndarray, "terms 2"],
    weights: Float[np.ndarray, " terms"],
    repeats: Float[np.ndarray, " terms"],
    k: int,
    shared_first: bool,
    window: int,
) -> tuple[Int[np.ndarray, " best"], Float[np.ndarray, " best"], Int[np.ndarray, " best"]]:
    """The best `k` passages in order: their rows, their scores, and how many terms each holds.
    If fewer match, the last hold none.

    Args:
        spans: Where each term's postings start and stop. Scores are summed in this order.
        shared_first: Rank by the number of terms held, and only then by the score.
    """
    totals, shared = np.zeros(window, damping.dtype), np.zeros(window, np.int64)
    touched, cursors = np.empty(window + 1, np.int64), spans[:, 0].copy()
    # A heap whose first entry is the worst. It starts full of entries that any passage beats.
    heap = [(-1, totals[0], 0, 0)] * k
    for start in range(0, len(damping), window):
        found = 0
        for term in range(len(spans)):
            at, stop, weight = cursors[term], spans[term, 1], weights[term]
            while at < stop and rows[at] < start + window:
                place, count = rows[at] - start, damping.dtype.type(counts[at])
                totals[place] += repeats[term] * (weight * count / (count + damping[rows[at]]))
                touched[found] = place  # it stays only if it is new: a branch would cost more
                found += shared[place] == 0
                shared[place] += 1
                at += 1
            cursors[term] = at
        for place in touched[:found]:
            rank = shared[place] if shared_first else 0
            entry = (rank, totals[place], -(start + place), shared[place])
            if entry > heap[0]:
                heapq.heapreplace(heap, entry)
            totals[place], shared[place] = 0, 0
    best, scores, held = np.empty(k, np.int64), np.empty(k, damping.dtype), np.empty(k, np.int64)
    for place in range(k - 1, -1, -1):
        _, scores[place], negated_row, held[place] = heapq.heappop(heap)
        best[place] = -negated_row
    return best, scores, held


try:
    compiled = numba.njit(best_rows, nogil=True, cache=True, error_model="numpy")
except RuntimeError:  # there is no folder that Numba may keep compiled code in
    compiled = numba.njit(best_rows, nogil=True, error_model="numpy")
