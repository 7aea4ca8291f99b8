import json
import random
import signal

import numpy as np
import pytest
from helpers import QUICK, SAMPLES, finish, signal_at, start, tiny, unlearnable, weights

from scratchnet import Claim, Dataset, FactChecker, Passage, ScratchnetError, read_claims
from scratchnet.nn.metrics import softmax
from scratchnet.verdict.cases import Case
from scratchnet.verdict.combiners import Regression, Temperature
from scratchnet.verdict.examples import Example
from scratchnet.verdict.learner import Outputs

STACKED = {"verdict__folds": 2}
SAYS = {"SUPPORTS": "confirmed", "REFUTES": "denied", "NOT_ENOUGH_INFO": "mentioned"}


def panel(labelled):
    """Three passages a claim. Two that confirm it and one that denies it make it DISPUTED."""
    S, R, N = SAYS
    panels = {S: (S, S, N), R: (R, R, N), N: (N, N, N), "DISPUTED": (S, S, R)}
    corpus, claims = {}, []
    for n in range(160):
        label = list(panels)[n % 4]
        own = [Passage(f"{n}-{i}", f"Item{n} {SAYS[s]}") for i, s in enumerate(panels[label])]
        corpus |= own
        given = {"passages": tuple(own), "stances": panels[label]} if labelled else {}
        claims.append(Claim(str(n), f"Item{n}", label, **given))
    return Dataset(corpus, {"train": claims[:120], "dev": claims[120:]})


def fit(data, **changes):
    settings = {"training__epochs": 12, "training__learning_rate": 0.02, "model__stem_dropout": 0}
    return FactChecker(tiny(**STACKED | settings | changes)).fit(data)


def accuracy(checker, claims):
    return np.mean(
        [p.label == c.label for p, c in zip(checker.predict(claims), claims, strict=True)]
    )


@pytest.mark.parametrize("labelled", [False, True], ids=["claim-labels", "sentence-labels"])
def test_support_and_refutation_together_are_learned_to_mean_disputed(labelled):
    data = panel(labelled)
    checker = fit(data, verdict__min_count=9, verdict__ngrams=False, verdict__features=False)
    assert accuracy(checker, data.split("dev")) == 1
    if labelled:
        disputed = checker.predict(data.split("dev"))[3]
        assert [p.stance for p in disputed.evidence] == ["SUPPORTS", "SUPPORTS", "REFUTES"]


def test_held_out_accuracy_and_confidence_are_chance_when_labels_are_random(caplog):
    data = unlearnable()
    with caplog.at_level("INFO", "scratchnet"):
        checker = fit(data)
    assert "Ranker: 5 folds" in caplog.messages
    assert checker.history[-1]["train_loss"] < 0.1, "the networks must have memorised"
    assert checker.held_out["claims"] == 200
    assert checker.held_out["accuracy"] < 0.62
    reworded = checker.predict([f"ice word{n} other{n + 1}" for n in range(99)])
    assert np.mean([max(p.probabilities.values()) for p in reworded]) < 0.65
    unrelated = [e for n, p in enumerate(reworded) for e in p.evidence if f"p{n}-" not in e.id]
    assert all(passage.score < 0.5 for passage in unrelated)


def test_neither_of_two_leads_is_favoured_for_standing_first():
    rng, case = np.random.default_rng(0), Case("Ice melts", ())
    examples = [Example(n % 2, case, case) for n in range(40)]
    stances = softmax(rng.normal(size=(2, 40, 1, 2)))
    outputs = [Outputs(one[:, 0], list(one), False) for one in stances]
    folds = np.arange(40) // 10 == np.arange(4)[:, None]

    def verdicts(outputs, leads):
        regression = Regression(c=1, weighting="none", leads=leads, lead_share_without_passages=0.3)
        return regression.fit(examples, outputs, folds)

    assert np.allclose(verdicts(outputs, 2), verdicts(outputs[::-1], 2))
    assert not np.allclose(verdicts(outputs, 1), verdicts(outputs[::-1], 1))


def test_the_temperature_that_distorted_probabilities_is_recovered():
    rng = np.random.default_rng(0)
    true = softmax(rng.normal(size=(4000, 3)))
    labels = (rng.random((4000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    fitted = Temperature.fit(
        Temperature(0.4)(true), [Example(label, None, None) for label in labels]
    )
    assert fitted.value == pytest.approx(2.5, rel=0.1)
    assert 0.6 < Temperature.fit(np.array([[0.6, 0.4]]), [Example(0, None, None)]).value <= 1


def test_sentence_labels_come_from_the_claims_own_file():
    path = SAMPLES / "climate-fever.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert [list(claim.stances) for claim in read_claims(path)] == [
        [sentence["evidence_label"] for sentence in row["evidences"]] for row in rows
    ]
    assert not any(claim.stances for claim in read_claims(path, fields="text"))
    uneven = [Claim(str(n), f"ice {n}", "ab"[n % 2], stances=("a",)) for n in range(4)]
    with pytest.raises(ScratchnetError, match="one stance for each passage"):
        FactChecker().fit(Dataset({"p": "ice"}, {"train": uneven}))


def test_a_stacked_training_resumes_to_the_same_bytes_and_check_explains_itself(cli, tmp_path):
    train = ["train", "--data", SAMPLES / "course", *QUICK, "--verdict.combine", "learned"]
    train += ["--verdict.folds", 2, "--verdict.repeats", 2]
    cli(*train, "--out", tmp_path / "whole")
    kill = signal_at("scratchnet.nn.epochs.save_checkpoint", 2)
    finish(start(*train, "--out", tmp_path / "run", before=kill), -signal.SIGKILL)
    assert cli(*train, "--out", tmp_path / "run", "--resume").err.count("training loss") == 1
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")

    claim = "Harbours freezing"
    result = cli("check", tmp_path / "run", claim, "--json").json
    shown, best = cli("check", tmp_path / "run", claim).out, result["evidence"][0]
    assert f"(score {best['score']:.2f}, {best['stance']})" in shown
    assert shown.replace("*", "").count(best["text"]) == 1
    assert "*harbour*" in shown
    assert "*the*" not in shown.lower()
    assert f"right on {result['held_out']['accuracy']:.0%} of its 12 held-out claims" in shown


def test_a_model_trained_on_mixed_evidence_is_judged_without_gold():
    corpus = {"seen": "ice", "a": "confirmed", "b": "denied"}
    labels = random.Random(0).choices("ab", k=160)
    claims = [Claim(str(n), f"ice {n}", label, (label,)) for n, label in enumerate(labels)]
    data = Dataset(corpus, {"train": claims})
    mixed, gold = (fit(data, verdict__evidence=name).held_out for name in ("mixed", "gold"))
    assert (gold["evidence"], gold["accuracy"]) == ("gold", 1)
    assert (mixed["evidence"], mixed["accuracy"]) == ("retrieved", pytest.approx(0.5, abs=0.12))
