import contextlib
import csv
import json
import re
from collections import Counter

import pytest
from helpers import QUICK, english_corpus, tiny

from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetError,
    load_dataset,
    run_study,
)
from scratchnet.config.data import DataConfig
from scratchnet.data.further import further_pairs
from scratchnet.data.labels import LABELS
from scratchnet.data.splits import deal
from scratchnet.verdict import referee

S, R, N, D = LABELS
UNSEEN = {f"word{n}": (S, R)[n % 2] for n in range(16)}


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    """The default path, on claims whose labels say nothing about their passages."""
    corpus = english_corpus()
    claims = [
        Claim(f"c{n}", f"Nobody knows why {corpus[f's{n}'].split()[3]} matters {n}", LABELS[n % 3])
        for n in range(30)
    ]
    folder = tmp_path_factory.mktemp("reading") / "run"
    config = tiny(
        referee__contrasts=40_000, referee__width=32, referee__layers=2, ranker__kind="none"
    )
    checker = FactChecker(config).fit(Dataset(corpus, {"train": claims}))
    checker.save(folder)
    return checker, folder


@pytest.mark.parametrize(
    ("passage", "claim", "label"),
    [
        (
            "The mill of Hesk was colder for the sheep in 1950.",
            "The mill of Hesk was colder for the sheep",
            S,
        ),
        (
            "The mill of Hesk was not colder for the sheep in 1950.",
            "The mill of Hesk was colder for the sheep",
            R,
        ),
        (
            "The mill of Hesk was colder for the sheep in 1950.",
            "The mill of Hesk was not colder for the sheep",
            R,
        ),
        (
            "The mill of Hesk was warmer for the sheep in 1950.",
            "The mill of Hesk was colder for the sheep",
            R,
        ),
        (
            "The barge from Hesk visited the quay with 40 of its crew.",
            "The barge visited the quay with 12 of its crew",
            R,
        ),
    ],
)
def test_the_stance_is_a_reading_of_the_passage_and_the_verdict_follows_it(
    reading, passage, claim, label
):
    checker, folder = reading
    given = [Claim("c", claim, passages=(Passage("p", passage),))]
    [result] = checker.predict(given, evidence="given")
    assert result.evidence[0].stance == result.label == label
    assert FactChecker.load(folder).predict(given, evidence="given") == [result]


@pytest.mark.parametrize(
    ("least", "wanted", "share"), [(10**6, 10**7, 0), (100, 10**7, 1), (100, 2000, None)]
)
def test_the_referee_predicts_masked_stems_in_one_pass_over_enough_text(
    monkeypatch, tmp_path, caplog, least, wanted, share
):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    monkeypatch.setattr(referee, "_LEAST_FOR_MASKING", least)
    corpus = english_corpus(600)
    config = tiny(
        referee__contrasts=100, referee__width=16, referee__layers=1, referee__masked_tokens=wanted
    )
    with caplog.at_level("INFO", "scratchnet"):
        FactChecker(config).fit(Dataset(corpus, {"train": []}), progress=False)
    counts = re.findall(r"Masked-stem training on ([\d,]+) tokens", caplog.text)
    words = sum(len(text.split()) for text in corpus.values())
    expected = wanted if share is None else share * words
    assert sum(int(count.replace(",", "")) for count in counts) == pytest.approx(expected, rel=0.15)


def test_passages_that_are_beside_the_point_take_no_side(reading):
    texts = ["The barge from Hesk visited the quay with 40 of its crew.", "Hesk has 12 bells."]
    passages = tuple(Passage(f"p{n}", text) for n, text in enumerate(texts))
    given = Claim("c", "The mill of Hesk was colder for the sheep", passages=passages)
    [result] = reading[0].predict([given], evidence="given")
    assert [passage.stance for passage in result.evidence] == [N, N]


def test_the_probe_counts_pairs_with_both_claims_right(cli, reading, tmp_path):
    passage = "The mill of Hesk was colder for the sheep in 1950."
    true, false = (
        "The mill of Hesk was colder for the sheep",
        "The mill of Hesk was not colder for the sheep",
    )
    (wide := tmp_path / "wide.csv").write_text(
        f"Kind;Passage;True;False\na;{passage};{true};{false}\nb;{passage};{true};{true}\n"
    )
    found = cli("probe", reading[1], "--pairs", wide, "--json").json
    assert (found["accuracy"], found["kinds"]["a"]["right"], found["kinds"]["b"]["right"]) == (
        0.5,
        1,
        0,
    )
    write_table(
        long := tmp_path / "long.jsonl", [(false, passage, "refuted"), (true, passage, "supported")]
    )
    assert cli("probe", reading[1], "--pairs", long, "--json").json["accuracy"] == 1
    write_table(long, [(false, passage, "refuted")])
    assert "as many SUPPORTS as REFUTES" in cli("probe", reading[1], "--pairs", long, status=2).err
    shipped_pairs = cli("probe", reading[1], "--json").json
    assert [one["pairs"] for one in shipped_pairs["everyday"].values()] == [240, 360]
    assert [kind["pairs"] for kind in shipped_pairs["kinds"].values()] == [20] * 7


def write_table(path, rows):
    path.parent.mkdir(exist_ok=True)
    lines = (
        json.dumps(dict(zip(("claim", "evidence", "label"), row, strict=True))) for row in rows
    )
    path.write_text("\n".join(lines))


def rows_about(name, count, says):
    return [
        (f"{name} {n}", f"{name} {n} is {word}", label)
        for n in range(count)
        for word, label in says.items()
    ]


@pytest.fixture
def tables(tmp_path):
    """Each claim comes with a passage of each label, so the claim alone says nothing."""
    says = {"confirmed": "SUPPORTS", "denied": "REFUTES"}
    write_table(tmp_path / "pairs" / "my-train-00000-of-00002.jsonl", rows_about("item", 30, says))
    write_table(tmp_path / "pairs" / "my-train-00001-of-00002.jsonl", rows_about("thing", 30, says))
    write_table(tmp_path / "pairs" / "my_validation.jsonl", rows_about("other", 10, says))
    write_table(tmp_path / "pairs" / "hard.jsonl", rows_about("new", 2, UNSEEN))
    (tmp_path / "pairs" / "dataset_info.json").write_text('{"features": 3}')
    return tmp_path / "pairs"


LEARNS = [
    *QUICK,
    "--training.epochs",
    15,
    "--training.learning-rate",
    0.02,
    "--model.stem-dropout",
    0,
]


def test_a_folder_of_split_tables_is_a_data_set_of_given_pairs(tables):
    (tables / "my_validation.jsonl").write_text("training never reads this")
    data = load_dataset(tables)
    assert (data.split_names, data.evidence) == (["train", "dev", "hard"], "given")
    assert len({claim.id for claim in data.split("train")}) == len(list(data.corpus)) == 120


@pytest.mark.parametrize("preset", ["reader", "reader-large", "reader-gpu"])
def test_each_reader_preset_learns_given_pairs_at_a_tiny_size(cli, tables, tmp_path, preset):
    small = [
        "--model.layers",
        1,
        "--training.masked-tokens",
        2000 * (preset != "reader"),
        "--verdict.max-length",
        16,
    ]
    cli(
        "train",
        preset,
        "--data",
        tables,
        "--out",
        tmp_path / "run",
        *LEARNS,
        *small,
        "--ranker.select",
        "auto",
    )
    scores = cli("eval", tmp_path / "run", "--json").json
    assert (scores["evidence"], scores["accuracy"]) == ("given", 1)


def test_further_pairs_teach_the_stances_and_are_never_held_out(cli, tables, tmp_path):
    says = {word: label.lower() for word, label in UNSEEN.items()} | {"mentioned": "neutral"}
    repeats = [
        ("item 1", "item 1 is word0", "entailment"),
        ("new 1", "new 1 is word0", "entailment"),
    ]
    write_table(more := tmp_path / "more" / "train.jsonl", rows_about("case", 8, says) + repeats)
    train = (
        "train",
        "reader",
        "--data",
        tables,
        *LEARNS,
        "--model.layers",
        1,
        "--training.held-out",
        0.2,
    )
    cli(*train, "--out", tmp_path / "alone")
    assert (
        "after 1 that repeat a training claim"
        in cli(*train, "--also", more.parent, "--out", tmp_path / "run").err
    )
    alone, taught = (
        cli("eval", tmp_path / name, "--split", "hard", "--json") for name in ("alone", "run")
    )
    assert alone.json["accuracy"] < 0.8 < taught.json["accuracy"]
    assert "16 of the 32 claims are not scored" in taught.err
    before, after = (FactChecker.load(tmp_path / name) for name in ("alone", "run"))
    assert (after.labels, after.held_out["claims"]) == ((S, R), before.held_out["claims"])
    assert str(more) in after.run.manifest.data.files
    assert "byte-identical" in cli("reproduce", tmp_path / "run").out


def test_further_data_that_nothing_can_learn_from_is_refused(cli, tables, tmp_path):
    write_table(
        tmp_path / "more" / "train.jsonl", rows_about("case", 9, {"big": "x", "small": "y"})
    )
    train = "train", "plain", "--data", tables, "--out", tmp_path / "run"
    assert "one of SUPPORTS, REFUTES" in cli(*train, "--also", tmp_path / "more", status=2).err
    assert "Only a network" in cli(*train, "--also", tables, "--model.kind", "linear", status=2).err
    assert "Nothing learns" in cli(*train, "--unlabelled", tables, status=2).err


def test_a_study_a_report_and_a_comparison_score_given_pairs_beside_the_claim_alone(
    cli, tables, tmp_path
):
    cli("study", "plain", "--data", tables, "--split", "dev", "--out", tmp_path / "study", *LEARNS)
    cli("train", "plain", "--data", tables, "--out", run := tmp_path / "run", *LEARNS)
    cli("report", run, "--out", tmp_path / "run.csv")
    cli(
        "predict",
        run,
        tables / "my_validation.jsonl",
        "--evidence",
        "given",
        "--out",
        ours := tmp_path / "ours.json",
    )
    cli("report", ours, "--groundtruth", tables, "--out", tmp_path / "files.csv")
    for table in ("study/results.csv", "run.csv", "files.csv"):
        first, *_, last = csv.DictReader((tmp_path / table).read_text().splitlines())
        assert float(first["Accuracy"]) > 0.9
        assert (last["System"], last["Accuracy"]) == ("claim alone", "0.5")
        assert "Evidence F" not in first and float(last["Accuracy high"]) > 0.5


def test_rows_that_share_a_passage_stay_in_one_fold_unless_that_would_join_them_all():
    def rows(passages_of):
        own = [tuple(Passage(f"p{p}", f"text {p}") for p in passages_of(n)) for n in range(200)]
        return [
            Claim(str(n), f"claim {n}", "ab"[n % 2], tuple(dict(p)), passages=p)
            for n, p in enumerate(own)
        ]

    for groups, together in (("auto", True), ("passages", True), ("claims", False)):
        folds = (
            deal(rows(lambda n: [n // 4]), 5, DataConfig(groups=groups))
            .argmax(axis=0)
            .reshape(-1, 4)
        )
        assert (folds == folds[:, :1]).all() == together
    assert deal(rows(lambda n: [n, n + 1]), 5, DataConfig()).sum(axis=1).max() <= 60


def numbered_rows(count, start=0):
    return [
        (f"claim {n} holds", f"passage {n // 3} says", (S, R)[n % 2])
        for n in range(start, start + count)
    ]


def test_a_tables_dev_split_goes_by_passages_unless_claims_are_asked_for(tmp_path):
    write_table(table := tmp_path / "table.jsonl", numbered_rows(120))
    dev = {
        groups: load_dataset(table, DataConfig(groups=groups)).split("dev")
        for groups in ("auto", "claims", "passages")
    }
    assert dev["auto"] == dev["passages"] != dev["claims"]
    assert set(Counter(claim.evidence for claim in dev["passages"]).values()) == {3}


def test_a_numbered_table_beside_a_plain_one_is_a_split_of_its_own(tmp_path):
    for name, count in (("train", 30), ("train_10", 10), ("test-0", 4), ("test-1", 6)):
        write_table(tmp_path / f"{name}.jsonl", numbered_rows(count))
    data = load_dataset(tmp_path)
    assert {name: len(data.split(name)) for name in data.split_names} == {
        "train": 30,
        "train_10": 10,
        "test": 10,
    }


def test_hidden_labels_and_unretrievable_passages_are_not_scored(cli, tmp_path):
    write_table(tmp_path / "data" / "train.jsonl", numbered_rows(30))
    write_table(tmp_path / "data" / "dev.jsonl", numbered_rows(30, 30))
    write_table(tmp_path / "data" / "test.jsonl", [(*row[:2], -1) for row in numbered_rows(30, 60)])
    common = ("--data", tmp_path / "data", "--model.kind", "linear")
    cli("train", *common, "--out", tmp_path / "run")
    assert "hides its gold labels" in cli("eval", tmp_path / "run", "--split", "test", status=2).err
    retrieved = ("--split", "dev", "--evidence", "retrieved", "--out", tmp_path / "study")
    assert "can't be retrieved" in cli("study", "default", *common, *retrieved, status=2).err


def test_a_study_learns_no_further_pair_that_repeats_a_claim_it_scores(tmp_path, monkeypatch):
    write_table(tmp_path / "own" / "train.jsonl", numbered_rows(30))
    write_table(tmp_path / "more" / "train.jsonl", numbered_rows(30, 10))
    further = set()

    def noting_fit(self, data, **options):
        further.update(pair.claim for pair in further_pairs(data, (S, R)))
        raise ValueError("There is no need to train")

    monkeypatch.setattr(FactChecker, "fit", noting_fit)
    data = load_dataset(tmp_path / "own", also=[tmp_path / "more"])
    with contextlib.suppress(ScratchnetError):
        run_study("default", data, tmp_path / "study")
    assert further == {claim for claim, _, _ in numbered_rows(10, 30)}
