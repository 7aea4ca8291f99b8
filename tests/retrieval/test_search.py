import errno
import functools
import itertools
import math
import shutil
import subprocess
import sys
import zlib
from collections import Counter

import ir_measures
import numpy as np
import pytest
from helpers import ROOT, SAMPLES, index_of
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from scratchnet import ScratchnetError
from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.manifests import peek
from scratchnet.retrieval import bm25 as engine
from scratchnet.retrieval import compiling, indexing, kernel, postings
from scratchnet.retrieval.analysing import analyse_in_workers
from scratchnet.retrieval.bm25 import BM25
from scratchnet.retrieval.searcher import Searcher, prematch
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import analyse, interleaved

RNG = np.random.default_rng(0)
# Zipf's law gives terms that are in most passages, terms in one, and many tied scores.
WORDS = [[f"w{n}" for n in RNG.zipf(1.3, RNG.integers(0, 12)) % 150] for _ in range(600)]
queries = st.lists(st.integers(0, 160).map("w{}".format), max_size=10)


@pytest.fixture(scope="module")
def index():
    return index_of(map(" ".join, WORDS))


@pytest.fixture(autouse=True, scope="module")
def _in_numpy():
    """However much other tests have searched before."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_WORTH_THE_KERNEL", math.inf)
        yield


def plain_lucene(query, k1, b):
    mean, df = np.mean([len(d) for d in WORDS]), Counter(w for d in WORDS for w in set(d))
    return [
        sum(
            math.log(1 + (len(WORDS) - df[w] + 0.5) / (df[w] + 0.5))
            * d.count(w) * (k1 + 1) / (d.count(w) + k1 * (1 - b + b * len(d) / mean))
            for w in query
            if w in d
        )
        for d in WORDS
    ]  # fmt: skip


@given(queries)
def test_scores_equal_the_formula_and_rank_bm25(index, query):
    terms, rows = index.term_ids(" ".join(query)), np.arange(len(index))
    lucene, okapi = (
        BM25(index, k1=1.2, b=0.6, idf=idf).score(terms, rows) for idf in ("lucene", "okapi")
    )
    np.testing.assert_allclose(lucene, plain_lucene(query, 1.2, 0.6), rtol=1e-6)
    np.testing.assert_allclose(okapi, BM25Okapi(WORDS, k1=1.2, b=0.6).get_scores(query), rtol=1e-12)


@given(
    st.lists(queries, max_size=6),
    st.sampled_from([1, 3, 20, 1000]),
    st.sampled_from([0, 0.5, 2]),
    st.sampled_from([0, 0.75, 1]),
)
def test_the_pruned_search_equals_scoring_everything(index, several, k, k1, b):
    bm25 = BM25(index, k1=k1, b=b, idf="lucene")
    for query in several:  # one engine, so that anything left over from a search shows
        terms = index.term_ids(" ".join(query))
        np.testing.assert_array_equal(bm25.search(terms, k), bm25.search_all(terms, k))


@given(
    queries,
    st.sampled_from([1, 3, 20, 1000]),
    st.sampled_from([0, 1.2]),
    st.sampled_from(["lucene", "okapi"]),
    st.sampled_from([1, 64, kernel.WINDOW]),
)
def test_the_compiled_search_equals_numpys_to_the_last_bit(index, query, k, k1, idf, window):
    bm25, terms = BM25(index, k1=k1, b=0.75, idf=idf), index.term_ids(" ".join(query))
    plain = bm25.search_all(terms, k), prematch(bm25, terms, k)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_WORTH_THE_KERNEL", 0)
        patch.setattr(
            engine,
            "compiled_search",
            lambda: functools.partial(compiling.contenders, window=window),
        )
        assert bool(bm25.by_kernel(terms, k, shared_first=False)) == bool(terms)
        fast = bm25.search(terms, k), prematch(bm25, terms, k)
    np.testing.assert_equal(fast, plain)
    assert fast[0].scores.dtype == plain[0].scores.dtype


def test_compiled_code_lies_in_our_cache_and_may_be_damaged_or_find_no_room(
    cli, index, tmp_path, monkeypatch
):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    monkeypatch.setattr(engine, "_WORTH_THE_KERNEL", 0)
    bm25 = BM25(index, k1=1, b=1, idf="lucene")

    def search_as_a_new_process():
        monkeypatch.setattr(compiling, "_compiled", {})
        compiling._for_types.cache_clear()
        np.testing.assert_equal(bm25.search([0, 1], 5), bm25.search_all([0, 1], 5))
        [function] = compiling._compiled.values()
        return function

    search_as_a_new_process()
    files = list(tmp_path.glob("compiled/*/*.nb?"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[:50])
    assert search_as_a_new_process().stats.cache_hits
    assert cli("cache", "--json").json["bytes"]["compiled"] > 10_000
    cli("cache", "--clear", "compiled")
    assert not list(tmp_path.glob("compiled/*"))

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert not search_as_a_new_process().stats.cache_hits


@pytest.mark.parametrize("has_numba", [True, False])
def test_numba_is_loaded_only_after_enough_work_and_may_be_missing(has_numba):
    script = f"""
import sys
from helpers import index_of
from scratchnet.retrieval import bm25
if not {has_numba}:
    sys.modules["numba"] = None
bm25._WORTH_THE_KERNEL = 2
engine = bm25.BM25(index_of(["ice sea", "ice", "sea"]), k1=1, b=1, idf="lucene")
for _ in range(2):
    print(engine.search([0], 5).rows, bool(sys.modules.get("numba")))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests", capture_output=True)
    assert done.stdout.decode().splitlines() == ["[1 0] False", f"[1 0] {has_numba}"], done.stderr


@given(queries, st.lists(st.integers(0, len(WORDS) - 1)), st.sampled_from(["lucene", "okapi"]))
def test_a_few_passages_are_looked_up_with_the_scores_of_a_search(index, query, rows, idf):
    terms, rows = index.term_ids(" ".join(query)), np.array(rows, int)
    bm25 = BM25(index, k1=1.2, b=0.6, idf=idf)
    np.testing.assert_array_equal(bm25.score(terms, rows), bm25._totals(terms)[rows])


@pytest.mark.parametrize(
    "texts",
    [list(map(" ".join, WORDS)), ["w1 w2", "w1", "w1 w2 w2"]],
    ids=["large", "negative-idf"],
)
def test_the_okapi_engine_ranks_as_the_reference_engine(texts):
    fast, slow = (
        Searcher(index_of(texts), RetrievalConfig(engine=e)).candidates("w1 w2 w17")
        for e in ("okapi", "rank-bm25")
    )
    np.testing.assert_allclose(fast.scores, slow.scores, rtol=1e-12)
    assert fast.rows[:3].tolist() == slow.rows[:3].tolist()


def test_ties_go_to_the_earlier_passage_and_non_matches_are_left_out():
    searcher = Searcher(index_of(["sea", "ice", "", "ice", "ice"]), RetrievalConfig(top_k=4))
    assert [passage.id for passage in searcher.search("ice")] == ["p1", "p3", "p4"]
    assert searcher.search("the unknown") == ()


@given(queries, st.sampled_from([1, 5, 40, 1000]))
def test_prematch_equals_a_plain_sort_by_shared_keywords_and_bm25(index, query, size):
    bm25, terms = BM25(index, k1=1, b=1, idf="lucene"), index.term_ids(" ".join(query))
    scores = bm25.score(terms, np.arange(len(index)))
    shared = [len(set(query) & set(words)) for words in WORDS]
    order = sorted(np.flatnonzero(shared), key=lambda row: (-shared[row], -scores[row]))[:size]
    rows, counts = prematch(bm25, terms, size)
    assert (rows.tolist(), counts.tolist()) == (order, [shared[row] for row in order])


def test_prematch_keeps_the_last_round_and_fills_up_by_bm25():
    index = index_of(["x", "x y pad pad", "x y z pad pad pad pad", "y x", "x y pad", "z", "none"])
    bm25, terms = BM25(index, k1=1, b=1, idf="lucene"), index.term_ids("x y z x")
    rows, shared = prematch(bm25, terms, 3)
    assert (rows.tolist(), shared.tolist()) == ([2, 3, 4], [3, 2, 2])
    assert sorted(prematch(bm25, terms, 100).rows) == [0, 1, 2, 3, 4, 5]
    config = RetrievalConfig(method="prematch-bm25", candidates=3, top_k=3, k1=1, b=1)
    by_bm25 = [row for row in bm25.search(terms, 7).rows if row in rows]
    assert Searcher(index, config).candidates("x y z x").rows.tolist() == by_bm25 != rows.tolist()


@given(st.lists(st.text() | st.text("ab CO2.'nt,é[]\n"), min_size=1, max_size=8))
def test_the_index_holds_each_passage_and_exactly_its_keywords(texts):
    index = index_of(texts, "pystemmer")
    stored = [Counter() for _ in texts]
    for term in range(len(index.terms)):
        for row, count in zip(*index.postings(term), strict=True):
            stored[row][index.terms[term]] = count
    assert stored == [Counter(index.tokenizer.keywords(text)) for text in texts]
    assert [index.texts[row] for row in range(len(index))] == [text.strip() for text in texts]


@pytest.mark.parametrize("workers", [1, 3])
def test_worker_processes_give_what_this_one_does(workers, tmp_path):
    passages = ["mice melted\nice, ice", "", "", "климат\r1.5\u2028x", *map(" ".join, WORDS)]
    batches = [passages[a:b] for a, b in itertools.pairwise([0, 1, 3, 4, 9, 10, 50, 51, None])]
    there = list(analyse_in_workers(batches, Tokenizer(), workers, tmp_path))
    np.testing.assert_equal(there, list(analyse(batches, Tokenizer())))
    assert not list(tmp_path.iterdir())


@given(st.lists(st.lists(st.text("ab s"), min_size=1), max_size=8), st.integers(1, 4))
def test_analyses_that_took_turns_join_into_the_analysis_of_all_texts(batches, count):
    tokenizer = Tokenizer()
    streams = [analyse(batches[n::count], tokenizer) for n in range(count)]
    together = interleaved(streams, len(tokenizer.stop_words))
    np.testing.assert_equal(list(together), list(analyse(batches, tokenizer)))


@pytest.mark.parametrize("tokens", [1, 50])
def test_an_index_that_was_built_in_blocks_has_the_bytes_of_one_that_was_not(
    tokens, tmp_path, monkeypatch
):
    texts = ["", "the", *map(" ".join, WORDS), "ice " * 300, "the ice", ""]
    corpus = Corpus({f"p{n}": text for n, text in enumerate(texts)})
    indexing.build_index(corpus, Tokenizer(), tmp_path / "whole")
    monkeypatch.setattr(indexing, "_BATCH", 2)
    monkeypatch.setattr(postings, "BLOCK", tokens)
    indexing.build_index(corpus, Tokenizer(), tmp_path / "blocks")
    assert peek(tmp_path / "blocks") == peek(tmp_path / "whole")


@given(
    st.lists(st.text() | st.text("the will CO2.'nt,é[]\n"), min_size=1, max_size=8), st.randoms()
)
def test_the_token_store_holds_each_passages_stems_in_order(texts, draw):
    index = index_of(texts, "pystemmer")
    rows = draw.choices(range(len(texts)), k=5)
    ids, owners = index.tokens.take(np.array(rows))
    for number, row in enumerate(rows):
        stored = [index.tokens.stem(id, index.tokenizer) for id in ids[owners == number]]
        assert stored == index.tokenizer.stems(texts[row], "all")


def test_the_death_of_the_worker_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    for count in (1, 100_000):
        with pytest.raises(ScratchnetError, match="process died"):
            list(analyse_in_workers([["ice"]] * count, Tokenizer(), 2, tmp_path))


def test_a_worker_whose_output_is_spoiled_leaves_no_index(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('hello', flush=True)")
    (tmp_path / "a.txt").write_text("Ice melts.\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(indexing, "_WORTH_WORKERS", 0)
    monkeypatch.setenv("PJRT_NPROC", "2")
    error = cli("index", tmp_path / "a.txt", "--out", tmp_path / "index", status=2).err
    assert "process died" in error
    assert not (tmp_path / "index").exists()


def test_an_error_in_the_corpus_is_not_hidden_by_the_worker(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text(f'{{"text": "{"ice " * 9000}"}}\n' * 120 + "{broken\n")
    assert (
        "line 121" in cli("index", tmp_path / "a.jsonl", "--out", tmp_path / "index", status=2).err
    )


def test_a_word_repeated_very_often_is_counted():
    index = index_of(["ice " * 70_000, "ice"])
    assert index.postings(0)[1].tolist() == [70_000, 1]


def test_terms_with_the_same_hash_are_told_apart():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    index = index_of(["plumless", "buckeroo"])
    assert index.term_ids("buckeroo plumless") == [1, 0]


def test_an_index_is_searched_with_the_stemmer_that_built_it(cli, tmp_path):
    (tmp_path / "corpus.txt").write_text("Seas rise.\nMice ran.\n")
    cli("index", tmp_path / "corpus.txt", "--out", tmp_path / "index", "--text.stemmer", "lemma")
    assert [p["text"] for p in cli("search", tmp_path / "index", "mouse", "--json").json] == [
        "Mice ran."
    ]


def test_duplicate_passage_ids_are_refused(cli, tmp_path):
    (tmp_path / "corpus.json").write_text('{"a": "x", "b": "y", "a": "z"}')
    error = cli("index", tmp_path / "corpus.json", "--out", tmp_path / "index", status=2).err
    assert "the id a is a duplicate (passages 1 and 3)" in error
    assert not (tmp_path / "index").exists()


def test_ir_measures_agrees_on_a_trec_run(cli, tmp_path):
    beir, index, run = SAMPLES / "beir", tmp_path / "index", tmp_path / "run.trec"
    cli("index", beir, "--out", index)
    cli("search", index, "--claims", beir, "--out", run, "--top-k", 100)
    judged = [line.split() for line in (beir / "qrels/test.tsv").read_text().splitlines()[1:]]
    qrels = [ir_measures.Qrel(query, passage, int(grade)) for query, passage, grade in judged]
    names = {"ndcg@10": ir_measures.nDCG @ 10, "mrr": ir_measures.RR, "recall@1": ir_measures.R @ 1}
    expected = ir_measures.calc_aggregate(
        names.values(), qrels, ir_measures.read_trec_run(run.read_text())
    )
    assert expected[names["ndcg@10"]] < 1
    for arguments in (
        [index, "--data", beir],
        ["--predictions", run, "--groundtruth", beir / "qrels/test.tsv"],
    ):
        scores = cli("eval", *arguments, "--json").json
        assert [scores[name] for name in names] == pytest.approx(
            [expected[m] for m in names.values()]
        )
