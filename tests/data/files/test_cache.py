import errno
import json
import os
import shutil

import pytest
from helpers import english_corpus, index_of

from scratchnet import ScratchnetWarning, load_dataset
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.cache import cached_files
from scratchnet.data.files.manifests import value_hash
from scratchnet.messages import warn
from scratchnet.retrieval.index import cached_index
from scratchnet.text.stems import Tokenizer
from scratchnet.unlabelled import contrasts


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    return tmp_path


def test_an_entry_is_made_once_and_again_if_it_is_damaged(cache):
    made = iter([b"first", b"second"])

    def ask():
        return cached_files("vectors", "key", lambda: {"file": next(made)})["file"]

    assert [ask(), ask()] == [b"first", b"first"]
    (cache / "vectors" / "key" / "file").write_bytes(b"fir5t")
    assert ask() == b"second"


def test_an_entry_warns_once_each_time_that_it_is_used():
    def make():
        warn("It is thin.")
        return {"file": b""}

    for maker in (make, None):
        with pytest.warns(ScratchnetWarning) as said:
            cached_files("vectors", "key", maker)
        assert [str(one.message) for one in said] == ["It is thin."]


def test_what_was_made_is_not_lost_to_a_full_disk(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert cached_files("vectors", "key", lambda: {"file": b"made"}) == {"file": b"made"}


def test_a_skipped_document_is_named_whenever_its_index_is_used(cli, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "mill.md").write_text("The mill is old.")
    (docs / "torn.txt").write_bytes(b"\0\1\2")
    first = cli("inspect", docs).err
    moved = shutil.move(docs, tmp_path / "moved")
    again = cli("inspect", moved).err
    assert ("Indexing" in first, "Indexing" in again) == (True, False)
    assert str(docs / "torn.txt") in first
    assert str(moved / "torn.txt") in again
    cli("index", moved, "--out", tmp_path / "index")
    assert "torn.txt" in cli("search", tmp_path / "index", "mill").err
    assert str(tmp_path) not in (tmp_path / "index" / "manifest.json").read_text()


def test_the_same_bytes_in_another_format_get_another_index(tmp_path):
    for name, passages in (("a.csv", 1), ("a.txt", 2)):
        (tmp_path / name).write_text("text,year\nA mill,1820\n")
        assert len(cached_index(Corpus(tmp_path / name), Tokenizer())) == passages


def test_fevers_pairs_follow_every_edit_and_repeat_their_warnings(tmp_path):
    (pages := tmp_path / "fever" / "wiki-pages").mkdir(parents=True)
    claim = {"id": 1, "claim": "Café", "label": "SUPPORTS", "evidence": [[[1, 1, "Mill", 0]]]}
    for name in ("train", "paper_dev"):
        text = json.dumps(claim, ensure_ascii=False)
        (pages.parent / f"{name}.jsonl").write_text(text, "cp1252")

    def pairs():
        with pytest.warns(ScratchnetWarning, match="not UTF-8"):
            return load_dataset(f"fever-pairs:{pages.parent}")

    for year in ("1820", "1920"):
        (pages / "wiki-001.jsonl").write_text(json.dumps({"id": "Mill", "lines": f"0\tIn {year}"}))
        os.utime(pages / "wiki-001.jsonl", (0, 0))
        assert [pairs().split("dev")[0].passages[0].text for _ in range(2)] == [f"In {year}"] * 2
    (pages.parent / "paper_dev.jsonl").rename(pages.parent / "paper_test.jsonl")
    assert pairs().split_names == ["train", "test"]


def test_cached_contrasts_are_those_that_would_be_generated(monkeypatch):
    indexes = [index_of(english_corpus().values(), "pystemmer")]
    fresh = contrasts.generate_contrasts(indexes, 60, 1)
    assert len(fresh) == 60
    assert contrasts.cached_contrasts(indexes, 60, 1) == fresh
    assert contrasts.cached_contrasts(indexes, 60, 2) != fresh
    monkeypatch.delattr(contrasts, "generate_contrasts")
    assert contrasts.cached_contrasts(indexes, 60, 1) == fresh


def test_the_command_shows_the_cache_and_clears_only_what_is_ours(cli, cache):
    cached_files("vectors", value_hash("key"), lambda: {"file": b"x" * 300})
    downloads = ["data/fever/train.jsonl.part", "data/sets/scifact/corpus.jsonl"]
    users = ["thesis/file", "data/claims.csv", "data/fever/mine.jsonl", "vectors/glove/file"]
    for name in downloads + users:
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_bytes(b"x" * 10)

    def held(*flags):
        sizes = cli("cache", *flags, "--json").json["bytes"]
        return {kind: size for kind, size in sizes.items() if size}

    assert str(cache) in cli("cache").out
    assert held().keys() == {"vectors", "data"}
    assert held()["vectors"] > 300
    assert "Did you mean indexes" in cli("cache", "--clear", "index", status=2).err
    cli("cache", "--clear", "thesis", status=2)
    assert held("--clear", "vectors") == {"data": 20}
    assert held("--clear", "all") == {}
    left = [path.relative_to(cache).as_posix() for path in cache.rglob("*") if path.is_file()]
    assert sorted(left) == sorted(users)
