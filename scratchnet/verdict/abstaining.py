"""Answer only where the reserved claims show that the error stays under a stated risk."""

import math
from dataclasses import dataclass, replace
from typing import Self

from scratchnet.data.records import Prediction
from scratchnet.messages import ScratchnetError
from scratchnet.verdict.coverage import ALPHA, widest_cut
from scratchnet.verdict.holding_out import FEWEST_RESERVED
from scratchnet.verdict.scores import Reserved


@dataclass(frozen=True)
class Abstention:
    risk: float
    threshold: float | None  # there is none if no threshold keeps the risk
    note: str

    @classmethod
    def of(cls, reserved: Reserved | None, risk: float, evidence: str) -> Self:
        """From a run's reserved claims, for verdicts on this kind of evidence."""
        if not (isinstance(risk, int | float) and 0 < risk < 1):
            raise ScratchnetError(
                f"abstain takes a risk between 0 and 1, such as 0.05, not {risk}."
            )
        if not reserved:
            note = (
                "This run reserved no claims to bound its error on, so none is answered. Train it "
                f"again, with a --training.held-out that keeps back {2 * FEWEST_RESERVED} claims."
            )
            return cls(risk, None, note)
        if evidence != reserved.evidence:
            note = (
                f"This run's error was measured with {reserved.evidence} evidence, and says "
                f"nothing about {evidence} evidence, so no claim is answered."
            )
            return cls(risk, None, note)
        cuts, claims = reserved.cuts, f"its {reserved.claims:,} reserved claims"
        if cut := widest_cut(cuts, risk):
            least = math.floor(1e4 * cut.threshold) / 1e4
            note = (
                f"The model answers from a probability of {least} up, as for "
                f"{cut.answered / reserved.claims:.0%} of {claims}. Its error is then under "
                f"{risk:g}, with {1 - ALPHA:.0%} confidence, but only for claims like those, with "
                f"{evidence} evidence."
            )
            return cls(risk, cut.threshold, note)
        note = f"No threshold keeps the error under {risk:g} on {claims}, so none is answered."
        if (lowest := min((cut.error_bound for cut in cuts), default=1)) < 0.99:
            note += f" The lowest risk that they can show is {math.ceil(100 * lowest) / 100:g}."
        return cls(risk, None, note)

    def __call__(self, prediction: Prediction) -> Prediction:
        confidence = max(prediction.probabilities.values())
        if self.threshold is not None and confidence >= self.threshold:
            return prediction
        return replace(prediction, label=None)
