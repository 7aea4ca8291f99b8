"""From a config's keys to a verdict's parts, and to the prefixes under which runs store them.

A verdict comes from an ensemble of base learners with a combiner, and any referee may override it:

    keys                       base learners                           combiner
    model.kind = majority      the labels' shares                      mean
    model.kind = linear        a linear model                          mean
    verdict.combine = learned  fold networks, features, n-grams        regression
    verdict.second_opinion     two or three networks, each its way     regression
    otherwise                  one network                             mean or vote
    any, without labels        a constant                              mean
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool

from scratchnet.config.networks import LayoutConfig, ModelConfig
from scratchnet.config.own import MODULES, NO_PARTS, OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.labels import REFUTES, SUPPORTS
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
from scratchnet.verdict.referee import (
    REFEREE_INPUTS,
    Referee,
    fits_referee,
    referee_model,
    referee_networks,
)
from scratchnet.verdict.stance_training import StanceTrainer

if TYPE_CHECKING:
    from scratchnet.networks import Architecture
    from scratchnet.verdict.stances import StanceNetworks

# Prefixes in stored runs, like those of the named parts below. To change one takes a migration.
OVERRIDE, RATIONALES = "override", "rationales"
_ONE_PASSAGE = 64  # tokens of a claim with one passage


@dataclass(frozen=True)
class Builder:
    config: Config
    labels: Sequence[str]
    tokenizer: Tokenizer
    own: OwnParts
    learns_labels: bool = True

    # What judges.

    def ensemble(
        self, trainer: StanceTrainer | None = None, referee: Referee | None = None
    ) -> Ensemble:
        """Without a `trainer` it can only be restored. A baseline never loads JAX."""
        if not self.learns_labels:
            learners = [Named[BaseLearner](Unsure(self.labels))]
            return Ensemble(self.labels, learners, Named(FixedRule()), calibrate=False)
        if self.config.model.kind == "majority":
            learner = Majority(len(self.labels))
            return Ensemble(self.labels, [Named(learner)], Named(FixedRule()), calibrate=False)
        if self.config.model.kind == "linear":
            return self._linear()
        lead = trainer and self._with_warm_start(trainer, referee)
        if self.config.is_stacked:
            return self._stacked(lead, trainer)
        if self._has_second_opinion:
            return self._several_networks(lead, trainer)
        return self._one_network(self._networks("verdict"), lead)

    def referee(self) -> Referee:
        shape = self.architecture(referee_model(self.config.referee), REFEREE_INPUTS, NO_PARTS)
        return Referee(referee_networks(self.config, shape))

    def override(self, referee: Referee) -> Override:
        return Override(referee, self.labels, self.config)

    def architecture(
        self, model: ModelConfig, inputs: LayoutConfig, own: OwnParts
    ) -> "Architecture":
        from scratchnet.networks import Architecture

        return Architecture.of(model, inputs, self.tokenizer, own)

    @property
    def starts_from_referee(self) -> bool:
        is_asked = self.config.verdict.warm_start != "none"
        return is_asked and fits_referee(self.config) and not self.own.given.keys() & MODULES

    def _with_warm_start(self, trainer: StanceTrainer, referee: Referee | None) -> StanceTrainer:
        """A run that the user starts from comes before the referee."""
        if self.config.verdict.warm_start == "none" or trainer.is_warm or not referee:
            return trainer
        if not self.starts_from_referee:
            log.info("The network has another shape than the referee, so it starts at random")
            return trainer
        return replace(trainer, start=referee.networks.learned())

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

    def _stacked(self, lead: StanceTrainer | None, trainer: StanceTrainer | None) -> Ensemble:
        from scratchnet.verdict.learners.features import Features
        from scratchnet.verdict.learners.networks import FoldNetworks
        from scratchnet.verdict.learners.ngrams import Ngrams

        keys = self.config.verdict
        learners = [Named[BaseLearner](FoldNetworks(self._networks("verdict"), lead, keys.repeats))]
        if keys.warm_start == "both":  # a warm start helps on some data, and hurts on other
            networks, fresh = (
                self._networks("fresh", reseed=True),
                trainer and trainer.for_part("fresh"),
            )
            learners.append(Named(FoldNetworks(networks, fresh, keys.repeats), "fresh"))
        if keys.features:
            learners.append(Named(Features(self.tokenizer)))
        if keys.ngrams:
            learners.append(Named(Ngrams(self.tokenizer), "combination"))
        regression = Regression(
            c=0.5,
            weighting=self.config.training.weighting,
            dense_scale=1 / 3,  # a dozen standard scores then weigh about as much as the n-grams
            leads=2 if keys.warm_start == "both" else 1,
            lead_share=1 / 3,  # the networks err on other claims than the regression
            lead_share_without_passages=1 / 3,
        )
        return Ensemble(self.labels, learners, Named(regression, "combination"))

    def _several_networks(
        self, lead: StanceTrainer | None, trainer: StanceTrainer | None
    ) -> Ensemble:
        from scratchnet.verdict.learners import passages

        keys = self.config.verdict
        singly = replace(keys, passages="separate", max_length=min(keys.max_length, _ONE_PASSAGE))
        first = self._one_network(self._networks("verdict"), lead)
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
        from scratchnet.verdict.stances import StanceNetworks

        config, training = self.config, self.config.training
        if config.is_stacked or self._has_second_opinion:
            # Held-out claims that had chosen an epoch would flatter that network in the regression.
            training = replace(training, select_by="last")
        shape = self.architecture(config.model, inputs or config.verdict, self.own)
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

    def contrasts(self, wanted: int) -> int:
        """How many of them to generate. They can teach only a network, and only its own labels."""
        can_learn = self.config.model.is_network and {SUPPORTS, REFUTES} <= set(self.labels)
        if wanted and self.config.model.is_network and not can_learn:
            log.info("Contrasts teach SUPPORTS and REFUTES, which are not among the labels")
        return wanted if can_learn else 0

    def rationale_folds(self, claims: Sequence[Claim]) -> Folds | None:
        """None unless it is to learn which sentences settle a claim."""
        is_marked = any(one.sentences for claim in claims for one in claim.rationales)
        if not (self.config.verdict.rationales and is_marked):
            return None
        return deal(claims, self.config.verdict.folds, self.config.sampling)
