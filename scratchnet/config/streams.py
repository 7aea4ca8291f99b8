"""The sources of randomness in a training, each of which can have a seed of its own."""

from dataclasses import dataclass
from typing import NamedTuple

from scratchnet.config.section import Section, config_key

LAST_SEED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class RandomConfig(Section):
    init: int = config_key(
        0,
        "The seed of the first weights, masked stems and the ranker. With 0, `seed` is used.",
        0,
        LAST_SEED,
    )
    order: int = config_key(
        0, "The seed of the order of the batches. With 0, `seed` is used.", 0, LAST_SEED
    )
    dropout: int = config_key(
        0, "The seed of dropout and of aliases. With 0, `seed` is used.", 0, LAST_SEED
    )
    sample: int = config_key(
        0,
        "The seed of the training sample, its folds and held-out part, and generated contrasts. "
        "With 0, `data.split_seed` is used. It never changes dev.",
        0,
        LAST_SEED,
    )


class Streams(NamedTuple):
    """The seeds that one run trains with."""

    init: int
    order: int
    dropout: int
    sample: int = 0  # as in `random.sample`: runs that share it have the same training claims
