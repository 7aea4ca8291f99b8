"""SciFact (Wadden et al., 2020): a label and rationale sentences for each abstract.

Its folder is laid out like the course's.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from scratchnet.data.evidence import Gold, known_stance
from scratchnet.data.formats import json_id
from scratchnet.data.labels import LABELS, REFUTES, SUPPORTS, identity, overall
from scratchnet.data.records import Claim, Evidence, Prediction, Rationale
from scratchnet.files.records import Source
from scratchnet.messages import ScratchnetError

_SPELLINGS = {SUPPORTS: "SUPPORT", REFUTES: "CONTRADICT"}
_MOST = 3  # sentences that may rationalise an abstract


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Labelled rationales by abstract. They imply the claim's label."""
    if not (isinstance(value, dict) and all(isinstance(own, list) for own in value.values())):
        return None
    rationales = [
        Rationale(
            (id,), _numbers(one.get("sentences", [])), known_stance(one["label"], path, place)
        )
        for id, own in value.items()
        for one in own
    ]
    marked = tuple(rationale for rationale in rationales if rationale.sentences)
    return Gold(tuple(value), label=overall(own.label for own in rationales), rationales=marked)


def _numbers(sentences: Any) -> tuple[int, ...]:
    if not all(type(number) is int and number >= 0 for number in sentences):
        raise TypeError("sentences are given by their numbers")
    return tuple(sentences)


def predicted_evidence(value: Any) -> tuple[Evidence, ...] | None:
    if not isinstance(value, dict):
        return None
    if any(identity(own["label"]) not in LABELS for own in value.values()):
        return None
    return tuple(
        Evidence(id, stance=identity(own["label"]), sentences=_numbers(own["sentences"]))
        for id, own in value.items()
    )


def prediction_record(prediction: Prediction) -> dict[str, Any]:
    evidence = {}
    for passage in prediction.evidence:
        if passage.stance in _SPELLINGS and not passage.sentences:
            raise ScratchnetError("This run marks no rationales. Train it on SciFact's own files.")
        if passage.stance in _SPELLINGS:
            evidence[passage.id] = {
                "label": _SPELLINGS[passage.stance],
                "sentences": passage.sentences,
            }
    return {"id": json_id(prediction.id), "evidence": evidence}


def official_scores(
    predictions: Sequence[Prediction], claims: Sequence[Claim]
) -> dict[str, float] | None:
    """Precision, recall and F1 of abstracts and of sentences, pooled over all claims."""
    has_rationales = any(own.sentences for claim in claims for own in claim.rationales)
    if not has_rationales or not any(p.stance for own in predictions for p in own.evidence):
        return None
    counts: Counter[str] = Counter()
    for prediction, claim in zip(predictions, claims, strict=True):
        counts["gold abstract"] += len(claim.evidence)
        counts["gold sentence"] += sum(len(own.sentences) for own in claim.rationales)
        for passage in prediction.evidence:
            if passage.stance in _SPELLINGS:
                counts += _counts_of(
                    passage, [r for r in claim.rationales if passage.id in r.passages]
                )
    scores = {}
    for name in (
        "abstract_label_only",
        "abstract_rationalized",
        "sentence_selection",
        "sentence_label",
    ):
        right, what = counts[name], name.partition("_")[0]
        predicted, gold = counts[what], counts[f"gold {what}"]
        scores[f"{name}_precision"] = right / max(predicted, 1)
        scores[f"{name}_recall"] = right / gold
        scores[f"{name}_f1"] = 2 * right / (predicted + gold)
    return scores


def _counts_of(passage: Evidence, gold: Sequence[Rationale]) -> Counter[str]:
    """A sentence counts only if the whole of its gold set is predicted."""
    is_right = any(rationale.label == passage.stance for rationale in gold)
    sets = [set(rationale.sentences) for rationale in gold]
    is_rationalised = any(own <= set(passage.sentences[:_MOST]) for own in sets)
    selected = len(set().union(*(own for own in sets if own <= set(passage.sentences))))
    return Counter(
        abstract=1,
        sentence=len(passage.sentences),
        abstract_label_only=int(is_right),
        abstract_rationalized=int(is_right and is_rationalised),
        sentence_selection=selected,
        sentence_label=selected if is_right else 0,
    )
