"""Every design of a verdict, with networks that only learn by heart, so that any leak shows."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import tiny
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from scratchnet import Claim, Evidence
from scratchnet.config.own import NO_PARTS
from scratchnet.config.streams import Streams
from scratchnet.data.records import Pair
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.builder import Builder
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import Regression, Temperature, vote_of
from scratchnet.verdict.examples import Example, labels_of
from scratchnet.verdict.groups import SeedGroup
from scratchnet.verdict.learner import Outputs, in_any, outputs_of, where
from scratchnet.verdict.learners.passages import OneByOne, strong_passages
from scratchnet.verdict.stance_training import StanceTrainer
from scratchnet.verdict.stances import StanceNetworks
from scratchnet.verdict.training_rows import TrainingRows

LABELS = ("a", "b")
TRAINER = StanceTrainer(None, Streams(0, 0, 0), SeedGroup([]))
ONE = {"verdict__combine": "probabilities", "training__held_out": 0.5}
DESIGNS = {
    "stacked": {"verdict__repeats": 2},
    "one network": ONE,
    "two opinions": ONE | {"verdict__second_opinion": True},
    "three opinions": ONE | {"verdict__second_opinion": True, "verdict__third_opinion": True},
    "linear": ONE | {"model__kind": "linear"},
}


class Texts(list):
    def take(self, positions):
        return Texts(self[n] for n in positions)


@pytest.fixture(autouse=True)
def taught(monkeypatch):
    """A member is a dict of what it was taught. Of any other claim it says the first label."""
    by_name = {}

    def prepare(self, networks, examples):
        networks.classes = networks.labels

    def fit(self, networks, examples, allowed, validate=None):
        members = [where(examples, row) for row in allowed]
        networks.members = [{e.training_case.claim: e.label for e in own} for own in members]
        by_name[networks.name] = SimpleNamespace(examples=examples, pairs=self.pairs)
        return [validate(networks.members) if validate else {}]

    def stances(self, member, encoded):
        size = len(self.labels)
        return [np.eye(size)[[member.get(text, 0)]] * 0.9 + 0.1 / size for text in encoded]

    monkeypatch.setattr(StanceTrainer, "prepare", prepare)
    monkeypatch.setattr(StanceTrainer, "fit", fit)
    monkeypatch.setattr(StanceNetworks, "encode", lambda _, cases: Texts(c.claim for c in cases))
    monkeypatch.setattr(StanceNetworks, "stances", stances)
    return by_name


def builder_of(**changes):
    config = tiny(**changes)
    return Builder(config, LABELS, config.text.tokenizer, NO_PARTS)


def examples_and_folds(builder, count=400):
    labels = random.Random(0).choices(LABELS, k=count)
    claims = [Claim(str(n), f"claim{n}", label) for n, label in enumerate(labels)]
    passages = (Evidence("p", "strong", 1.0), Evidence("q", "weak", 0.1))
    examples = [builder.example(claim, passages, ()) for claim in claims]
    return examples, builder.folds(claims, np.zeros(count, bool), 0)


@pytest.mark.parametrize("design", DESIGNS)
def test_no_example_is_scored_by_what_learned_it(design):
    builder = builder_of(**DESIGNS[design])
    fitted = builder.ensemble(TRAINER).fit(*examples_and_folds(builder))
    assert len(fitted.scored) >= 100
    right = fitted.probabilities.argmax(axis=1) == labels_of(fitted.scored)
    assert right.mean() < 0.62
    assert fitted.history[-1]["accuracy"] < 0.62


@pytest.mark.parametrize("design", ["one network", "two opinions", "three opinions"])
def test_networks_learn_all_but_the_held_out_examples(design):
    builder = builder_of(**DESIGNS[design])
    (examples, folds), ensemble = examples_and_folds(builder), builder.ensemble(TRAINER)
    ensemble.fit(examples, folds)
    wanted = {e.case.claim: e.label for e in where(examples, ~in_any(folds))}
    for learner, _ in ensemble.learners:
        inner = learner.ensemble.learners[0].part if hasattr(learner, "ensemble") else learner
        assert inner.networks.members == [wanted]


def test_only_claims_that_chose_no_epoch_are_scored():
    for select_by, scoring in (("accuracy", [0]), ("last", [0, 1])):
        builder = builder_of(**ONE, training__select_by=select_by)
        examples, folds = examples_and_folds(builder)
        assert builder.ensemble(TRAINER).fit(examples, folds).scored == where(
            examples, in_any(folds[scoring])
        )


def test_the_first_network_is_spared_the_weak_passages_and_the_third_is_not(taught):
    builder = builder_of(**DESIGNS["three opinions"])
    further = [Pair("further", ("text",), "a", LABELS)]
    builder.ensemble(replace(TRAINER, pairs=further)).fit(*examples_and_folds(builder))
    first, second, third = taught.values()
    assert first.examples[0].training_case.texts == first.examples[0].case.texts == ["strong"]
    assert third.examples[0].training_case.texts == ["strong", "weak"]
    assert (first.pairs, list(second.pairs), third.pairs) == (further, [], further)


@pytest.mark.parametrize(
    ("found", "gold", "rows"),
    [
        ("vwxyz", "w", {"v": 1, "w": 3, "x": 1, "y": 1}),
        ("vwxyz", "z", {"v": 1, "w": 1, "x": 1, "y": 1, "z": 3}),
        ("v", "gh", {"v": 1, "g": 3}),
        ("v", "ghi", {"v": 1}),
        ("v", "", {"v": 1}),
    ],
)
def test_the_second_network_learns_four_passages_and_a_gold_one(taught, found, gold, rows):
    case = Case("claim", tuple(Evidence(text, text) for text in found))
    examples = [Example(1, case, case, gold=tuple(gold))] * 2
    [_, (second, _)] = builder_of(**DESIGNS["two opinions"]).ensemble(TRAINER).learners
    second.fit(examples, np.array([[False, True]]))
    [learned] = taught["second opinion"].examples
    assert learned.stances == tuple(rows.items())


def test_the_second_opinion_weighs_the_passages_by_their_scores():
    class Networks:
        def read(self, cases):
            return [np.array([[0.9, 0.1], [0.3, 0.7]])] * len(cases)

    scored = Case("c", (Evidence("p", "p", 3.0), Evidence("q", "q", 1.0)))
    given = Case("c", tuple(replace(passage, score=None) for passage in scored.evidence))
    rows = np.exp(OneByOne(Networks(), None).outputs([scored, given]).rows)
    assert rows[0] == pytest.approx([0.75, 0.25, 0.6, 0.4, 0.9, 0.7, 3], abs=1e-3)
    assert rows[1, :2] == pytest.approx([0.6, 0.4], abs=1e-3)


def test_a_regression_equals_scikit_learns_and_judges_each_fold_without_it():
    rng = np.random.default_rng(0)
    rows, lead = rng.normal(size=(90, 4)), rng.dirichlet([1, 1, 1], 90)
    labels = (rows[:, :3] + rng.normal(size=(90, 3))).argmax(axis=1)
    folds = np.arange(90) % 3 == np.arange(3)[:, None]
    cases = [Case("c", (Evidence("p", "p"),) * (n % 2)) for n in range(90)]
    outputs = [outputs_of(lead), Outputs(rows)]
    regression = Regression(
        c=0.5, weighting="none", dense_scale=0.5, lead_share=0.25, lead_share_without_passages=0.5
    )
    unseen = regression.fit(list(map(Example, labels, cases, cases)), outputs, folds)

    dense = np.hstack([lead, rows])
    dense = (dense - dense.mean(axis=0)) / dense.std(axis=0) * 0.5
    share = np.where(np.arange(90) % 2, 0.25, 0.5)[:, None]

    def reference(taught):
        model = LogisticRegression(C=0.5).fit(dense[taught], labels[taught])
        return (1 - share) * model.predict_proba(dense) + share * lead

    assert regression(cases, outputs) == pytest.approx(reference(slice(None)), abs=2e-3)
    for fold in folds:
        assert unseen[fold] == pytest.approx(reference(~fold)[fold], abs=2e-3)


def test_an_ensemble_is_calibrated_on_held_out_verdicts_and_in_use():
    builder = builder_of(**ONE)
    ensemble = builder.ensemble(TRAINER)
    fitted = ensemble.fit(*examples_and_folds(builder))
    assert ensemble.temperature.value > 5, "the networks are sure, and right by chance"
    calibrated = Temperature(ensemble.temperature.value)(np.array([[0.95, 0.05]]))
    assert fitted.probabilities[:1] == pytest.approx(calibrated)
    assert ensemble.judge([Case("new")]).probabilities == pytest.approx(calibrated)


def test_a_further_pair_chooses_among_its_own_labels_and_every_member_learns_it():
    builder = builder_of()
    pairs = [Pair("x", ("p",), "c", ("a", "c")), *[Pair("y", ("p",), "a", ("a", "c"))] * 3]
    examples, folds = examples_and_folds(builder, 20)
    rows = TrainingRows.of(examples, pairs, LABELS, ["a", "b", "c"], separate=True)
    targets = rows.targets()
    assert targets["labels"][-4:].tolist() == [2, 0, 0, 0]
    assert targets["allowed"].tolist() == [[True, True, False]] * 40 + [[True, False, True]] * 4
    weights = rows.weights(~folds, "inverse")
    assert ((weights[:, :40:2] > 0) == ~folds).all()
    assert weights[:, -4] == pytest.approx(weights[:, -3:].sum(axis=1))
    assert rows.weights(~folds, "none").max(axis=0).tolist() == [0.5] * 40 + [1] * 4


def test_a_vote_counts_the_mean_as_half_a_voter():
    [shares] = vote_of([np.array([[0.6, 0.4], [0.2, 0.8]])])
    assert shares == pytest.approx([1.2 / 2.5, 1.3 / 2.5])


def test_a_passage_is_strong_beside_the_best_one():
    case = Case("c", tuple(Evidence(str(score), "", score) for score in (8, 2, 1)))
    assert [passage.score for passage in strong_passages(case).evidence] == [8, 2]


def test_two_claims_move_the_temperature_only_a_little():
    assert (
        0.5
        < Temperature.fit(np.array([[0.6, 0.4]] * 2), [Example(0, Case("c"), Case("c"))] * 2).value
        < 1
    )


def test_a_regression_learns_from_sparse_rows_too():
    labels, cases = np.arange(40) % 2, [Case("c")] * 40
    outputs = [
        Outputs(np.zeros((40, 1)), list(np.full((40, 1, 2), 0.5))),
        Outputs(sparse.csr_matrix(np.eye(2)[labels])),
    ]
    folds = np.arange(40) // 20 == np.arange(2)[:, None]
    scored = Regression(c=1, weighting="none").fit(
        list(map(Example, labels, cases, cases)), outputs, folds
    )
    assert (scored.argmax(axis=1) == labels).all()


def test_held_out_claims_give_a_lone_network_no_stems(monkeypatch):
    given = []

    def prepare(self, networks, examples):
        networks.classes = networks.labels
        given.extend(examples)

    builder = Builder(tiny(**ONE), LABELS, Tokenizer(), NO_PARTS)
    monkeypatch.setattr(StanceTrainer, "prepare", prepare)
    examples, folds = examples_and_folds(builder)
    builder.ensemble(TRAINER).fit(examples, folds)
    assert given == where(examples, ~in_any(folds))
