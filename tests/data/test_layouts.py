"""Layouts of published data sets, and folders and names at the edge of what a system allows."""

import json
import os
import sys

import pandas
import pytest
from helpers import LINEAR, SAMPLES

from scratchnet import Claim, Prediction, ScratchnetError, load_dataset, read_claims
from scratchnet.config.data import DataConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.reading import MAX_TEXT
from scratchnet.data.loading import load_corpus
from scratchnet.evaluation.alignment import aligned


def jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def claims_on(ids, field="evidence"):
    return [{"claim": f"Claim {id}", field: id, "label": "ab"[n % 2]} for n, id in enumerate(ids)]


@pytest.mark.parametrize(
    "ids", [["a1x", "bcd", "e2y"], ["abc", "def", "ghi"], ["Old mill", "Émile", "notes/a.md#1"]]
)
def test_evidence_that_the_corpus_has_as_ids_is_ids(tmp_path, ids):
    corpus = jsonl(tmp_path / "corpus.jsonl", [{"id": id, "text": "A mill."} for id in ids])
    train = jsonl(tmp_path / "train.jsonl", claims_on(ids))
    for data in (load_dataset(tmp_path), load_dataset(train, corpus=corpus)):
        assert [(c.evidence, c.passages) for c in data.split("train")] == [((i,), ()) for i in ids]


def test_without_a_corpus_most_of_the_evidence_decides(tmp_path):
    ids, words = ["a1x", "bcd", "e2y"], ["Paris", "Rome", "1820"]
    assert read_claims(jsonl(tmp_path / "a.jsonl", claims_on(ids)))[1].evidence == ("bcd",)
    jsonl(tmp_path / "corpus.jsonl", [{"id": "p1", "text": "A mill."}])
    jsonl(tmp_path / "train.jsonl", claims_on(words))
    assert [c.passages[0].text for c in load_dataset(tmp_path).split("train")] == words


@pytest.mark.parametrize("other", ["not_entailment", "non-entailment", "Not supported"])
@pytest.mark.parametrize("said", [("entailment", "neutral", "contradiction"), ("e", "n", "c")])
def test_three_labels_are_folded_onto_two(other, said):
    claims = [Claim(str(n), "A", label) for n, label in enumerate(["SUPPORTS", other, other])]
    chances = dict(zip(said, (0.5, 0.125, 0.375), strict=True))
    found = aligned(
        [Prediction(str(n), "A", one, (), chances) for n, one in enumerate(said)], claims
    )
    assert [prediction.label for prediction in found[1:]] == [other, other]
    assert found[0].probabilities == {found[0].label: 0.5, other: 0.5}


def test_glues_files_are_scored_by_their_index_and_on_the_labels_they_share(cli, tmp_path):
    def write(name, header, labels, cells=""):
        rows = [f"{70 - 7 * n}\t{cells.format(n)}{label}\n" for n, label in enumerate(labels)]
        (tmp_path / name).write_text(f"index\t{header}\n{''.join(rows)}")
        return tmp_path / name

    def score(gold, said, *flags, status=0):
        truth = write("dev.tsv", "sentence1\tsentence2\tlabel", gold, "It is old.\tMill {}.\t")
        files = "--predictions", write("said.tsv", "prediction", said), "--groundtruth", truth
        return cli("eval", *files, "--evidence", "given", "--json", *flags, status=status)

    three = ["entailment", "neutral", "contradiction"]
    two = ["entailment", "not_entailment", "not_entailment"]
    assert score(two, two).json["accuracy"] == score(two, three).json["accuracy"] == 1
    assert score(two, three[::-1]).json["accuracy"] == pytest.approx(1 / 3)
    flags = score(three, two, status=2).err.strip().removesuffix(".").split()[-2:]
    assert score(three, two, *flags).json["accuracy"] == 1


def test_an_index_is_no_id_if_it_repeats_or_if_there_is_an_id(tmp_path):
    (tmp_path / "a.csv").write_text("index,claim\n0,A\n0,B\n")
    (tmp_path / "b.csv").write_text("index,id,claim\n0,x,A\n1,y,B\n")
    assert [claim.id for claim in read_claims(tmp_path / "a.csv")] == ["claim-1", "claim-2"]
    assert [claim.id for claim in read_claims(tmp_path / "b.csv")] == ["x", "y"]


@pytest.mark.parametrize("has_corpus", [True, False])
def test_splits_may_have_folders_of_their_own(tmp_path, has_corpus):
    field, ids = ("cord_id", ["k", "l", "m"]) if has_corpus else ("evidence", ["K.", "L.", "M n."])
    jsonl(tmp_path / "Train" / "mills.json", claims_on(ids[:2], field))
    jsonl(tmp_path / "val" / "mills.json", claims_on(ids[1:], field))
    if has_corpus:
        jsonl(tmp_path / "corpus.json", [{"cord_id": id, "abstract": ["A.", "B."]} for id in ids])
    data = load_dataset(tmp_path)
    assert [claim.text for claim in data.split("dev")] == [f"Claim {id}" for id in ids[1:]]
    gold = [id for claim in data.split("train") for id in claim.evidence]
    assert len(gold) == 2
    assert set(gold) <= dict(data.corpus).keys()
    jsonl(tmp_path / "Train" / "others.json", claims_on(ids, field))
    with pytest.raises(ScratchnetError, match=r"others\.json"):
        load_dataset(tmp_path)


def test_each_row_of_a_table_is_a_passage_that_can_be_read_alone(tmp_path):
    def passages(row, **keys):
        path = jsonl(tmp_path / "a.jsonl", [{"claim": "A", "label": "a", **row}])
        return [passage.text for passage in read_claims(path, DataConfig(**keys))[0].passages]

    rows = [["1820", "9"], ["1821", ""]]
    about = {"table_caption": "Rye", "table_column_names": ["Year", "Sacks"]}
    expected = ["Rye\nYear: 1820 | Sacks: 9", "Rye\nYear: 1821"]
    assert passages({"table_content_values": rows, **about}) == expected
    assert passages({"cells": rows}, evidence_column="cells") == ["1820 | 9", "1821"]
    with pytest.raises(ScratchnetError, match="neither texts nor ids"):
        passages({"facts": [["A page", 0]]}, evidence_column="facts")


def test_a_long_page_or_article_loses_nothing_and_stops_nothing(tmp_path):
    sentence = "rye " * (MAX_TEXT // 8) + "ends"
    lines = "\n".join(f"{n}\t{sentence}" for n in range(3))
    pages = [{"id": "Long", "lines": lines}, {"id": "Next", "lines": "0\tShort"}]
    expected = {f"Long:{n}": f"Long\n{sentence}" for n in range(3)} | {"Next:0": "Next\nShort"}
    assert dict(Corpus(jsonl(tmp_path / "wiki-001.jsonl", pages))) == expected
    (tmp_path / "wiki_00").write_text('<doc id="1" title="T">\n' + f"{sentence}\n" * 3 + "</doc>\n")
    parts = dict(Corpus(tmp_path / "wiki_00"))
    assert list(parts) == ["1", "1#2"]
    assert " ".join(text.removeprefix("T\n") for text in parts.values()) == " ".join([sentence] * 3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems limit a path's length sooner")
def test_folders_may_nest_deeper_than_pythons_calls(tmp_path):
    folders = [tmp_path.joinpath(*"d" * depth) for depth in range(1, 1100)]
    for folder in folders:
        folder.mkdir()
    file = folders[-1] / "a.md"
    try:
        file.write_text("The mill is old.")
        assert [text for _, text in load_corpus(tmp_path)] == ["The mill is old."]
        file = jsonl(file.rename(folders[-1] / "train.jsonl"), claims_on(["It is old.", "It is."]))
        assert len(load_dataset(tmp_path).split("train")) == 2
        assert Corpus(tmp_path).files == [file]
    finally:  # pytest's own clearing up would recurse
        file.unlink()
        for folder in reversed(folders):
            folder.rmdir()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf_8_is_spelled_out_wherever_it_is_written(cli, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    data, run, said = (tmp_path / f"{name}{end}" for end in (".csv", "", ".json"))
    data.write_bytes((SAMPLES / "table.csv").read_bytes())
    parquet = data.with_suffix(".parquet")
    parquet.write_bytes(pandas.read_csv(SAMPLES / "table.csv").to_parquet())
    assert read_claims(parquet) == read_claims(data)
    cli("train", "--data", data, "--out", run, *LINEAR)
    cli("predict", run, data, "--out", said)
    for extension in ("md", "tex", "html"):
        cli("report", run, "--out", out := tmp_path / f"run.{extension}")
        assert "udce9" in out.read_text("utf-8")
    for extension in ("csv", "html"):
        cli("report", said, "--groundtruth", data, "--out", out := tmp_path / f"said.{extension}")
        assert "caf\\udce9" in out.read_text("utf-8")
