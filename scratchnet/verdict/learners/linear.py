"""The learners that a network has to beat: a linear model and a constant."""

import abc
import copy
import itertools
from collections.abc import Sequence

import numpy as np

from scratchnet.data.labels import NOT_ENOUGH_INFO
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.linear import Logistic, fit_logistic
from scratchnet.nn.weighting import example_weights
from scratchnet.text.layout import Layout
from scratchnet.text.tfidf import Document, Tfidf
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example, cases_of, labels_of, weights_of
from scratchnet.verdict.learner import BaseLearner, Outputs, Trained, in_any, outputs_of, where


class _Baseline(BaseLearner):
    """It has no epoch to choose, so it learns from the held-out examples too, once a copy that
    lacked them has judged them."""

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        outputs = Outputs(None)
        if unseen := where(examples, in_any(folds)):
            without_them = copy.copy(self)
            without_them.learn(where(examples, ~in_any(folds)))
            outputs = without_them.outputs(cases_of(unseen))
        self.learn(examples)
        return Trained(outputs)

    @abc.abstractmethod
    def learn(self, examples: Sequence[Example]) -> None: ...


class Majority(_Baseline):
    """The labels' shares in the training data, whatever the case."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def learn(self, examples: Sequence[Example]) -> None:
        weights = weights_of(examples)
        self.shares = np.bincount(labels_of(examples), weights, self.classes) / weights.sum()

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return outputs_of(np.tile(self.shares, (len(cases), 1)))

    def learned(self) -> Learned:
        return Learned({"shares": self.shares})

    def restore(self, learned: Learned) -> None:
        self.shares = learned.weights["shares"]


class Unsure(BaseLearner):
    """For a run without labels to learn from. It says NOT_ENOUGH_INFO, at an even chance."""

    def __init__(self, labels: Sequence[str]) -> None:
        is_unsure = np.array(labels) == NOT_ENOUGH_INFO
        self.shares = np.where(is_unsure, 0.5, 0.5 / (len(labels) - 1))

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        return Trained(self.outputs(cases_of(examples)))

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return outputs_of(np.tile(self.shares, (len(cases), 1)))

    def learned(self) -> Learned:
        return Learned()

    def restore(self, learned: Learned) -> None:
        pass


class Linear(_Baseline):
    """Logistic regression on TF-IDF of the claim's stems and bigrams and the passages' stems."""

    def __init__(
        self, layout: Layout, classes: int, *, c: float, passage_weight: float, weighting: str
    ) -> None:
        self.layout, self.classes = layout, classes
        self.c, self.passage_weight, self.weighting = c, passage_weight, weighting

    def learn(self, examples: Sequence[Example]) -> None:
        documents = [self._document(example.training_case) for example in examples]
        labels = labels_of(examples)
        weights = example_weights(labels, self.weighting, weights_of(examples))
        self.tfidf = Tfidf.fit(documents)
        rows = self.tfidf(documents)
        self.model = fit_logistic(rows, labels, self.classes, c=self.c, weights=weights)

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return outputs_of(self.model(self.tfidf([self._document(case) for case in cases])))

    def learned(self) -> Learned:
        weights = {"idf": self.tfidf.idf, **self.model._asdict()}
        return Learned(weights, {"terms": list(self.tfidf.columns)})

    def restore(self, learned: Learned) -> None:
        self.tfidf = Tfidf(learned.vocabulary["terms"], learned.weights["idf"])
        self.model = Logistic(learned.weights["kernel"], learned.weights["bias"])

    def _document(self, case: Case) -> Document:
        claim = self.layout.stems(case.claim) or ["<empty>"]
        bigrams = [" ".join(pair) for pair in itertools.pairwise(claim)]
        texts = case.texts if self.passage_weight else []
        passages = [f"passage:{stem}" for text in texts for stem in self.layout.stems(text)]
        return [([*claim, *bigrams], 1), (passages, self.passage_weight)]
