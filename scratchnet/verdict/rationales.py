"""Which sentences of a passage settle a claim, and which way: SciFact's task.

Three logistic regressions ask in turn whether a sentence is a rationale, whether a passage is
evidence at all, and which side it takes. A passage gets a label only if the last two are likely
enough together.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from scratchnet.data.labels import NOT_ENOUGH_INFO, REFUTES, SUPPORTS
from scratchnet.data.records import Claim, Evidence
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.linear import Logistic, Scaler, fit_logistic, fit_scaler, scaled
from scratchnet.progress import log
from scratchnet.text.marks import AKIN, DENIED, OPPOSITE, Marker
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import is_number
from scratchnet.verdict.cases import Case
from scratchnet.verdict.referee import Referee

Sentences = Mapping[str, Sequence[str]]  # by passage id
Features = Float[np.ndarray, "rows features"]
_SIDES = (SUPPORTS, REFUTES)
_FINDINGS = "show suggest demonstrate indicate found conclude reveal result significantly"
_MOST = 3  # sentences of one passage
_NEARLY = 0.7  # a further sentence needs this share of the likeliest one's probability


class _Candidate(NamedTuple):
    """One passage for one claim, as numbers."""

    retrieval: list[float]
    matches: Float[np.ndarray, "sentences features"]
    conflicts: Float[np.ndarray, "sentences features"]


class _Question(NamedTuple):
    """A yes or no from standard scores."""

    scaler: Scaler
    kernel: Float[np.ndarray, "features 2"]
    bias: Float[np.ndarray, " 2"]

    @classmethod
    def fit(cls, rows: Features, answers: Sequence[bool]) -> "_Question":
        scaler = fit_scaler(rows)
        return cls(scaler, *fit_logistic(scaled(rows, scaler), np.array(answers, int), 2, c=0.1))

    def __call__(self, rows: Features) -> Float[np.ndarray, " rows"]:
        return Logistic(self.kernel, self.bias)(scaled(rows, self.scaler))[:, 1]


class _Answer(NamedTuple):
    chance: float  # that the passage is evidence and takes this side
    side: str
    sentences: tuple[int, ...]


class _Questions(NamedTuple):
    is_rationale: _Question
    is_evidence: _Question
    refutes: _Question

    @classmethod
    def fit(cls, examples: "Sequence[_Example]") -> "_Questions":
        gold = [example for example in examples if example.side]
        is_rationale = _Question.fit(
            np.concatenate([example.candidate.matches for example in gold]),
            [n in one.sentences for one in gold for n in range(len(one.candidate.matches))],
        )
        retrieved = [example for example in examples if example.is_retrieved]
        rows = [_evidence_row(one.candidate, is_rationale) for one in retrieved]
        is_evidence = _Question.fit(np.array(rows), [bool(one.side) for one in retrieved])
        rows = [_side_row(one.candidate, is_rationale) for one in gold]
        refutes = _Question.fit(np.array(rows), [one.side == REFUTES for one in gold])
        return cls(is_rationale, is_evidence, refutes)

    def answer(self, candidate: _Candidate) -> _Answer:
        chances = self.is_rationale(candidate.matches)
        best = np.argsort(-chances, kind="stable")[:_MOST]
        sentences = best[chances[best] >= _NEARLY * chances.max()]
        [is_evidence] = self.is_evidence(_evidence_row(candidate, self.is_rationale)[None])
        [refutes] = self.refutes(_side_row(candidate, self.is_rationale)[None])
        side = REFUTES if refutes > 0.5 else SUPPORTS
        return _Answer(is_evidence * max(refutes, 1 - refutes), side, tuple(sentences.tolist()))


class _Example(NamedTuple):
    claim: int
    candidate: _Candidate
    is_retrieved: bool
    side: str | None  # None for a passage that is not gold
    sentences: frozenset[int]


def _evidence_row(candidate: _Candidate, is_rationale: _Question) -> Float[np.ndarray, " features"]:
    chances = is_rationale(candidate.matches)
    best = candidate.matches[chances.argmax()]
    return np.array([*candidate.retrieval, chances.max(), chances.sum(), *best])


def _side_row(candidate: _Candidate, is_rationale: _Question) -> Float[np.ndarray, " features"]:
    weights = is_rationale(candidate.matches) ** 2
    return np.asarray(weights @ candidate.conflicts / weights.sum())


class RationaleFinder:
    def __init__(self, tokenizer: Tokenizer, referee: Referee | None) -> None:
        self._tokenizer, self._referee, self._marker = tokenizer, referee, Marker(tokenizer)
        self._findings = set(map(tokenizer.stem, _FINDINGS.split()))

    def fit(
        self, claims: Sequence[Claim], cases: Sequence[Case], sentences: Sentences, folds: Folds
    ) -> Self | None:
        """`cases` hold each claim's evidence as it is retrieved out of fold. Returns None if
        there is too little to learn from."""
        examples = self._examples(claims, cases, sentences)
        numbers = np.array([example.claim for example in examples], int)
        is_found = np.array([bool(one.side) and one.is_retrieved for one in examples], bool)
        if len(folds) < 2 or not all(is_found[~fold[numbers]].any() for fold in folds):
            return None
        chances, is_right = [], []
        for held_out in folds[:, numbers]:
            questions = _Questions.fit(list(itertools.compress(examples, ~held_out)))
            for example in itertools.compress(examples, held_out):
                if example.is_retrieved:
                    answer = questions.answer(example.candidate)
                    chances.append(answer.chance)
                    is_right.append(answer.side == example.side)
        gold = sum(bool(example.side) for example in examples)
        self._threshold, f1 = _best_threshold(np.array(chances), np.array(is_right), gold)
        log.info("Rationales: F1 of the passages' labels %.3f, at the best threshold", f1)
        self._questions = _Questions.fit(examples)
        return self

    def mark(self, cases: Sequence[Case], sentences: Sentences) -> list[tuple[Evidence, ...]]:
        """Each case's passages, with a stance and the sentences that show it."""
        marked = []
        for case, candidates in zip(cases, self._candidates(cases, sentences), strict=True):
            passages = []
            for passage in case.evidence:
                candidate = candidates.get(passage.id)
                answer = self._questions.answer(candidate) if candidate else None
                if answer and answer.chance >= self._threshold:
                    passages.append(
                        replace(passage, stance=answer.side, sentences=answer.sentences)
                    )
                else:
                    passages.append(replace(passage, stance=NOT_ENOUGH_INFO))
            marked.append(tuple(passages))
        return marked

    def learned(self) -> Learned:
        parts = {name: Learned(one._asdict()) for name, one in self._questions._asdict().items()}
        return Learned.of(parts) | Learned({"threshold": np.array([self._threshold])})

    def restore(self, learned: Learned) -> None:
        parts = (learned.part(name).weights for name in _Questions._fields)
        self._questions = _Questions(*(_Question(**weights) for weights in parts))
        self._threshold = float(learned.weights["threshold"][0])

    def _examples(
        self, claims: Sequence[Claim], cases: Sequence[Case], sentences: Sentences
    ) -> list[_Example]:
        """The retrieved passages, and the gold ones that retrieval missed."""
        widened = []
        for claim, case in zip(claims, cases, strict=True):
            found = {passage.id for passage in case.evidence}
            missed = [Evidence(id) for id in claim.evidence if id not in found]
            widened.append(Case(claim.text, (*case.evidence, *missed)))
        examples = []
        for n, candidates in enumerate(self._candidates(widened, sentences)):
            found = {passage.id for passage in cases[n].evidence}
            for id, candidate in candidates.items():
                gold = [one for one in claims[n].rationales if id in one.passages]
                side = next((one.label for one in gold if one.label in _SIDES), None)
                numbers = frozenset(number for one in gold for number in one.sentences)
                examples.append(_Example(n, candidate, id in found, side, numbers))
        return examples

    def _candidates(
        self, cases: Sequence[Case], sentences: Sentences
    ) -> list[dict[str, _Candidate]]:
        pairs = [
            (n, rank, passage)
            for n, case in enumerate(cases)
            for rank, passage in enumerate(case.evidence)
            if sentences.get(passage.id)
        ]
        by_sentence = [
            Case(cases[n].claim, tuple(Evidence("", text) for text in sentences[passage.id]))
            for n, _, passage in pairs
        ]
        candidates: list[dict[str, _Candidate]] = [{} for _ in cases]
        for (n, rank, passage), case, sides in zip(
            pairs, by_sentence, self._sides(by_sentence), strict=True
        ):
            score = np.nan if passage.score is None else passage.score
            retrieval = [score, np.log(max(score, 1e-3)), float(rank == 0), len(cases[n].evidence)]
            texts = sentences[passage.id]
            conflicts = np.array([self._conflicts(case.claim, text) for text in texts])
            conflicts = np.column_stack([conflicts, sides])
            candidates[n][passage.id] = _Candidate(
                retrieval, self._matches(case.claim, texts), conflicts
            )
        return candidates

    def _sides(self, cases: Sequence[Case]) -> list[Float[np.ndarray, " sentences"]]:
        """How sure the referee is of each sentence; negative where it refutes."""
        if not self._referee:
            return [np.zeros(len(case.evidence)) for case in cases]
        readings = self._referee.read(cases)
        return [np.where(np.array(one.sides) == REFUTES, -1, 1) * one.sureness for one in readings]

    def _matches(self, claim: str, texts: Sequence[str]) -> Features:
        """How much of the claim each sentence has, and whether it reads like a finding."""
        words = self._tokenizer.keywords(claim)
        wanted, wanted_pairs = sorted(set(words)), set(itertools.pairwise(words))
        stems = [self._tokenizer.keywords(text) for text in texts]
        has = np.array([[word in one for word in wanted] for one in stems], float)
        rarity = 1 / has.sum(axis=0).clip(min=1)  # what the whole passage repeats picks no sentence
        coverage, rare = has.sum(axis=1) / max(len(wanted), 1), has @ rarity / max(len(wanted), 1)
        place = np.arange(len(texts)) / max(len(texts) - 1, 1)
        columns = [
            coverage,
            coverage - coverage.max(),
            rare,
            rare - rare.max(),
            np.full(len(texts), has.any(axis=0).sum() / max(len(wanted), 1)),
            [
                len(wanted_pairs & set(itertools.pairwise(one))) / max(len(words), 1)
                for one in stems
            ],
            place,
            place**2,
            place == 0,
            np.full(len(texts), np.log(len(texts))),
            [np.log1p(len(one)) for one in stems],
            [not self._findings.isdisjoint(one) for one in stems],
            [any(is_number(word) for word in one) for one in stems],
        ]
        return np.column_stack(columns)

    def _conflicts(self, claim: str, text: str) -> list[float]:
        """Signs that a sentence says the opposite of the claim."""
        of_claim, of_text = (self._tokenizer.stems(side, "all") for side in (claim, text))
        in_claim, in_text = self._marker(of_claim, of_text, (claim, text))
        claim_denies = any(mark & DENIED for mark in in_claim)
        text_denies = any(
            mark & DENIED and stem in of_claim for stem, mark in zip(of_text, in_text, strict=True)
        )
        opposed = any(mark & OPPOSITE for mark in in_claim)
        opposed_alone = any(mark & (OPPOSITE | AKIN) == OPPOSITE for mark in in_claim)
        return [
            claim_denies,
            text_denies,
            claim_denies and any(mark & DENIED for mark in in_text),
            claim_denies and text_denies,
            opposed,
            opposed_alone,
            any(mark & AKIN for mark in in_claim),
            sum(stem in of_text for stem in of_claim) / max(len(of_claim), 1),
        ]


def _best_threshold(
    chances: Float[np.ndarray, " passages"], is_right: Bool[np.ndarray, " passages"], gold: int
) -> tuple[float, float]:
    """The least chance at which to answer, and the F1 that it gives."""
    order = np.argsort(-chances, kind="stable")
    f1 = 2 * np.cumsum(is_right[order]) / (np.arange(1, len(order) + 1) + gold)
    return float(chances[order[f1.argmax()]]), float(f1.max())
