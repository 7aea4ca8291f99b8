import json

import pandas as pd
import pytest
from helpers import LINEAR

from scratchnet import ScratchnetError, ScratchnetWarning, load_dataset, read_claims
from scratchnet.config.parts import DataConfig, TextConfig
from scratchnet.data.corpus import Corpus
from scratchnet.text.stems import Analyzer
from scratchnet.text.tokens import document_sentences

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
    german = Analyzer(TextConfig(language="de"))
    assert german.keywords("Die Häuser und das Haus") == ["haus", "haus"]
    assert len(document_sentences("Am 3. Mai kam z. B. Regen. Dann kam Schnee.", "german")) == 2
    assert len(document_sentences("海平面上升。冰川融化了。")) == 2


def test_text_without_spaces_is_searched_by_pairs_but_not_by_an_old_analyser():
    assert Analyzer(TextConfig()).keywords("海平面 rises") == ["海平", "平面", "rise"]
    assert Analyzer(TextConfig(version=1)).keywords("海平面") == ["海平面"]
