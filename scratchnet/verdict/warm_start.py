"""First weights from the referee or an earlier run, fitted to new stems and new labels."""

from collections.abc import Sequence

import numpy as np

from scratchnet.data.labels import identity
from scratchnet.learned import Learned
from scratchnet.networks import Architecture, Network
from scratchnet.nn.parameters import weights_of, with_weights
from scratchnet.nn.vocabulary import UNKNOWN, Vocabulary

_STEMS = "encoder.embedding.tokens.embedding"
_HEAD = ("head.kernel", "head.bias")


def warm_started(
    earlier: Learned, architecture: Architecture, classes: Sequence[str], seeds: Sequence[int]
) -> list[Network]:
    """A network for each seed. If there are more than were stored, those are used again in turn."""
    stored, networks = earlier.numbered("network"), []
    for number, seed in enumerate(seeds):
        old, fresh = stored[number % len(stored)].weights, architecture.new(seed)
        weights = {name: array.copy() for name, array in weights_of(fresh).items()}
        for name in weights.keys() - _HEAD:
            shared = tuple(map(slice, np.minimum(old[name].shape, weights[name].shape)))
            weights[name][shared] = old[name][shared]  # new stems come last
        for name in _HEAD:
            weights[name] = _for_classes(old[name], earlier.vocabulary["classes"], classes)
        if _STEMS in weights:
            _copy_hashed(weights[_STEMS], earlier.vocabulary["stems"], architecture.vocabulary)
        networks.append(with_weights(fresh, weights))
    return networks


def _for_classes(head: np.ndarray, old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    """A class that was known keeps its weights, and any other starts at zero."""
    known, fitted = list(map(identity, old)), np.zeros((*head.shape[:-1], len(new)), head.dtype)
    for column, name in enumerate(map(identity, new)):
        if name in known:
            fitted[..., column] = head[..., known.index(name)]
    return fitted


def _copy_hashed(table: np.ndarray, old_stems: Sequence[str], vocabulary: Vocabulary) -> None:
    """A new stem starts as the hashed vector that stood for it, so at first nothing changes."""
    first_new = len(old_stems)
    for row, old_row in enumerate(Vocabulary(old_stems).ids(vocabulary.stems[first_new:])):
        if old_row != UNKNOWN:
            table[first_new + row] = table[old_row]
