"""SciFact (Wadden et al., 2020): a label and rationale sentences for each abstract.

Its folder is laid out like the course's.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from scratchnet.data.evidence import Gold, known_stance
from scratchnet.data.files.records import Source
from scratchnet.data.formats import json_id
from scratchnet.data.labels import LABELS, REFUTES, SUPPORTS, identity, overall
from scratchnet.data.records import Claim, Evidence, Prediction, Rationale
from scratchnet.messages import ScratchnetError

_SPELLINGS = {SUPPORTS: "SUPPORT", REFUTES: "CONTRADICT"}
_MOST = 3  # sentences that may rationalise an abstract, unless its shortest gold set has more


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Labelled rationales by abstract. They imply the claim's label."""
    if not isinstance(value, dict):
        return None
    abstracts = _present(value)
    if not all(isinstance(marks, list) for marks in abstracts.values()):
        return None
    rationales = [
        Rationale(
            (id,), _numbers(mark.get("sentences") or []), known_stance(mark["label"], path, place)
        )
        for id, marks in abstracts.items()
        for mark in marks
    ]
    marked = tuple(rationale for rationale in rationales if rationale.sentences)
    label = label or overall(rationale.label for rationale in rationales)
    return Gold(tuple(abstracts), label=label, rationales=marked)


def _present(abstracts: dict[str, Any]) -> dict[str, Any]:
    """In Parquet every row has every row's abstracts, and those that it lacks are null."""
    return {id: value for id, value in abstracts.items() if value is not None}


def _numbers(sentences: Any) -> tuple[int, ...]:
    if not all(type(number) is int and number >= 0 for number in sentences):
        raise TypeError("sentences are given by their numbers")
    return tuple(sentences)


def predicted_evidence(value: Any, path: Source, place: str) -> tuple[Evidence, ...] | None:
    if not isinstance(value, dict):
        return None
    abstracts = _present(value)
    if any(identity(mark["label"]) not in LABELS for mark in abstracts.values()):
        return None
    return tuple(
        Evidence(id, stance=identity(mark["label"]), sentences=_numbers(mark["sentences"]))
        for id, mark in abstracts.items()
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
    has_rationales = any(r.sentences for claim in claims for r in claim.rationales)
    if not has_rationales or not any(e.stance for p in predictions for e in p.evidence):
        return None
    counts: Counter[str] = Counter()
    for prediction, claim in zip(predictions, claims, strict=True):
        counts["gold abstract"] += len(claim.evidence)
        counts["gold sentence"] += sum(len(r.sentences) for r in claim.rationales)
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
    counted = max(_MOST, min(map(len, sets), default=0))
    is_rationalised = any(needed <= set(passage.sentences[:counted]) for needed in sets)
    selected = len(set().union(*(needed for needed in sets if needed <= set(passage.sentences))))
    return Counter(
        abstract=1,
        sentence=len(passage.sentences),
        abstract_label_only=int(is_right),
        abstract_rationalized=int(is_right and is_rationalised),
        sentence_selection=selected,
        sentence_label=selected if is_right else 0,
    )
