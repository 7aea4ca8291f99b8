import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from scratchnet import Claim, Evidence, Prediction, evaluate
from scratchnet.data.labels import LABELS
from scratchnet.evaluation import metrics

TRUTH = {
    "a": {"claim_text": "A", "claim_label": "SUPPORTS", "evidences": ["1", "2"]},
    "b": {"claim_text": "B", "claim_label": "REFUTES", "evidences": ["3"]},
    "c": {"claim_text": "C", "claim_label": "SUPPORTS", "evidences": ["4"]},
    "d": {"claim_text": "D", "claim_label": "DISPUTED", "evidences": ["5"]},
}
PREDICTED = {
    "a": {"claim_label": "supports", "evidences": ["1", "9"]},  # F = 1/2
    "b": {"claim_label": "REFUTES", "evidences": [3, 3, 3]},  # F = 1/2: repeats count against it
    "c": {"claim_label": "REFUTES", "evidences": []},
    "d": {"claim_label": "SUPPORTS", "evidences": ["9"]},
}


@pytest.fixture
def score(cli, tmp_path):
    def run(predicted, *flags, status=0):
        (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
        (tmp_path / "mine.json").write_text(json.dumps(predicted))
        return cli(
            "eval",
            "--predictions",
            tmp_path / "mine.json",
            "--groundtruth",
            tmp_path / "truth.json",
            *flags,
            status=status,
        )

    return run


def test_the_course_lines_come_first(score):
    result = score(PREDICTED)
    assert result.out.splitlines()[:3] == [
        "Evidence Retrieval F-score (F)    = 0.25",
        "Claim Classification Accuracy (A) = 0.5",
        "Harmonic Mean of F and A          = 0.3333333333333333",
    ]
    assert "always SUPPORTS): accuracy 0.500" in result.out
    assert "warning: Never predicted: DISPUTED" in result.err
    scores = score(PREDICTED, "--json").json
    assert scores["confusion"] == [[1, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert scores["evidence_recall"] == 0.375


def test_missing_claims_are_named_unless_allowed(score):
    part = {id: PREDICTED[id] for id in "ab"}
    assert "2 of 4 claims have no prediction: c, d" in score(part, status=2).err
    scores = score(part, "--allow-missing", "--json").json
    assert (scores["accuracy"], scores["evidence_f"], scores["coverage"]) == (1, 0.5, 0.5)


@pytest.mark.parametrize(
    ("entry", "message"),
    [({"claim_label": "SUPORTS"}, "mistyped SUPPORTS"), ({"evidences": []}, "label is missing")],
)
def test_a_slip_in_a_prediction_is_not_scored_as_a_wrong_answer(score, entry, message):
    assert message in score(PREDICTED | {"d": entry}, status=2).err


@pytest.mark.filterwarnings("ignore:Never predicted")
@given(
    st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(LABELS)), min_size=1, max_size=30)
)
def test_label_scores_equal_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    claims = [Claim(str(n), str(n), label, ("x",)) for n, label in enumerate(gold)]
    scores = evaluate(
        [Prediction(str(n), "", label, (Evidence("x"),)) for n, label in enumerate(predicted)],
        claims,
    )
    assert scores["macro_f1"] == pytest.approx(reference.f1_score(gold, predicted, average="macro"))
    expected = reference.precision_recall_fscore_support(
        gold, predicted, labels=list(scores["labels"]), average=None, zero_division=0
    )
    np.testing.assert_allclose(
        [list(row.values())[:4] for row in scores["labels"].values()], np.transpose(expected)
    )


def test_a_gold_column_beside_the_prediction_is_not_scored(score):
    both = {id: entry | {"pred": "DISPUTED"} for id, entry in TRUTH.items()}
    assert score(both, "--json").json["accuracy"] == 0.25


def test_predictions_under_the_wrong_ids_are_refused(score):
    assert "another claim" in score(TRUTH | {"a": TRUTH["b"], "b": TRUTH["a"]}, status=2).err


def test_calibration_bins():
    bins = metrics.calibration(np.array([0.31, 0.39, 1.0]), np.array([True, False, True]))
    assert bins == [(pytest.approx(0.35), 0.5, 2), (1.0, 1.0, 1)]


@pytest.mark.skipif("SCRATCHNET_TEST_DATA" not in os.environ, reason="needs the course's files")
def test_the_course_sample_scores_to_the_digit(cli):
    data = Path(os.environ["SCRATCHNET_TEST_DATA"])
    out = cli(
        "eval",
        "--predictions",
        data / "scoring/dev-claims-baseline.json",
        "--groundtruth",
        data / "climate/dev-claims.json",
    ).out
    figures = [line.split("= ")[1] for line in out.splitlines()[:3]]
    assert figures == ["0.3377705627705628", "0.35064935064935066", "0.3440894901357093"]


@pytest.mark.filterwarnings("ignore:Never predicted")
@pytest.mark.parametrize("seed", range(8))
def test_the_digits_are_those_of_summing_in_the_order_of_the_ids(seed):
    draw, claims, predictions, by_id = random.Random(seed), [], [], {}
    for n in range(150):
        gold, found = (draw.sample("abcdefg", draw.randint(1, 5)) for _ in range(2))
        claims.append(Claim(f"claim-{n}", str(n), "a", tuple(gold)))
        predictions.append(Prediction(f"claim-{n}", "", "a", tuple(map(Evidence, found))))
        precision, recall = (len(set(gold) & set(found)) / len(own) for own in (found, gold))
        by_id[f"claim-{n}"] = (2 * precision * recall) / (precision + recall) if recall else 0.0
    assert evaluate(predictions, claims)["evidence_f"] == np.mean(
        [by_id[id] for id in sorted(by_id)]
    )


def test_a_spelling_that_the_courses_scorer_would_count_as_wrong_is_named(score, cli, tmp_path):
    assert "'supports' for 'SUPPORTS'" in score(PREDICTED).err
    assert "'REFUTES ' for" in score(TRUTH | {"b": TRUTH["b"] | {"claim_label": "REFUTES "}}).err
    assert "spelled" not in score(TRUTH).err
    (lower := tmp_path / "lower.json").write_text(json.dumps(TRUTH).replace("SUPPORTS", "supports"))
    assert "spelled" not in cli("eval", "--predictions", lower, "--groundtruth", lower).err
    assert (
        "spelled"
        in cli("eval", "--predictions", tmp_path / "mine.json", "--groundtruth", lower).err
    )


def beir_folder(folder, corpus, queries, **judgements):
    (folder / "qrels").mkdir(parents=True)
    for name, texts in (("corpus", corpus), ("queries", queries)):
        lines = (json.dumps({"_id": id, "text": text}) for id, text in texts.items())
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    for split, pairs in judgements.items():
        rows = "".join(f"{query}\t{passage}\t1\n" for query, passage in pairs.items())
        (folder / "qrels" / f"{split}.tsv").write_text(f"query-id\tcorpus-id\tscore\n{rows}")
    return folder


def test_a_query_that_is_in_the_corpus_does_not_find_itself(cli, tmp_path):
    corpus = {"q": "Owls hunt voles at dusk", "reply": "Voles hide", "other": "Tides turn"}
    data = beir_folder(tmp_path / "data", corpus, {"q": corpus["q"]}, test={"q": "reply"})
    cli("index", data, "--out", tmp_path / "index")
    (run := tmp_path / "run.trec").write_text("q Q0 q 1 9 theirs\nq Q0 reply 2 1 theirs\n")
    for scored in ([tmp_path / "index", "--retrieval.top-k", 1], ["--predictions", run]):
        result = cli("eval", *scored, "--data", data, "--json")
        assert (result.json["ndcg@10"], "own id is dropped" in result.err) == (1, True)


def test_a_ranking_names_its_settings_and_a_query_without_hits_scores_zero(cli, tmp_path):
    queries = {"a": "owls", "b": "tides", "c": "zzz"}
    data = beir_folder(
        tmp_path / "data", {"1": "Owls", "2": "Tides"}, queries, dev={"a": 1}, test={"b": 2, "c": 1}
    )
    cli("index", data, "--out", index := tmp_path / "index")
    result = cli("eval", index, "--data", data, "--retrieval.k1", 0.9, "--json")
    assert result.json.items() >= {"split": "dev", "k1": 0.9, "b": 0.75, "engine": "lucene"}.items()
    assert "pystemmer" in result.json["stemmer"] and "--split test" in result.err
    assert ["split", "dev"] in map(str.split, cli("eval", index, "--data", data).out.splitlines())
    cli("search", index, "--claims", data, "--split", "test", "--out", run := tmp_path / "run.trec")
    scoring = "eval", "--predictions", run, "--groundtruth", data / "qrels" / "test.tsv", "--json"
    assert cli(*scoring).json["ndcg@10"] == cli(*scoring, "--allow-missing").json["ndcg@10"] == 0.5
