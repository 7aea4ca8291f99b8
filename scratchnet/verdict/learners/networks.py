"""Networks as a base learner: one that leaves some examples out, or one for each fold."""

from collections.abc import Sequence

import numpy as np

from scratchnet.data.cross_fit import Positions, out_of_fold
from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.networks import Network
from scratchnet.nn.metrics import classification_scores
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import FixedRule, mean_of
from scratchnet.verdict.examples import Example, cases_of, labels_of
from scratchnet.verdict.learner import (
    AttentionMap,
    BaseLearner,
    Outputs,
    Stances,
    Trained,
    are_seen,
    in_any,
    where,
)
from scratchnet.verdict.stance_training import StanceTrainer
from scratchnet.verdict.stances import StanceNetworks


class NetworkLearner(BaseLearner):
    """Only `fit` needs a `trainer`."""

    def __init__(self, networks: StanceNetworks, trainer: StanceTrainer | None) -> None:
        self.networks, self._trainer = networks, trainer

    @property
    def trainer(self) -> StanceTrainer:
        assert self._trainer
        return self._trainer

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return self._outputs_of(self.networks.read(cases))

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.networks.attention(case)

    def learned(self) -> Learned:
        return self.networks.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.restore(learned)

    def _outputs_of(self, stances: Sequence[Stances]) -> Outputs:
        """Each label's strongest stance stands beside its mean, so that strong support together
        with strong refutation can mean a third label, which no vote or mean can express."""
        rows = np.array([[*of_case.mean(axis=0), *of_case.max(axis=0)] for of_case in stances])
        return Outputs(rows, stances, self.networks.reads_singly)


class OneNetwork(NetworkLearner):
    """The last of its held-out folds may choose its epoch by `rule`."""

    def __init__(
        self, networks: StanceNetworks, trainer: StanceTrainer | None, rule: FixedRule
    ) -> None:
        super().__init__(networks, trainer)
        self.rule = rule

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        networks, held_out = self.networks, in_any(folds)
        chose_epoch = None if networks.training.select_by == "last" else folds[-1]
        watched = where(examples, held_out if chose_epoch is None else chose_epoch)
        self.trainer.prepare(networks, where(examples, ~held_out))
        encoded = networks.encode(cases_of(watched))

        def validate(members: list[Network]) -> dict[str, float]:
            verdicts = self.rule.of(networks.stances(members[0], encoded))
            return classification_scores(labels_of(watched), verdicts)

        history = self.trainer.fit(
            networks, examples, ~held_out[None], validate if watched else None
        )
        return Trained(self.outputs(cases_of(where(examples, held_out))), history, chose_epoch)


class FoldNetworks(NetworkLearner):
    """`repeats` networks for each fold, so that every training example is judged unseen."""

    def __init__(
        self, networks: StanceNetworks, trainer: StanceTrainer | None, repeats: int
    ) -> None:
        super().__init__(networks, trainer)
        self.repeats = repeats

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        networks, labels = self.networks, labels_of(examples)
        folds = np.tile(folds, (self.repeats, 1))
        self.trainer.prepare(networks, examples)
        encoded = networks.encode(cases_of(examples))

        def predict(member: Network, positions: Positions) -> list[Stances]:
            return networks.stances(member, encoded.take(positions))

        def unseen_stances(members: list[Network]) -> list[Stances]:
            outputs = out_of_fold(members, predict, folds).outputs
            return [np.mean(list(by_member.values()), axis=0) for by_member in outputs]

        def validate(members: list[Network]) -> dict[str, float]:
            is_new = ~are_seen(examples)
            return classification_scores(labels[is_new], mean_of(unseen_stances(members))[is_new])

        log.info("Verdict: %d networks", len(folds))
        history = self.trainer.fit(networks, examples, ~folds, validate)
        return Trained(self._outputs_of(unseen_stances(networks.members)), history)
