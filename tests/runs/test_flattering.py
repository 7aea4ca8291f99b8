"""Scores that would look better than the model is."""

import csv
import json
import random
import shutil

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas
import pytest
from flax import nnx
from helpers import LINEAR, QUICK, ROOT, SAMPLES, edit_json, tiny

import scratchnet as sn
from scratchnet.config.data import DataConfig
from scratchnet.data.splits import deal, duplicate_key, split_table

NO_RANKER = ["--ranker.kind", "none"]
RELEASED = ROOT / "tests" / "fixtures" / "format-3" / "0.3.0"


def rows(numbers, per_passage=1):
    """Their labels are random, so only a model that has seen a row can know its label."""
    return [
        (f"mill{n} stands", f"mill{n // per_passage} is old", random.Random(n).choice("ab"))
        for n in numbers
    ]


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("claim", "evidence", "label"), *rows])
    return path


def frame(rows):
    return pandas.DataFrame(rows, columns=["claim", "evidence", "label"])


def pair(claim, passage):
    given = sn.Passage(passage, passage)
    return sn.Claim(f"{claim} {passage}", claim, "a", (given.id,), passages=(given,))


@hypothesis.given(st.randoms(use_true_random=False), st.sampled_from(["passages", "claims"]))
def test_a_row_keeps_its_side_whatever_the_other_rows(draw, groups):
    table = [pair(f"c{draw.randrange(60)}", f"p{draw.randrange(60)}") for _ in range(60)]
    others = draw.sample(table, 40) + [pair(f"c{n}", f"p{n + 1}") for n in range(50, 70)]
    before, after = (split_table(one, DataConfig(groups=groups)) for one in (table, others))
    for claim in set(table) & set(others):
        assert (claim in before["train"]) == (claim in after["train"])
    assert sum(map(len, after.values())) == len(others)
    for one in after.get("dev", ()):
        assert all(one.text != other.text for other in after["train"])
        assert groups == "claims" or all(one.evidence != c.evidence for c in after["train"])


@pytest.mark.parametrize(("claims", "passages"), [(1, 1), (1, 4), (5, 1)])
def test_dev_is_a_fifth_and_shares_nothing_whether_claims_or_passages_repeat(claims, passages):
    table = [pair(f"c{n // claims}", f"p{n // passages}") for n in range(2000)]
    train, dev = split_table(table, DataConfig()).values()
    assert len(dev) == pytest.approx(400, abs=80)
    assert {c.text for c in train}.isdisjoint(c.text for c in dev)
    assert {c.evidence for c in train}.isdisjoint(c.evidence for c in dev)
    assert set(split_table(table[:-10][::-1], DataConfig())["dev"]) == set(dev) - set(table[-10:])


def test_rows_with_one_passage_share_a_fold_though_each_gives_it_another_id():
    table = [
        sn.Claim(
            str(n), f"c{n}", "ab"[n % 2], (f"p{n}",), passages=(sn.Passage(f"p{n}", f"{n // 2}"),)
        )
        for n in range(100)
    ]
    folds = deal(table, 4, DataConfig()).argmax(axis=0)
    assert (folds[::2] == folds[1::2]).all()
    assert len(set(folds)) == 4


def test_a_run_keeps_its_dev_when_the_table_grows_and_moves(cli, tmp_path):
    table, run = write(tmp_path / "t.csv", rows(range(300))), tmp_path / "run"
    cli("train", "--data", table, "--out", run, *LINEAR, *NO_RANKER)
    before = cli("eval", run, "--json").json
    write(table, rows(range(340))[::-1])
    moved = shutil.copy(table, tmp_path / "moved.csv")
    for flags in ([], ["--data", moved], ["--data.split-seed", 7]):
        after = cli("eval", run, *flags, "--json").json
        assert (after["claims"], after["accuracy"]) == (before["claims"], before["accuracy"])
    partly_new = write(tmp_path / "new.csv", rows([*range(20), *range(500, 530)]))
    learned = {claim.text for claim in sn.load_dataset(table).split("train")}
    expected = 30 + sum(claim not in learned for claim, _, _ in rows(range(20)))
    for flag in ("--data", "--groundtruth"):
        scores = cli("eval", run, flag, partly_new, "--json").json
        assert scores["claims"] == expected
        assert "not scored" in " ".join(scores["warnings"])


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize("name", ["one-table", "sampled-table"])
def test_a_run_of_release_0_3_0_keeps_the_dev_that_it_had(cli, tmp_path, name):
    from scratchnet.store.run import dev_rows, load_run

    table = list(csv.reader((RELEASED / "table.csv").read_text().splitlines()))[1:]
    grown = sn.load_dataset(frame(table + rows(range(10))))
    dev = dev_rows(load_run(RELEASED / name), grown.single_table)
    assert [c.text for c in dev] == json.loads((RELEASED / "expected.json").read_text())["dev"]
    scores = cli("eval", RELEASED / name, "--data", RELEASED / "table.csv", "--json").json
    assert (scores["split"], scores["claims"]) == ("dev", len(dev))


@pytest.fixture(scope="module")
def ancestor(tmp_path_factory):
    """It knows 120 rows by heart."""
    keys = {"training.epochs": 40, "training.learning_rate": 0.02, "model.stem_dropout": 0}
    keys |= {"training.held_out": 0, "verdict.min_count": 1, "training.devices": 1}
    data = sn.load_dataset(frame(rows(range(120))), DataConfig(dev_share=0))
    checker = sn.FactChecker(sn.load_config("plain", keys | {"model.width": 8})).fit(data)
    known = data.split("train")
    assert (
        np.mean([p.label == c.label for p, c in zip(checker.predict(known), known, strict=True)])
        > 0.9
    )
    checker.save(folder := tmp_path_factory.mktemp("ancestor") / "run")
    return folder


def test_what_an_ancestor_learned_is_never_held_out_or_scored(cli, ancestor, tmp_path):
    table, run = write(tmp_path / "t.csv", rows(range(160))), tmp_path / "run"
    data = sn.load_dataset(table)
    new = {name: [c for c in data.split(name) if int(c.id[6:]) > 120] for name in ("train", "dev")}
    flags = "--training.held-out", 0.8, "--training.devices", 1
    cli("train", "--start-from", ancestor, "--data", table, "--out", run, *flags)
    assert 0 < sn.FactChecker.load(run).held_out["claims"] < len(new["train"]) / 2
    assert cli("eval", run, "--json").json["claims"] == len(new["dev"])

    plan = {"start_from": str(ancestor), "folds": 2, "training.devices": 1}
    with pytest.warns(sn.ScratchnetWarning, match="not scored"):
        summary = sn.run_study(plan, data, tmp_path / "study")
    assert {claim.id for claim in summary.claims} == {claim.id for claim in new["train"]}
    assert "not scored" in (tmp_path / "study" / "report.html").read_text()
    with pytest.raises(sn.ScratchnetError, match="learned from all"):
        sn.run_study(plan, sn.load_dataset(frame(rows(range(120)))), tmp_path / "same")


def test_stacking_scores_only_the_claims_that_are_new(trained, tmp_path):
    data = sn.load_dataset(SAMPLES / "course")
    grown = sn.Dataset(data.corpus, {"train": data.split("train") + data.split("dev")})
    checker = sn.FactChecker(tiny()).fit(grown, start_from=trained)
    assert checker.held_out["claims"] == len(data.split("dev"))


def test_dev_passages_teach_nothing(tmp_path):
    """The stem vectors and the masked stems would both show other words in the dev rows."""
    data = sn.load_dataset(frame(rows(range(80), per_passage=4)))
    dev = {passage for claim in data.split("dev") for passage in claim.passages}
    config = tiny(
        verdict__combine="probabilities", ranker__kind="none", training__masked_tokens=2000
    )
    first = sn.FactChecker(config).fit(data).run.learned["verdict"]
    data.corpus = type(data.corpus)(dict(data.corpus) | {id: "zebra is new" for id, _ in dev})
    second = sn.FactChecker(config).fit(data).run.learned["verdict"]
    assert dev
    assert first.vocabulary == second.vocabulary
    assert all((first.weights[name] == second.weights[name]).all() for name in first.weights)


def test_repeats_of_a_published_split_are_named_wherever_its_score_goes(cli, course, tmp_path):
    train = json.loads((course / "train-claims.json").read_text())
    edit_json(course / "dev-claims.json", lambda dev: dev.update(again=next(iter(train.values()))))
    run, file, data = tmp_path / "run", tmp_path / "p.json", sn.load_dataset(course)
    dev = data.split("dev")
    cli("train", "--data", course, "--out", run, *LINEAR)
    cli("predict", run, course / "dev-claims.json", "--out", file)
    checker = sn.FactChecker.load(run)
    with pytest.warns(sn.ScratchnetWarning):
        in_python = sn.evaluate(checker.predict(dev), dev)
        without = sn.evaluate(checker.predict(dev[:-1]), dev[:-1])
        summary = sn.compare({"a": checker, "b": file}, data)
    for scores in (
        in_python,
        cli("eval", run, "--json").json,
        cli("eval", run, "--groundtruth", course / "dev-claims.json", "--json").json,
        cli("eval", "--predictions", file, "--data", course, "--json").json,
    ):
        assert (scores["claims"], scores["without_repeats"]["claims"]) == (len(dev), len(dev) - 1)
        assert scores["without_repeats"]["accuracy"] == without["accuracy"]
        assert "repeat training claims" in " ".join(scores["warnings"])
    results = summary.table().to_pandas()
    assert results["Accuracy without repeats"][0] == without["accuracy"]
    assert "repeat training claims" in results["Warnings"][0]
    assert len(summary.tested["a"].gold) == len(dev) - 1
    compared = cli("compare", file, file, "--groundtruth", course, "--json").json
    assert "repeat training claims" in " ".join(compared["warnings"])
    cli("study", "plain", *LINEAR, "--split", "dev", "--data", course, "--out", tmp_path / "study")
    for source in (run, tmp_path / "study"):
        for name in ("r.html", "r.md", "r.csv", "r.tex"):
            cli("report", source, "--out", tmp_path / name, "--overwrite")
            assert "repeat training claims" in (tmp_path / name).read_text()


@pytest.mark.parametrize("layout", ["one table", "split tables"])
def test_one_rule_picks_the_evidence(cli, tmp_path, layout):
    def telling(numbers):
        return [(claim, f"{text} says{label}", label) for claim, text, label in rows(numbers)]

    (folder := tmp_path / "data").mkdir()
    train = write(folder / "train.csv", telling(range(100)))
    dev, run = write(folder / "dev.csv", telling(range(100, 130))), tmp_path / "run"
    cli("train", "--data", train if layout == "one table" else folder, "--out", run, *LINEAR)
    cli("predict", run, dev, "--out", file := tmp_path / "p.jsonl")
    checker, claims = sn.FactChecker.load(run), sn.read_claims(dev)
    for scores in (
        cli("eval", run, "--json").json,
        cli("eval", run, "--data", dev, "--json").json,
        cli("eval", "--predictions", file, "--groundtruth", dev, "--json").json,
    ):
        assert (scores["evidence"], scores["accuracy"]) == ("given", 1)
    assert sn.evaluate(checker.predict(claims), claims)["accuracy"] == 1
    assert sn.evaluate(checker.predict(pandas.read_csv(dev)), claims)["accuracy"] == 1
    assert checker.explain(claims[0]).prediction.evidence[0].text == claims[0].passages[0].text
    assert (
        "retrieved" in cli("predict", run, dev, "--out", file, "--overwrite", "--corpus", train).out
    )


def test_a_further_table_teaches_with_all_its_rows(tmp_path):
    data = sn.load_dataset(SAMPLES / "course", also=[write(tmp_path / "t.csv", rows(range(50)))])
    assert len(data.also[0].split("train")) == 50


@pytest.mark.parametrize(
    ("one", "other", "are_duplicates"),
    [
        ("It rose 1.5 degrees.", "It rose 15 degrees.", False),
        ("It was -5 degrees.", "It was 5 degrees.", False),
        ("It was .5 degrees.", "It was 5 degrees.", False),
        ("It took 1/2 a day.", "It took 12 a day.", False),
        ("It cost $5.", "It cost \u20ac5.", False),
        ("It is <5.", "It is >5.", False),
        ("\u092f\u0939 \u0926\u093f\u0928", "\u092f\u0939 \u0926\u093e\u0928", False),
        ("It was \u22125 degrees.", "it was -5 degrees", True),
        ("It had 1,000 looms in 1990-95.", "It had 1000 looms in 1990\u201395", True),
        ("COVID-19 and CO 2, on May 5, 1990", "Covid 19 and CO2 on May 5 1990.", True),
    ],
)
def test_duplicates_differ_only_in_what_means_nothing(one, other, are_duplicates):
    assert (duplicate_key(one) == duplicate_key(other)) == are_duplicates


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
def test_a_run_holds_no_training_claim(tmp_path):
    old = RELEASED / "remembering"
    texts = json.loads((old / "vocabulary.json").read_text())["ranker"]["memory.claims"]
    corpus = json.loads((old / "corpus.json").read_text())
    gold = list(corpus)[:60] * 2
    claims = [sn.Claim(str(n), text, "ab"[n % 2], (gold[n],)) for n, text in enumerate(texts)]
    new = sn.FactChecker(tiny(model__kind="linear")).fit(sn.Dataset(corpus, {"train": claims}))
    for name, checker in {"new": new, "old": sn.FactChecker.load(old)}.items():
        assert len(checker.run.learned["ranker"].weights["memory.gold_claims"]) == len(claims)
        checker.save(tmp_path / name)
        stored = (tmp_path / name / "vocabulary.json").read_text()
        assert not any(claim.text in stored for claim in claims)


def test_a_run_judges_given_pairs_without_its_corpus(cli, tmp_path, monkeypatch):
    table, run = write(tmp_path / "t.csv", rows(range(60))), tmp_path / "run"
    assert "corpus.json holds" in cli("train", "plain", "--data", table, "--out", run, *QUICK).err
    before = cli("eval", run, "--json").json
    (run / "corpus.json").unlink()
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / "empty"))
    assert cli("eval", run, "--json").json == before
    cli("predict", run, table, "--out", tmp_path / "p.csv")
    assert not (tmp_path / "empty" / "indexes").exists()
    assert "--corpus" in cli("check", run, "mill1 stands", status=2).err


def test_a_data_set_that_is_used_again_follows_its_edited_corpus(course):
    data, checker = sn.load_dataset(course), sn.FactChecker(tiny(model__kind="majority"))
    checker.fit(data)
    edit_json(course / "evidence.json", lambda corpus: corpus.update(new="Zebras graze."))
    assert checker.fit(data).check("zebras").evidence_ids == ["new"]


def test_a_users_encoder_has_no_attention_whatever_its_attributes():
    class Mine(nnx.Module):
        def __init__(self, config, vocabulary_size, *, rngs):
            self.attend = nnx.Embed(vocabulary_size, config.width, rngs=rngs)

        def __call__(self, tokens, segments, mask, dropout):
            return self.attend(tokens)

    config = tiny(verdict__combine="probabilities", training__epochs=1)
    checker = sn.FactChecker(config, encoder=Mine).fit(sn.load_dataset(SAMPLES / "course"))
    with pytest.raises(sn.ScratchnetError, match="no attention"):
        checker.attention("harbour")
