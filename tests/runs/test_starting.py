"""Few labels or none: a run that starts from another, or from a corpus alone."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK, SAMPLES, english_corpus, tiny

from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetError,
    ScratchnetWarning,
    load_config,
    load_dataset,
    run_study,
)
from scratchnet.cli.main import main
from scratchnet.data.files.manifests import array_bytes
from scratchnet.data.labels import LABELS
from scratchnet.report.statement import statement

S, R, N, D = LABELS
SMALL = {"model.width": 16, "model.layers": 1, "model.feed_forward": 16, "model.hashed_stems": 16}
SMALL |= {"verdict.contrasts": 0, "verdict.max_length": 16, "training.batch_size": 16}
SMALL |= {"training.buckets": 1, "training.devices": 1, "training.learning_rate": 0.01}
STILL = ["--training.learning-rate", 1e-12, "--training.buckets", 1, "--devices", 1]
TINY_REFEREE = {"referee.contrasts": 600, "referee.width": 16, "referee.layers": 1}


def pairs(folder, topic, cues, count=12):
    folder.mkdir()
    for split in ("train", "dev"):
        rows = ["claim,evidence,label"]
        for n in range(count):
            label, cue = list(cues.items())[n % len(cues)]
            rows.append(f"{topic} {split}{n} runs,the {topic} {split}{n} {cue},{label}")
        (folder / f"{split}.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def ancestor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ancestor")
    data = load_dataset(pairs(folder / "mills", "mill", {S: "thrives", R: "fails"}, 300))
    FactChecker(load_config("reader", SMALL)).fit(data).save(folder / "run")
    return folder / "run"


def chances(run, claims, labels=(S, R)):
    predictions = FactChecker.load(run).predict(claims, evidence="given")
    return np.array([[p.probabilities[label] for label in labels] for p in predictions])


def test_new_stems_and_labels_leave_what_was_known_and_the_new_run_stands_alone(
    cli, ancestor, tmp_path
):
    data = pairs(tmp_path / "farms", "farm", {D: "wobbles", R: "fails", S: "thrives"})
    copy, dev = shutil.copytree(ancestor, tmp_path / "first"), load_dataset(data).split("dev")
    cli("train", "--start-from", copy, "--data", data, "--out", tmp_path / "run", *STILL)
    shutil.rmtree(copy)
    dev = [claim for claim in dev if claim.label != D]
    before, after = chances(ancestor, dev), chances(tmp_path / "run", dev)
    assert after.argmax(axis=1).tolist() == [1, 0] * 4
    ratio = np.log(after[:, 0] / after[:, 1]) / np.log(before[:, 0] / before[:, 1])
    assert ratio == pytest.approx(ratio[0], rel=1e-3)  # only the temperature differs
    run = FactChecker.load(tmp_path / "run").run
    assert run.manifest.labels == [S, R, D]
    assert {"mill", "farm", "wobbl"} <= set(run.learned["verdict"].vocabulary["stems"])


def test_a_grandchild_names_every_file_and_knows_every_claim(cli, ancestor, tmp_path):
    run = ancestor
    for topic in ("farm", "dock"):
        data = pairs(tmp_path / topic, topic, {"yes": "thrives", "no": "fails"})
        (data / "train.csv").rename(data / f"{topic}-train.csv")
        cli(
            "train",
            "--start-from",
            run,
            "--data",
            data,
            "--out",
            run := tmp_path / f"{topic}-run",
            *STILL,
        )
    said = " ".join(statement(FactChecker.load(run).run))
    assert all(f"the file {name}train.csv" in said for name in ("", "farm-", "dock-"))
    (table := tmp_path / "old.csv").write_text(
        "claim,evidence,label\nmill train7 runs,it fails,no\nmill train7 runs now,it fails,no\n"
    )
    result = cli("eval", run, "--data", table, "--evidence", "given", "--json")
    assert "1 of the 2 claims are not scored" in result.err
    assert result.json["overlap"]["near_twins"] == 1


def test_a_run_that_does_not_fit_is_refused_with_the_reason(cli, ancestor, tmp_path):
    train = ["train", "--data", SAMPLES / "table.csv", "--out", tmp_path / "run", "--start-from"]
    assert (
        "model.width is 16 there and 32" in cli(*train, ancestor, "--model.width", 32, status=2).err
    )
    assert "Name no preset" in cli(*train, ancestor, "plain", status=2).err
    assert "does not exist" in cli(*train, tmp_path / "none", status=2).err
    cli(*train[:-1], "--model.kind", "linear")
    with pytest.raises(ScratchnetError, match="no network"):
        FactChecker().fit(load_dataset(SAMPLES / "table.csv"), start_from=tmp_path / "run")


def test_a_study_shows_what_starting_from_a_run_gains(ancestor, tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    data = load_dataset(pairs(tmp_path / "farms", "farm", {S: "thrives", R: "fails"}))
    variants = {"carried": {"start_from": str(ancestor)}, "fresh": SMALL | {"preset": "reader"}}
    variants["fresh"]["training.learning_rate"] = 1e-12
    plan = {"split": "dev", "variants": variants, "training.buckets": 1, "training.devices": 1}
    scores = run_study(plan, data, tmp_path / "study").scores
    assert scores["carried"]["accuracy"] == 1 > scores["fresh"]["accuracy"]


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled")
    (folder / "docs").mkdir()
    (folder / "docs" / "all.txt").write_text("\n\n".join(english_corpus().values()))
    flags = [str(x) for key, value in TINY_REFEREE.items() for x in (f"--{key}", value)]
    command = ["train", "--corpus", str(folder / "docs"), "--out", str(folder / "run")]
    assert main([*command, "--devices", "1", *flags]) == 0
    return folder / "run"


def test_a_corpus_alone_gives_a_run_that_says_what_it_does_not_know(cli, unlabelled):
    result = cli("check", unlabelled, "It was larger")
    assert "NOT_ENOUGH_INFO (a guess" in result.out
    assert "nobody knows how often" in result.out
    assert "the file all.txt" in " ".join(statement(FactChecker.load(unlabelled).run))


def test_a_small_corpus_gets_the_remedy_and_the_remedy_works(cli, unlabelled, tmp_path):
    (tmp_path / "note.md").write_text("The mill thrives.")
    train = ["train", "--corpus", tmp_path / "note.md", "--out", tmp_path / "run", "--overwrite"]
    cli(*train, "--data", SAMPLES / "claims.csv", *QUICK)  # which leaves no referee in the cache
    refusal = cli(*train, status=2).err
    assert "--unlabelled" in refusal
    assert "--start-from" in refusal
    cli(*train, "--start-from", unlabelled)
    old, new = (
        FactChecker.load(run).run.learned["verdict"] for run in (unlabelled, tmp_path / "run")
    )
    before, after = (one.part("referee").weights for one in (old, new))
    assert before and array_bytes(before) == array_bytes(after)


@pytest.mark.parametrize(("labels", "learned"), [([S, S, R], (S, R)), ([S], (S, R, N))])
def test_a_handful_of_claims_gets_a_warning_and_a_model(unlabelled, labels, learned):
    claims = [Claim(str(n), f"The mill {n} is old", label) for n, label in enumerate(labels)]
    data = Dataset({"p": "The mill is old."}, {"train": claims})
    config = tiny(ranker__kind="none").override(TINY_REFEREE)
    shape = ("model.width", "model.heads", "model.feed_forward")
    config = config.override({key: load_config().flat()[key] for key in shape})
    with pytest.warns(ScratchnetWarning, match=r"only one example|only test the model"):
        checker = FactChecker(config).fit(data, start_from=unlabelled)
    assert checker.labels == learned
    assert checker.held_out["claims"] == len(claims)
    assert checker.check("The mill is old").evidence_ids == ["p"]


def test_a_cached_referee_gives_the_same_bytes_and_other_keys_get_another(unlabelled, caplog):
    first, data = FactChecker.load(unlabelled), load_dataset(corpus=unlabelled.parent / "docs")
    caplog.set_level("INFO", "scratchnet")
    again = FactChecker(first.config.override({"referee.threshold": 0.9, "seed": 1})).fit(data)
    assert "Referee:" not in caplog.text
    stored, cached = (one.run.learned["verdict"].part("referee").weights for one in (first, again))
    assert array_bytes(stored) == array_bytes(cached)
    FactChecker(first.config.override({"random.sample": 1})).fit(data)
    assert "Referee:" in caplog.text


@pytest.mark.parametrize(("width", "warm"), [(16, {"network1", "network2"}), (32, set())])
def test_half_of_the_networks_start_from_a_referee_of_their_shape(unlabelled, width, warm):
    """The rate is so low that each network stays where it started."""
    config, data = (
        FactChecker.load(unlabelled).config,
        load_dataset(corpus=unlabelled.parent / "docs"),
    )
    shape = {
        "model.width": width,
        "model.feed_forward": 2 * width,
        "model.layers": config.referee.layers,
    }
    keys = {
        "verdict.folds": 2,
        "training.epochs": 1,
        "training.learning_rate": 1e-12,
        "training.devices": 1,
    }
    small = load_config("reader-small", TINY_REFEREE | shape | keys)
    claims = [
        Claim(
            str(n),
            f"mill{n} runs",
            (S, R)[n % 2],
            (f"p{n}",),
            passages=(Passage(f"p{n}", f"it {n}"),),
        )
        for n in range(20)
    ]
    learned = FactChecker(small).fit(Dataset(data.corpus, {"train": claims})).run.learned["verdict"]
    kernel = ".encoder.blocks.0.gate.kernel"
    of_referee = learned.weights[f"referee.network1{kernel}"]
    alike = {
        name.removesuffix(kernel)
        for name, array in learned.without("referee").weights.items()
        if name.endswith(kernel)
        and array.shape == of_referee.shape
        and np.allclose(array, of_referee)
    }
    assert (alike, len(learned.part("fresh").numbered("network"))) == (warm, 2)


def test_an_edited_passage_loses_its_score_and_an_unedited_one_keeps_it(unlabelled):
    checker = FactChecker.load(unlabelled)
    first, second, *_ = checker.check("It was larger").evidence
    given = [first, replace(second, text="It was not larger")]
    judged = checker.explain("It was larger", given).prediction.evidence
    assert [(one.score, one.source) for one in judged] == [
        (first.score, first.source),
        (None, None),
    ]
