"""Stacking (Wolpert, 1992): a network for each fold, combined by what each says of its fold."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scratchnet.progress import log
from scratchnet.text.vectors import Unlabelled
from scratchnet.text.vocabulary import Vocabulary
from scratchnet.training.checkpoints import History
from scratchnet.training.learned import Learned
from scratchnet.training.networks import Networks, weights_of
from scratchnet.verdict.base import Case, Fitted, Stances, Verdicts, hold_out
from scratchnet.verdict.calibration import Temperature, calibrate
from scratchnet.verdict.combination import Combination
from scratchnet.verdict.config import VerdictConfig
from scratchnet.verdict.stances import AttentionMap, StanceNetwork, training_texts


class StackedClassifier:
    def __init__(self, networks: Networks, config: VerdictConfig, seed: int) -> None:
        self.networks, self.config, self.seed = networks, config, seed
        self.combination = Combination(networks.layout.analyzer, config)

    def fit(
        self, cases: Sequence[Case], unlabelled: Unlabelled, checkpoints: Path | None
    ) -> Fitted:
        self.networks.prepare(training_texts(cases), unlabelled, self.seed)
        # A fold that had chosen its network's epoch would flatter that network.
        training = dataclasses.replace(self.networks.training, select_by="last")
        folds, repeats = sorted({case.fold for case in cases}), self.config.repeats
        seeds = np.random.SeedSequence(self.seed).generate_state(len(folds) * repeats) // 2
        self.members, histories = [], []
        for n, seed in enumerate(seeds.tolist()):
            log.info("Verdict: network %d of %d", n + 1, len(seeds))
            self.members.append(member := StanceNetwork(self.networks.new(seed), self.networks))
            rest, held_out = hold_out(cases, folds[n % len(folds)])
            checkpoint = checkpoints and checkpoints / f"verdict-{n + 1}.bin"
            histories.append(
                member.fit(rest, held_out, training, how="mean", seed=seed, checkpoint=checkpoint)
            )
        left_out = {
            fold: iter(_mean_stances(self.members[n :: len(folds)], hold_out(cases, fold)[1]))
            for n, fold in enumerate(folds)
        }
        stances = [next(left_out[case.fold]) for case in cases]
        raw = self.combination.fit(cases, stances, training.weighting)
        self.temperature, scores = calibrate(raw, cases)
        return Fitted(_mean_history(histories), {"claims": len(cases), **scores})

    def judge(self, cases: Sequence[Case]) -> Verdicts:
        stances = _mean_stances(self.members, cases)
        return Verdicts(self.temperature(self.combination(cases, stances)), stances)

    def attention(self, case: Case) -> list[AttentionMap]:
        return self.members[0].attention(case)

    def learned(self) -> Learned:
        parts = {f"network{n}": Learned(weights_of(m.model)) for n, m in enumerate(self.members, 1)}
        parts["combination"] = self.combination.learned()
        stems = Learned({}, {"stems": self.networks.vocabulary.stems})
        return Learned.of(parts) | stems | self.temperature.learned()

    def restore(self, learned: Learned) -> None:
        self.networks.vocabulary = Vocabulary(learned.vocabulary["stems"])
        parts = (learned.part(f"network{n}").weights for n in itertools.count(1))
        models = self.networks.restore(*itertools.takewhile(bool, parts))
        self.members = [StanceNetwork(model, self.networks) for model in models]
        self.combination.restore(learned.part("combination"))
        self.temperature = Temperature.restore(learned)


def _mean_stances(members: Sequence[StanceNetwork], cases: Sequence[Case]) -> list[Stances]:
    by_case = zip(*(member(cases) for member in members), strict=True)
    return [np.mean(own, axis=0) for own in by_case]


def _mean_history(histories: Sequence[History]) -> History:
    history = [
        {"epoch": n} | {k: float(np.mean([e[k] for e in epochs])) for k in _scores(epochs[0])}
        for n, epochs in enumerate(zip(*histories, strict=False), 1)
    ]
    history[-1]["chosen"] = True
    return history


def _scores(epoch: dict[str, float]) -> list[str]:
    return [key for key in epoch if key not in ("epoch", "chosen")]
