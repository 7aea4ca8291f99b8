import base64
import csv
import json
import re
import shutil

import numpy as np
import pytest
from charts import write_charts
from helpers import ROOT, SAMPLES, contents
from sklearn import metrics

from scratchnet.cli.main import main

SAMPLE, DEBATE = SAMPLES / "checkthat.tsv", SAMPLES / "debate.txt"
ONE_SHAPE = ["--folds", "2", "--devices", "1", "--training.buckets", "1"]
SMALL = [*ONE_SHAPE, "--model.width", "8", "--training.epochs", "30"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worthiness") / "run"
    assert main(["worthiness", "train", str(SAMPLE), "--out", str(folder), *SMALL]) == 0
    return folder


def rows_of(path, delimiter=","):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(("member", "threshold"), [("ensemble", "default"), ("words", "tuned")])
def test_eval_scores_what_predict_writes(cli, run, tmp_path, member, threshold):
    rows = rows_of(SAMPLE, "\t")
    for row in rows[::4]:  # so that the scores are not all 1
        row["class_label"] = "Yes"
    file, gold = write_rows(tmp_path / "a.jsonl", rows), [r["class_label"] == "Yes" for r in rows]
    choice = "--member", member, "--threshold", threshold
    cli("worthiness", "predict", run, file, "--out", tmp_path / "p.csv", *choice)
    cli("worthiness", "predict", run, file, "--out", tmp_path / "p.tsv", "--run-id", "us", *choice)
    scored = cli("worthiness", "eval", run, file, "--json")
    assert "30 of the 30 scored claims repeat training claims" in scored.err
    own, written = scored.json["systems"][member], rows_of(tmp_path / "p.csv")
    said, scores = [r["check_worthy"] == "1" for r in written], [float(r["score"]) for r in written]
    assert own[f"f1_{threshold}"] == pytest.approx(metrics.f1_score(gold, said))
    assert own["average_precision"] == pytest.approx(metrics.average_precision_score(gold, scores))
    assert rows_of(tmp_path / "p.tsv", "\t") == [
        {"id": row["Sentence_id"], "class_label": "Yes" if yes else "No", "run_id": "us"}
        for row, yes in zip(rows, said, strict=True)
    ]


def test_a_runs_config_trains_the_same_weights_again(cli, run, tmp_path):
    cli("worthiness", "train", SAMPLE, "--out", tmp_path / "again", "--config", run / "config.toml")
    first, second = contents(run), contents(tmp_path / "again")
    assert {name for name in first if first[name] != second[name]} <= {"manifest.json"}


def test_no_held_out_score_has_seen_its_label(cli, tmp_path):
    """Labels are random, and every text is posted twice: any leak would lift the AUC."""
    rng = np.random.default_rng(0)
    texts = [" ".join("".join(rng.choice([*"abcdefgh"], 4)) for _ in range(4)) for _ in range(200)]
    labels = rng.integers(2, size=200).tolist()
    rows = [
        {"text": f"@{who} {text} https://example.org/{who}", "label": label}
        for who in ("one", "two")
        for text, label in zip(texts, labels, strict=True)
    ]
    file, half = write_rows(tmp_path / "noise.jsonl", rows), ("--training.held-out", 0.5)
    cli("worthiness", "train", file, "--out", tmp_path / "run", *SMALL, *half)
    memorised = cli("worthiness", "eval", tmp_path / "run", file, "--json").json["systems"]
    assert memorised["encoder-classifier"]["roc_auc"] > 0.7
    held_out = cli("worthiness", "eval", tmp_path / "run", "--json").json["systems"]
    assert max(system["roc_auc"] for system in held_out.values()) < 0.65


def test_fusion_learns_what_neither_text_nor_picture_tells(cli, tmp_path):
    write_charts(tmp_path, train=600, test=200)
    run, test = tmp_path / "run", tmp_path / "test.jsonl"
    options = ["--members", "words,image,fusion", "--image-size", 32, "--training.epochs", 25]
    options += ["--model.width", 32, "--model.dropout", 0]
    cli("worthiness", "train", tmp_path / "train.jsonl", "--out", run, *ONE_SHAPE, *options)
    systems = cli("worthiness", "eval", run, test, "--json").json["systems"]
    assert min(systems[name]["roc_auc"] for name in ("ensemble", "fusion-classifier")) > 0.95
    assert max(systems[name]["roc_auc"] for name in ("words", "image", "image-classifier")) < 0.62

    cli("worthiness", "predict", run, test, "--out", tmp_path / "before.csv")
    (tmp_path / "images" / "600.png").unlink()
    (tmp_path / "images" / "601.png").write_text("not a picture")
    said = cli("worthiness", "predict", run, test, "--out", tmp_path / "after.csv").err
    assert "1 of 200 rows have no picture" in said and "601.png can't be used" in said
    before, after = (
        np.array([float(row["score"]) for row in rows_of(tmp_path / f"{name}.csv")])
        for name in ("before", "after")
    )
    assert np.isfinite(after).all()
    assert np.flatnonzero(abs(after - before) > 1e-4).tolist() == [0, 1]


def test_external_members_are_used_and_marked(cli, tmp_path):
    labels, run = np.random.default_rng(0).random(60) < 0.5, tmp_path / "run"
    rows = [
        {
            "said": f"post {n}",
            "label": bool(y),
            "why.txt": f"it is {y}",
            "llm": "No" if y else "Yes",
        }
        for n, y in enumerate(labels)
    ]
    file, array = write_rows(tmp_path / "a.jsonl", rows), tmp_path / "f.npy"
    np.save(array, 5.0 + labels[:, None])
    external = "--extra-text", "why.txt", "--features", array, "--text", "said"
    cli("worthiness", "train", file, "--out", run, "--members", "words", *external)
    scoring = "worthiness", "eval", run, file, "--comparator", "llm"
    assert "takes 1 .npy files" in cli(*scoring, status=2).err
    result = cli(*scoring, "--features", array, "--json", "--out", tmp_path / "r.html").json
    assert {n: s["roc_auc"] for n, s in result["systems"].items() if s["external"]} == {
        "ensemble": 1,
        "text:why.txt": 1,
        "features:1": 1,
        "comparator:llm": 0,
    }
    page = (tmp_path / "r.html").read_text()
    assert ">features:1 (external)</td>" in page and ">words</td>" in page
    curves, roc = (base64.b64decode(svg).decode() for svg in re.findall(r'base64,(.*?)"', page))
    assert "F1 0.8" in curves and "unattainable" in curves and "False positive rate" in roc
    (bare := tmp_path / "bare.txt").write_text("post 1\n")
    cli("worthiness", "predict", run, bare, "--member", "words", "--out", tmp_path / "words.csv")
    assert [row["text"] for row in rows_of(tmp_path / "words.csv")] == ["post 1"]
    document = "check", run, "--document", DEBATE, "--worthiness", run
    assert "needs text:why.txt, features:1" in cli(*document, status=2).err


def test_check_takes_the_sentences_of_a_document_that_are_worth_it(cli, run, trained):
    document = "check", trained, "--document", DEBATE
    first, *others = cli(*document, "--worthiness", run, "--json").json["sentences"]
    assert (first["number"], first["check_worthy"]) == (5, True)
    assert first["text"].endswith("and rents have risen by 4 percent since 2018.")
    alone = cli("check", trained, first["text"], "--json").json
    assert (first["label"], first["evidence"]) == (alone["label"], alone["evidence"])
    assert [row["score"] for row in others] == sorted((r["score"] for r in others), reverse=True)
    assert all(row["check_worthy"] == ("label" in row) == (row["score"] > 0) for row in others)
    assert not others[-1]["check_worthy"]
    assert cli(*document).out.count("Verdict:") == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train SAMPLE --out NEW --members word", "Did you mean words"),
        ("train SAMPLE --out NEW --members none", "There is no member"),
        ("train SAMPLE --out NEW --members image", "No row has a picture"),
        ("train SAMPLE --out NEW --training.patience 2", "has no effect"),
        ("train SAMPLE --out NEW --extra-text ocr_text", "no field is called ocr_text"),
        ("train SAMPLE --out NEW --extra-text a --extra-text b", "--extra-text FIRST SECOND"),
        ("train SAMPLE --out NEW --training.held-out 0", "must be above 0"),
        ("train DEBATE --out NEW", "only texts, and no label"),
        ("train SAMPLE --out RUN", "--overwrite"),
        ("predict RUN SAMPLE --out SAMPLE --overwrite", "the input itself"),
        ("predict RUN SAMPLE --out NEW --member image", "no member image"),
        ("eval TRAINED SAMPLE", "not the worthiness run"),
        ("fit", "not a command"),
    ],
)
def test_mistakes_get_one_message(cli, run, trained, tmp_path, arguments, message):
    paths = {"DEBATE": DEBATE, "RUN": run, "TRAINED": trained, "NEW": tmp_path / "new.csv"}
    paths["SAMPLE"] = shutil.copy(SAMPLE, tmp_path)
    assert message in cli("worthiness", *(paths.get(a, a) for a in arguments.split()), status=2).err
    left = [content for name, content in contents(tmp_path).items() if not name.endswith(".lock")]
    assert left == [SAMPLE.read_bytes()]


def test_a_run_of_format_1_still_gives_the_same_scores(cli, tmp_path):
    """Never regenerate this fixture."""
    fixtures = ROOT / "tests" / "fixtures" / "format-1"
    rows, features = fixtures / "worthiness-rows", fixtures / "worthiness-rows" / "features.npy"
    arguments = fixtures / "worthiness", rows / "test.jsonl", "--features", features
    cli("worthiness", "predict", *arguments, "--out", tmp_path / "now.csv")
    now, then = (
        [float(row["score"]) for row in rows_of(path)]
        for path in (tmp_path / "now.csv", rows / "expected.csv")
    )
    assert now == pytest.approx(then, abs=1e-4)


def test_a_stopped_training_resumes_to_the_same_weights(cli, run, tmp_path, monkeypatch):
    def stop_in_epoch_9(measures):
        if measures["epoch"] == 9:
            raise KeyboardInterrupt

    command = ["worthiness", "train", SAMPLE, "--out", tmp_path / "run", *SMALL]
    with monkeypatch.context() as patch:
        patch.setattr("scratchnet.training.tell", stop_in_epoch_9)
        cli(*command, status=130)
    assert "seed changed" in cli(*command, "--resume", "--seed", 1, status=2).err
    assert "Resuming after step" in cli(*command, "--resume").err
    assert contents(tmp_path / "run")["weights.safetensors"] == contents(run)["weights.safetensors"]
    assert "already finished" in cli(*command, "--resume").err
    assert "seed changed" in cli(*command, "--resume", "--seed", 1, status=2).err
