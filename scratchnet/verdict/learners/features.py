"""Hand-made features: how strong a claim's evidence is, and how the claim is put."""

from collections.abc import Sequence

import numpy as np

from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tokens import NEGATIONS, is_number
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example, cases_of
from scratchnet.verdict.learner import BaseLearner, Outputs, Trained, in_any, where


class Features(BaseLearner):
    """There is nothing to learn here: the combiner weighs the numbers."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        return Trained(self.outputs(cases_of(where(examples, in_any(folds)))))

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return Outputs(np.array([self._row(case) for case in cases], float))

    def learned(self) -> Learned:
        return Learned()

    def restore(self, learned: Learned) -> None:
        pass

    def _row(self, case: Case) -> list[float]:
        """NaN where there are no passages, or where they were given and have no scores."""
        words, keywords = self.tokenizer.words(case.claim), set(self.tokenizer.keywords(case.claim))
        overlaps, negated = [], []
        for text in case.texts:
            shared = keywords.intersection(self.tokenizer.keywords(text))
            overlaps.append(len(shared) / max(len(keywords), 1))
            negated.append(float(not NEGATIONS.isdisjoint(self.tokenizer.words(text))))
        scores = [np.log(max(p.score, 1e-3)) for p in case.evidence if p.score is not None]
        return [
            max(scores, default=np.nan),
            _mean(scores),
            max(overlaps, default=np.nan),
            _mean(overlaps),
            _mean(negated),
            not NEGATIONS.isdisjoint(words),
            any(is_number(word) for word in words),
            np.log1p(len(words)),
        ]


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else np.nan
