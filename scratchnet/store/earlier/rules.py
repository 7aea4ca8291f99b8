"""The settings that the former key `verdict.version` stood for."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rules:
    """An upgraded run has these in its manifest.

    Args:
        referee_words: The words that the referee reads. A denial shows in the small ones.
        referee_length: The most tokens in its input.
        learns_unrelated: Whether a lone network learns that a passage can be unrelated.
        least_met: The share of a claim's keywords that a retrieved passage needs to settle it.
        least_sureness: Below this, the referee's side on a given passage is only a guess.
        adds_own_share: Whether an overriding answer also keeps what the ensemble gave it.
    """

    referee_words: Literal["all", "linked"] = "all"
    referee_length: Literal[56, 64] = 64
    learns_unrelated: bool = True
    least_met: float = 0.75
    least_sureness: float = 0.5
    adds_own_share: bool = False
