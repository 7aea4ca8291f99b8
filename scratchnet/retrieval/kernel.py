"""BM25's search as one loop, for Numba to compile where it is installed.

It ranks exactly as NumPy does. NumPy adds each term's scores into an array as long as the corpus,
and mostly waits for memory. This takes the corpus a window at a time, so that the sums stay in the
processor's cache.
"""

import numpy as np
from jaxtyping import Float, Int

WINDOW = 2**15  # passages


def contenders(
    rows: Int[np.ndarray, " postings"],
    counts: Int[np.ndarray, " postings"],
    damping: Float[np.ndarray, " passages"],
    spans: Int[np.ndarray, "terms 2"],
    weights: Float[np.ndarray, " terms"],
    repeats: Float[np.ndarray, " terms"],
    k: int,
    bonus: float,
    window: int,
) -> tuple[Int[np.ndarray, " some"], Float[np.ndarray, " some"], Int[np.ndarray, " some"]]:
    """Some passages, among which are the best `k`: their rows, their scores, and how many terms
    each holds. Whenever too many are kept, their k-th best becomes the floor that all must reach.

    Args:
        spans: Where each term's postings start and stop. Scores are summed in this order.
        bonus: What each term that a passage holds counts, beside its score.
    """
    totals, shared = np.zeros(window, damping.dtype), np.zeros(window, np.int32)
    touched, cursors = np.empty(window + 1, np.uint32), spans[:, 0].copy()
    most = min(len(damping), (spans[:, 1] - spans[:, 0]).sum())
    kept, scores = np.empty(most, np.int64), np.empty(most, damping.dtype)
    held = np.empty(most, np.int64)
    size, too_many, floor = 0, 2 * k, -np.inf
    for start in range(0, len(damping), window):
        found, dampings = 0, damping[start : start + window]
        for term in range(len(spans)):
            first, weight, times = cursors[term], weights[term], repeats[term]
            ahead = rows[first : min(first + window, spans[term, 1])]
            cursors[term] += np.searchsorted(ahead, start + window)
            for at, count in enumerate(counts[first : cursors[term]]):
                # Unsigned, so that Numba need not look out for a negative index.
                place, tf = np.uint32(ahead[at] - start), damping.dtype.type(count)
                totals[place] += times * (weight * tf / (tf + dampings[place]))
                touched[np.uint32(found)] = place  # it stays if it is new: a branch costs more
                found += shared[place] == 0
                shared[place] += 1
        for place in touched[:found]:
            if totals[place] + bonus * shared[place] >= floor:
                kept[size], scores[size], held[size] = start + place, totals[place], shared[place]
                size += 1
            totals[place], shared[place] = 0, 0
        if size >= too_many:
            merits = scores[:size] + bonus * held[:size]
            floor = np.partition(merits, size - k)[size - k]
            staying = np.flatnonzero(merits >= floor)
            size, too_many = len(staying), 2 * len(staying)  # more than k stay if they tie
            kept[:size], scores[:size], held[:size] = kept[staying], scores[staying], held[staying]
    return kept[:size], scores[:size], held[:size]
