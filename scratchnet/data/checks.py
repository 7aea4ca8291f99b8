"""What claims must be like before a checker learns from them or judges them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from scratchnet.data.files.reading import is_unicode
from scratchnet.data.labels import STANCES, ordered
from scratchnet.data.records import Claim
from scratchnet.data.splits import duplicate_key
from scratchnet.messages import ScratchnetError, some, warn


def check_claims(claims: Sequence[Claim]) -> None:
    """The reader's guarantees, for claims that a program made."""
    if empty := [claim.id for claim in claims if not claim.text.strip()]:
        raise ScratchnetError(f"The claim {some(empty)} is empty. Fill it in or remove it.")
    if twice := [id for id, count in Counter(c.id for c in claims).items() if count > 1]:
        raise ScratchnetError(f"The claim id {some(twice)} is used twice. Make the ids unique.")
    if broken := [claim.id for claim in claims if not is_unicode(claim.text)]:
        raise ScratchnetError(f"The claim {some(broken)} is not valid Unicode. Decode it again.")
    if odd := [claim.id for claim in claims if not 0 < claim.weight < math.inf]:
        raise ScratchnetError(f"The claim {some(odd)} needs a finite weight above 0.")
    if uneven := [c.id for c in claims if c.stances and len(c.stances) != len(c.passages)]:
        raise ScratchnetError(f"The claim {some(uneven)} needs one stance for each passage.")


def check_given(claims: Sequence[Claim]) -> None:
    """Gold ids are the answer, and never stand in for given passages."""
    if only_ids := [claim.id for claim in claims if claim.evidence and not claim.passages]:
        raise ScratchnetError(
            f"The evidence of {some(only_ids, 3)} is gold ids, not texts, so it can't be judged as "
            "given. Leave out --evidence given to retrieve, or put the passages' texts in the file."
        )
    if claims and not any(claim.passages for claim in claims):
        raise ScratchnetError(
            "No claim comes with evidence. Name it with --data.evidence-column, or leave out "
            "--evidence given to retrieve."
        )


def training_labels(claims: Sequence[Claim], where: str) -> tuple[str, ...]:
    """The labels to learn, of which there must be two."""
    check_claims(claims)
    if unlabelled := [claim.id for claim in claims if not claim.label]:
        raise ScratchnetError(
            f"{where}: training needs labels, and {some(unlabelled, 3)} have none."
        )
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    for claim in claims:
        examples[str(claim.label)].setdefault(duplicate_key(claim.text), claim.id)
    if len(examples) < 2:
        raise ScratchnetError(
            f"{where}: training needs two or more labels, "
            f"but found {some(list(examples)) or 'no claims'}."
        )
    for label, ids in examples.items():
        if len(ids) == 1:
            warn(
                f"{where}: the label {label!r} has only one example ({some(list(ids.values()))}), "
                "so it will hardly be learned. Correct it if it is mistyped, or add more examples."
            )
    return ordered(examples)


def lack_labels(claims: Sequence[Claim], where: str) -> bool:
    """Whether there are no claims, or all have the same one of the labels that contrasts teach."""
    labels = {claim.label for claim in claims}
    if len(labels) > 1 or not labels <= set(STANCES):
        return False
    if claims:
        warn(f"{where}: every claim has the label {claims[0].label}, so they only test the model.")
    return True
