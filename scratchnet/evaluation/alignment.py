"""Put predictions in the ground truth's terms, or refuse if the two have nothing in common."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from scratchnet.data.labels import (
    LABELS,
    folding,
    identity,
    is_finer,
    is_not_supports,
    ordered,
    translation,
)
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import duplicate_key
from scratchnet.messages import ScratchnetError, some


def aligned(predictions: Sequence[Prediction], claims: Sequence[Claim]) -> list[Prediction]:
    """With the ids and the names of labels that the claims have."""
    predictions = _with_row_ids(predictions, claims)
    known = {label for p in predictions for label in (p.label, *p.probabilities) if label}
    is_whole_set = any(prediction.probabilities for prediction in predictions)
    names = shared_names(known, claims, is_whole_set=is_whole_set)
    if not names:
        return list(predictions)
    return [
        replace(
            p,
            label=names.get(p.label, p.label) if p.label else None,
            probabilities=_renamed(p.probabilities, names),
        )
        for p in predictions
    ]


def _renamed(probabilities: Mapping[str, float], names: Mapping[str, str]) -> dict[str, float]:
    """Labels that get one name add up."""
    renamed: dict[str, float] = {}
    for label, chance in probabilities.items():
        name = names.get(label, label)
        renamed[name] = renamed.get(name, 0.0) + chance
    return renamed


def shared_names(
    known: Collection[str], claims: Sequence[Claim], *, is_whole_set: bool = True
) -> dict[str, str]:
    """What the claims call a system's labels, if they call them otherwise.

    Args:
        is_whole_set: Whether these are all the labels that it can give. A file's answers are not,
            and a few of them may simply all be wrong.
    """
    gold = ordered(claim.label for claim in claims if claim.label)
    if not (known and gold):
        return {}
    _refuse_coarser(known, gold)
    names = translation(known, gold) or folding(known, gold)
    ours = {identity(names.get(label, label)) for label in known}
    theirs = set(map(identity, gold))
    may_be_wrong = not is_whole_set and (ours | theirs <= set(LABELS) or len(ours | theirs) == 2)
    if ours.isdisjoint(theirs) and not may_be_wrong:
        example = ",".join(f"{label}=LABEL" for label in gold[:4])
        raise ScratchnetError(
            f"The gold labels ({some(gold)}) and the predicted ones ({some(ordered(known))}) have "
            f"none in common. Say which is which with --data.labels {example}, or in Python with "
            "labels= where the claims are read."
        )
    return names


def _refuse_coarser(known: Collection[str], gold: Sequence[str]) -> None:
    """A two-way system can't be right on three-way labels, until those are folded into its own."""
    coarse, finer = ordered(filter(is_not_supports, known)), list(filter(is_finer, gold))
    if coarse and finer and not any(map(is_not_supports, gold)) and not any(map(is_finer, known)):
        renames = ",".join(f"{label}={coarse[0]}" for label in finer)
        raise ScratchnetError(
            f"The predictions say {coarse[0]} where the gold labels say {' or '.join(finer)}. "
            f"To score them on two labels, give --data.labels {renames}."
        )


def _with_row_ids(
    predictions: Sequence[Prediction], claims: Sequence[Claim]
) -> Sequence[Prediction]:
    """AVeriTeC's claims have no ids, and its predictions number them from 0. Texts confirm it."""
    texts = {claim.id: claim.text for claim in claims}
    if any(p.id in texts or not p.id.isdecimal() for p in predictions):
        return predictions
    renumbered = [replace(p, id=f"claim-{int(p.id[:18]) + 1}") for p in predictions]
    fits = (
        duplicate_key(p.text) == duplicate_key(texts[p.id]) for p in renumbered if p.id in texts
    )
    return renumbered if all(fits) else predictions
