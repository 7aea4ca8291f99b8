"""AVeriTeC (Schlichtkrull et al., 2023): fact-checkers' claims, with questions and answers.

Its `justification` gives the label away, and is never read.
"""

from typing import Any

from scratchnet.data.evidence import Gold, gold_texts
from scratchnet.files.cells import as_text
from scratchnet.files.records import Source


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Each answer, after its question, is a passage."""
    if not (isinstance(value, list) and isinstance(value[0], dict) and "question" in value[0]):
        return None
    texts = []
    for question in value:
        answers = question["answers"]
        for answer in answers if isinstance(answers, list) else [answers]:
            parts = question["question"], answer["answer"], answer.get("boolean_explanation")
            texts.append(" ".join(as_text(part, path, place, "evidence") for part in parts).strip())
    return gold_texts(texts)
