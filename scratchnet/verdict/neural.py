"""A verdict from one Transformer, LSTM or encoder of a user's own, by a fixed rule."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scratchnet.evaluation.metrics import classification_scores
from scratchnet.text.vectors import Unlabelled
from scratchnet.text.vocabulary import Vocabulary
from scratchnet.training.learned import Learned
from scratchnet.training.networks import Networks, weights_of
from scratchnet.verdict.base import Case, Fitted, Verdicts, hold_out, labels_of
from scratchnet.verdict.calibration import fit_temperature, tempered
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
        self.temperature, scores = 1.0, {}
        if held_out:
            labels, raw = labels_of(held_out), self.judge(held_out).probabilities
            self.temperature = fit_temperature(raw, labels)
            scores = classification_scores(labels, tempered(raw, self.temperature))
        return Fitted(history, {"claims": len(held_out), **scores})

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        stances = self.network(cases)
        return Verdicts(tempered(combine(stances, self.config.combine), self.temperature), stances)

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.network.attention(case)

    def learned(self) -> Learned:
        return Learned.of({"network": Learned(weights_of(self.network.model))}) | Learned(
            {"temperature": np.array([self.temperature])}, {"stems": self.networks.vocabulary.stems}
        )

    def restore(self, learned: Learned) -> None:
        self.networks.vocabulary = Vocabulary(learned.vocabulary["stems"])
        [model] = self.networks.restore(learned.part("network").weights)
        self.network = StanceNetwork(model, self.networks)
        self.temperature = float(learned.weights["temperature"][0])
