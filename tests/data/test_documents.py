import csv
import json
import os
import random
import zipfile

import docx
import pandas as pd
import pytest
from helpers import LINEAR
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from scratchnet import Claim, Dataset, FactChecker, ScratchnetWarning, SearchIndex, load_config
from scratchnet.data.documents.formats import FORMATS, Format
from scratchnet.data.loading import load_corpus
from scratchnet.data.records import Source

WRAPPED = """The old mill on the river Hesk was built in 1820 by two brothers who
had come from the coast. It ground barley until the great flood of the
following century. Nobody lives there now.

The wheel still turns.
"""
MARKDOWN = """---
layout: page
---
# The *harbour*

The harbour [freezes](http://elsewhere.invalid) in
January. Boats stay **ashore**.

```
code = "is no prose"
```

- Otters swim here.
"""
HTML = """<!DOCTYPE html>
<html><head><title>The bridge</title><style>p { color: red }</style></head>
<body><header>Site name</header><nav><a href="/">Home</a></nav>
<script>let secret = "code";</script><!-- a comment -->
<p>The bridge has <b>three</b> arches.<br>It is made of stone &amp; lime.</p>
<table><tr><td>Length</td><td>80 metres</td></tr></table>
<footer>All rights reserved.</footer></body></html>
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my docs" / "inner").mkdir(parents=True)
    (folder / "bridge.HTML").write_text(HTML)
    (folder.parent / "the mill.txt").write_text(WRAPPED)
    (folder.parent / "README.md").write_text(MARKDOWN)
    (folder.parent / ".hidden.txt").write_text("Not for reading.")
    return folder.parent


def records(path):
    return list(load_corpus(path).records())


def test_documents_become_sentences_that_know_their_place(folder):
    found = [(text, source.file, source.title, source.line) for _, text, source in records(folder)]
    mill = "The old mill on the river Hesk was built in 1820 by two brothers who had come from the "
    assert found == [
        ("The harbour freezes in January.", "README.md", "The harbour", 6),
        ("Boats stay ashore.", "README.md", "The harbour", 7),
        ("Otters swim here.", "README.md", "The harbour", 13),
        (mill + "coast.", "the mill.txt", "", 1),
        ("It ground barley until the great flood of the following century.", "the mill.txt", "", 2),
        ("Nobody lives there now.", "the mill.txt", "", 3),
        ("The wheel still turns.", "the mill.txt", "", 5),
        ("The bridge has three arches.", "inner/bridge.HTML", "The bridge", 5),
        ("It is made of stone & lime.", "inner/bridge.HTML", "The bridge", 5),
        ("Length; 80 metres", "inner/bridge.HTML", "The bridge", 6),
    ]


def test_ids_stay_when_a_file_is_added_and_a_table_of_claims_is_no_document(folder):
    before = dict(load_corpus(folder))
    (folder / "a first.txt").write_text("Something new.")
    (folder / "claims.csv").write_text("claim,label\nA,SUPPORTS\n")
    assert dict(load_corpus(folder)) == before | {"a%20first.txt#1": "Something new."}


def test_a_lone_text_file_is_still_one_passage_a_line(folder):
    assert dict(load_corpus(folder / "the mill.txt"))["passage-1"] == WRAPPED.splitlines()[0]


def test_pdf_and_word(tmp_path, monkeypatch):
    with PdfPages(tmp_path / "a.pdf", metadata={"Title": "Mills"}) as pdf:
        for text in ("Wheels turn.", "Stones grind. Sacks fill."):
            (figure := Figure()).text(0.1, 0.5, text)
            pdf.savefig(figure)
    word = docx.Document()
    word.add_paragraph("Otters swim. Herons wait.")
    word.add_table(1, 2).rows[0].cells[0].text = "Depth"
    word.save(tmp_path / "b.docx")
    assert [(text, source.page) for _, text, source in records(tmp_path)] == [
        ("Wheels turn.", 1),
        ("Stones grind.", 2),
        ("Sacks fill.", 2),
        ("Otters swim.", None),
        ("Herons wait.", None),
        ("Depth", None),
    ]
    assert str(records(tmp_path / "a.pdf")[1][2]) == "Mills (a.pdf, page 2)"
    monkeypatch.setitem(FORMATS, ".pdf", Format("pdf", extra="a_library_that_is_missing"))
    with pytest.warns(ScratchnetWarning) as caught:
        assert len(records(tmp_path)) == 3
    assert "[documents]" in str(caught[0].message)


def test_unreadable_files_are_named_counted_and_skipped(folder):
    good = records(folder)
    (folder / "cut.pdf").write_bytes(b"%PDF-1.4 and no more")
    (folder / "binary.txt").write_bytes(bytes(range(256)))
    (folder / "empty.md").write_text("")
    with zipfile.ZipFile(folder / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("word/document.xml", bytes(130 * 2**20))
    with pytest.warns(ScratchnetWarning) as caught:
        assert records(folder) == good
    said = "\n".join(str(warning.message) for warning in caught)
    for part in ("cut.pdf", "binary.txt", "empty.md", "bomb.docx unpacks", "4 of the 7 documents"):
        assert part in said


def test_every_output_shows_the_source(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    table, run = tmp_path / "claims.csv", tmp_path / "run"
    rows = [f"The bridge has {n} arches,{'SUPPORTS' if n % 2 else 'REFUTES'}\n" for n in range(6)]
    table.write_text("claim,label\n" + "".join(rows))
    cli("train", "--data", table, "--corpus", folder, "--out", run, *LINEAR)
    cli("index", folder, "--out", tmp_path / "index")
    place = "The bridge (inner/bridge.HTML, line 5)"
    source = {
        "file": "inner/bridge.HTML",
        "title": "The bridge",
        "line": 5,
        "page": None,
        "heading": "",
    }
    assert place in cli("search", tmp_path / "index", "arches").out
    assert place in cli("check", run, "arches").out
    assert cli("check", run, "arches", "--json").json["evidence"][0]["source"] == source
    for name in ("p.jsonl", "p.csv"):
        cli("predict", run, table, "--out", tmp_path / name)
    assert json.loads((tmp_path / "p.jsonl").read_text().splitlines()[0])["sources"][0] == source
    first = next(csv.DictReader((tmp_path / "p.csv").read_text("utf-8-sig").splitlines()))
    assert place in first["sources"]
    texts = dict(load_corpus(folder))
    assert json.loads(first["passage_texts"]) == [texts[i] for i in json.loads(first["evidences"])]
    (new := tmp_path / "new.csv").write_text(table.read_text().replace("arches", "old arches"))
    cli("report", run, "--data", new, "--out", tmp_path / "page.html")
    assert place in (tmp_path / "page.html").read_text()
    assert "--data" in cli("eval", run, status=2).err
    assert "matches" in cli("reproduce", run).out


def test_any_run_is_scored_on_other_documents_with_a_plain_table(cli, trained, folder, tmp_path):
    (table := tmp_path / "t.csv").write_text("claim,label\nOtters swim,SUPPORTS\nNo mill,REFUTES\n")
    assert cli("eval", trained, "--data", table, "--corpus", folder, "--json").json["claims"] == 2
    assert "--corpus" in cli("eval", trained, "--data", table, status=2).err


def test_a_tables_url_is_its_source_and_is_neither_searched_nor_lost_on_saving(tmp_path):
    frame = pd.DataFrame({"text": ["Otters swim", "Mills grind"], "url": ["zoo.invalid", None]})
    [found] = SearchIndex.build(frame, tmp_path / "index").search("otters or mills or zoo")
    assert {p.text: p.source for p in found.evidence} == {
        "Otters swim": Source("zoo.invalid"),
        "Mills grind": None,
    }
    claims = [Claim(str(n), f"Otters {n}", "ab"[n % 2]) for n in range(4)]
    config = load_config("plain", {"model.kind": "majority"})
    FactChecker(config).fit(Dataset(frame, {"train": claims})).save(tmp_path / "run")
    assert (
        FactChecker.load(tmp_path / "run").check("Otters").evidence[0].source.file == "zoo.invalid"
    )


def test_odd_names_hide_nothing_and_break_nothing(cli, folder, tmp_path):
    (folder / "evidence.txt").write_text("Herons wait.")
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("Coffee is served.")
    (folder / "noise.html").write_bytes(random.Random(0).randbytes(600))
    assert "noise.html" in cli("index", folder, "--out", tmp_path / "index").err
    assert len(cli("search", tmp_path / "index", "herons coffee otters", "--json").json) == 3


def test_a_document_to_check_is_read_as_those_of_a_corpus_are(cli, trained, folder):
    rows = cli("check", trained, "--document", folder / "inner" / "bridge.HTML", "--json").json
    assert [row["text"] for row in rows["sentences"]] == [
        text for _, text, _ in records(folder)[-3:]
    ]


@pytest.mark.parametrize("engine", ["lucene", "rank-bm25"])
def test_a_heading_finds_its_passages_and_is_never_one(cli, tmp_path, engine):
    (docs := tmp_path / "docs").mkdir()
    others = "\n\n".join(f"Mill {n} grinds." for n in range(9))
    (docs / "a.md").write_text(f"# Town\n\n## Ferry\n\nIt sails daily.\n\n## Mills\n\n{others}\n")
    cli("index", docs, "--out", tmp_path / "index")
    [hit] = cli("search", tmp_path / "index", "ferry", "--retrieval.engine", engine, "--json").json
    assert (hit["id"], hit["text"]) == ("a.md#3", "It sails daily.")
    assert "Town > Ferry (a.md, line 5)" in cli("search", tmp_path / "index", "ferry").out


def test_what_is_left_out_is_counted_and_named_each_time_if_it_may_hold_facts(cli, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (docs / "linked").symlink_to(elsewhere)
    (docs / "old.doc").write_bytes(b"x")
    (docs / "logo.png").write_bytes(b"x")
    (docs / "a.html").write_text(
        "<nav>Home</nav><p>It is <s>not</s> <del>very</del> cold, as <math><mi>x</mi></math> says."
        "<h2>Empty</h2>"
    )
    losses = ["linked folders (linked); 1", "other kinds (old.doc); 1", "formulas in a.html (1)"]
    by_design = [
        "no documents (logo.png); 1",
        "struck-out text in a.html (2); 2 in all",
        "menus and margins in a.html (1)",
        "headings without any text under them in a.html (1)",
    ]
    said = cli("index", docs, "--out", tmp_path / "index").err
    assert [part for part in losses + by_design if part not in said] == []
    said = cli("search", tmp_path / "index", "cold").err
    assert [part for part in losses + by_design if part in said] == losses
