"""Checks on training claims that must pass before any long work starts."""

from collections import defaultdict
from collections.abc import Sequence

from scratchnet.data import labels
from scratchnet.data.claims import check_claims
from scratchnet.data.records import Claim
from scratchnet.data.splits import twin_key
from scratchnet.errors import ScratchnetError, some


def training_labels(claims: Sequence[Claim], where: str) -> tuple[str, ...]:
    """The labels to learn, each of which has at least two distinct claims."""
    check_claims(claims)
    if unlabelled := [claim.id for claim in claims if not claim.label]:
        raise ScratchnetError(
            f"{where}: training needs labels, and {some(unlabelled, 3)} have none."
        )
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    for claim in claims:
        examples[str(claim.label)].setdefault(twin_key(claim.text), claim.id)
    if len(examples) < 2:
        raise ScratchnetError(
            f"{where}: training needs two or more labels, "
            f"but found {some(list(examples)) or 'no claims'}."
        )
    for label, ids in examples.items():
        if len(ids) == 1:
            raise ScratchnetError(
                f"{where}: the label {label!r} has only one example ({some(list(ids.values()))}). "
                "Correct it if it is mistyped, add more examples, or remove that claim."
            )
    return labels.ordered(examples)
