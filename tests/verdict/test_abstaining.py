import json

import numpy as np
import pytest
from helpers import LINEAR, ROOT
from scipy import stats

from scratchnet import FactChecker, ScratchnetWarning, load_dataset
from scratchnet.evaluation.coverage import CUTS, DOUBT, Cut, cuts_of, widest_cut


@pytest.mark.parametrize(("answered", "wrong"), [(50, 0), (400, 13), (10, 10)])
def test_the_bound_is_clopper_and_pearsons(answered, wrong):
    test = stats.binomtest(wrong, answered, alternative="less")
    expected = test.proportion_ci(1 - DOUBT / CUTS).high
    assert Cut(0.5, answered, wrong).error_bound == pytest.approx(expected)


def test_the_true_error_stays_under_the_risk_and_much_is_still_answered():
    """Confidence is uniform and calibrated, so the true error above t is (1 - t) / 2."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(300):
        confidence = rng.uniform(0.5, 1, 2000)
        cut = widest_cut(cuts_of(confidence, rng.random(2000) < confidence), 0.15)
        errors.append((1 - cut.threshold) / 2)
    assert np.mean(np.array(errors) > 0.15) <= DOUBT
    assert np.mean(errors) > 0.11


def test_equal_probabilities_are_answered_together():
    assert cuts_of(np.array([0.9, 0.9, 0.9, 0.6]), np.array([True, False, True, False])) == [
        Cut(0.9, 3, 1),
        Cut(0.6, 4, 2),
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
    assert all(
        answer.label == claim.label for answer, claim in list(zip(answers, dev, strict=True))[1::2]
    )
    assert np.mean([answer.abstained for answer in answers[::2]]) > 0.7
    assert [answer.settled for answer in answers] == [False, True] * 100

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
    assert [row["settled"] for row in rows] == [False, True] * 100


def test_it_says_so_where_no_threshold_can_keep_the_risk(cli, half_learnable):
    with pytest.warns(ScratchnetWarning, match=r"No threshold.*lowest risk.*0\.0\d"):
        assert FactChecker.load(half_learnable).check("it SUPPORTS", abstain=0.001).label is None
    assert "no answer" in cli("check", half_learnable, "it SUPPORTS", "--abstain", 0.001).out
    assert "between 0 and 1" in cli("check", half_learnable, "it", "--abstain", 5, status=2).err
    old = ROOT / "tests" / "fixtures" / "format-1" / "linear"
    assert "Train it again" in cli("check", old, "harbour", "--abstain", 0.1, status=2).err
