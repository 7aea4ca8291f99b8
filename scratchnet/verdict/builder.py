"""From a config's keys to a verdict's parts, and to the prefixes under which runs store them.

A verdict has opinions, a combiner, and perhaps an overrule:

    keys                       opinions                                combiner
    model.kind = majority      the labels' shares                      mean
    model.kind = linear        a linear model                          mean
    verdict.combine = learned  fold networks, features, n-grams        regression, then the overrule
    verdict.second_opinion     two or three networks, each its way     regression
    otherwise                  one network                             mean or vote
    any, without labels        a constant                              the overrule
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.labels import REFUTES, STANCES, SUPPORTS
from scratchnet.data.records import Claim, Evidence, Pair, are_pairs
from scratchnet.data.splits import Folds, deal
from scratchnet.progress import log
from scratchnet.text.layout import Layout, shared_layout
from scratchnet.text.stems import Tokenizer
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.verdict.combiners import FixedRule, Regression
from scratchnet.verdict.ensemble import Panel, Seat
from scratchnet.verdict.examples import Example, make_example
from scratchnet.verdict.holding_out import folds_of
from scratchnet.verdict.learner import Opinion
from scratchnet.verdict.learners.linear import Linear, Majority, Unsure
from scratchnet.verdict.override import Overrule
from scratchnet.verdict.referee import Referee, usual_networks

if TYPE_CHECKING:
    from scratchnet.verdict.stances import StanceNetworks

# Prefixes in stored runs, like those of the seats below. None of them can ever change.
REFEREE, OVERRULE, RATIONALES = "reader", "following", "rationales"
_ONE_PASSAGE = 64  # tokens of a claim with one passage


class Contrasts(NamedTuple):
    """How many pairs to generate."""

    for_panel: int
    for_referee: int


@dataclass(frozen=True)
class Plan:
    config: Config
    labels: Sequence[str]
    tokenizer: Tokenizer
    own: OwnParts
    learns_labels: bool = True

    # What judges.

    def panel(self) -> Panel:
        """Networks are imported late, so that a baseline never loads JAX."""
        if not self.learns_labels:
            opinions = [Seat[Opinion](Unsure(self.labels))]
            return Panel(self.labels, opinions, Seat(FixedRule()), calibrate=False)
        if self.config.model.kind == "majority":
            opinion = Majority(len(self.labels))
            return Panel(self.labels, [Seat(opinion)], Seat(FixedRule()), calibrate=False)
        if self.config.model.kind == "linear":
            return self._linear()
        if self.config.is_stacked:
            return self._stacked()
        if self._has_second_opinion:
            return self._several_networks()
        return self._one_network(self._networks("verdict", learns_doubts=self.learns_doubts))

    def referee(self) -> Referee:
        if self._has_usual_referee:
            return Referee(usual_networks(REFEREE, self.tokenizer, self.config))
        return Referee(self._networks("verdict", labels=STANCES))

    @property
    def referee_prefix(self) -> str:
        return REFEREE if self._has_usual_referee else ""

    @property
    def _has_usual_referee(self) -> bool:
        """Without labels, a preset of one network makes that network the referee."""
        return self.learns_labels or self.config.is_stacked

    @property
    def learns_doubts(self) -> bool:
        """Whether one network gives the verdict, and may learn what is beside the point."""
        config = self.config
        is_alone = config.model.is_network and not (config.is_stacked or self._has_second_opinion)
        return is_alone and config.verdict.version > 1 and {SUPPORTS, REFUTES} <= set(self.labels)

    def overrule(self, referee: Referee) -> Overrule:
        return Overrule(referee, self.labels, self.config)

    def _linear(self) -> Panel:
        opinion = Linear(
            self._layout(),
            len(self.labels),
            c=self.config.verdict.linear_c,
            passage_weight=self.config.verdict.linear_passages,
            weighting=self.config.training.weighting,
        )
        return Panel(self.labels, [Seat(opinion)], Seat(FixedRule()))

    def _one_network(self, networks: "StanceNetworks") -> Panel:
        from scratchnet.verdict.learners.networks import OneNetwork

        rule = FixedRule(by_vote=self.config.verdict.combine == "vote")
        return Panel(self.labels, [Seat(OneNetwork(networks, rule))], Seat(rule))

    def _stacked(self) -> Panel:
        from scratchnet.verdict.learners.features import Features
        from scratchnet.verdict.learners.networks import FoldNetworks
        from scratchnet.verdict.learners.ngrams import Ngrams

        keys = self.config.verdict
        opinions = [Seat[Opinion](FoldNetworks(self._networks("verdict"), keys.repeats))]
        if keys.features:
            opinions.append(Seat(Features(self.tokenizer)))
        if keys.ngrams:
            opinions.append(Seat(Ngrams(self.tokenizer), "combination"))
        regression = Regression(
            c=0.5,
            weighting=self.config.training.weighting,
            dense_scale=1 / 3,  # a dozen standard scores then weigh about as much as the n-grams
            lead_share=1 / 3,  # the networks err on other claims than the regression
            lead_share_without_passages=1 / 3,
        )
        return Panel(self.labels, opinions, Seat(regression, "combination"))

    def _several_networks(self) -> Panel:
        from scratchnet.verdict.learners import passages

        keys = self.config.verdict
        singly = replace(keys, passages="separate", max_length=min(keys.max_length, _ONE_PASSAGE))
        first = self._one_network(self._networks("verdict"))
        second = self._networks(
            "second opinion",
            layout=self._layout().with_config(singly),
            labels=passages.with_gold_classes(self.labels),
        )
        opinions = [
            Seat[Opinion](passages.Together(first, passages.strong_passages)),
            Seat[Opinion](passages.OneByOne(second), "second"),
        ]
        if keys.third_opinion:
            third = self._one_network(self._networks("third opinion", reseed=True))
            opinions.append(Seat(passages.Together(third, passages.all_passages), "third"))
        regression = Regression(
            c=1.0,
            weighting=self.config.training.weighting,
            lead_share_without_passages=1.0,  # there is then no second opinion to weigh
        )
        return Panel(self.labels, opinions, Seat(regression, "regression"), calibrate=False)

    def _networks(self, name: str, **changes: Any) -> "StanceNetworks":
        from scratchnet.verdict.stances import StanceNetworks

        config, training = self.config, self.config.training
        if config.is_stacked or self._has_second_opinion:
            # Held-out claims that had chosen an epoch would flatter that network in the regression.
            training = replace(training, select_by="last")
        usual = StanceNetworks(name, self._layout(), config.model, training, self.labels, self.own)
        return replace(usual, **changes)

    def _layout(self) -> Layout:
        # A user's encoder is promised segment ids from 0 to 7.
        marks = self.config.model.marks and not self.own.encoder
        return shared_layout(self.tokenizer.config, self.config.verdict, marks)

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
        for_panel = config.verdict.contrasts if config.model.is_network else 0
        for_referee = config.referee.contrasts if config.is_stacked else 0
        if not self.learns_labels:
            return Contrasts(0, for_referee if config.is_stacked else for_panel)
        if (for_panel or for_referee) and not {SUPPORTS, REFUTES} <= set(self.labels):
            log.info("Contrasts teach SUPPORTS and REFUTES, which are not among the labels")
            return Contrasts(0, 0)
        return Contrasts(for_panel, for_referee)

    def generated(self, unlabelled: Unlabelled, count: int) -> list[Pair]:
        return unlabelled.contrasts(count, self.config.contrast_seed, self.config.verdict.version)

    def rationale_folds(self, claims: Sequence[Claim]) -> Folds | None:
        """None unless it is to learn which sentences settle a claim."""
        is_marked = any(one.sentences for claim in claims for one in claim.rationales)
        if not (self.config.verdict.rationales and is_marked):
            return None
        return deal(claims, self.config.verdict.folds, self.config.sampling)
