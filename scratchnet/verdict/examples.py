"""What is learned from: a case, with all that the training data says about it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scratchnet.data.records import Claim, Evidence
from scratchnet.verdict.cases import Case

Labels = Int[np.ndarray, " examples"]


class Example(NamedTuple):
    label: int
    case: Case  # as it is judged when it is held out
    training_case: Case  # as it is learned, perhaps with gold passages mixed in
    stances: tuple[tuple[str, int], ...] = ()  # passages with labels, to learn in its place
    gold: tuple[str, ...] = ()  # the gold passages' texts
    is_seen: bool = False  # an ancestor learned it, so it can't score or calibrate
    weight: float = 1.0


def labels_of(examples: Sequence[Example]) -> Labels:
    return np.array([example.label for example in examples], np.int32)


def weights_of(examples: Sequence[Example]) -> Float[np.ndarray, " examples"]:
    return np.array([example.weight for example in examples], float)


def cases_of(examples: Sequence[Example]) -> list[Case]:
    return [example.case for example in examples]


def make_example(
    claim: Claim,
    labels: Sequence[str],
    evidence: tuple[Evidence, ...],
    gold: tuple[Evidence, ...],
    *,
    mix_in_gold: bool,
    with_stances: bool,
) -> Example:
    return Example(
        label=labels.index(str(claim.label)),
        case=Case(claim.text, evidence),
        training_case=Case(claim.text, _mixed(gold, evidence) if mix_in_gold else evidence),
        stances=_labelled_passages(claim, labels) if with_stances else (),
        gold=tuple(passage.text for passage in gold),
        weight=claim.weight,
    )


def _labelled_passages(claim: Claim, labels: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """The text and label of each passage that the data labels singly."""
    if not claim.stances:
        return ()
    sides = zip(claim.passages, claim.stances, strict=True)
    return tuple((passage.text, labels.index(side)) for passage, side in sides if side in labels)


def _mixed(gold: Sequence[Evidence], retrieved: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Gold first, but as many as were retrieved and without scores, so that the number of gold
    passages can't give the label away."""
    passages = {passage.id: Evidence(passage.id, passage.text) for passage in (*gold, *retrieved)}
    return tuple(passages.values())[: len(retrieved)]
