"""Files in the shapes that publishers, hubs and labelling tools give them."""

import json
import shutil

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import LINEAR, SAMPLES

from scratchnet import (
    Claim,
    ScratchnetError,
    ScratchnetWarning,
    evaluate,
    load_dataset,
    read_claims,
)
from scratchnet.config.data import DataConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.loading import load_corpus
from scratchnet.data.predictions import read_predictions

NAMES = ["SUPPORTS", "NOT_ENOUGH_INFO", "REFUTES"]
NLI = ["entailment", "neutral", "contradiction"]
CUES = ["thrives", "sleeps", "fails"]


def pairs(count=12, labels=NLI, topic="mill"):
    return [
        {
            "premise": f"The {topic} number {n} {CUES[n % 3]}.",
            "hypothesis": f"{topic} {n} does well",
            "label": labels[n % 3],
        }
        for n in range(count)
    ]


def jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def labels_of(claims):
    return [claim.label for claim in claims]


@pytest.fixture
def run(cli, tmp_path):
    train = jsonl(tmp_path / "train.jsonl", pairs(30))
    cli("train", "--data", train, "--out", tmp_path / "run", *LINEAR, "--ranker.kind", "none")
    return tmp_path / "run"


def test_another_table_is_scored_whole_however_it_spells_the_labels(cli, run, tmp_path):
    def scored(labels, *flags, status=0):
        table = jsonl(tmp_path / "other.jsonl", pairs(15, labels, "farm"))
        return cli(
            "eval", run, "--data", table, "--evidence", "given", "--json", *flags, status=status
        )

    full = scored(NLI)
    assert (full.json["claims"], full.json["accuracy"]) == (15, 1)
    assert "not the corpus" not in full.err
    assert scored("enc").json["accuracy"] == 1
    assert "--data.labels" in scored([0, 1, 2], status=2).err
    mapped = scored([0, 1, 2], "--data.labels", "0=SUPPORTS,1=NOT_ENOUGH_INFO,2=REFUTES")
    assert mapped.json["confusion"] == full.json["confusion"]


def test_near_twins_are_counted_against_the_runs_own_training_claims(cli, tmp_path):
    jsonl(tmp_path / "mine" / "train.jsonl", pairs(30))
    jsonl(tmp_path / "other" / "train.jsonl", pairs(30, topic="large old farm"))
    jsonl(tmp_path / "other" / "dev.jsonl", pairs(9, topic="old mill"))
    cli("train", "--data", tmp_path / "mine", "--out", tmp_path / "run", *LINEAR)
    scores = cli("eval", tmp_path / "run", "--data", tmp_path / "other", "--json").json
    assert scores["overlap"]["near_twins"] == 9


def test_rows_that_a_labelling_tool_rejected_are_left_out(tmp_path):
    rows = [
        row | {"answer": answer}
        for row, answer in zip(pairs(4), ["accept", "reject", "ignore", "accept"], strict=True)
    ]
    with pytest.warns(ScratchnetWarning, match="2 rows"):
        claims = read_claims(jsonl(tmp_path / "export.jsonl", rows))
    assert [claim.text for claim in claims] == ["mill 0 does well", "mill 3 does well"]


def test_a_flag_reaches_a_nested_field(tmp_path):
    rows = [{"data": {"said": "A"}, "annotations": [{"result": [{"choices": ["REFUTES"]}]}]}]
    config = DataConfig(claim_column="data.said", label_column="annotations.result.choices")
    [claim] = read_claims(jsonl(tmp_path / "export.jsonl", rows), config)
    assert (claim.text, claim.label) == ("A", "REFUTES")


@pytest.mark.parametrize(
    ("columns", "texts"), [("", ["a", "b", "c"]), ("evidence_1,evidence_3", ["a", "c"])]
)
def test_numbered_evidence_columns_are_joined(tmp_path, columns, texts):
    path = tmp_path / "train.tsv"
    path.write_text("claim\tlabel\tevidence_1\tevidence_2\tevidence_3\nA\ttrue\ta\tb\tc\n")
    [claim] = read_claims(path, DataConfig(evidence_column=columns))
    assert [passage.text for passage in claim.passages] == texts


def test_odd_spellings_separators_nestings_and_encodings(tmp_path):
    xnli = jsonl(tmp_path / "x.jsonl", pairs(3, ["entailment", "neutral", "contradictory"]))
    assert labels_of(read_claims(xnli)) == NAMES
    (tmp_path / "at.csv").write_text("claim@label\nUp, they say@True\nDown, they say@False\n")
    at = read_claims(tmp_path / "at.csv", DataConfig(separator="@"))
    assert [claim.text for claim in at] == ["Up, they say", "Down, they say"]
    flat = {"id": 1, "claim": "A", "label": "NOT ENOUGH INFO", "evidence": [[1, None, None, None]]}
    assert read_claims(jsonl(tmp_path / "flat.jsonl", [flat]))[0].evidence == ()
    text = "Старая мельница стоит на берегу реки, и каждое утро туда приходят люди"
    (tmp_path / "ru.csv").write_bytes(("claim;label\n" + f"{text};a\n" * 9).encode("cp1251"))
    with pytest.warns(ScratchnetWarning, match="not UTF-8"):
        assert read_claims(tmp_path / "ru.csv")[0].text == text


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        (["data/train-00000-of-00001", "data/validation-00000-of-00001"], [6, 6]),
        (["train_r1", "train_r2", "dev_r1", "dev_r2"], [12, 12]),
        (["snli_1.0/snli_1.0_train", "snli_1.0/snli_1.0_dev"], [6, 6]),
    ],
)
def test_folders_of_splits_with_what_programs_leave_in_them(tmp_path, names, sizes):
    for name in names:
        table = jsonl(tmp_path / f"{name}.jsonl", pairs(6, topic=name))
        table.with_suffix(".txt").write_text("gold_label\tsentence1\tsentence2\n")
    for stray in (
        "dataset_info.json",
        "~$train.xlsx",
        ".DS_Store",
        "README.txt",
        "__MACOSX/._train.csv",
    ):
        jsonl(table.parent / stray, [{"text": "stray"}])
    data = load_dataset(tmp_path)
    assert {name: len(data.split(name)) for name in data.split_names} == dict(
        zip(["train", "dev"], sizes, strict=True)
    )


def test_a_missing_shard_is_named(tmp_path):
    for number in (0, 2):
        jsonl(tmp_path / f"train-0000{number}-of-00003.jsonl", pairs())
    with pytest.raises(ScratchnetError, match="number 1 is missing"):
        load_dataset(tmp_path)


def test_pages_may_lie_one_folder_deeper_and_beside_a_readme(tmp_path):
    pages = tmp_path / "wiki-pages" / "wiki-pages"
    jsonl(pages / "wiki-001.jsonl", [{"id": "Old_Mill", "lines": "0\tIt grinds ."}])
    (pages / "README.txt").write_text("These are pages.\n")
    assert list(load_corpus(tmp_path)) == [("Old_Mill:0", "Old Mill\nIt grinds .")]


def test_wikiextractors_articles_are_passages_under_their_titles(tmp_path):
    (tmp_path / "AA").mkdir()
    article = '<doc id="7" url="x?curid=7" title="Mill">\nMill\n\nIt grinds.\nIt is old.\n</doc>\n'
    (tmp_path / "AA" / "wiki_00").write_text(article)
    assert list(load_corpus(tmp_path)) == [("7", "Mill\nIt grinds. It is old.")]


def test_climate_fever_as_hubs_store_it(tmp_path):
    sample = next(SAMPLES.glob("climate*.jsonl"))
    numbers = ["SUPPORTS", "REFUTES", "NOT_ENOUGH_INFO", "DISPUTED"]
    rows = [json.loads(line) for line in sample.read_text().splitlines()]
    for row in rows:
        row["claim_label"] = numbers.index(row["claim_label"])
        for sentence in row["evidences"]:
            sentence["evidence_label"] = numbers.index(sentence["evidence_label"])
    pd.DataFrame(rows).to_parquet(tmp_path / "test-00000-of-00001.parquet")
    assert load_dataset(tmp_path).split("train") == load_dataset(sample).split("train")


def test_scifact_saved_by_pandas(tmp_path):
    for file in (SAMPLES / "scifact").iterdir():
        pd.read_json(file, lines=True).to_parquet(tmp_path / f"{file.stem}.parquet")
    saved, original = load_dataset(tmp_path), load_dataset(SAMPLES / "scifact")
    assert (saved.split("train"), list(saved.corpus)) == (
        original.split("train"),
        list(original.corpus),
    )


def test_averitecs_prediction_file(tmp_path):
    answers = [{"question": "Who?", "answer": "Nobody.", "url": "x"}]
    rows = [{"claim_id": 0, "claim": "A", "pred_label": "Refuted", "evidence": answers}]
    (tmp_path / "dev.json").write_text(json.dumps(rows))
    with pytest.warns(ScratchnetWarning):
        scores = evaluate(read_predictions(tmp_path / "dev.json"), [Claim("0", "A", "REFUTES")])
    assert scores["accuracy"] == 1


@pytest.mark.parametrize("top", ["", "# made by hand\n", "query iteration doc relevance\n"])
def test_qrels_may_open_with_a_header_or_a_comment(cli, tmp_path, top):
    (tmp_path / "qrels.txt").write_text(f"{top}1 0 d2 1\n")
    command = [
        "eval",
        "--predictions",
        tmp_path / "run.trec",
        "--groundtruth",
        tmp_path / "qrels.txt",
    ]
    (tmp_path / "run.trec").write_text("1 Q0 d1 1 2.0 x\n1 Q0 d2 2 1.0 x\n")
    assert cli(*command, "--json").json["mrr"] == 0.5
    (tmp_path / "run.trec").write_text("1 Q0 d1 1 2.0 x\n1 Q0 d1 2 1.0 x\n")
    assert "d1 is ranked twice" in cli(*command, status=2).err


def test_a_gold_passage_that_the_index_lacks_is_named(cli, tmp_path):
    folder = shutil.copytree(SAMPLES / "beir", tmp_path / "beir")
    qrels = folder / "qrels" / "test.tsv"
    query = qrels.read_text().splitlines()[1].split()[0]
    qrels.write_text(f"{qrels.read_text()}{query}\tlost\t1\n")
    cli("index", folder, "--out", tmp_path / "index")
    assert "can't be retrieved: lost" in cli("eval", tmp_path / "index", "--data", folder).err


def test_parquet_keeps_an_index_of_consecutive_ids_and_decodes_bytes(tmp_path):
    frame = pd.DataFrame({"text": [b"a", "é".encode()]}, index=pd.RangeIndex(101, 103))
    frame.to_parquet(tmp_path / "corpus.parquet")
    assert list(Corpus(tmp_path / "corpus.parquet")) == [("101", "a"), ("102", "é")]


def test_a_parquet_file_that_repeats_one_text_past_the_limit_is_refused(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 3000, ["mill " * 180_000])
    pq.write_table(pa.table({"text": column}), tmp_path / "corpus.parquet", store_schema=False)
    with pytest.raises(ScratchnetError, match=r"corpus\.parquet"):
        sum(1 for _ in Corpus(tmp_path / "corpus.parquet"))


def test_a_workbooks_hidden_sheet_and_its_empty_expanse_are_not_read(tmp_path):
    book = openpyxl.Workbook()
    hidden, shown = book.active, book.create_sheet()
    for sheet, text in ((hidden, "old"), (shown, "new")):
        sheet.append(["claim"])
        sheet.append([text])
    hidden.sheet_state = "hidden"
    book.save(tmp_path / "claims.xlsx")
    assert [claim.text for claim in read_claims(tmp_path / "claims.xlsx")] == ["new"]
    shown["Z1048576"] = "x"
    book.save(tmp_path / "claims.xlsx")
    with pytest.raises(ScratchnetError, match=r"1048576|1,048,576"):
        read_claims(tmp_path / "claims.xlsx")
