"""The keys of the verdict's ensemble, and of the referee."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.config.networks import LayoutConfig
from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError


@dataclass(frozen=True, kw_only=True)
class VerdictConfig(LayoutConfig):
    evidence: Literal["auto", "retrieved", "gold", "mixed"] = config_key(
        "auto",
        "The passages that the verdict is trained on. `mixed` is gold ones, filled up with "
        "retrieved ones. `auto` is `retrieved`, or `gold` for a table whose rows bring their "
        "evidence.",
    )
    combine: Literal["learned", "probabilities", "vote"] = config_key(
        "learned",
        "How the passages' stances make a verdict: by a learned regression, by their mean, or by "
        "a vote.",
    )
    folds: int = config_key(
        5,
        "A learned combination trains this many networks, each without one fold of the claims.",
        2,
        100,
    )
    repeats: int = config_key(
        1,
        "A learned combination trains this many networks for each fold, from different seeds.",
        1,
        100,
    )
    ngrams: bool = config_key(
        True, "A learned combination also weighs the n-grams of claim and passages."
    )
    features: bool = config_key(
        True, "A learned combination also weighs the passages' scores, shared words and negations."
    )
    stances: bool = config_key(
        True,
        "The networks of a learned combination learn from each passage's label, if the data has "
        "such labels.",
    )
    contrasts: int = config_key(
        0, "How many generated contrasts are mixed into the training of the verdict's networks.", 0
    )
    warm_start: Literal["none", "referee", "both"] = config_key(
        "none",
        "The networks start at random, or from the referee if they have its shape. With `both`, a "
        "learned combination weighs networks of each kind.",
    )
    rationales: bool = config_key(
        True,
        "The run learns which sentences settle a claim, if the data marks them as SciFact does.",
    )
    second_opinion: bool = config_key(
        False,
        "A second network reads each passage alone, and learns which are gold. A learned "
        "combination has no second opinion.",
    )
    third_opinion: bool = config_key(
        False,
        "Beside a second opinion, a third network reads all passages at once, the weak ones too.",
    )
    linear_c: float = config_key(
        1.0, "The inverse strength of the `linear` baseline's L2 penalty.", 1e-6, 1e6
    )
    linear_passages: float = config_key(
        0.5,
        "The weight of the passages' words in the `linear` baseline. With 0 it reads the claim "
        "alone.",
        0,
        100,
    )


@dataclass(frozen=True, kw_only=True)
class RefereeConfig(Section):
    contrasts: int = config_key(
        80_000,
        "How many generated contrasts teach the referee. With 0 there is none, and no verdict is "
        "called settled.",
        0,
    )
    width: int = config_key(
        64, "The size of a token's state in the referee. It must be a multiple of 16.", 16, 8192
    )
    layers: int = config_key(3, "How many layers the referee has.", 1, 128)
    learning_rate: float = config_key(3e-3, "The referee's step size.", 1e-12)
    masked_tokens: int = config_key(
        0,
        "The referee first predicts masked stems in up to this many tokens. It reads each once, "
        "and none if the corpora have under two million.",
        0,
    )
    threshold: float = config_key(
        0.95,
        "How sure the referee must be of a retrieved passage's side, for it to count.",
        0,
        1,
    )
    given_threshold: float = config_key(
        0.7,
        "How sure the referee must be of a given passage's side, for it to count.",
        0,
        1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 16:
            raise ScratchnetError(f"width ({self.width}) must be a multiple of 16.")
