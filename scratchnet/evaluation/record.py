"""What is shown beside a run's verdicts, so that people know how far to trust them."""

from typing import Any

from scratchnet.checker import FactChecker
from scratchnet.data.dataset import SYNTHETIC


def track_record(
    checker: FactChecker, abstain: float | None, evidence: str = "retrieved"
) -> dict[str, Any]:
    run = checker.run
    held_out, is_synthetic = checker.held_out, run.manifest.data.source == SYNTHETIC
    record = "No claims were held out, so nobody knows how often this model is right."
    if held_out["claims"] and (held_out["evidence"] == "retrieved") != (evidence == "retrieved"):
        record = (
            f"This model was tested with {held_out['evidence']} evidence, so nobody knows how "
            f"often it is right with {evidence} evidence."
        )
    elif held_out["claims"]:
        record = (
            f"This model was right on {held_out['accuracy']:.0%} of its {held_out['claims']:,} "
            f"held-out {'synthetic ' if is_synthetic else ''}claims, "
            f"with {held_out['evidence']} evidence."
        )
    if not checker.can_settle:
        record += " It has no referee, so it can't tell whether a passage settles a claim."
    if abstain is not None:
        record += f" {checker.abstention(abstain, evidence).note}"
    language = checker.config.text.language.title()
    return {
        "held_out": held_out,
        "synthetic": is_synthetic,
        "record": record,
        "language_note": f"It reads {language}, and its verdict on another language means nothing.",
    }
