import json
import tomllib

import pytest
from helpers import LINEAR, SAMPLES, forge

from scratchnet import Config, ScratchnetError, ScratchnetWarning, load_dataset, read_claims
from scratchnet.config.data import DataConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.loading import load_corpus
from scratchnet.data.predictions import read_predictions
from scratchnet.messages import spelled_out
from scratchnet.retrieval.index import cached_index
from scratchnet.store.run import load_run
from scratchnet.text.stems import Tokenizer
from scratchnet.worthiness.items import read_items

POLISH = DataConfig(encoding="cp1250")


def table(words):
    """English, but for some words on line 22."""
    rows = [f"{n},Mill {n} grinds rye.,It is of stone {n}.,{'ab'[n % 2]}\n" for n in range(20)]
    return f"id,claim,evidence,label\n{''.join(rows)}20,They saw {words} there.,{words} left.,a\n"


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", "Wałęsa Łódź Gdańsk Poznań Częstochowa Kieślowski Michał Żywiec Dvořák Erdős"),
        ("cp1254", "Erdoğan Işık İzmir Şahin Beşiktaş"),
        ("cp1251", "Москва"),
    ],
)
def test_one_foreign_name_is_shown_as_read_and_is_right_with_the_flag(tmp_path, encoding, names):
    for name in names.split():
        path = save(tmp_path / "a.csv", table(name).encode(encoding))
        with pytest.warns(ScratchnetWarning, match=r"--data\.encoding") as said:
            as_read = read_claims(path)[-1].text.split(" ")[2]
        assert spelled_out(as_read) in str(said[0].message)
        assert (
            read_claims(path, DataConfig(encoding=encoding))[-1].text == f"They saw {name} there."
        )


@pytest.mark.parametrize(
    "words",
    [
        "Beyoncé",
        "naïve crème fête Português œuvre «\xa0déjà\xa0» CAFÉ’S",
        "España ¿Qué? São Camões 1º",
        "Zürich Straße Tromsø Ålesund Ærø Città",
        "“It’s” – £5 €5 25°C 3 m³ ½ µm ©2020 ±3…",
    ],
)
def test_excels_files_read_as_they_are(tmp_path, words):
    expected = read_claims(save(tmp_path / "clean.csv", table(words).encode()))
    assert read_claims(save(tmp_path / "a.csv", table(words).encode("utf-16"))) == expected
    with pytest.warns(ScratchnetWarning, match=f"{words.split()[0]}.*--data.encoding"):
        assert read_claims(save(tmp_path / "a.csv", table(words).encode("cp1252"))) == expected


@pytest.mark.filterwarnings("ignore::scratchnet.ScratchnetWarning")
@pytest.mark.parametrize("words", ["Beyoncé", "“it”", "Wałęsa", "Москва", "水車", "Δ", "حجر", "หิน"])
def test_one_stray_byte_never_garbles_a_utf_8_file(tmp_path, words):
    path = save(tmp_path / "a.csv", table(words).encode() + b"21,It\x92s late.,No.,b\n")
    with pytest.raises(ScratchnetError, match=r"--data\.encoding"):
        read_claims(path)
    with pytest.raises(ScratchnetError, match=r"line 23.*It\\x92s"):
        read_claims(path, DataConfig(encoding="utf-8"))


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_flag_does_not_garble_the_unicode_files_beside_the_one_it_is_for(tmp_path, saved_as):
    path = save(tmp_path / "a.csv", table("Wałęsa").encode(saved_as))
    assert "Wałęsa" in read_claims(path, POLISH)[-1].text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("corpus.csv", "id,text\n1,Wałęsa left."),
        ("corpus.json", '{"1": "Wałęsa left."}'),
        ("corpus.txt", "Wałęsa left."),
        ("wiki-pages/wiki-001.jsonl", '{"id": "A", "lines": "0\\tWałęsa left."}'),
        ("AA/wiki_00", '<doc id="1" title="A">\nWałęsa left.\n</doc>'),
        ("docs/a.txt", "Wałęsa left."),
        ("docs/a.md", "Wałęsa left."),
        ("docs/a.html", "<html><p>Wałęsa left.</p>"),
    ],
)
def test_every_kind_of_corpus_takes_the_encoding_and_its_index_depends_on_it(tmp_path, name, text):
    save(tmp_path / name, text.encode("cp1250"))
    source = tmp_path / name.split("/")[0]
    for encoding, word in (("cp1250", "Wałęsa"), ("cp1252", "Wa³êsa")):
        index = cached_index(load_corpus(source, DataConfig(encoding=encoding)), Tokenizer())
        assert index.texts[0].endswith(f"{word} left.")


def test_a_page_is_read_as_it_declares(tmp_path):
    page = "<html><meta charset=windows-1250><p>Wałęsa left.</p>"
    save(tmp_path / "declared.html", page.encode("cp1250"))
    save(tmp_path / "silent.html", "<html><p>Wałęsa left.</p>".encode("cp1250"))
    with pytest.warns(ScratchnetWarning) as said:
        assert dict(Corpus(tmp_path))["declared.html#1"] == "Wałęsa left."
    assert "--data.encoding" in str(said[0].message)


def test_further_data_predictions_and_check_worthiness_take_the_encoding(tmp_path):
    path = save(tmp_path / "a.csv", table("Wałęsa").encode("cp1250"))
    data = load_dataset(SAMPLES / "course", POLISH, also=[path], unlabelled=[path])
    for corpus in (data.also[0].corpus, data.unlabelled[0]):
        assert "Wałęsa left." in dict(corpus).values()
    assert "Wałęsa" in read_predictions(path, POLISH)[-1].text
    assert "Wałęsa" in read_items(path, labelled=False, encoding="cp1250").texts[-1]
    run = save(tmp_path / "a.trec", "1 Q0 Wałęsa 1 2.0 mine\n".encode("cp1250"))
    assert read_predictions(run, POLISH)[0].evidence_ids == ["Wałęsa"]


def test_a_run_remembers_the_encoding(cli, tmp_path):
    path, run = save(tmp_path / "a.csv", table("Wałęsa").encode("cp1250")), tmp_path / "run"
    train = ("train", "--data", path, "--out", run, *LINEAR)
    assert "klingon" in cli(*train, "--data.encoding", "klingon", status=2).err
    cli(*train, "--data.encoding", "cp1250")
    assert load_run(run).config.data.encoding == "cp1250"
    cli("predict", run, path, "--out", tmp_path / "out.json")
    assert "Wałęsa" in json.loads((tmp_path / "out.json").read_text())["20"]["claim_text"]


def test_the_commands_without_other_data_keys_take_the_flag_too(cli, tmp_path):
    run, flag = tmp_path / "run", ("--data.encoding", "cp1250")
    cli("train", "--data", SAMPLES / "course", "--out", run, *LINEAR)
    text = save(tmp_path / "a.txt", "Wałęsa left the harbour.\nIt froze.\nIt is.".encode("cp1250"))
    for arguments in (["--document", text], ["He left the harbour.", "--corpus", text]):
        assert "--data.encoding" in cli("check", run, *arguments).err
        assert "Wałęsa" in cli("check", run, *arguments, *flag).out
    pairs = "passage,supported,refuted\nWałęsa left.,He left.,He stayed.\n"
    cli("probe", run, "--pairs", save(tmp_path / "a.csv", pairs.encode("cp1250")), *flag)


def test_a_run_that_was_trained_on_a_guessed_reading_still_opens(cli, course, tmp_path):
    corpus, run = course / "evidence.json", tmp_path / "run"
    passages = json.loads(corpus.read_text("utf-8")) | {"new": "Beyoncé left. STRAY"}
    corpus.write_bytes(json.dumps(passages, ensure_ascii=False).encode().replace(b"STRAY", b"\x92"))
    cli("train", "--data", course, "--out", run, *LINEAR, "--data.encoding", "cp1252")
    config = run / "config.toml"
    config.write_text(config.read_text().replace('encoding = "cp1252"\n', ""))
    forge(run)
    assert "was trained on its corpus read as" in cli("check", run, "He left.").err


def test_a_config_with_a_file_name_that_is_not_utf_8_can_be_stored():
    stored = Config().override({"training.start_from": "caf\udce9"}).to_toml().encode()
    assert tomllib.loads(stored.decode())["training"]["start_from"] == "caf\\udce9"
