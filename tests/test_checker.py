import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import LINEAR, QUICK, ROOT, SAMPLES, edit_json, finish, start, tiny, weights

import scratchnet
from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetError,
    ScratchnetWarning,
    evaluate,
    load_config,
    load_dataset,
)
from scratchnet.cli.main import COMMANDS
from scratchnet.data.predictions import read_predictions
from scratchnet.verdict.learners.linear import Majority

DEV = SAMPLES / "course" / "dev-claims.json"


def test_every_public_name_exists():
    assert all(
        getattr(module, name).__name__.endswith(name)
        for module in (scratchnet, scratchnet.nn)
        for name in module.__all__
    )


@pytest.mark.parametrize("kind", ["transformer", "lstm", "linear"])
def test_networks_solve_the_synthetic_data_and_a_bag_of_words_does_not(kind):
    data = load_dataset("synthetic")
    checker = FactChecker(
        load_config("demo", {"model.kind": kind, "training.epochs": 3, "training.devices": 1})
    ).fit(data)
    accuracy = evaluate(checker.predict(data.split("dev")), data.split("dev"))["accuracy"]
    assert accuracy < 0.6 if kind == "linear" else accuracy > 0.9


@pytest.mark.parametrize("kind", ["transformer", "lstm", "linear", "majority"])
def test_a_saved_run_predicts_the_same(tmp_path, kind):
    sample = load_dataset(SAMPLES / "course")
    checker = FactChecker(tiny(model__kind=kind)).fit(
        Dataset(dict(sample.corpus), {"train": sample.split("train")})
    )
    checker.save(tmp_path / "run")
    FactChecker.load(tmp_path / "run").save(tmp_path / "copy")
    assert FactChecker.load(tmp_path / "copy").predict(sample.split("dev")) == checker.predict(
        sample.split("dev")
    )


def test_training_never_reads_dev(cli, trained, course, tmp_path):
    (course / "dev-claims.json").write_text("not even JSON")
    cli("train", "--data", course, "--out", tmp_path / "run", *QUICK)
    assert weights(tmp_path / "run") == weights(trained)


def test_the_vocabulary_has_no_word_from_held_out_claims(tmp_path):
    claims = [Claim(str(n), f"ice only{n}", "ab"[n % 2]) for n in range(20)]
    FactChecker(tiny(verdict__min_count=1, verdict__combine="vote", training__held_out=0.2)).fit(
        Dataset({"p": "ice", "q": "unused"}, {"train": claims})
    ).save(tmp_path / "run")
    stems = json.loads((tmp_path / "run" / "vocabulary.json").read_text())["verdict"]["stems"]
    assert sum(stem.startswith("only") for stem in stems) == 16
    assert "unus" not in stems


def test_labels_and_gold_evidence_do_not_affect_predict(cli, trained, course, tmp_path):
    edit_json(
        course / "dev-claims.json",
        lambda claims: claims.update(
            {id: {"claim_text": c["claim_text"]} for id, c in claims.items()}
        ),
    )
    cli("predict", trained, DEV, "--out", tmp_path / "with.jsonl")
    cli("predict", trained, course / "dev-claims.json", "--out", tmp_path / "without.jsonl")
    assert (tmp_path / "with.jsonl").read_bytes() == (tmp_path / "without.jsonl").read_bytes()


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".csv", ".tsv"])
def test_every_prediction_format_scores_as_the_run_does(cli, trained, tmp_path, suffix):
    cli("predict", trained, DEV, "--out", out := tmp_path / f"out{suffix}")
    from_file = cli("eval", "--predictions", out, "--groundtruth", DEV, "--json").json
    assert from_file.pop("split") == "dev-claims.json"
    assert from_file.items() <= cli("eval", trained, "--json").json.items()
    assert from_file["evidence_f"] > 0


def test_an_empty_claim_is_an_error_that_names_it(cli, trained, tmp_path):
    (tmp_path / "claims.json").write_text(
        '{"fine": {"claim_text": "Ice"}, "hollow": {"claim_text": ""}}'
    )
    assert (
        "hollow"
        in cli(
            "predict", trained, tmp_path / "claims.json", "--out", tmp_path / "out.json", status=2
        ).err
    )
    assert "empty" in cli("check", trained, " ", status=2).err
    with pytest.raises(ScratchnetError, match="hollow is empty"):
        FactChecker.load(trained).predict([Claim("hollow", "\n")])
    with pytest.raises(ScratchnetError, match="half is not valid Unicode"):
        FactChecker.load(trained).predict([Claim("half", "ice \ud800")])


@pytest.mark.parametrize("claim", ["Zxqv blorp", "It is.", "?!"])
def test_a_claim_with_no_known_word_gets_a_verdict_no_evidence_and_a_warning(trained, claim):
    checker = FactChecker.load(trained)
    with pytest.warns(ScratchnetWarning, match="claim-1"):
        result = checker.check(claim)
    assert result.label in checker.labels
    assert result.evidence == ()
    assert sum(result.probabilities.values()) == pytest.approx(1)


def test_attention_weights_cover_the_real_tokens_of_each_input(trained):
    checker, claim = FactChecker.load(trained), "The harbour of Avrel freezes"
    maps = checker.attention(claim)
    assert len(maps) == len(checker.check(claim).evidence)
    for stems, attention in maps:
        assert attention.shape == (1, 2, len(stems), len(stems))
        np.testing.assert_allclose(attention.sum(axis=-1), 1, atol=1e-5)


def test_a_table_with_row_labels_is_judged_by_its_given_evidence(cli, tmp_path):
    rows = [
        (f"Town{n} is warm", f"Town{n} is {word}", label)
        for n in range(20)
        for word, label in (("sunny", "ja"), ("frozen", "nein"))
    ]
    with (table := tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Aussage", "evidence", "label"), *rows])
    cli(
        "train",
        "--data",
        table,
        "--out",
        tmp_path / "run",
        "--data.claim-column",
        "Aussage",
        *LINEAR,
    )
    assert cli("eval", tmp_path / "run", "--evidence", "given", "--json").json["accuracy"] == 1
    cli("predict", tmp_path / "run", table, "--out", tmp_path / "out.csv", "--evidence", "given")
    assert [p.label for p in read_predictions(tmp_path / "out.csv")] == [row[2] for row in rows]
    table.write_text("Aussage,text\n,other\n")
    assert (
        "is empty"
        in cli("predict", tmp_path / "run", table, "--out", tmp_path / "b.csv", status=2).err
    )


@pytest.mark.parametrize("sample", ["scifact", "climate-fever.jsonl", "table.csv"])
def test_every_sample_trains_and_scores(cli, tmp_path, sample):
    cli("train", "--data", SAMPLES / sample, "--out", tmp_path / "run", *LINEAR)
    assert (
        cli("eval", tmp_path / "run", "--evidence", "retrieved", "--json").json["recall@100"] == 1
    )


def test_scoring_training_claims_gives_a_warning(cli, trained):
    train = SAMPLES / "course" / "train-claims.json"
    assert "12 of the 12 scored claims repeat" in cli("eval", trained, "--groundtruth", train).err
    assert "repeat" not in cli("eval", trained).err
    assert (
        "scored whole"
        in cli("eval", trained, "--groundtruth", train, "--split", "dev", status=2).err
    )


def test_synthetic_data_is_called_synthetic(cli, tmp_path):
    run = tmp_path / "run"
    assert "synthetic" in cli("train", "--out", run, "--model.kind", "majority").out
    assert "synthetic" in cli("eval", run).out
    assert "synthetic" in cli("check", run, "Avrel is warmer than Hesk").out


def test_users_text_stays_text_in_the_terminal_and_in_csv(cli, trained, tmp_path):
    hostile = "=cmd() harbour [bold]x[/bold] \x1b[2J\x9b\u202e"
    out = cli("check", trained, hostile).out
    assert r"[bold]x[/bold] \x1b[2J\x9b\u202e" in out
    assert (
        "\x1b"
        not in out
        + cli("check", trained, hostile, "--json").out
        + cli("check", hostile, "x", status=2).err
    )
    (tmp_path / "claims.json").write_text(json.dumps({"@id": hostile}))
    cli("predict", trained, tmp_path / "claims.json", "--out", tmp_path / "out.csv")
    row = list(csv.reader((tmp_path / "out.csv").read_text("utf-8").split("\n")))[1]
    assert row[:2] == ["'@id", r"'=cmd() harbour [bold]x[/bold] \x1b[2J\x9b\u202e"]
    assert read_predictions(tmp_path / "out.csv")[0].id == "@id"


def test_a_label_with_one_example_is_refused_before_indexing(cli, course, tmp_path):
    edit_json(
        course / "train-claims.json", lambda claims: claims["claim-1"].update(claim_label="Maybe")
    )
    (course / "evidence.json").write_text("{broken")
    error = cli("train", "--data", course, "--out", tmp_path / "run", status=2).err
    assert "train-claims.json: the label 'Maybe' has only one example (claim-1)" in error
    assert not list(tmp_path.glob("run*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "Did you mean train"),
        (["train", "--model.widht", "8"], "Did you mean model.width"),
        (["train", "defualt"], "Did you mean default"),
        (["train", "--data", "nowhere"], "nowhere does not exist"),
        (["train", "--devices", "-1"], "training.devices must be between"),
        (["train", "--epochs", "3"], "ranker.epochs or training.epochs"),
        (["train", "--overwirte"], "Did you mean --overwrite"),
        (["eval"], "Give either a RUN"),
        (["check", "nowhere", "claim"], "nowhere does not exist"),
        (["predict", "run", "claims", "--out", "out.xlsx"], "unknown extension"),
        (["index", "corpus", "--out", "index", "--model.kind", "lstm"], "no effect"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(cli, arguments, message):
    result = cli(*arguments, status=2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"scratchnet {command}" in cli(command, "--help").out


def test_help_search_and_file_scoring_do_not_import_jax(cli, tmp_path):
    cli("index", SAMPLES / "course", "--out", tmp_path / "index")
    forbid = "import atexit; atexit.register(lambda: 'jax' in sys.modules and os._exit(9))"
    for arguments in (
        ["train", "--help"],
        ["search", tmp_path / "index", "harbour"],
        ["eval", "--predictions", DEV, "--groundtruth", DEV],
    ):
        assert finish(start(*arguments, before=forbid)).out


@pytest.mark.parametrize("script", ["train", "eval"])
def test_the_top_level_scripts_are_the_commands(script):
    out = subprocess.run(
        [sys.executable, ROOT / f"{script}.py", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert f"scratchnet {script}" in out


def test_bench_times_the_model_that_it_is_given(cli):
    result = cli("bench", "default", *QUICK, "--steps", 2, "--verdict.max-length", 8, "--json").json
    assert result["tokens_per_second"] == pytest.approx(16 * 8 / result["step_ms"] * 1e3)


def test_mixed_evidence_has_as_many_passages_as_retrieved_evidence(monkeypatch):
    fit, seen = Majority.fit, []
    monkeypatch.setattr(
        Majority,
        "fit",
        lambda self, examples, folds: seen.extend(examples) or fit(self, examples, folds),
    )
    corpus = {f"p{n}": text for n, text in enumerate(["ice", "ice sea", "sun", "moon", "star"])}
    golds = [("p2",), ("p2", "p3", "p4"), (), ()]
    claims = [Claim(str(n), f"ice {n}", "ab"[n % 2], gold) for n, gold in enumerate(golds)]
    config = tiny(model__kind="majority", verdict__evidence="mixed", retrieval__top_k=2)
    checker = FactChecker(config).fit(Dataset(corpus, {"train": claims}))
    assert [[(p.id, p.score) for p in example.training_case.evidence] for example in seen[:2]] == [
        [("p2", None), ("p0", None)],
        [("p2", None), ("p3", None)],
    ]
    with pytest.raises(ScratchnetError, match=r"p9 \(of c\)"):
        checker.predict([Claim("c", "ice", evidence=("p9",))], evidence="gold")


def test_with_many_claims_the_default_names_another_preset_before_it_starts(monkeypatch):
    monkeypatch.setattr("scratchnet.verdict.advice.MANY_CLAIMS", 5)
    monkeypatch.setattr("scratchnet.checker.unlabelled_of", None)  # the first long step
    with pytest.raises(ScratchnetWarning, match="preset `reader`"):
        FactChecker().fit(load_dataset("synthetic"))


def test_each_source_of_randomness_has_a_seed_of_its_own():
    data = load_dataset(SAMPLES / "course")
    usual = {"verdict__combine": "probabilities", "ranker__kind": "none", "seed": 3}

    def learned(**changes):
        config = tiny(**usual, training__batch_size=4, **changes)
        arrays = FactChecker(config).fit(data).run.learned["verdict"].weights
        return b"".join(array.tobytes() for array in arrays.values())

    by_source = [learned(**{f"random__{name}": 4}) for name in ("init", "order", "dropout")]
    assert len({learned(), *by_source}) == 4
    assert learned(random__init=3, random__order=3, random__dropout=3) == learned()


def test_only_the_sample_of_train_size_is_learned_from():
    config = tiny(model__kind="linear", ranker__kind="none", data__train_size=60)
    checker = FactChecker(config).fit(load_dataset("synthetic"))
    assert 50 <= len(checker.run.seen) <= 60
    assert repr(checker).startswith("<FactChecker: linear")


def test_a_claim_is_explained_by_the_passages_that_it_brings(trained):
    checker = FactChecker.load(trained)
    claim = Claim("c", "The harbour freezes", passages=(Passage("mine", "Otters swim."),))
    assert checker.explain(claim).prediction == checker.predict([claim], evidence="given")[0]
    assert "otter" in checker.attention(claim)[0].stems
