import pytest
from helpers import english_corpus, index_of

from scratchnet.files.cache import cached_files
from scratchnet.files.manifests import value_hash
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


def test_cached_contrasts_are_those_that_would_be_generated(monkeypatch):
    indexes = [index_of(english_corpus().values(), "pystemmer")]
    fresh = contrasts.generate_contrasts(indexes, 60, 1, version=2)
    assert len(fresh) == 60
    assert contrasts.cached_contrasts(indexes, 60, 1, version=2) == fresh
    assert contrasts.cached_contrasts(indexes, 60, 2, version=2) != fresh
    monkeypatch.delattr(contrasts, "generate_contrasts")
    assert contrasts.cached_contrasts(indexes, 60, 1, version=2) == fresh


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
