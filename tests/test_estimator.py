import copy
import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import TINY
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

from scratchnet import ClaimClassifier, FactChecker, ScratchnetError

IS_TRUE = np.arange(60) % 3 > 0
FRAME = pd.DataFrame(
    {
        "claim": [f"Town{n} has a mill" for n in range(60)],
        "evidence": [f"Town{n} has {'one' if yes else 'no'} mill" for n, yes in enumerate(IS_TRUE)],
    }
)
PAIRS = list(FRAME.itertuples(index=False, name=None))


def linear(**params):
    return ClaimClassifier("plain", kind="linear", **params)


def network(**params):
    return ClaimClassifier(
        "plain", config=TINY | {"training.epochs": 20, "training.learning_rate": 0.02}, **params
    )


class OnNumbers(ClaimClassifier):
    """scikit-learn's checks hand over numbers. This reads each as a word, so that they can run."""

    def _claims(self, X, config, *, reset):
        rows = validate_data(self, X, reset=reset)
        texts = [
            " ".join(f"f{n}v{abs(round(x))}{x > 0}" for n, x in enumerate(map(float, row)))
            for row in rows
        ]
        return ClaimClassifier()._claims([(text, text) for text in texts], config, reset=True)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


UNMET = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row also changes the idf",
}


@pytest.mark.filterwarnings("ignore::scratchnet.ScratchnetWarning")
@parametrize_with_checks(
    [OnNumbers("plain", kind="linear")], expected_failed_checks=lambda _: UNMET
)
def test_scikit_learns_checks_pass_on_numbers_read_as_words(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "classes",
    [(False, True), (7, -1), (2.0, 1.0), ("refuted", "Supported"), ("yes", "Yes"), ("", "x")],
)
def test_labels_come_back_as_they_were_given(classes):
    labels = np.array(classes)[IS_TRUE.astype(int)]
    model = linear(config={"verdict.linear_c": 100}).fit(PAIRS, labels)
    assert model.classes_.tolist() == sorted(classes)
    assert model.predict(PAIRS).dtype == labels.dtype
    assert model.score(PAIRS, labels) == 1


@pytest.mark.parametrize(
    "table",
    [
        PAIRS,
        np.array(PAIRS),
        [(claim, [passage]) for claim, passage in PAIRS],
        FRAME[["evidence", "claim"]],
        FRAME.set_axis(["Headline", "Text"], axis=1),
        FRAME.assign(evidence2=FRAME["evidence"], evidence=None),
        [(claim, [pd.NA, passage]) for claim, passage in PAIRS],
        FRAME.set_axis(["Hypothesis", "Premise"], axis=1).assign(label=~IS_TRUE),
        FRAME.rename(columns={"evidence": "evidence_1"}).assign(evidence_2=np.nan),
        FRAME.set_axis(np.arange(60)[::-1] // 2),
    ],
    ids=[
        "pairs",
        "array",
        "lists",
        "swapped",
        "unnamed",
        "further",
        "missing",
        "nli",
        "numbered",
        "indexed",
    ],
)
def test_every_form_of_a_table_gives_the_same_probabilities(table):
    expected = linear().fit(FRAME, IS_TRUE).predict_proba(FRAME)
    np.testing.assert_array_equal(linear().fit(table, IS_TRUE).predict_proba(table), expected)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (FRAME["claim"].tolist(), "not a pair"),
        (FRAME["claim"], "Series"),
        (FRAME.assign(label=IS_TRUE.astype(str)).to_numpy(), "not a pair"),
        (FRAME[["claim"]].assign(label=IS_TRUE), "evidence"),
        ([(None, "text"), *PAIRS[1:]], "Row 0"),
        ([(claim, 1) for claim, _ in PAIRS], "evidence must be texts"),
        ([(claim, "") for claim, _ in PAIRS], "No row has any evidence"),
    ],
)
def test_a_table_that_is_not_one_of_pairs_is_refused(table, cause):
    with pytest.raises(ScratchnetError, match=cause):
        linear().fit(table, IS_TRUE)


@pytest.mark.parametrize("make", [linear, network], ids=["linear", "network"])
def test_weights_decide_between_rows_that_contradict_each_other(make):
    labels = np.concatenate([IS_TRUE, ~IS_TRUE])
    for weights, wanted in (([20, 1], IS_TRUE), ([1, 20], ~IS_TRUE)):
        model = make(class_weights="inverse").fit(PAIRS * 2, labels, np.repeat(weights, 60))
        assert model.score(PAIRS, wanted) > 0.9


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), ("category", "b")])
def test_pandas_own_types_of_label_do_not_become_floats(dtype, kind):
    labels = pd.Series(IS_TRUE).astype(dtype)
    assert linear().fit(FRAME, labels).predict(FRAME).dtype.kind == kind


def test_rows_without_weight_are_as_good_as_absent():
    weighed = linear().fit(PAIRS, IS_TRUE, np.arange(60) < 30)
    fewer = linear().fit(PAIRS[:30], IS_TRUE[:30])
    np.testing.assert_array_equal(weighed.predict_proba(PAIRS), fewer.predict_proba(PAIRS))


def test_the_seed_decides_and_a_copy_predicts_the_same_without_any_training_text(tmp_path):
    model = network(random_state=1).fit(FRAME, IS_TRUE)
    expected, dumped = model.predict_proba(FRAME), io.BytesIO()
    joblib.dump(model, dumped)
    dumped.seek(0)
    again = clone(model).fit(FRAME, IS_TRUE)
    for one in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(dumped),
        copy.deepcopy(model),
        again,
    ):
        np.testing.assert_array_equal(one.predict_proba(FRAME), expected)
    assert (network(random_state=2).fit(FRAME, IS_TRUE).predict_proba(FRAME) != expected).all()
    assert not any(text.encode() in dumped.getvalue() for pair in PAIRS for text in pair)
    model.checker_.save(tmp_path / "run")
    stored = FactChecker.load(tmp_path / "run").check(*PAIRS[0]).probabilities
    with pytest.raises(ScratchnetError, match="keeps no corpus"):
        FactChecker.load(tmp_path / "run").check(PAIRS[0][0])
    assert [stored["False"], stored["True"]] == pytest.approx(expected[0], abs=1e-6)


def test_a_search_on_two_processes_reaches_any_config_key():
    grid = {"verdict__linear_passages": [0, 5]}
    search = GridSearchCV(linear(), grid, cv=2, n_jobs=2, error_score="raise").fit(FRAME, IS_TRUE)
    blind, seeing = search.cv_results_["mean_test_score"]
    assert blind < 0.7 < seeing
    assert search.best_estimator_.checker_.config.verdict.linear_passages == 5
    assert search.estimator.config is None


def test_it_is_calibrated_and_cross_validated():
    model = linear(config={"verdict.linear_passages": 5})
    assert CalibratedClassifierCV(model, cv=2).fit(FRAME, IS_TRUE).score(FRAME, IS_TRUE) == 1
    assert cross_val_score(model, PAIRS, IS_TRUE, cv=2, scoring="roc_auc").tolist() == [1, 1]
