"""Which training claims a verdict does not learn from, and what each part of them is for.

    reserved    Nothing learns from these. They score the finished model, and bound its error.
    the folds   These choose the epoch, and fit a regression and the temperature.

A claim that an ancestor learned from is in neither, because the first weights know its label.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from scratchnet.config.presets import Config
from scratchnet.data.records import Claim
from scratchnet.data.splits import Folds, Split, among, deal, halves, hold_out, partition
from scratchnet.messages import ScratchnetError

FEWEST_RESERVED = 100  # fewer claims bound so little that they are better spent on learning


def reserve(claims: Sequence[Claim], is_seen: Bool[np.ndarray, " claims"], config: Config) -> Split:
    """The claims to learn from, and the reserved ones: half of `training.held_out`."""
    share = config.training.held_out / 2
    is_one_network = config.model.is_network and not (
        config.is_stacked or config.verdict.second_opinion
    )
    costs_nothing = is_one_network and config.ranker.kind == "none"  # it holds them out anyway
    if not costs_nothing and share * len(claims) < FEWEST_RESERVED:
        return list(claims), []
    new, _ = partition(claims, is_seen)
    [reserved] = among(hold_out(new, _of_new(share, is_seen), config.sampling), ~is_seen)
    return partition(claims, reserved)


def folds_of(
    claims: Sequence[Claim], is_seen: Bool[np.ndarray, " claims"], reserved: int, config: Config
) -> Folds:
    """Stacking holds out every claim once. A lone model holds out what is left of its share: as
    one fold if reserved claims will score it, and else as two, so that the first can."""
    if config.is_stacked:
        return deal(claims, config.verdict.folds, config.sampling)
    wanted = max(config.training.held_out * (len(claims) + reserved) - reserved, 0)
    share, (new, _) = _of_new(wanted / len(claims), is_seen), partition(claims, is_seen)
    has_regression = config.model.is_network and config.verdict.second_opinion
    cut = hold_out if reserved and not has_regression else halves
    folds = among(cut(new, share, config.sampling), ~is_seen)
    if has_regression and not folds.any(axis=1).all():
        raise ScratchnetError(
            "A second opinion is weighed on held-out claims, and there are too few. "
            "Raise training.held_out, or set verdict.second_opinion to false."
        )
    return folds


def _of_new(share: float, is_seen: Bool[np.ndarray, " claims"]) -> float:
    """A share of all claims as one of the new claims, most of which must still be learned."""
    return min(share * len(is_seen) / max((~is_seen).sum(), 1), max(share, 0.25))
