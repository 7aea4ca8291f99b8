"""Networks as an opinion: one that leaves some examples out, or one for each fold."""

from collections.abc import Sequence

import numpy as np

from scratchnet.data.cross_fit import Positions, out_of_fold
from scratchnet.data.labels import NOT_ENOUGH_INFO
from scratchnet.evaluation.metrics import classification_scores
from scratchnet.learned import Learned
from scratchnet.models.classifier import PooledEncoder
from scratchnet.progress import log
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import FixedRule, mean_of
from scratchnet.verdict.examples import cases_of, labels_of
from scratchnet.verdict.learner import AttentionMap, Material, Opinion, Stances, Trained, View
from scratchnet.verdict.stances import StanceNetworks


class NetworkOpinion(Opinion):
    def __init__(self, networks: StanceNetworks) -> None:
        self.networks = networks

    def view(self, cases: Sequence[Case]) -> View:
        return self._view_of(self.networks.read(cases))

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.networks.attention(case)

    def learned(self) -> Learned:
        return self.networks.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.restore(learned)

    def _view_of(self, stances: Sequence[Stances]) -> View:
        """Each label's strongest stance stands beside its mean, so that strong support together
        with strong refutation can mean a third label, which no vote or mean can express."""
        rows = np.array([[*of_case.mean(axis=0), *of_case.max(axis=0)] for of_case in stances])
        return View(rows, stances, self.networks.reads_singly)


class OneNetwork(NetworkOpinion):
    """The last of its held-out folds may choose its epoch by `rule`."""

    def __init__(self, networks: StanceNetworks, rule: FixedRule) -> None:
        super().__init__(networks)
        self.rule = rule

    def view(self, cases: Sequence[Case]) -> View:
        """Where the labels have no NOT_ENOUGH_INFO, its probability is spread evenly over them."""
        networks, labels = self.networks, len(self.networks.labels)
        if not (networks.learns_doubts and NOT_ENOUGH_INFO in networks.classes):
            return super().view(cases)
        if NOT_ENOUGH_INFO in networks.labels:
            view = super().view(cases)
            return view._replace(aside=[np.zeros(len(rows), bool) for rows in view.stances])
        read = networks.read(cases, [*networks.labels, NOT_ENOUGH_INFO])
        view = self._view_of([rows[:, :labels] + rows[:, labels:] / labels for rows in read])
        return view._replace(aside=[rows[:, labels] > 0.5 for rows in read])

    def fit(self, material: Material) -> Trained:
        networks, held_out = self.networks, material.held_out
        chose_epoch = None if networks.training.select_by == "last" else material.folds[-1]
        watched = material.where(held_out if chose_epoch is None else chose_epoch)
        networks.prepare(material, material.where(~held_out))
        encoded = networks.encode(cases_of(watched))

        def validate(members: list[PooledEncoder]) -> dict[str, float]:
            verdicts = self.rule.of(networks.stances(members[0], encoded))
            return classification_scores(labels_of(watched), verdicts)

        history = networks.fit(material, ~held_out[None], validate if watched else None)
        return Trained(self.view(cases_of(material.where(held_out))), history, chose_epoch)


class FoldNetworks(NetworkOpinion):
    """`repeats` networks for each fold, so that every training example is judged unseen."""

    def __init__(self, networks: StanceNetworks, repeats: int) -> None:
        super().__init__(networks)
        self.repeats = repeats

    def fit(self, material: Material) -> Trained:
        networks, labels = self.networks, labels_of(material.examples)
        folds = np.tile(material.folds, (self.repeats, 1))
        networks.prepare(material, material.examples)
        encoded = networks.encode(cases_of(material.examples))

        def predict(member: PooledEncoder, positions: Positions) -> list[Stances]:
            return networks.stances(member, encoded.take(positions))

        def unseen_stances(members: list[PooledEncoder]) -> list[Stances]:
            outputs = out_of_fold(members, predict, folds).outputs
            return [np.mean(list(by_member.values()), axis=0) for by_member in outputs]

        def validate(members: list[PooledEncoder]) -> dict[str, float]:
            is_new = ~material.is_seen
            return classification_scores(labels[is_new], mean_of(unseen_stances(members))[is_new])

        log.info("Verdict: %d networks", len(folds))
        history = networks.fit(material, ~folds, validate)
        return Trained(self._view_of(unseen_stances(networks.members)), history)
