"""Settings for what a classifier reads, and how passages' verdicts are combined."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.settings import setting
from scratchnet.text.layout import LayoutConfig


@dataclass(frozen=True, kw_only=True)
class VerdictConfig(LayoutConfig):
    evidence: Literal["auto", "retrieved", "gold", "mixed"] = setting(
        "auto",
        "Passages to train on. `mixed` is gold, filled up with retrieved ones to the same count; "
        "`auto` is `retrieved`, or `gold` for a table whose rows bring their own evidence.",
    )
    combine: Literal["learned", "probabilities", "vote"] = setting(
        "learned", "Learn how passages' stances make a verdict; or average them, or count votes."
    )
    folds: int = setting(5, "`learned`: networks, each trained without one fold of claims.", 2, 100)
    repeats: int = setting(1, "`learned`: networks for each fold, with different seeds.", 1, 100)
    ngrams: bool = setting(True, "`learned`: also weigh the n-grams of claim and passages.")
    features: bool = setting(
        True, "`learned`: also weigh the passages' scores, overlap and negations."
    )
    stances: bool = setting(True, "`learned`: use the passages' own labels, if the data has any.")
    linear_c: float = setting(1.0, "`linear`: inverse strength of the L2 penalty.", 1e-6, 1e6)
    linear_passages: float = setting(
        0.5, "`linear`: weight of the passages; 0 ignores them.", 0, 100
    )
