"""What the referee adds to a verdict: whether a passage settles it, and a share of its probability.

A verdict is settled only if the referee takes the same side. Where the two differ, the referee can
override the ensemble, as far as held-out claims show that it is to be trusted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet.config.presets import Config
from scratchnet.data.labels import DISPUTED, NOT_ENOUGH_INFO
from scratchnet.data.records import Evidence
from scratchnet.learned import Learned
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Fitted, Verdicts
from scratchnet.verdict.examples import Labels, cases_of, labels_of
from scratchnet.verdict.learner import Probabilities
from scratchnet.verdict.referee import Referee

# A retrieved passage is read only with this share of the claim's keywords, and this chance of
# being gold. The referee learned from related sentences, and errs on others.
LEAST_MET, LEAST_CHANCE = 0.75, 0.4
# Before any held-out claim, it is as if the referee had won and lost so many disagreements. A
# network that started from it knows what it knows, and so gets the benefit of the doubt.
_PRIOR, _PRIOR_AFTER_WARM_START = (3, 1), (0, 20)
_PARTS = 5


class Answers(NamedTuple):
    """The referee's, for some cases."""

    votes: Probabilities  # its sureness in the column of its answer; zeros where it has none
    stances: list[list[str]]  # of each case's passages


def mixed(of_ensemble: Probabilities, votes: Probabilities, trust: float) -> Probabilities:
    """The referee's answer gets trust * sureness, and the ensemble shares out the rest."""
    return trust * votes + (1 - trust * votes.sum(axis=1, keepdims=True)) * of_ensemble


def likeliest_trust(
    of_ensemble: Probabilities,
    votes: Probabilities,
    labels: Labels,
    prior: tuple[int, int] = _PRIOR,
) -> float:
    def log_posterior(trust: float) -> float:
        chances = mixed(of_ensemble, votes, trust)[np.arange(len(labels)), labels]
        wins, losses = prior
        return float(
            wins * np.log(trust) + losses * np.log(1 - trust) + np.log(chances + 1e-12).sum()
        )

    return max((hundredths / 100 for hundredths in range(1, 100)), key=log_posterior)


class Override:
    def __init__(self, referee: Referee, labels: Sequence[str], of_run: Config) -> None:
        self.referee, self.labels, self.config = referee, labels, of_run.referee
        self._scores_are_chances = of_run.ranker.kind == "features"

    def fit(self, fitted: Fitted, *, is_warm: bool = False) -> Fitted:
        """Fit the trust to the ensemble's held-out verdicts, and override those."""
        of_ensemble, labels = fitted.probabilities, labels_of(fitted.scored)
        votes = self.answers(cases_of(fitted.scored)).votes
        prior = _PRIOR_AFTER_WARM_START if is_warm else _PRIOR
        self.trust = likeliest_trust(of_ensemble, votes, labels, prior)
        if len(labels):
            answered, right = votes.any(axis=1).sum(), (votes[range(len(labels)), labels] > 0).sum()
            log.info(
                "The referee takes a side on %d held-out claims, %d of them rightly, and gets a "
                "trust of %.2f",
                *(answered, right, self.trust),
            )
        overridden = of_ensemble.copy()
        for part in range(_PARTS):  # no claim is scored by a trust that it helped to choose
            these = np.arange(len(labels)) % _PARTS == part
            trust = likeliest_trust(of_ensemble[~these], votes[~these], labels[~these], prior)
            overridden[these] = mixed(of_ensemble[these], votes[these], trust)
        return fitted._replace(probabilities=overridden)

    def __call__(self, cases: Sequence[Case], of_ensemble: Verdicts) -> Verdicts:
        votes, stances = self.answers(cases)
        probabilities = mixed(of_ensemble.probabilities, votes, self.trust)
        settled = (votes[np.arange(len(cases)), probabilities.argmax(axis=1)] > 0).tolist()
        shown = [
            sides if is_settled else [NOT_ENOUGH_INFO] * len(sides)
            for sides, is_settled in zip(stances, settled, strict=True)
        ]
        return Verdicts(probabilities, shown, settled)

    def answers(self, cases: Sequence[Case]) -> Answers:
        """The surest passage's side; or DISPUTED, if it is a label and passages take both."""
        places = [
            (number, place)
            for number, case in enumerate(cases)
            for place, passage in enumerate(case.evidence)
            if passage.score is None or self.could_settle(case.claim, passage, LEAST_MET)
        ]
        singly = [Case(cases[n].claim, (cases[n].evidence[place],)) for n, place in places]
        stances = [[NOT_ENOUGH_INFO] * len(case.evidence) for case in cases]
        votes = np.zeros((len(cases), len(self.labels)))
        for (n, place), ([sureness], [side]) in zip(places, self.referee.read(singly), strict=True):
            is_given = cases[n].evidence[place].score is None
            if sureness >= (self.config.given_threshold if is_given else self.config.threshold):
                stances[n][place], column = side, self.labels.index(side)
                votes[n, column] = max(votes[n, column], sureness)
        for row in (row for row in votes if np.count_nonzero(row) > 1):
            weaker, surer = np.argsort(row)[-2:]
            if DISPUTED in self.labels:
                row[self.labels.index(DISPUTED)], row[surer] = row[weaker], 0
            row[weaker] = 0
        return Answers(votes, stances)

    def could_settle(self, claim: str, passage: Evidence, least_met: float) -> bool:
        is_unlikely = (
            self._scores_are_chances and passage.score is not None and passage.score < LEAST_CHANCE
        )
        return (0 if is_unlikely else self.referee.share_met(claim, passage.text)) >= least_met

    def learned(self) -> Learned:
        return Learned({"trust": np.array([self.trust])})

    def restore(self, learned: Learned) -> None:
        self.trust = float(learned.weights["trust"][0])
