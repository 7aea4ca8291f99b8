import datetime
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR

from scratchnet import ScratchnetError, ScratchnetWarning, load_dataset, read_claims
from scratchnet.config.data import DataConfig
from scratchnet.config.retrieval import TextConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.predictions import read_predictions
from scratchnet.data.sentences import document_sentences
from scratchnet.text.stems import Tokenizer

ROWS = [
    {
        "id": n,
        "claim": f"Mill {n} is, they say, open",
        "evidence": f"It opened in 19{n}0.",
        "label": ("SUPPORTS", "REFUTES")[n % 2],
    }
    for n in range(1, 7)
]
FRAME = pd.DataFrame(ROWS)
WRITERS = {
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2),
    "columns.json": FRAME.to_json,
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "wrapped.json": lambda path: path.write_text(json.dumps({"version": 2, "data": ROWS})),
    "unnamed.csv": lambda path: FRAME.set_index("id").rename_axis(None).to_csv(path),
    "records.json": lambda path: path.write_text(
        json.dumps([row | {"evidence": [{"url": "x", "text": row["evidence"]}]} for row in ROWS])
    ),
}


@pytest.fixture
def clean(tmp_path):
    FRAME.to_csv(tmp_path / "clean.csv", index=False)
    return read_claims(tmp_path / "clean.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_any_form_of_a_table_reads_as_the_csv_does(tmp_path, clean, name):
    WRITERS[name](tmp_path / name)
    assert read_claims(tmp_path / name) == clean


def test_tables_in_memory_read_as_the_csv_does(clean):
    class HuggingFaceDataset(list):
        features = {"label": type("ClassLabel", (), {"names": ["SUPPORTS", "REFUTES"]})}  # noqa: RUF012
        column_names = tuple(FRAME)

    numbered = HuggingFaceDataset(row | {"label": row["id"] % 2} for row in ROWS)
    assert read_claims(FRAME) == read_claims(numbered) == clean
    assert load_dataset({"train": FRAME, "validation": numbered}).split("dev") == clean
    assert dict(Corpus(FRAME)) == {str(row["id"]): row["evidence"] for row in ROWS}


@pytest.mark.parametrize("header", [False, list("abcd")])
@pytest.mark.filterwarnings("ignore:.*is taken for a header")
def test_columns_can_be_given_by_number(tmp_path, clean, header):
    FRAME.to_csv(path := tmp_path / "a.tsv", sep="\t", header=header, index=False)
    config = DataConfig(id_column="1", claim_column="2", evidence_column="3", label_column="4")
    assert read_claims(path, config) == clean
    corpus = Corpus(path, DataConfig(corpus_id_column="1", corpus_text_column="3"))
    assert dict(corpus) == {str(row["id"]): row["evidence"] for row in ROWS}
    with pytest.raises(ScratchnetError, match="claim-column" if header else "no header row"):
        read_claims(path)


def test_flags_are_not_taken_for_claims_nor_rows_for_one_cell_in_silence(tmp_path):
    (flags := tmp_path / "a.csv").write_text("id,tweet,claim\n1,Mills grind,1\n2,Hello,0\n")
    with pytest.raises(ScratchnetError, match="holds only 0 and 1"):
        read_claims(flags, fields="text")
    (stray := tmp_path / "b.csv").write_text(
        'id,claim\n1,"Mills grind\n2,Seas rise\n3,Ice melts"\n'
    )
    with pytest.warns(ScratchnetWarning, match="look like 3 rows"):
        read_claims(stray, fields="text")


def test_a_run_reads_its_corpus_by_the_columns_it_was_trained_with(cli, course, tmp_path):
    passages = json.loads((course / "evidence.json").read_text())
    (course / "evidence.json").unlink()
    pd.DataFrame(passages.items(), columns=["key", "prose"]).to_csv(course / "evidence.csv")
    columns = ("--data.corpus-id-column", "key", "--data.corpus-text-column", "prose")
    cli("train", "--data", course, *LINEAR, *columns, "--out", tmp_path / "run")
    found = cli("check", tmp_path / "run", next(iter(passages.values())), "--json").json
    assert found["evidence"] and all(passages[p["id"]] == p["text"] for p in found["evidence"])


def test_a_language_has_its_own_stems_stop_words_and_sentences():
    german = TextConfig(language="de").tokenizer
    assert german.keywords("Die Häuser und das Haus") == ["haus", "haus"]
    assert len(document_sentences("Am 3. Mai kam z. B. Regen. Dann kam Schnee.", "german")) == 2
    assert len(document_sentences("海平面上升。冰川融化了。")) == 2


def test_text_without_spaces_is_searched_by_pairs_but_not_by_an_old_analyser():
    assert Tokenizer().keywords("海平面 rises") == ["海平", "平面", "rise"]
    assert Tokenizer(unspaced_pairs=False).keywords("海平面") == ["海平面"]


@pytest.mark.parametrize(
    "cell",
    [
        '[{"text": "One.", "label": "SUPPORTS"}, {"text": "It\'s two."}]',
        str([{"text": "One.", "label": "SUPPORTS"}, {"text": "It's two."}]),
        str(np.array(["One.", "It's two."])),
    ],
)
def test_a_list_in_a_cell_gives_its_texts_and_nothing_else(tmp_path, cell):
    FRAME.assign(evidence=cell).to_csv(tmp_path / "a.csv", index=False)
    passages = read_claims(tmp_path / "a.csv")[0].passages
    assert [passage.text for passage in passages] == ["One.", "It's two."]


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        (["https://example.org/a,1"], "as pointers"),
        (["Pellow_(town):1"], "as pointers"),
        ("[[[11, 12, 'Pellow', 0]]]", "as pointers"),
        ([{"content": ["Pellow_sentence_0"]}], "neither texts nor ids"),
        ([{"seen": datetime.date(2020, 1, 1)}], "neither texts nor ids"),
        ("[{'text': 'One.', 'label': 'SUPPORTS'}\n {'text': 'Two.'}]", "list of records"),
    ],
)
def test_evidence_without_texts_is_never_taken_for_a_passage(tmp_path, evidence, message):
    FRAME.assign(evidence=[evidence] * len(FRAME)).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ScratchnetError, match=message):
        load_dataset(str(tmp_path / "a.parquet"))


@pytest.mark.parametrize(
    ("text", "id", "claim", "header", "ids"),
    [
        ("q1\tpeat\nq2\tferry\n", "1", "2", "auto", ["q1", "q2"]),
        ("peat\tyes\nferry\tyes\n", "", "1", "auto", ["claim-1", "claim-2"]),
        ("1\tpeat\t2\n2\tferry\t1\n", "1", "2", "auto", ["1", "2"]),
        ("\tpost\n11\tpeat\n21\tferry\n", "", "post", "yes", ["11", "21"]),
        ("0,1\npeat,a\nferry,b\n", "1", "0", "yes", ["a", "b"]),
        ('{"post": {"0": "peat", "1": "ferry"}}', "", "1", "auto", ["claim-1", "claim-2"]),
    ],
)
def test_no_row_or_id_is_lost_to_a_guess_about_the_header(tmp_path, text, id, claim, header, ids):
    (tmp_path / "a.tsv").write_text(text)
    config = DataConfig(id_column=id, claim_column=claim, header=header)
    claims = read_claims(tmp_path / "a.tsv", config, fields="text")
    assert [(c.id, c.text) for c in claims] == list(zip(ids, ["peat", "ferry"], strict=True))


def test_a_table_saved_as_text_is_not_read_as_one_claim_a_line(tmp_path):
    (tmp_path / "a.txt").write_text("\tpost\n11\tpeat\n21\tferry\n")
    with pytest.raises(ScratchnetError, match="claim-column"):
        read_claims(tmp_path / "a.txt", fields="text")


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_a_corpus_keeps_the_index_that_pandas_saved(tmp_path, form):
    frame = pd.DataFrame({"text": ["peat", "ferry"]}, index=["d7", "d9"])
    getattr(frame, f"to_{form}")(tmp_path / f"a.{form}")
    assert list(Corpus(tmp_path / f"a.{form}")) == [("d7", "peat"), ("d9", "ferry")]


def test_a_test_split_with_blank_labels_is_unlabelled(tmp_path):
    FRAME.to_csv(tmp_path / "train.csv", index=False)
    FRAME.assign(label="").to_csv(tmp_path / "test.csv", index=False)
    test = load_dataset(str(tmp_path)).split("test")
    assert [(claim.label, len(claim.passages)) for claim in test] == [(None, 1)] * len(ROWS)


def test_a_runs_column_numbers_yield_to_a_later_files_names(tmp_path, cli):
    old, new, run, out = (tmp_path / name for name in ("old.csv", "new.csv", "run", "out.jsonl"))
    FRAME.drop(columns="id").to_csv(old, index=False, header=False)
    FRAME[["id", "claim"]].to_csv(new, index=False)
    numbers = ["--data.claim-column=1", "--data.evidence-column=2", "--data.label-column=3"]
    cli("train", "plain", "--model.kind", "linear", "--data", old, *numbers, "--out", run)
    for file in (old, new):
        assert "column numbers" in cli("predict", run, file, "--out", out, "--overwrite").err
        assert [p.text for p in read_predictions(out)] == [row["claim"] for row in ROWS]


@pytest.mark.filterwarnings("ignore:.*no passage ids")
@pytest.mark.parametrize(
    "text",
    [
        "post_id,prediction\n5,SUPPORTS\n",
        "id,prediction\n5,SUPPORTS\n",
        '{"predictions": [{"id": 5, "prediction": "SUPPORTS"}]}',
        '{"id": {"0": 5}, "prediction": {"0": "SUPPORTS"}}',
    ],
)
def test_predictions_without_a_text_are_read(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    [found] = read_predictions(tmp_path / "a.csv", DataConfig(id_column="post_id"))
    assert (found.id, found.label) == ("5", "SUPPORTS")


def test_ms_marcos_own_run_is_read_in_the_order_of_its_ranks(tmp_path):
    (tmp_path / "run.tsv").write_text("900\t41\t2\n900\t40\t1\n900\t42\t3\n")
    assert read_predictions(tmp_path / "run.tsv")[0].evidence_ids == ["40", "41", "42"]


def test_scifacts_labels_are_scored_without_sentences(tmp_path, cli):
    def write(name, *evidence):
        rows = [{"id": n, "claim": f"Claim {n}", "evidence": e} for n, e in enumerate(evidence)]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / name

    marked = [{"label": "SUPPORT", "sentences": [0]}]
    gold = write("gold.jsonl", {"5": marked}, {"6": marked})
    ours = write("ours.jsonl", {"5": {"label": "SUPPORT", "sentences": []}}, {})
    shown = cli("eval", "--predictions", ours, "--groundtruth", gold).out
    assert re.search(r"abstract_label_only_f1 +0.666667", shown)


def test_turkish_capitals_match_their_own_small_letters():
    words = TextConfig(language="tr").tokenizer.words
    assert words("\u0130stanbul IRMAK") == words("istanbul \u0131rmak")


def test_a_mistyped_label_of_an_abstract_is_refused(tmp_path):
    row = {"id": 1, "evidence": {"5": {"label": "SUPORT", "sentences": [0]}}}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    with pytest.raises(ScratchnetError, match="SUPORT"):
        read_predictions(tmp_path / "a.jsonl")
