import random

import numpy as np
import pytest
from helpers import SAMPLES, tiny
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from scratchnet import Claim, Dataset, FactChecker, load_dataset, training
from scratchnet.inputs import texts_of
from scratchnet.text.layout import Layout
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import mean_of, vote_of
from scratchnet.verdict.examples import Example
from scratchnet.verdict.learners.linear import Linear


def layout(**changes):
    return Layout(Tokenizer(stemmer="none"), **changes)


def rows(claim, *texts, passages="separate", **changes):
    inputs = texts_of(claim, texts, separate=passages == "separate")
    found = [layout(**changes).input(*one) for one in inputs]
    return [(" ".join(row.stems).replace("<separator>", "|"), row.segments) for row in found]


def test_segments_mark_the_passage_shared_stems_and_shared_bigrams():
    assert rows("sea ice melts", "melts sea ice cap") == [
        ("sea ice melts | melts sea ice cap", [6, 6, 2, 1, 3, 7, 7, 1])
    ]
    assert rows("sea ice", "sea ice", pair=False, flags="none")[0][1] == [0] * 5
    assert rows("sea ice", "sea ice", flags="stems")[0][1] == [2, 2, 1, 3, 3]


def test_passages_are_read_separately_or_joined():
    assert [text for text, _ in rows("x", "y", "z")] == ["x | y", "x | z"]
    assert [text for text, _ in rows("x", "y", "z", passages="joined")] == ["x | y | z"]
    assert [text for text, _ in rows("the")] == ["|"]


def test_a_long_passage_is_read_by_its_best_sentences_in_their_order():
    passage = "Filler one two three. Some ice here. " + "Filler again now. " * 9 + "Sea ice melts."
    assert (
        rows("sea ice melts", passage, max_length=9)[0][0]
        == "sea ice melts | some ice sea ice melts"
    )
    assert rows("sea ice melts", passage, max_length=9, long_passages="cut")[0][0].endswith(
        "| filler one two three some"
    )
    assert rows("ice", "pad " * 50 + "ice " + "pad " * 50, max_length=8)[0][0].count("ice") == 2


words = st.lists(st.sampled_from(["x", "y", "Z.", "the"]), max_size=30).map(" ".join)


@given(words, st.lists(words, max_size=12), st.sampled_from(["joined", "separate"]))
def test_rows_fit_and_a_long_claim_leaves_room_for_evidence(claim, texts, passages):
    for text, segments in rows(claim, *texts, max_length=10, passages=passages):
        assert len(text.split()) == len(segments) <= 10
        assert "|" in text


def test_a_vote_follows_the_majority_and_probabilities_break_its_ties():
    passages = np.array([[0.51, 0.49], [0.51, 0.49], [0.0, 1.0]])
    assert vote_of([passages]).argmax() == 0
    assert mean_of([passages]).argmax() == 1
    assert vote_of([passages[1:]]).argmax() == 1
    assert vote_of([passages]).sum() == pytest.approx(1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_model_equals_scikit_learn(classes):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["ice", "sea", "sun", "not", "melts"], 5)) for _ in range(40)]
    labels = rng.integers(0, classes, 30)
    ours = Linear(layout(), classes, c=1.0, passage_weight=0.5, weighting="inverse")
    ours.learn([Example(n, Case(text), Case(text)) for n, text in zip(labels, texts, strict=False)])
    tfidf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(texts[:30])
    theirs = LogisticRegression(class_weight="balanced").fit(tfidf.transform(texts[:30]), labels)
    expected = theirs.predict_proba(tfidf.transform(texts[30:]))
    np.testing.assert_allclose(
        ours.outputs([Case(text) for text in texts[30:]]).rows, expected, atol=1e-3
    )


def test_each_label_gets_the_same_share_however_many_passages_its_claims_have(monkeypatch):
    fit, shares = training.train_ensembles, []

    def record(teams, loss, examples, weights, *rest, **options):
        shares.extend(np.bincount(examples["labels"], own) / own.sum() for own in weights)
        return fit(teams, loss, examples, weights, *rest, **options)

    monkeypatch.setattr(training, "train_ensembles", record)
    data = load_dataset(SAMPLES / "course")
    config = tiny(verdict__evidence="gold", training__class_weights="inverse")
    FactChecker(config).fit(Dataset(data.corpus, {"train": data.split("train")[1:]}))
    np.testing.assert_allclose(shares, np.full((5, 4), 0.25), rtol=1e-6)


def test_a_single_networks_held_out_figure_comes_from_claims_that_did_not_choose_its_epoch():
    """Of many epochs on noise, one is bound to suit the claims that choose it."""
    changes = {"training__epochs": 25, "training__patience": 0, "training__held_out": 0.4}
    changes |= {"training__select_by": "accuracy", "training__learning_rate": 0.05}
    changes |= {"training__schedule": "constant", "verdict__combine": "probabilities"}
    chosen, quoted = [], []
    for seed in range(8):
        draw = random.Random(seed)
        texts = {" ".join(f"w{draw.randrange(30)}" for _ in range(6)) for _ in range(60)}
        claims = [Claim(text, f"ice {text}", "ab"[n % 2]) for n, text in enumerate(sorted(texts))]
        checker = FactChecker(tiny(**changes)).fit(Dataset({"p": "ice"}, {"train": claims}))
        chosen.append(max(epoch["accuracy"] for epoch in checker.history))
        quoted.append(checker.held_out["accuracy"])
    assert np.mean(quoted) < 0.58 < np.mean(chosen)


def test_the_default_verdict_cannot_learn_from_which_or_how_many_passages_are_gold():
    data = load_dataset(SAMPLES / "course")
    without = [Claim(claim.id, claim.text, claim.label) for claim in data.split("train")]
    checkers = [
        FactChecker(tiny(ranker__kind="none", verdict__combine="learned", verdict__folds=2)).fit(d)
        for d in (data, Dataset(data.corpus, {"train": without}))
    ]
    assert checkers[0].predict(data.split("dev")) == checkers[1].predict(data.split("dev"))
