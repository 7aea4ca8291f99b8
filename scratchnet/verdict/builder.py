"""From a config's keys to a verdict's parts, and to the prefixes under which runs store them.

A verdict comes from an ensemble of base learners with a combiner, and perhaps from an override:

    keys                       base learners                           combiner
    model.kind = majority      the labels' shares                      mean
    model.kind = linear        a linear model                          mean
    verdict.combine = learned  fold networks, features, n-grams        regression, then the override
    verdict.second_opinion     two or three networks, each its way     regression
    otherwise                  one network                             mean or vote
    any, without labels        a constant                              the override
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from scratchnet.config.own import OwnParts
from scratchnet.config.parts import LayoutConfig
from scratchnet.config.presets import Config
from scratchnet.data.labels import REFUTES, STANCES, SUPPORTS
from scratchnet.data.records import Claim, Evidence, are_pairs
from scratchnet.data.splits import Folds, deal
from scratchnet.progress import log
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.combiners import FixedRule, Regression
from scratchnet.verdict.ensemble import Ensemble, Named
from scratchnet.verdict.examples import Example, make_example
from scratchnet.verdict.holding_out import folds_of
from scratchnet.verdict.learner import BaseLearner
from scratchnet.verdict.learners.linear import Linear, Majority, Unsure
from scratchnet.verdict.override import Override
from scratchnet.verdict.referee import REFEREE, Referee, usual_networks
from scratchnet.verdict.rules import Rules
from scratchnet.verdict.stance_training import StanceTrainer

if TYPE_CHECKING:
    from scratchnet.verdict.stances import StanceNetworks

# Prefixes in stored runs, like those of the named parts below. To change one takes a migration.
OVERRIDE, RATIONALES = "override", "rationales"
_ONE_PASSAGE = 64  # tokens of a claim with one passage


class Contrasts(NamedTuple):
    """How many pairs to generate."""

    for_ensemble: int
    for_referee: int


@dataclass(frozen=True)
class Builder:
    config: Config
    labels: Sequence[str]
    tokenizer: Tokenizer
    own: OwnParts
    learns_labels: bool = True
    rules: Rules = field(default_factory=Rules)

    # What judges.

    def ensemble(self, trainer: StanceTrainer | None = None) -> Ensemble:
        """Without a `trainer` it can only be restored. A baseline never loads JAX."""
        if not self.learns_labels:
            learners = [Named[BaseLearner](Unsure(self.labels))]
            return Ensemble(self.labels, learners, Named(FixedRule()), calibrate=False)
        if self.config.model.kind == "majority":
            learner = Majority(len(self.labels))
            return Ensemble(self.labels, [Named(learner)], Named(FixedRule()), calibrate=False)
        if self.config.model.kind == "linear":
            return self._linear()
        if self.config.is_stacked:
            return self._stacked(trainer)
        if self._has_second_opinion:
            return self._several_networks(trainer)
        return self._one_network(
            self._networks("verdict", learns_unrelated=self.learns_unrelated), trainer
        )

    def referee(self) -> Referee:
        if self._has_usual_referee:
            return Referee(usual_networks(self.config, self.tokenizer, self.rules))
        return Referee(self._networks("verdict", labels=STANCES))

    @property
    def referee_prefix(self) -> str:
        return REFEREE if self._has_usual_referee else ""

    @property
    def _has_usual_referee(self) -> bool:
        """Without labels, a preset of one network makes that network the referee."""
        return self.learns_labels or self.config.is_stacked

    @property
    def learns_unrelated(self) -> bool:
        """Whether one network gives the verdict, and may learn that a passage is unrelated."""
        config = self.config
        is_alone = config.model.is_network and not (config.is_stacked or self._has_second_opinion)
        return is_alone and self.rules.learns_unrelated and {SUPPORTS, REFUTES} <= set(self.labels)

    def override(self, referee: Referee) -> Override:
        return Override(referee, self.labels, self.config, self.rules)

    def _linear(self) -> Ensemble:
        learner = Linear(
            self.config.verdict.layout(self.tokenizer),
            len(self.labels),
            c=self.config.verdict.linear_c,
            passage_weight=self.config.verdict.linear_passages,
            weighting=self.config.training.weighting,
        )
        return Ensemble(self.labels, [Named(learner)], Named(FixedRule()))

    def _one_network(self, networks: "StanceNetworks", trainer: StanceTrainer | None) -> Ensemble:
        from scratchnet.verdict.learners.networks import OneNetwork

        rule = FixedRule(by_vote=self.config.verdict.combine == "vote")
        return Ensemble(self.labels, [Named(OneNetwork(networks, trainer, rule))], Named(rule))

    def _stacked(self, trainer: StanceTrainer | None) -> Ensemble:
        from scratchnet.verdict.learners.features import Features
        from scratchnet.verdict.learners.networks import FoldNetworks
        from scratchnet.verdict.learners.ngrams import Ngrams

        keys = self.config.verdict
        learners = [
            Named[BaseLearner](FoldNetworks(self._networks("verdict"), trainer, keys.repeats))
        ]
        if keys.features:
            learners.append(Named(Features(self.tokenizer)))
        if keys.ngrams:
            learners.append(Named(Ngrams(self.tokenizer), "combination"))
        regression = Regression(
            c=0.5,
            weighting=self.config.training.weighting,
            dense_scale=1 / 3,  # a dozen standard scores then weigh about as much as the n-grams
            lead_share=1 / 3,  # the networks err on other claims than the regression
            lead_share_without_passages=1 / 3,
        )
        return Ensemble(self.labels, learners, Named(regression, "combination"))

    def _several_networks(self, trainer: StanceTrainer | None) -> Ensemble:
        from scratchnet.verdict.learners import passages

        keys = self.config.verdict
        singly = replace(keys, passages="separate", max_length=min(keys.max_length, _ONE_PASSAGE))
        first = self._one_network(self._networks("verdict"), trainer)
        labels = passages.with_gold_classes(self.labels)
        second = self._networks("second opinion", singly, labels=labels)
        without_pairs = trainer and replace(trainer.for_part("second"), pairs=())
        learners = [
            Named[BaseLearner](passages.Together(first, passages.strong_passages)),
            Named[BaseLearner](passages.OneByOne(second, without_pairs), "second"),
        ]
        if keys.third_opinion:
            networks = self._networks("third opinion", reseed=True)
            third = self._one_network(networks, trainer and trainer.for_part("third"))
            learners.append(Named(passages.Together(third, passages.all_passages), "third"))
        regression = Regression(
            c=1.0,
            weighting=self.config.training.weighting,
            lead_share_without_passages=1.0,  # there is then no second opinion to weigh
        )
        return Ensemble(self.labels, learners, Named(regression, "regression"), calibrate=False)

    def _networks(
        self, name: str, inputs: LayoutConfig | None = None, **changes: Any
    ) -> "StanceNetworks":
        from scratchnet.networks import Architecture
        from scratchnet.verdict.stances import StanceNetworks

        config, training = self.config, self.config.training
        if config.is_stacked or self._has_second_opinion:
            # Held-out claims that had chosen an epoch would flatter that network in the regression.
            training = replace(training, select_by="last")
        shape = Architecture.of(config.model, inputs or config.verdict, self.tokenizer, self.own)
        return replace(StanceNetworks(name, shape, training, self.labels), **changes)

    @property
    def _has_second_opinion(self) -> bool:
        config = self.config
        return config.verdict.second_opinion and config.model.is_network and not config.is_stacked

    # What it learns from.

    def folds(
        self, claims: Sequence[Claim], is_seen: Bool[np.ndarray, " claims"], reserved: int
    ) -> Folds:
        if not self.learns_labels:
            return np.ones((1, len(claims)), bool)
        return folds_of(claims, is_seen, reserved, self.config)

    def trains_on_gold(self, claims: Sequence[Claim]) -> bool:
        """Whether its examples have their gold passages in place of retrieved ones."""
        evidence = self.config.verdict.evidence
        return evidence == "gold" or (evidence == "auto" and are_pairs(claims))

    def example(
        self, claim: Claim, evidence: tuple[Evidence, ...], gold: tuple[Evidence, ...]
    ) -> Example:
        keys = self.config.verdict
        # No passage is DISPUTED, so only a regression can get that label from their stances.
        with_stances = keys.stances and keys.passages == "separate" and self.config.is_stacked
        return make_example(
            claim,
            self.labels,
            evidence,
            gold,
            mix_in_gold=keys.evidence == "mixed",
            with_stances=with_stances,
        )

    def contrasts(self) -> Contrasts:
        config = self.config
        for_ensemble = config.verdict.contrasts if config.model.is_network else 0
        for_referee = config.referee.contrasts if config.is_stacked else 0
        if not self.learns_labels:
            return Contrasts(0, for_referee if config.is_stacked else for_ensemble)
        if (for_ensemble or for_referee) and not {SUPPORTS, REFUTES} <= set(self.labels):
            log.info("Contrasts teach SUPPORTS and REFUTES, which are not among the labels")
            return Contrasts(0, 0)
        return Contrasts(for_ensemble, for_referee)

    def rationale_folds(self, claims: Sequence[Claim]) -> Folds | None:
        """None unless it is to learn which sentences settle a claim."""
        is_marked = any(one.sentences for claim in claims for one in claim.rationales)
        if not (self.config.verdict.rationales and is_marked):
            return None
        return deal(claims, self.config.verdict.folds, self.config.sampling)
