"""A verdict from one Transformer, LSTM or encoder of a user's own, by a fixed rule."""

from collections.abc import Sequence
from pathlib import Path

from scratchnet.text.vectors import Unlabelled
from scratchnet.text.vocabulary import Vocabulary
from scratchnet.training.learned import Learned
from scratchnet.training.networks import Networks, weights_of
from scratchnet.verdict.base import Case, Fitted, Verdicts, hold_out
from scratchnet.verdict.calibration import Temperature, calibrate
from scratchnet.verdict.combine import combine
from scratchnet.verdict.config import VerdictConfig
from scratchnet.verdict.stances import AttentionMap, StanceNetwork, training_texts


class NeuralClassifier:
    def __init__(self, networks: Networks, config: VerdictConfig, seed: int) -> None:
        self.networks, self.config, self.seed = networks, config, seed

    def fit(
        self, cases: Sequence[Case], unlabelled: Unlabelled, checkpoints: Path | None
    ) -> Fitted:
        rest, held_out = hold_out(cases)
        self.networks.prepare(training_texts(rest), unlabelled, self.seed)
        self.network = StanceNetwork(self.networks.new(self.seed), self.networks)
        history = self.network.fit(
            rest,
            held_out,
            self.networks.training,
            how=self.config.combine,
            seed=self.seed,
            checkpoint=checkpoints and checkpoints / "verdict.bin",
        )
        self.temperature, scores = Temperature(), dict[str, float]()
        if held_out:
            self.temperature, scores = calibrate(self.judge(held_out).probabilities, held_out)
        return Fitted(history, {"claims": len(held_out), **scores})

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        stances = self.network(cases)
        return Verdicts(self.temperature(combine(stances, self.config.combine)), stances)

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.network.attention(case)

    def learned(self) -> Learned:
        network = Learned.of({"network": Learned(weights_of(self.network.model))})
        stems = Learned({}, {"stems": self.networks.vocabulary.stems})
        return network | stems | self.temperature.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.vocabulary = Vocabulary(learned.vocabulary["stems"])
        [model] = self.networks.restore(learned.part("network").weights)
        self.network = StanceNetwork(model, self.networks)
        self.temperature = Temperature.restore(learned)
