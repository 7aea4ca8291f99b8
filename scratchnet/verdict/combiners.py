"""From the learners' outputs to probabilities: a fixed rule or a regression, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from scratchnet.data.cross_fit import Positions, and_all, cross_fit, one_by_one
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.linear import Logistic, fit_logistic, fit_scaler, scaled
from scratchnet.nn.metrics import softmax
from scratchnet.nn.weighting import example_weights
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example, cases_of, labels_of, weights_of
from scratchnet.verdict.learner import Outputs, Probabilities, Stances

_LOG_STEP = 0.025  # a temperature is rounded, so that it does not depend on SciPy's version


class Combiner(Protocol):
    """`outputs` has one outputs for each learner of an ensemble, and the first is the lead."""

    def fit(
        self, examples: Sequence[Example], outputs: Sequence[Outputs], folds: Folds
    ) -> Probabilities:
        """Learn from held-out examples. Returns each one's verdict when its fold is left out."""

    def __call__(self, cases: Sequence[Case], outputs: Sequence[Outputs]) -> Probabilities: ...
    def learned(self) -> Learned: ...
    def restore(self, learned: Learned) -> None: ...


def mean_of(stances: Sequence[Stances]) -> Probabilities:
    return np.stack([of_case.mean(axis=0) for of_case in stances])


def vote_of(stances: Sequence[Stances]) -> Probabilities:
    """The shares of the vote. The mean counts as half a voter: enough to break a tie, and never
    enough to overturn a lead."""
    means = mean_of(stances)
    labels = means.shape[1]
    votes = np.stack([np.bincount(of_case.argmax(axis=1), minlength=labels) for of_case in stances])
    return (votes + means / 2) / (votes.sum(axis=1, keepdims=True) + 1 / 2)


@dataclass(frozen=True)
class FixedRule:
    """The mean or the vote of the lead's stances."""

    by_vote: bool = False

    def of(self, stances: Sequence[Stances]) -> Probabilities:
        return vote_of(stances) if self.by_vote else mean_of(stances)

    def fit(
        self, examples: Sequence[Example], outputs: Sequence[Outputs], folds: Folds
    ) -> Probabilities:
        return self(cases_of(examples), outputs)

    def __call__(self, cases: Sequence[Case], outputs: Sequence[Outputs]) -> Probabilities:
        return self.of(outputs[0].stances)

    def learned(self) -> Learned:
        return Learned()

    def restore(self, learned: Learned) -> None:
        pass


@dataclass(kw_only=True)
class Regression:
    """Stacking (Wolpert, 1992): a logistic regression on the rows of all the learners."""

    c: float  # the inverse strength of the L2 penalty
    weighting: str
    dense_scale: float = 1.0  # of the dense rows' standard scores, beside the sparse rows
    leads: int = 1  # how many of the learners, from the first
    lead_share: float = 0.0  # of the verdict, which the leads' mean stance keeps
    lead_share_without_passages: float = 0.0

    def fit(
        self, examples: Sequence[Example], outputs: Sequence[Outputs], folds: Folds
    ) -> Probabilities:
        cases, labels, own_weights = cases_of(examples), labels_of(examples), weights_of(examples)
        self.scaler = fit_scaler(_dense_rows(outputs))
        features, classes = self._features(outputs), outputs[0].stances[0].shape[1]

        def learn(positions: Positions) -> Logistic:
            taught = labels[positions]
            weights = example_weights(taught, self.weighting, own_weights[positions])
            return fit_logistic(features[positions], taught, classes, c=self.c, weights=weights)

        def predict(model: Logistic, positions: Positions) -> Probabilities:
            return model(features[positions])

        fitted = cross_fit(one_by_one(learn), predict, and_all(folds))
        self.model = fitted.members[-1]
        return self._with_leads(np.array(fitted.only_outputs()), cases, outputs)

    def __call__(self, cases: Sequence[Case], outputs: Sequence[Outputs]) -> Probabilities:
        return self._with_leads(self.model(self._features(outputs)), cases, outputs)

    def learned(self) -> Learned:
        return Learned({"scaler": self.scaler, **self.model._asdict()})

    def restore(self, learned: Learned) -> None:
        self.scaler = learned.weights["scaler"]
        self.model = Logistic(learned.weights["kernel"], learned.weights["bias"])

    def _features(self, outputs: Sequence[Outputs]) -> Any:
        dense = scaled(_dense_rows(outputs), self.scaler) * self.dense_scale
        sparse_rows = [one.rows for one in outputs if not isinstance(one.rows, np.ndarray)]
        if not sparse_rows:
            return dense
        from scipy import sparse

        return sparse.hstack([sparse.csr_matrix(dense), *sparse_rows], format="csr")

    def _with_leads(
        self, regressed: Probabilities, cases: Sequence[Case], outputs: Sequence[Outputs]
    ) -> Probabilities:
        has_passages = np.array([[bool(case.evidence)] for case in cases])
        share = np.where(has_passages, self.lead_share, self.lead_share_without_passages)
        of_leads = np.mean([mean_of(lead.stances) for lead in outputs[: self.leads]], axis=0)
        return (1 - share) * regressed + share * of_leads


def _dense_rows(outputs: Sequence[Outputs]) -> Any:
    return np.hstack([one.rows for one in outputs if isinstance(one.rows, np.ndarray)])


class Temperature(NamedTuple):
    """Temperature scaling (Guo et al., 2017): it changes the confidence, and never the verdict."""

    value: float = 1.0

    @classmethod
    def fit(cls, raw: Probabilities, examples: Sequence[Example]) -> "Temperature":
        """The likeliest. A prior keeps a handful of claims from moving it far from 1."""
        from scipy.optimize import minimize_scalar

        labels, weights = labels_of(examples), weights_of(examples)

        def cost(log_value: float) -> float:
            chances = cls(np.exp(log_value))(raw)[np.arange(len(labels)), labels]
            return float(2 * log_value**2 - (weights * np.log(chances + 1e-12)).sum())

        best = minimize_scalar(cost, bounds=(-3, 3)).x
        return cls(float(np.exp(round(best / _LOG_STEP) * _LOG_STEP)))

    def __call__(self, probabilities: Probabilities) -> Probabilities:
        return softmax(np.log(probabilities + 1e-12) / self.value)

    def learned(self) -> Learned:
        return Learned({"temperature": np.array([self.value])})

    @classmethod
    def restore(cls, learned: Learned) -> "Temperature":
        return cls(float(learned.weights["temperature"][0]))
