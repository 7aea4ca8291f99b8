"""The verdict of a run before 0.4.0: its networks' marks, its extra class, and its override."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from scratchnet.config.networks import LayoutConfig, ModelConfig
from scratchnet.config.own import NO_PARTS, OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.labels import NOT_ENOUGH_INFO, REFUTES, STANCES, SUPPORTS, overall
from scratchnet.learned import Learned
from scratchnet.nn.vocabulary import Vocabulary
from scratchnet.store.earlier.marks import RoleLayout
from scratchnet.store.earlier.rules import Rules
from scratchnet.text.layout import shared_layout
from scratchnet.verdict.builder import Builder
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Verdicts
from scratchnet.verdict.override import Override
from scratchnet.verdict.referee import (
    REFEREE_INPUTS,
    Reading,
    Referee,
    referee_model,
    referee_networks,
)

if TYPE_CHECKING:
    from scratchnet.networks import Architecture
    from scratchnet.verdict.stances import StanceNetworks

_NEVER = 2.0  # a threshold that no probability reaches
_GUESS_TRUST = 0.55


@dataclass(frozen=True)
class EarlierBuilder(Builder):
    rules: Rules = field(default_factory=Rules)

    def architecture(
        self, model: ModelConfig, inputs: LayoutConfig, own: OwnParts
    ) -> "Architecture":
        usual = super().architecture(model, inputs, own)
        layout = shared_layout(RoleLayout, **usual.layout.options)
        return replace(usual, vocabulary=Vocabulary(usual.vocabulary.stems, layout))

    def referee(self) -> Referee:
        """Without labels, a preset of one network made that network the referee."""
        if not (self.learns_labels or self.config.is_stacked):
            return Referee(self._networks("verdict", labels=STANCES))
        words, length = self.rules.referee_words, self.rules.referee_length
        inputs = replace(REFEREE_INPUTS, words=words, max_length=length)
        shape = self.architecture(referee_model(self.config.referee), inputs, NO_PARTS)
        return Referee(referee_networks(self.config, shape))

    def override(self, referee: Referee) -> Override:
        return _EarlierOverride(referee, self.labels, self.config, self.rules)

    def _networks(
        self, name: str, inputs: LayoutConfig | None = None, **changes: Any
    ) -> "StanceNetworks":
        networks = super()._networks(name, inputs, **changes)
        is_alone = not (self.config.is_stacked or self._has_second_opinion)
        if not (
            is_alone and self.rules.learns_unrelated and {SUPPORTS, REFUTES} <= set(self.labels)
        ):
            return networks
        from scratchnet.store.earlier.networks import WithUnrelatedClass  # which needs JAX

        return WithUnrelatedClass(name, networks.architecture, networks.training, networks.labels)


class _EarlierOverride(Override):
    """It followed the referee above thresholds that held-out claims chose, at one probability."""

    def __init__(
        self, referee: Referee, labels: Sequence[str], of_run: Config, rules: Rules
    ) -> None:
        super().__init__(referee, labels, of_run)
        self.rules = rules

    def __call__(self, cases: Sequence[Case], of_ensemble: Verdicts) -> Verdicts:
        if self.given_threshold == _NEVER:
            return of_ensemble
        probabilities, settled = of_ensemble.probabilities.copy(), [False] * len(cases)
        stances = [[NOT_ENOUGH_INFO] * len(case.evidence) for case in cases]
        may_count = list(map(self._may_count, cases))
        numbers = [number for number, passages in enumerate(may_count) if any(passages)]
        for n, reading in zip(numbers, self.referee.read([cases[n] for n in numbers]), strict=True):
            sides = self._sides(cases[n], reading, may_count[n])
            if (answer := overall(sides)) == NOT_ENOUGH_INFO:
                continue
            answer = answer if answer in self.labels else reading.sides[reading.sureness.argmax()]
            is_guess = _is_given(cases[n]) and reading.sureness[0] < self.rules.least_sureness
            trust, column = _GUESS_TRUST if is_guess else self.trust, self.labels.index(answer)
            row = probabilities[n]
            row += 1e-12
            row[column] *= self.rules.adds_own_share
            row *= (1 - trust) / row.sum()
            row[column] += trust
            if not is_guess:
                settled[n], stances[n] = True, sides
        return Verdicts(probabilities, stances, settled)

    def _may_count(self, case: Case) -> list[bool]:
        least = self.rules.least_met
        return [_is_given(case) or self.could_settle(case.claim, p, least) for p in case.evidence]

    def _sides(self, case: Case, reading: Reading, may_count: Sequence[bool]) -> list[str]:
        is_sure = reading.sureness >= (self.given_threshold if _is_given(case) else self.threshold)
        return np.where(is_sure & may_count, reading.sides, NOT_ENOUGH_INFO).tolist()  # type: ignore[no-any-return]

    def restore(self, learned: Learned) -> None:
        super().restore(learned)
        self.threshold = float(learned.weights["threshold"][0])
        self.given_threshold = float(learned.weights["given_threshold"][0])


def _is_given(case: Case) -> bool:
    return len(case.evidence) == 1 and case.evidence[0].score is None
