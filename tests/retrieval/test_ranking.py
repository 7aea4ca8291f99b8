import itertools
import random

import numpy as np
import pytest
from helpers import index_of, tiny, unlearnable
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import Claim, Dataset, FactChecker, Passage, ScratchnetError, ScratchnetWarning
from scratchnet.config.data import DataConfig
from scratchnet.config.retrieval import RankerConfig
from scratchnet.data.splits import deal
from scratchnet.evaluation import metrics
from scratchnet.retrieval.bags import BagMaker
from scratchnet.retrieval.features import opening_features, text_features
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.memory import Memory, Solved, remember
from scratchnet.retrieval.ranker import Ranker
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors
from scratchnet.retrieval.weighing import Candidates, Sample, Weighing, best_expected_f, cascade
from scratchnet.unlabelled.knowledge import Unlabelled

QUICK = {
    "ranker__folds": 2,
    "ranker__width": 16,
    "vectors__size": 16,
    "model__kind": "majority",
    "ranker__select": "auto",
}


def survey(topics=150):
    """Each claim has three matches. BM25 prefers the short rumours, but gold is the measurement."""
    corpus, claims = {}, []
    for n in range(topics):
        place, thing = f"place{n % 31}", f"thing{n % 17}"
        corpus[f"rumour{n}"] = f"Gossip on {place} {thing}."
        corpus[f"song{n}"] = f"Ballad on {place} {thing}."
        corpus[f"gold{n}"] = f"Gauges measured {place} {thing} carefully."
        claims.append(Claim(str(n), f"{place} has {thing}", "ab"[n % 2], (f"gold{n}",)))
    return Dataset(corpus, {"train": claims[30:], "dev": claims[:30]})


def evidence_f(checker, data):
    results = zip(
        checker.predict(data.split("dev"), evidence="retrieved"), data.split("dev"), strict=True
    )
    return np.mean([metrics.evidence_f(r.evidence_ids, claim.evidence) for r, claim in results])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"ranker__kind": "pair", "ranker__epochs": 25},
        {"ranker__kind": "siamese", "ranker__epochs": 25, "ranker__masked_tokens": 10_240},
        {"ranker__networks": "both"},
        {"ranker__sample": 30},
        {"ranker__names": True, "ranker__hidden": 8},
    ],
    ids=["features", "pair", "siamese", "all", "sampled", "hidden"],
)
def test_a_ranker_learns_what_bm25_cannot_and_is_the_same_after_loading(tmp_path, changes):
    data, settings = survey(), QUICK | {"retrieval__top_k": 1, "retrieval__candidates": 3}
    assert evidence_f(FactChecker(tiny(**settings, ranker__kind="none")).fit(data), data) == 0
    checker = FactChecker(tiny(**settings, **changes)).fit(data)
    assert evidence_f(checker, data) > 0.9
    checker.save(tmp_path / "run")
    loaded, dev = FactChecker.load(tmp_path / "run"), data.split("dev")
    assert loaded.predict(dev) == checker.predict(dev)
    with pytest.warns(ScratchnetWarning, match="No word is in the corpus"):
        assert loaded.check("Zxqv").evidence == ()


def lottery():
    """Gold is a random one of four equal matches, and every claim has a duplicate."""
    draw, corpus, claims = random.Random(0), {}, []
    for n in range(250):
        corpus |= {f"p{n}-{i}": f"word{n} filler{draw.randrange(10**6)}" for i in range(4)}
        gold = (f"p{n}-{draw.randrange(4)}",)
        claims += [Claim(f"{n}{end}", f"Word{n}{end}", "ab"[n % 2], gold) for end in ".!"]
    return Dataset(corpus, {"train": claims[:400], "dev": claims[400:]})


def evidence_out_of_fold(data, claims, **changes):
    config = tiny(**QUICK | changes)
    searcher = Searcher(cached_index(data.corpus, config.text.tokenizer), config.retrieval)
    ranker = Ranker(Unlabelled(searcher, config.vectors), config.ranker)
    rankings = ranker.fit(claims, deal(claims, 2, config.data), seed=0, devices=1, checkpoints=None)
    return list(map(searcher.evidence, rankings))


@pytest.mark.parametrize("sample", [0, 100])
def test_training_claims_get_no_better_evidence_than_new_ones(sample):
    claims = (data := lottery()).split("train")
    found = evidence_out_of_fold(data, claims, retrieval__top_k=1, ranker__sample=sample)
    hits = [own[0].id in claim.evidence for own, claim in zip(found, claims, strict=True)]
    assert np.mean(hits) == pytest.approx(1 / 4, abs=0.1)


def test_the_feature_rankers_scores_are_chances_of_being_gold():
    data = lottery()
    # Enough weak matches that they are sampled, and have to be weighted back.
    corpus = dict(data.corpus) | {f"weak{n}": f"common noise{n}" for n in range(300)}
    train, dev = (
        [Claim(c.id, f"{c.text} common", c.label, c.evidence) for c in data.split(name)]
        for name in ("train", "dev")
    )
    draw = random.Random(1)
    train = [
        Claim(c.id, c.text, c.label, (*c.evidence, f"weak{draw.randrange(300)}")) for c in train
    ]
    config = tiny(**QUICK | {"ranker__select": "top-k"}, retrieval__top_k=400, ranker__neighbours=0)
    results = FactChecker(config).fit(Dataset(corpus, {"train": train})).predict(dev)
    for prefix in ("p", "weak"):  # one of each kind is gold
        totals = [sum(p.score for p in r.evidence if p.id.startswith(prefix)) for r in results]
        assert np.mean(totals) == pytest.approx(1, abs=0.3)


def test_a_similar_claims_gold_is_found_without_a_shared_keyword():
    corpus = {f"gold{n}": f"unrelated{n}" for n in range(12)}
    corpus |= {f"echo{n}": f"topic{n} variant0 variant1 variant2 variant3" for n in range(12)}
    claims = [
        Claim(f"{n}-{v}", f"topic{n} variant{v}", "ab"[n % 2], (f"gold{n}",))
        for n, v in itertools.product(range(12), range(4))
    ]
    checker = FactChecker(tiny(**QUICK)).fit(Dataset(corpus, {"train": claims}))
    assert checker.check("topic7").evidence_ids[0] == "gold7"


def test_ids_formatting_and_the_order_of_the_corpus_are_no_cue(tmp_path):
    data = survey()
    (checker := FactChecker(tiny(**QUICK, ranker__neighbours=0)).fit(data)).save(tmp_path / "run")
    (tmp_path / "other.txt").write_text(
        "\n".join(f"{text.upper()} [citation needed]" for _, text in reversed(list(data.corpus)))
    )
    (tmp_path / "same.txt").write_text("\n".join(text for _, text in data.corpus))
    with pytest.warns(ScratchnetWarning, match="is not the corpus"):
        same, other = (
            FactChecker.load(tmp_path / "run", corpus=tmp_path / name).check("place3 has thing3")
            for name in ("same.txt", "other.txt")
        )
    assert same.evidence[0].text == checker.check("place3 has thing3").evidence[0].text
    assert other.evidence[0].text.startswith(same.evidence[0].text.upper())
    assert other.evidence[0].score == pytest.approx(same.evidence[0].score, abs=0.02)


def test_without_gold_passages_the_evidence_is_bm25s(tmp_path):
    data = survey()
    bare = Dataset(
        data.corpus, {"train": [Claim(c.id, c.text, c.label) for c in data.split("train")]}
    )
    FactChecker(tiny(**QUICK)).fit(bare).save(tmp_path / "run")
    plain = FactChecker(tiny(**QUICK, ranker__kind="none")).fit(bare)
    assert FactChecker.load(tmp_path / "run").check("place3") == plain.check("place3")


def test_a_shared_ranker_is_reused_only_for_the_same_claims(caplog):
    claims, shared = (data := survey()).split("train"), {}
    with caplog.at_level("INFO", "scratchnet"):
        for seed, own in enumerate((claims, claims, claims[1:])):
            FactChecker(tiny(**QUICK, seed=seed)).fit(
                Dataset(data.corpus, {"train": own}), shared=shared
            )
            assert caplog.messages.count("Ranker: 2 folds") == [1, 1, 2][seed]


def test_a_stored_ranker_keeps_its_answers_when_a_feature_is_added(tmp_path, monkeypatch):
    checker = FactChecker(tiny(**QUICK)).fit(data := survey())
    checker.save(tmp_path / "run")
    expected = checker.predict(data.split("dev"))

    def with_one_more(claim, passages, bm25):
        return {"new": -bm25} | text_features(claim, passages, bm25)

    monkeypatch.setattr("scratchnet.retrieval.ranker.text_features", with_one_more)
    assert FactChecker.load(tmp_path / "run").predict(data.split("dev")) == expected
    FactChecker(tiny(**QUICK)).fit(data).save(tmp_path / "new run")
    monkeypatch.undo()
    with pytest.raises(ScratchnetError, match="needs the features new"):
        FactChecker.load(tmp_path / "new run").check("place3")


def test_folds_keep_duplicates_together():
    folds = deal(lottery().split("train"), 5, DataConfig())
    assert (folds[:, ::2] == folds[:, 1::2]).all()
    assert folds.sum(axis=1).tolist() == [80] * 5


@pytest.mark.parametrize(
    ("kind", "scores", "count"),
    [
        ("siamese", [0.9, 0.75, 0.6, 0.1], 2),
        ("pair", [0.9, 0.75, 0.6, 0.1], 1),
        ("pair", [0.8, 0.75, 0.6, 0.5], 3),
        ("siamese", [0.4, 0.3, 0.2, 0.1], 4),
    ],
)
def test_system_as_cascades(kind, scores, count):
    assert cascade(np.array(scores), RankerConfig(kind=kind).thresholds) == count


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=6), st.integers(1, 5))
def test_no_subset_has_a_higher_expected_f_than_the_chosen_prefix(chances, gold):
    def expected_f(chosen):
        return 2 * sum(chosen) / (len(chosen) + gold)

    chances = sorted(chances, reverse=True)
    subsets = (s for k in range(len(chances)) for s in itertools.combinations(chances, k + 1))
    count = best_expected_f(np.array(chances), gold)
    assert expected_f(chances[:count]) == pytest.approx(max(map(expected_f, subsets)))


def test_text_features_on_a_worked_example():
    index = index_of(["sea ice", "the ocean", "the"])
    vectors = StemVectors(["sea", "ocean", "ice"], np.array([[1, 0], [0.6, 0.8], [0, -1]]))
    reader = BagMaker(index, vectors)
    features = text_features(
        reader.claims(["the sea ice"]), reader.passages(np.arange(3)), np.array([2.0, 0, 0])
    )
    assert features["coverage"] == pytest.approx([1, 0, 0])
    assert features["soft_coverage"] == pytest.approx([1, 0.3, 0])
    assert features["shared_bigrams"] == pytest.approx([0.5, 0, 0])
    assert features["keyword_cosine"] == pytest.approx([1, 0, 0])
    assert features["keyword_share"] == pytest.approx([1, 0.5, 0])
    assert features["bm25_rank"] == pytest.approx(np.log([1, 2, 2]))


def test_opening_features_tell_a_passage_about_the_subject_from_one_that_mentions_it():
    texts = ["Ada Byron wrote notes", "Babbage thanked Ada Byron", "She wrote notes", "", "The ada"]
    maker = BagMaker(index_of(texts), StemVectors([], np.zeros((0, 2))))
    features = opening_features(
        maker.claims(["Ada Byron wrote the notes"]), maker.passages(np.arange(5)), texts
    )
    assert np.expm1(features["same_opening"]) == pytest.approx([4, 0, 0, 0, 1])
    assert features["subject_coverage"] == pytest.approx([1, 1, 0, 0, 0.5])
    assert features["matches_in_first_3"] * 3 == pytest.approx([3, 1, 2, 0, 1])
    assert features["rest_coverage_if_has_subject"] == pytest.approx([1, 0, 0, 0, 0])
    assert features["rest_coverage_if_opens_with_pronoun"] == pytest.approx([0, 0, 1, 0, 0])


def test_a_passage_opens_with_a_pronoun_after_its_title():
    texts = ["Ada Byron\nShe wrote notes", "It\nThe novel has notes", "Ada\nHerbs and notes"]
    maker = BagMaker(index_of(texts), StemVectors([], np.zeros((0, 2))))
    features = opening_features(maker.claims(["Ada wrote"]), maker.passages(np.arange(3)), texts)
    assert features["opens_with_pronoun"].tolist() == [True, False, False]


def test_a_rankers_hidden_layer_follows_the_seed_even_where_fits_share_their_work():
    data, shared = unlearnable(20), {}

    def kernel(seed):
        config = tiny(**QUICK, ranker__hidden=4, seed=seed)
        assert config.is_seeded
        checker = FactChecker(config).fit(data, shared=shared if seed else None)
        return checker.run.learned["ranker"].weights["logistic.hidden.kernel"].tobytes()

    assert len({kernel(0), kernel(1), kernel(2), kernel(0)}) == 3


def test_a_hidden_layer_learns_what_no_sum_of_features_can():
    """Gold is where exactly one of two features is set."""
    bits = np.random.default_rng(0).integers(2, size=(30, 2, 40))
    found = [
        Candidates(np.arange(40), {"a": a * 1.0, "b": b * 1.0}, np.ones(40, bool)) for a, b in bits
    ]
    is_gold = bits[:, 0] != bits[:, 1]
    samples = [Sample.of(c, np.flatnonzero(own)) for c, own in zip(found, is_gold, strict=True)]
    linear, layered = (Weighing.fit(["a", "b"], units, samples[1:]) for units in (0, 16))
    assert linear.scores(found[0]) == pytest.approx(0.5, abs=0.1)
    assert layered.scores(found[0]) == pytest.approx(is_gold[0].astype(float), abs=0.1)
    restored = Weighing.restore(layered.learned())
    np.testing.assert_array_equal(restored.scores(found[0]), layered.scores(found[0]))


@pytest.mark.parametrize("form", ["texts", "ids", "ids among unrelated passages"])
def test_a_corpus_made_of_the_claims_own_passages_does_not_give_dev_away(form):
    own = [Passage(f"p{n}", f"topic{n % 20} remark{n}") for n in range(200)]
    claims = [
        Claim(
            str(n), f"topic{n % 20} {n}x", "ab"[n % 2], (p.id,), passages=(p,) * (form == "texts")
        )
        for n, p in enumerate(own)
    ]
    filler = {f"other{n}": f"filler{n}" for n in range(2000 if "unrelated" in form else 0)}
    data = Dataset(dict(own) | filler, {"train": claims[:180], "dev": claims[180:]})
    checker = FactChecker(tiny(**QUICK, retrieval__top_k=1)).fit(data)
    assert evidence_f(checker, data) < 0.3  # ten passages fit each claim equally


@pytest.mark.parametrize("units", [0, 8])
@pytest.mark.parametrize("gold", [0, 5], ids=["none", "all"])
def test_candidates_of_one_class_all_get_that_class(units, gold):
    found = Candidates(np.arange(5), {"a": np.arange(5.0)}, np.ones(5, bool))
    weighing = Weighing.fit(["a"], units, [Sample.of(found, np.arange(gold))])
    assert weighing.scores(found) == pytest.approx(gold / 5, abs=1e-6)


def test_a_ranker_that_never_saw_gold_among_its_candidates_keeps_bm25s_order():
    corpus = {f"gold{n}": f"unrelated{n}" for n in range(12)} | {"a": "ice", "b": "sea ice"}
    claims = [Claim(str(n), f"ice {n}x", "ab"[n % 2], (f"gold{n}",)) for n in range(12)]
    config = tiny(**QUICK, ranker__neighbours=0)
    checker = FactChecker(config).fit(Dataset(corpus, {"train": claims}))
    assert checker.check("sea ice").evidence_ids[0] == "b"


def test_the_index_of_claims_finds_the_neighbours_that_a_scan_finds():
    index = index_of(f"common topic{n % 40} detail{n}" for n in range(200))
    maker = BagMaker(index, StemVectors(["common"], np.zeros((1, 2), np.float32)))
    solved = [
        Solved(f"common topic{n % 40} detail{n}", np.array([n]), np.arange(200)) for n in range(120)
    ]
    learned = remember(solved, maker, 0)
    scanning, indexed = Memory(learned, maker, 0), Memory(learned, maker, 10)
    for topic in range(40):
        claim = maker.claims([f"common topic{topic}"])
        expected = [topic, topic + 40, topic + 80]
        assert sorted(scanning.neighbours(claim, 3)) == expected
        assert sorted(indexed.neighbours(claim, 3)) == expected
