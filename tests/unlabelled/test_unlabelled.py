import random
from dataclasses import replace

import numpy as np
import pytest
from helpers import index_of, tiny
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from scratchnet import Claim, Dataset, FactChecker, provenance
from scratchnet.config.retrieval import VectorsConfig
from scratchnet.data.files.cache import cache_dir
from scratchnet.networks import Architecture
from scratchnet.retrieval import vectors as cooccurrence
from scratchnet.retrieval.bm25 import BM25
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors, with_stem_vectors
from scratchnet.unlabelled.knowledge import Unlabelled
from scratchnet.unlabelled.masked import packed_stream


def themed(count=400):
    draw = random.Random(0)
    return [" ".join(f"{'xy'[n % 2]}{draw.randrange(9)}" for _ in range(4)) for n in range(count)]


def test_the_svd_equals_scikit_learns_on_any_number_of_cores(monkeypatch):
    matrix, found = sparse.random(300, 300, 0.1, "csr", rng=0), []
    for cores in "1", "3":
        monkeypatch.setenv("PJRT_NPROC", cores)
        found.append(cooccurrence.randomized_svd(matrix, 50))
    np.testing.assert_equal(*found)
    left, values, _ = randomized_svd(matrix, 50, n_iter=3, random_state=0)
    np.testing.assert_allclose(found[0][0], left, atol=1e-8)
    np.testing.assert_allclose(found[0][1], values)


def test_positive_pmi_equals_a_plain_count(monkeypatch):
    monkeypatch.setattr(cooccurrence, "_BLOCK", 5)
    index = index_of(texts := themed(40))
    stems = [index.terms[term] for term in range(len(index.terms))]
    counts = np.array(
        [[sum({a, b} <= set(t.split()) for t in texts) * (a != b) for a in stems] for b in stems]
    )
    counts[counts < 2] = 0
    context = counts.sum(axis=0) ** 0.75 / (counts.sum(axis=0) ** 0.75).sum()
    ratio = counts / np.outer(counts.sum(axis=1), context).clip(min=1e-9)
    terms, every = list(range(len(stems))), np.ones(len(texts), bool)
    ours = cooccurrence.positive_pmi(cooccurrence.cooccurrences(index, terms, every))
    np.testing.assert_allclose(ours.toarray(), np.log(ratio.clip(min=1)), atol=1e-5)


def test_stems_of_one_theme_get_close_vectors_which_are_cached_and_mended(monkeypatch, tmp_path):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    index = index_of(themed())
    vectors = cooccurrence.cached_vectors(index, 100, 2)
    x0, x1, y0, unknown = vectors(["x0", "x1", "y0", "z"])
    assert (x0 @ x1, x0 @ y0) == pytest.approx((1, 0), abs=0.01)
    assert not unknown.any()
    [file] = cache_dir().glob("vectors/*/vectors.safetensors")
    file.write_bytes(b"damaged")
    assert (cooccurrence.cached_vectors(index, 100, 2).matrix == vectors.matrix).all()
    monkeypatch.delattr(cooccurrence, "learn_vectors")
    assert cooccurrence.cached_vectors(index, 100, 2).stems == vectors.stems


def test_nearby_vectors_come_only_from_passages_near_the_claims():
    bm25 = BM25(index_of(themed()), k1=1, b=0.5, idf="lucene")
    for near, far in ("xy", "yx"):
        vectors = cooccurrence.stem_vectors(bm25, VectorsConfig(size=2, nearby=99), [f"{near}0"])
        known = vectors([f"{near}1", f"{far}1"]).reshape(2, 2, 2).any(axis=2)
        assert known.tolist() == [[True, True], [True, False]]


def test_a_networks_first_vectors_are_principal_components_at_its_own_scale():
    rng = np.random.default_rng(0)
    vectors, table = StemVectors(list("abcdef"), rng.normal(size=(6, 4))), rng.normal(size=(7, 2))
    started = with_stem_vectors(table, list("?abcdef"), vectors)
    expected = PCA(2).fit_transform(vectors.matrix)
    np.testing.assert_allclose(
        np.abs(started[1:]), np.abs(expected) * table.std() / expected.std(), atol=1e-5
    )
    assert (started[0] == table[0]).all()


def architecture_for(index, **changes):
    config = tiny(**changes)
    unlabelled = Unlabelled(Searcher(index, config.retrieval), config.vectors)
    empty = replace(Architecture.of(config.model, config.verdict, index.tokenizer), classes=2)
    return unlabelled.with_vocabulary(empty, [], config.training), unlabelled, config.training


def test_packing_keeps_each_passage_whole_beside_the_one_that_shares_its_rare_stem():
    texts = [f"the common rare{n % 10} not only{n}" for n in range(20)]
    index = index_of(texts)
    architecture, _, _ = architecture_for(index, training__masked_tokens=1, verdict__min_count=1)
    stream = " ".join(
        architecture.vocabulary.stems[id] for id in packed_stream(index, architecture, 10**6)
    )
    passages = stream.split(" <separator> ")
    assert sorted(passages) == sorted(text.removeprefix("the ") for text in texts)
    assert [p.split()[1] for p in passages[::2]] == [p.split()[1] for p in passages[1::2]]
    assert len(packed_stream(index, architecture, 20)) == 4 * 4 + 3


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_masked_training_learns_what_the_context_tells_and_no_more(kind, caplog):
    """A passage's theme shows in its other stems; which of its nine stems is hidden does not."""
    draw = random.Random(0)
    index = index_of(
        " ".join(f"{'xy'[n % 2]}{draw.randrange(9)}" for _ in range(47)) for n in range(999)
    )
    changes = {
        "model__kind": kind,
        "model__bidirectional": True,
        "model__width": 16,
        "verdict__max_length": 24,
    }
    architecture, unlabelled, training = architecture_for(
        index, training__masked_tokens=400_000, training__learning_rate=0.01, **changes
    )
    with caplog.at_level("INFO", "scratchnet"):
        unlabelled.first_networks(architecture, training, [0], 0)
    assert np.log(9) - 0.03 < float(caplog.messages[-1].split()[-1]) < np.log(9) + 0.15


def test_masked_training_is_shared_by_other_claims_but_not_by_other_code(monkeypatch, tmp_path):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    corpus = {str(n): text for n, text in enumerate(themed(40))}
    config = tiny(
        training__masked_tokens=1,
        ranker__kind="none",
        verdict__combine="vote",
        model__embeddings="random",
    )

    def cache_after(word):
        claims = [Claim(str(n), f"x{n} {word}", "ab"[n % 2]) for n in range(9)]
        FactChecker(config).fit(Dataset(corpus, {"train": claims}))
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("encoders/*.bin")}

    first = cache_after("one")
    assert len(first) == 1
    assert cache_after("another") == first
    monkeypatch.setitem(provenance._SOURCE_AT_START, "nn/layers.py", "as it was before an edit")
    assert len(cache_after("one")) == 2
