"""What a run records of its verdicts on training claims that it did not learn from."""

import msgspec

from scratchnet.data.files.manifests import Count
from scratchnet.verdict.coverage import Cut


class HeldOut(msgspec.Struct, frozen=True, omit_defaults=True):
    """The scores on held-out claims. Without claims there are none."""

    claims: Count
    evidence: str
    loss: float | None = None
    accuracy: float | None = None
    macro_f1: float | None = None

    def __post_init__(self) -> None:
        if self.claims and (self.accuracy is None or self.macro_f1 is None):
            raise ValueError("the held-out scores are missing")


class Reserved(msgspec.Struct, frozen=True):
    """What abstaining needs of the reserved claims."""

    claims: Count
    evidence: str
    cuts: list[Cut]
