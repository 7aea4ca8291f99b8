"""Samples of the training claims, and the rule for given or retrieved evidence."""

import itertools
from collections import Counter

import pytest
from helpers import SAMPLES

import scratchnet as sn
from scratchnet.data.dataset import evidence_for
from scratchnet.data.splits import duplicate_key, nested_sample

LABELS = ["SUPPORTS"] * 7 + ["REFUTES"] * 2 + ["DISPUTED"]
SINGLE = [sn.Claim(f"c{n}", f"claim {n}", LABELS[n % 10]) for n in range(600)]
CLAIMS = SINGLE + [sn.Claim(f"{c.id}b", f"{c.text.upper()}!", c.label) for c in SINGLE[::3]]


@pytest.mark.parametrize("seed", range(3))
def test_samples_are_nested_and_stratified_and_keep_duplicates_together(seed):
    sizes = [20, 50, 51, 200, 799]
    samples = [nested_sample(CLAIMS, size, seed) for size in sizes]
    for smaller, larger in itertools.pairwise(samples):
        assert set(smaller) <= set(larger)
    for size, sample in zip(sizes, samples, strict=True):
        assert size - 1 <= len(sample) <= size
        taken = {duplicate_key(claim.text) for claim in sample}
        assert sample == [claim for claim in CLAIMS if duplicate_key(claim.text) in taken]
        counts = Counter(claim.label for claim in sample)
        for label in set(LABELS):
            assert counts[label] == pytest.approx(size * LABELS.count(label) / 10, abs=2)


def test_a_sample_depends_on_its_seed_and_not_on_the_order_of_rows():
    assert set(nested_sample(CLAIMS, 90, 1)) == set(nested_sample(CLAIMS[::-1], 90, 1))
    assert len(set(nested_sample(CLAIMS, 90, 1)) & set(nested_sample(CLAIMS, 90, 2))) < 30
    assert nested_sample(CLAIMS, 0, 1) == nested_sample(CLAIMS, 10_000, 1) == CLAIMS


def test_some_claims_of_a_data_set_are_scored_as_all_of_it_is(tmp_path):
    rows = [f"claim {n},passage {n},{LABELS[n % 9]}\n" for n in range(30)]
    for name in ("train", "dev"):
        (tmp_path / f"{name}.csv").write_text("claim,evidence,label\n" + "".join(rows))
    sources = {tmp_path: "given", tmp_path / "train.csv": "given"}
    for source, expected in (sources | {SAMPLES / "climate-fever.jsonl": "retrieved"}).items():
        data = sn.load_dataset(source)
        assert data.evidence == expected
        assert {evidence_for([claim]) for claim in data.split("train")} == {expected}
        for choice in ("given", "retrieved"):
            assert evidence_for(data.split("train"), None, choice, expected) == choice
    with pytest.raises(sn.ScratchnetError, match="retrieved or given"):
        evidence_for([], "gold")
