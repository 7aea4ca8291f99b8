"""What is shown beside a run's verdicts, so that people know how far to trust them."""

from typing import Any

from scratchnet.data.dataset import SYNTHETIC
from scratchnet.store.run import Run
from scratchnet.verdict.abstaining import Abstention


def track_record(run: Run, abstain: float | None) -> dict[str, Any]:
    held_out, is_synthetic = run.facts["held_out"], run.facts["data"]["source"] == SYNTHETIC
    record = "No claims were held out, so nobody knows how often this model is right."
    if held_out["claims"]:
        record = (
            f"This model was right on {held_out['accuracy']:.0%} of its {held_out['claims']:,} "
            f"held-out {'synthetic ' if is_synthetic else ''}claims, "
            f"with {held_out['evidence']} evidence."
        )
    if abstain is not None:
        record += f" {Abstention.of(run.facts, abstain).note}"
    return {"held_out": held_out, "synthetic": is_synthetic, "record": record}
