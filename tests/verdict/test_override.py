import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import Config, Evidence
from scratchnet.data.labels import LABELS
from scratchnet.text.marks import Marker
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.cases import Case
from scratchnet.verdict.ensemble import Fitted, Verdicts
from scratchnet.verdict.examples import Example
from scratchnet.verdict.override import Override, likeliest_trust, mixed
from scratchnet.verdict.referee import Reading

S, R, N, D = LABELS
UNSURE = np.array([[0.1, 0.1, 0.7, 0.1]])


class Obedient:
    """A referee that says what a passage's text tells it to: side, sureness and keywords met."""

    def read(self, cases):
        self.last_read = [case.evidence[0] for case in cases]
        said = [passage.text.split() for passage in self.last_read]
        return [Reading(np.array([float(sureness)]), [side]) for side, sureness, _ in said]

    def share_met(self, claim, passage):
        return float(passage.split()[2])


def passage(side, sureness, met=1, score=None):
    return Evidence("p", f"{side} {sureness} {met}", score)


def verdict(*passages, of_ensemble=UNSURE, trust=0.9, labels=LABELS, ranker="features"):
    override = Override(Obedient(), labels, Config().override({"ranker.kind": ranker}))
    override.trust = trust
    [row], [stances], [settled] = override([Case("c", passages)], Verdicts(of_ensemble))
    assert row.sum() == pytest.approx(1)
    return labels[row.argmax()], settled, stances


def fitted_on(rows, of_ensemble):
    """Each row is a passage and the gold label."""
    cases = [Case("c", (one,)) for one, _ in rows]
    golds = [LABELS.index(gold) for _, gold in rows]
    return Fitted([], list(map(Example, golds, cases, cases)), np.array(of_ensemble))


def test_a_verdict_is_settled_only_where_the_referee_takes_its_side():
    refutes = np.array([[0.04, 0.9, 0.03, 0.03]])
    assert verdict(passage(R, 0.8), of_ensemble=refutes, trust=0.05) == (R, True, [R])
    assert verdict(passage(S, 0.8), of_ensemble=refutes, trust=0.05) == (R, False, [N])
    assert verdict(passage(S, 0.8), of_ensemble=refutes, trust=0.9) == (S, True, [S])
    assert verdict(passage(R, 0.3), of_ensemble=refutes) == (R, False, [N])
    assert verdict(of_ensemble=refutes) == (R, False, [])


def test_passages_on_both_sides_dispute_a_claim_or_else_the_surer_one_counts():
    both = passage(R, 0.95), passage(S, 0.99), passage(S, 0.1)
    assert verdict(*both) == (D, True, [R, S, N])
    assert verdict(*both, labels=(S, R, N, "other"))[:2] == (S, True)


@pytest.mark.parametrize(
    ("one", "ranker", "is_settled"),
    [
        (passage(S, 0.99, score=0.6), "features", True),
        (passage(S, 0.8, score=0.6), "features", False),
        (passage(S, 0.99, met=0.5, score=0.6), "features", False),
        (passage(S, 0.99, score=0.1), "features", False),
        (passage(S, 0.99, score=0.1), "none", True),
    ],
)
def test_a_retrieved_passage_has_more_to_show_than_a_given_one(one, ranker, is_settled):
    assert verdict(one, ranker=ranker)[1] == is_settled
    assert verdict(Evidence(one.id, one.text), passage(S, 0), ranker=ranker)[:2] == (S, True)


def test_keywords_are_met_by_their_counterparts():
    marker = Marker(Tokenizer())
    assert marker.share_met("Garlic cures cancer", "It cures cancer") == pytest.approx(2 / 3)
    assert marker.share_met("Prices rose by 5", "Prices fell by ten") == 1


@given(st.floats(0.5, 0.9), st.floats(0.05, 0.95))
def test_a_surer_referee_gives_a_higher_probability(sureness, trust):
    lower, higher = (mixed(UNSURE, np.array([[s, 0, 0, 0]]), trust) for s in (sureness, 0.99))
    assert UNSURE[0, 0] < lower[0, 0] < higher[0, 0] < 1


@pytest.mark.parametrize("trust", [0.1, 0.5, 0.9])
def test_the_trust_that_drew_the_labels_is_recovered(trust):
    rng = np.random.default_rng(0)
    of_ensemble = rng.dirichlet([1, 1], 4000)
    votes = np.eye(2)[rng.integers(0, 2, 4000)] * rng.uniform(0.5, 1, (4000, 1))
    labels = (rng.random(4000) > mixed(of_ensemble, votes, trust)[:, 0]).astype(int)
    assert likeliest_trust(of_ensemble, votes, labels) == pytest.approx(trust, abs=0.04)


@pytest.mark.parametrize(("is_better", "label"), [(True, S), (False, R)])
def test_held_out_claims_decide_whose_side_counts_and_that_is_stored(is_better, label):
    refutes = [0.1, 0.8, 0.05, 0.05]
    override, restored = (Override(Obedient(), LABELS, Config()) for _ in range(2))
    override.fit(fitted_on([(passage(S, 0.9), S if is_better else R)] * 40, [refutes] * 40))
    restored.restore(override.learned())
    assert (
        verdict(passage(S, 0.9), of_ensemble=np.array([refutes]), trust=restored.trust)[0] == label
    )


def test_no_held_out_claim_is_scored_by_a_trust_that_it_helped_to_choose():
    """Every fifth claim is answered wrongly, and only its own part could know."""
    rows = [(passage(S, 0.9), N), *[(passage(S, 0), N)] * 4] * 20
    override = Override(Obedient(), LABELS, Config())
    scored = override.fit(fitted_on(rows, UNSURE.repeat(100, axis=0))).probabilities
    assert scored.argmax(axis=1).tolist() == [0, 2, 2, 2, 2] * 20
    assert override.trust < 0.2
