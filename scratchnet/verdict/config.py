"""Settings for what a classifier reads, and how passages' verdicts are combined."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class VerdictConfig(Settings):
    evidence: Literal["auto", "retrieved", "gold", "mixed"] = setting(
        "auto",
        "Passages to train on. `mixed` is gold, filled up with retrieved ones to the same count; "
        "`auto` is `retrieved`, or `gold` for a table whose rows bring their own evidence.",
    )
    passages: Literal["separate", "joined"] = setting(
        "separate", "Read each passage with the claim, or all in one input."
    )
    combine: Literal["probabilities", "vote"] = setting(
        "probabilities", "Average separate passages' probabilities, or count their votes."
    )
    pair: bool = setting(True, "Mark which tokens are the claim's and which the passage's.")
    flags: Literal["none", "stems", "bigrams", "both"] = setting(
        "both", "Mark the stems and bigrams that claim and passage share."
    )
    words: Literal["content", "alphabetic", "all"] = setting(
        "content",
        "`content` drops fillers but keeps negations and numbers; `alphabetic` drops those too.",
    )
    max_length: int = setting(96, "Most tokens in one input.", 8, 8192)
    long_passages: Literal["sentences", "cut"] = setting(
        "sentences", "Keep the best-matching sentences of what is too long, or its start."
    )
    min_count: int = setting(2, "Texts that a stem must occur in to enter the vocabulary.", 1)
    vocabulary_size: int = setting(20_000, "Most stems in the vocabulary.", 5)
    linear_c: float = setting(1.0, "`linear`: inverse strength of the L2 penalty.", 1e-6, 1e6)
    linear_passages: float = setting(
        0.5, "`linear`: weight of the passages; 0 ignores them.", 0, 100
    )
