import json

import numpy as np
import pytest
from helpers import LINEAR, ROOT
from scipy import stats

from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetWarning,
    load_config,
    load_dataset,
)
from scratchnet.verdict.coverage import ALPHA, CUTS, Cut, cuts_of, widest_cut


@pytest.mark.parametrize(("answered", "wrong"), [(50, 0), (400, 13), (10, 10)])
def test_the_bound_is_clopper_and_pearsons(answered, wrong):
    test = stats.binomtest(wrong, answered, alternative="less")
    expected = test.proportion_ci(1 - ALPHA / CUTS).high
    assert Cut(0.5, answered, wrong, answered).error_bound == pytest.approx(expected)


def test_the_true_error_stays_under_the_risk_and_much_is_still_answered():
    """Confidence is uniform and calibrated, so the true error above t is (1 - t) / 2."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(300):
        confidence = rng.uniform(0.5, 1, 2000)
        cut = widest_cut(cuts_of(confidence, rng.random(2000) < confidence), 0.15)
        errors.append((1 - cut.threshold) / 2)
    assert np.mean(np.array(errors) > 0.15) <= ALPHA
    assert np.mean(errors) > 0.11


@pytest.mark.parametrize(
    ("groups", "size", "alike"), [(500, 4, 1), (150, 20, 0.2), (150, 20, 0), (12, 100, 0.5)]
)
def test_the_bound_holds_where_related_claims_are_wrong_together(groups, size, alike):
    """With the chance `alike`, a claim has its group's confidence and luck in place of its own."""
    rng, errors, numbers = np.random.default_rng(0), [], np.repeat(np.arange(groups), size)
    for _ in range(100):
        own, shared = rng.random((2, len(numbers))), rng.random((2, groups))[:, numbers]
        sureness, luck = np.where(rng.random(len(numbers)) < alike, shared, own)
        confidence = 0.5 + sureness / 2
        cut = widest_cut(cuts_of(confidence, luck < confidence, groups=numbers), 0.15)
        errors.append((1 - cut.threshold) / 2 if cut else 0)
    assert np.mean(np.array(errors) > 0.15) <= ALPHA
    assert alike > 0.2 or np.mean(errors) > 0.09, (
        "claims that are hardly alike count nearly in full"
    )


def test_equal_probabilities_are_answered_together():
    assert cuts_of(np.array([0.9, 0.9, 0.9, 0.6]), np.array([True, False, True, False])) == [
        Cut(0.9, 3, 1, 3),
        Cut(0.6, 4, 2, 4),
    ]


@pytest.fixture
def half_learnable(cli, tmp_path):
    """Half of the passages tell the label, and the other rows' labels are random."""
    rng = np.random.default_rng(0)
    for split, count in {"train": 1500, "dev": 200}.items():
        rows = ["claim,evidence,label"]
        for n, label in enumerate(rng.choice(["SUPPORTS", "REFUTES"], count)):
            rows.append(f"{split} mill {n},it {label if n % 2 else 'stands'} {split}{n},{label}")
        (tmp_path / f"{split}.csv").write_text("\n".join(rows))
    flags = ["--training.held-out", 0.4, "--ranker.kind", "none", *LINEAR]
    cli("train", "--data", tmp_path, "--out", run := tmp_path / "runs" / "run", *flags)
    return run


def test_a_run_answers_the_claims_that_it_can_tell(cli, half_learnable, tmp_path):
    dev, checker = load_dataset(tmp_path).split("dev"), FactChecker.load(half_learnable)
    answers = checker.predict(dev, evidence="given", abstain=0.1)
    told = [(a, claim) for a, claim in list(zip(answers, dev, strict=True))[1::2] if a.label]
    assert len(told) > 50
    assert all(answer.label == claim.label for answer, claim in told)
    assert np.mean([answer.abstained for answer in answers[::2]]) > 0.7
    assert {answer.settled for answer in answers} == {None}

    scores = cli("eval", half_learnable, "--abstain", 0.1, "--json").json
    assert scores["abstain"]["claims"] == sum(not answer.abstained for answer in answers)
    assert scores["by_coverage"][0]["accuracy"] == 1
    assert scores["by_coverage"][-1]["accuracy"] == scores["accuracy"]
    assert "only for claims like those" in cli("eval", half_learnable, "--abstain", 0.1).out

    for name in ("p.jsonl", "p.csv", "p.json"):
        out, flags = tmp_path / "runs" / name, ["--evidence", "given", "--abstain", 0.1]
        cli("predict", half_learnable, tmp_path / "dev.csv", "--out", out, *flags)
        again = cli(
            "eval",
            "--predictions",
            out,
            "--groundtruth",
            tmp_path / "dev.csv",
            "--allow-missing",
            "--json",
        ).json
        assert again["accuracy"] == pytest.approx(scores["abstain"]["accuracy"])
    rows = map(json.loads, (tmp_path / "runs" / "p.jsonl").read_text().splitlines())
    assert not any("settled" in row for row in rows)


def test_it_says_so_where_no_threshold_can_keep_the_risk(cli, half_learnable):
    checker = FactChecker.load(half_learnable)
    with pytest.warns(ScratchnetWarning, match=r"No threshold.*lowest risk.*0\.0\d"):
        assert checker.explain("it", ["it SUPPORTS"], abstain=0.001).prediction.label is None
    assert "between 0 and 1" in cli("check", half_learnable, "it", "--abstain", 5, status=2).err
    old = ROOT / "tests" / "fixtures" / "format-3" / "doubting"
    assert "no answer" in cli("check", old, "harbour", "--abstain", 0.9).out


def test_a_bound_serves_only_the_evidence_that_it_was_measured_on(half_learnable, tmp_path):
    checker = FactChecker.load(half_learnable)
    assert checker.explain("it", ["it SUPPORTS"], abstain=0.1).prediction.label == "SUPPORTS"
    with pytest.warns(ScratchnetWarning, match="measured with given evidence"):
        assert checker.check("it SUPPORTS", abstain=0.1).label is None

    corpus = {str(n): f"mill{n} says{'ab'[n % 2]}" for n in range(400)}
    claims = [Claim(str(n), f"mill{n}", "ab"[n % 2], (str(n),)) for n in range(400)]
    config = load_config("plain", {"model.kind": "linear", "training.held_out": 0.6})
    FactChecker(config).fit(Dataset(corpus, {"train": claims})).save(run := tmp_path / "open")
    assert FactChecker.load(run).check("mill1", abstain=0.1).label == "b"
    (other := tmp_path / "other.txt").write_text("mill1 saysb\n")
    with pytest.warns(ScratchnetWarning):
        assert FactChecker.load(run, corpus=other).check("mill1", abstain=0.1).label is None


def noisy_pairs(rng, count, copies=1):
    """The word of kind k tells the label with the probability 0.5 + k / 16."""
    claims = []
    for n, (kind, says) in enumerate(
        zip(rng.integers(0, 8, count), rng.integers(0, 2, count), strict=True)
    ):
        label = "ab"[says if rng.random() < 0.5 + kind / 16 else 1 - says]
        passage = Passage(f"p{n}", f"kind{kind}says{says}")
        claims += [
            Claim(f"{n} {copy}", f"mill {n}", label, (passage.id,), passages=(passage,))
            for copy in range(copies)
        ]
    return claims


@pytest.mark.filterwarnings("ignore:No threshold")
@pytest.mark.parametrize("copies", [1, 4])
def test_the_bound_covers_from_training_to_prediction(copies):
    """The true error of each trained model's answers is known exactly from how labels are drawn."""
    config = load_config("plain", {"model.kind": "linear", "training.held_out": 0.9})
    kinds = [(kind, says) for kind in range(8) for says in range(2)]
    asked = [
        Claim(f"{k} {s}", "mill", passages=(Passage("p", f"kind{k}says{s}"),)) for k, s in kinds
    ]
    risks, errors = (0.2, 0.25, 0.3), []
    for seed in range(20):
        claims = noisy_pairs(np.random.default_rng(seed), 400 if copies == 1 else 250, copies)
        data = Dataset({"p": "mill"}, {"train": claims}, evidence="given")
        checker = FactChecker(config.override({"data.groups": "claims"})).fit(data)
        for risk in risks:
            answers = zip(
                checker.predict(asked, evidence="given", abstain=risk), kinds, strict=True
            )
            wrong = [
                0.5 + k / 16 * (-1) ** (p.label == "ab"[s]) for p, (k, s) in answers if p.label
            ]
            errors += [np.mean(wrong) - risk] if wrong else []
    assert errors
    assert sum(error > 0 for error in errors) <= ALPHA * len(errors)
