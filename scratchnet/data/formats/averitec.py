"""AVeriTeC (Schlichtkrull et al., 2023): fact-checkers' claims, with questions and answers.

Its `justification` gives the label away, and is never read.
"""

from typing import Any

from scratchnet.data.evidence import Gold, gold_texts
from scratchnet.data.files.cells import as_text
from scratchnet.data.files.records import Source
from scratchnet.data.records import Evidence


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Each answer, after its question, is a passage."""
    return gold_texts(_answers(value, path, place)) if _are_questions(value) else None


def predicted_evidence(value: Any, path: Source, place: str) -> tuple[Evidence, ...] | None:
    """An answer counts as a gold passage only if it has the same text."""
    if not _are_questions(value):
        return None
    passages = gold_texts(_answers(value, path, place)).passages
    return tuple(Evidence(id, text) for id, text in passages)


def _are_questions(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], dict) and "question" in value[0]


def _answers(questions: list[Any], path: Source, place: str) -> list[str]:
    texts = []
    for question in questions:
        answers = question.get("answers", question)  # a prediction has one, beside its question
        for answer in answers if isinstance(answers, list) else [answers]:
            parts = question["question"], answer["answer"], answer.get("boolean_explanation")
            texts.append(" ".join(as_text(part, path, place, "evidence") for part in parts).strip())
    return texts
