import itertools

import numpy as np
import pytest

from scratchnet import Config, Evidence
from scratchnet.config.parts import RefereeConfig
from scratchnet.data.labels import LABELS
from scratchnet.text.marks import Marker
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Fitted, Verdicts
from scratchnet.verdict.examples import Example
from scratchnet.verdict.override import Override, OverrideRule, Trial
from scratchnet.verdict.referee import Reading
from scratchnet.verdict.rules import Rules

S, R, N, D = LABELS
FLAT = np.array([[0.1, 0.1, 0.7, 0.1]])


class Supporter:
    """A referee that is as sure of support as the claim's text says."""

    def read(self, cases):
        self.last_read = cases
        return [Reading(np.array([float(case.claim)]), [S], case.is_given) for case in cases]

    def share_met(self, claim, passage):
        return float(passage or 1)


def case_of(sureness):
    return Case(str(sureness), (Evidence("p", "", 0.9),))


def fitted_on(*groups):
    """Each group is a count, the referee's sureness and the gold label. The ensemble says N."""
    examples = [
        Example(LABELS.index(gold), case_of(sureness), Case(""))
        for count, sureness, gold in groups
        for _ in range(count)
    ]
    return Fitted([], examples, FLAT.repeat(len(examples), axis=0))


@pytest.mark.parametrize(
    ("sureness", "sides", "labels", "expected"),
    [
        ([0.9, 0.2], [R, S], LABELS, R),
        ([0.95, 0.99], [R, S], LABELS, D),
        ([0.95, 0.99], [R, S], (S, R, N, "other"), S),
        ([0.8, 0.2], [R, S], LABELS, N),
        ([], [], LABELS, N),
    ],
)
def test_a_verdict_follows_only_the_passages_that_settle_it(sureness, sides, labels, expected):
    [row] = OverrideRule(0.9, 0.1)([Reading(np.array(sureness), sides)], FLAT, labels)
    assert (labels[row.argmax()], row.sum()) == (expected, pytest.approx(1))
    assert (row == FLAT[0]).all() == (expected == N)


def test_a_given_passage_has_a_threshold_of_its_own():
    rule = OverrideRule(0.9, 0.1)
    assert rule.stances(Reading(np.array([0.5]), [S], is_given=True)) == [S]
    assert rule.stances(Reading(np.array([0.5]), [S])) == [N]


def test_a_referee_that_makes_the_held_out_verdicts_worse_is_followed_less_or_not_at_all():
    def threshold(sureness, count):
        readings = [Reading(np.array([sureness * (n < count)]), [S]) for n in range(40)]
        trials = [Trial(reading, N, was_right=True) for reading in readings]
        return OverrideRule.fit(trials, LABELS, RefereeConfig(threshold=0.5)).threshold

    assert (threshold(1.0, 1), threshold(0.95, 20)) == (0.5, 0.96)
    assert threshold(1.0, 20) > 1


def test_the_tally_tells_mended_from_spoiled():
    sure, silent = Reading(np.array([1.0]), [S]), Reading(np.array([0.0]), [S])
    trials = [Trial(sure, S, True)] + [Trial(sure, S, False)] * 2 + [Trial(sure, N, True)] * 4
    trials += [Trial(sure, R, False)] * 8 + [Trial(silent, S, False)] * 16
    assert OverrideRule(0.9, 0.1).tally(trials, LABELS) == (15, 3, 2, 4)


def test_no_held_out_claim_is_scored_by_a_threshold_that_it_helped_to_choose():
    """Two spoiled claims are enough to silence the referee, and one is not."""
    override = Override(Supporter(), LABELS, Config(), Rules())
    scored = override.fit(fitted_on((2, 1.0, N), (18, 0.0, N))).probabilities
    assert scored.argmax(axis=1).tolist() == [0] * 2 + [2] * 18
    assert override([case_of(1.0)], Verdicts(FLAT)).probabilities.argmax() == 2


def test_what_the_override_chose_is_stored():
    override, restored = (Override(Supporter(), LABELS, Config(), Rules()) for _ in range(2))
    override.fit(fitted_on((18, 1.0, S), (2, 1.0, R), (20, 0.96, N)))
    restored.restore(override.learned())
    assert restored.rule == override.rule
    verdicts = restored([case_of(1.0), case_of(0.5)], Verdicts(FLAT.repeat(2, axis=0)))
    assert verdicts.stances == [[S], [N]]


def test_a_settled_verdict_is_mostly_right_and_shows_the_chance_that_it_is():
    """At the usual threshold the referee mends more than it spoils, but is right only by half."""
    override = Override(Supporter(), LABELS, Config(), Rules())
    override.fit(fitted_on((80, 0.985, S), (20, 0.985, R), (20, 0.955, S), (80, 0.955, R)))
    verdicts = override([case_of(0.985), case_of(0.955)], Verdicts(FLAT.repeat(2, axis=0)))
    assert verdicts.has_ground == [True, False]
    assert verdicts.probabilities[0, 0] == pytest.approx(0.8, abs=0.01)


def test_a_retrieved_passage_settles_nothing_without_the_claims_keywords():
    marker = Marker(Tokenizer())
    texts = ["Rick helped to find a cure", "Garlic never cures cancer", "It cures cancer"]
    met = np.array([marker.share_met("Garlic cures cancer", text) for text in texts])
    assert OverrideRule(0.9, 0.1).stances(Reading(np.ones(3), [R] * 3, met=met)) == [N, R, N]
    assert marker.share_met("Prices rose by 5", "Prices fell by ten") == 1


@pytest.mark.parametrize(
    ("ranker", "settled"), [("features", [True, False]), ("none", [True, True])]
)
def test_a_passage_that_the_ranker_doubts_settles_nothing(ranker, settled):
    override = Override(Supporter(), LABELS, Config().override({"ranker.kind": ranker}), Rules())
    override.rule = OverrideRule(0.9, 0.1)
    cases = [Case("1.0", (Evidence("p", "", score),)) for score in (0.6, 0.1)]
    assert override(cases, Verdicts(FLAT.repeat(2, axis=0))).has_ground == settled


@pytest.mark.parametrize(
    ("rules", "expected"), [(Rules(), [False, True, False, True]), (Rules(least_met=0), [True] * 4)]
)
def test_the_referee_reads_only_what_it_could_settle(rules, expected):
    """A passage's text is the share of keywords that it meets."""
    passages = [("0.5", 0.9), ("0.8", 0.9), ("0.8", 0.1), ("0.5", None)]
    cases = [Case("1.0", (Evidence("p", *passage),)) for passage in passages]
    override = Override(Supporter(), LABELS, Config(), rules)
    override.rule = OverrideRule(0.9, 0.1, rules=rules)
    settled = override(cases, Verdicts(FLAT.repeat(4, axis=0))).has_ground
    assert settled == expected
    assert override.referee.last_read == list(itertools.compress(cases, settled))


def test_a_given_passage_that_is_more_likely_beside_the_point_gives_only_a_guess():
    rule = OverrideRule(0.9, 0.1, trust=0.9)
    readings = [Reading(np.array([sureness]), [R], is_given=True) for sureness in (0.8, 0.2)]
    assert [rule.settles(reading, LABELS) for reading in readings] == [True, False]
    assert rule(readings, FLAT.repeat(2, axis=0), LABELS)[:, 1].tolist() == [0.9, 0.55]


def test_a_part_of_the_claims_is_judged_by_what_the_other_parts_chose():
    """Every fifth claim is settled wrongly, and only its own part could know."""
    fitted = fitted_on(*[(1, 1.0, R), (4, 0.0, N)] * 4)
    scored = Override(Supporter(), LABELS, Config(), Rules()).fit(fitted).probabilities
    assert scored.argmax(axis=1).tolist() == [0, 2, 2, 2, 2] * 4
