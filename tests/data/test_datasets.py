import gzip
import lzma
from collections import Counter

import pytest
from helpers import SAMPLES, edit_json
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import Claim, load_dataset
from scratchnet.config.data import DataConfig
from scratchnet.data.formats import synthetic
from scratchnet.data.loading import load_truth
from scratchnet.data.splits import deal, duplicate_key, hold_out, near_duplicates, partition
from scratchnet.text.tokens import tokenize


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".xz", lzma.compress)])
def test_a_packed_course_folder_reads_as_the_plain_one(course, suffix, compress):
    for file in list(course.iterdir()):
        file.with_name(file.name + suffix).write_bytes(compress(file.read_bytes()))
        file.unlink()
    packed, plain = load_dataset(course), load_dataset(SAMPLES / "course")
    assert list(packed.corpus) == list(plain.corpus)
    assert packed.split("dev") == plain.split("dev")
    assert packed.split("train")[2] == Claim(
        "claim-3", "Rainfall in Avrel has risen.", "DISPUTED", ("evidence-2", "evidence-3")
    )


def test_climate_fever_gold_is_what_takes_a_side_or_all_five():
    data = load_dataset(SAMPLES / "climate-fever.jsonl", DataConfig(dev_share=0.25))
    claims = {claim.id: claim for name in ("train", "dev") for claim in data.split(name)}
    assert [claims[id].evidence for id in "123"] == [
        ("Avrel:0",),
        ("Avrel:1",),
        ("Avrel:2", "Avrel:3"),
    ]
    assert len(claims["4"].evidence) == 5
    assert len(list(data.corpus)) == 20
    assert set(Counter(claim.label for claim in data.split("dev")).values()) == {1}


def test_scifact_labels_come_from_the_evidence():
    claims = load_dataset(SAMPLES / "scifact").split("train")[:3]
    assert [(c.label, c.evidence) for c in claims] == [
        ("SUPPORTS", ("0",)),
        ("REFUTES", ("1",)),
        ("NOT_ENOUGH_INFO", ()),
    ]


@pytest.mark.parametrize(
    "sample", ["table.csv", "climate-fever.jsonl", "course", "course/evidence.json"]
)
def test_the_corpus_of_any_data_set_can_be_indexed(cli, tmp_path, sample):
    assert "Indexed 20 passages" in cli("index", SAMPLES / sample, "--out", tmp_path / "index").out


def test_judgements_are_recognised_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "qrels.csv").write_text("Judged in May\nScore;Query ID;Corpus ID\n2.0;7;8\n")
    assert load_truth(tmp_path / "qrels.csv", None, DataConfig()).claims == [
        Claim("7", "7", None, ("8",), grades=(2,))
    ]


def test_beir_keeps_grades():
    claim = load_dataset(SAMPLES / "beir").split("test")[2]
    assert (claim.id, claim.evidence, claim.grades) == ("11", ("12", "13"), (1, 2))


claim_lists = st.lists(
    st.tuples(st.integers(0, 60), st.sampled_from(["claim {}", "Claim, {}!"])),
    min_size=12,
    max_size=90,
).map(
    lambda rows: [Claim(str(i), form.format(n), "abc"[n % 3]) for i, (n, form) in enumerate(rows)]
)


def folds(claims, count, seed):
    return [partition(claims, own) for own in deal(claims, count, DataConfig(split_seed=seed))]


def split_off(claims, share, seed):
    return partition(claims, hold_out(claims, share, DataConfig(split_seed=seed))[0])


def keys(claims):
    return {duplicate_key(claim.text) for claim in claims}


@given(claim_lists.filter(lambda claims: len(keys(claims)) >= 3), st.integers(0, 9))
def test_splits_lose_nothing_and_keep_duplicates_together(claims, seed):
    parts = folds(claims, 3, seed)
    assert Counter(claim for _, fold in parts for claim in fold) == Counter(claims)
    for rest, part in [*parts, split_off(claims, 0.3, seed)]:
        assert Counter(rest + part) == Counter(claims)
        assert not keys(rest) & keys(part)
    assert {c.label for c in split_off(claims, 0.9, seed)[0]} == {c.label for c in claims}


def test_splits_are_stratified_and_depend_on_their_seed_but_not_on_row_order():
    claims = [Claim(str(n), f"claim {n}", "a" if n < 80 else "b") for n in range(100)]
    for _, part in [*folds(claims, 5, 0), split_off(claims, 0.2, 0)]:
        assert Counter(claim.label for claim in part) == {"a": 16, "b": 4}
    chosen = set(split_off(claims, 0.2, 0)[1])
    assert chosen == set(split_off(claims[::-1], 0.2, 0)[1]) != set(split_off(claims, 0.2, 1)[1])


def test_in_the_synthetic_data_only_word_order_separates_supports_from_refutes():
    train, dev, _ = synthetic.generate()
    for split in (train, dev):
        supported, refuted = (
            Counter((c.evidence, *sorted(tokenize(c.text))) for c in split if c.label == label)
            for label in ("SUPPORTS", "REFUTES")
        )
        assert supported == refuted
        assert len({claim.label for claim in split}) == 4
    assert not {c.evidence for c in train} & {c.evidence for c in dev}


def test_inspect_finds_duplicates_missing_ids_and_truncation(cli, course):
    twin = {
        "claim_text": "RAINFALL in Avrel has risen!",
        "claim_label": "DISPUTED",
        "evidences": ["gone"],
    }
    edit_json(course / "dev-claims.json", lambda claims: claims.update(twin=twin))
    (course / "test-claims-unlabelled.json").write_text('{"t": {"claim_text": "Ice melts"}}')
    found = cli("inspect", course, "--json", "--verdict.max-length", 8).json
    assert found["passages"] == 20
    assert found["duplicates_across_splits"] == {
        "dev in train": ["twin"],
        "test in train": [],
        "test in dev": [],
    }
    assert found["splits"]["dev"]["gold_ids_missing_from_corpus"] == ["gone"]
    assert found["splits"]["train"]["labels"]["REFUTES"] == 3
    assert found["splits"]["train"]["truncated_inputs"] == 1
    assert "1 (twin)" in cli("inspect", course).out


def test_inspect_says_whether_the_passage_count_gives_the_label_away(cli, course):
    def leak(claims):
        claims.clear()
        for n in range(40):
            ids = ["evidence-0", "evidence-1"][: 1 + n % 2]
            claims[n] = {"claim_text": f"claim {n}", "claim_label": "ab"[n % 2], "evidences": ids}

    edit_json(course / "train-claims.json", leak)
    assert "passages predicts the label" in cli("inspect", course).out
    assert "is not shown to predict the label" in cli("inspect", "synthetic").out


@given(st.lists(st.sets(st.integers(0, 11), min_size=1), min_size=2, max_size=25))
def test_near_twins_equal_comparing_every_pair(word_sets):
    claims = [
        Claim(str(n), " ".join(f"w{word}" for word in own)) for n, own in enumerate(word_sets)
    ]
    expected = [
        any(len(a & b) / len(a | b) >= 0.7 for b in word_sets[1::2]) for a in word_sets[::2]
    ]
    assert near_duplicates(claims[::2], claims[1::2]).tolist() == expected
