import signal

import pytest
from helpers import QUICK, SAMPLES, finish, signal_at, start, tiny, unlearnable, weights

from scratchnet import Claim, Dataset, Evidence, FactChecker, ScratchnetError
from scratchnet.verdict.cases import Case
from scratchnet.verdict.learners.passages import strong_passages

SECOND = {
    "verdict__second_opinion": True,
    "verdict__combine": "probabilities",
    "verdict__passages": "joined",
    "training__held_out": 0.3,
    "training__epochs": 8,
    "training__learning_rate": 0.02,
    "model__stem_dropout": 0,
}


def settled_by_the_weaker_passage():
    """A claim's gold passage shares only a common word with it, so its score is far below the
    other passage's, which says nothing."""
    corpus, claims = {f"filler{n}": f"filler{n}" for n in range(200)}, []
    for n in range(200):
        label, says = [("SUPPORTS", "confirmed"), ("REFUTES", "denied")][n % 2]
        rare = " ".join(f"{letter}{n}" for letter in "abcde")
        corpus |= {f"idle{n}": f"{rare} topic{n}", f"gold{n}": f"topic{n} {says}"}
        claims.append(Claim(str(n), f"{rare} topic{n}", label, (f"gold{n}",)))
    return Dataset(corpus, {"train": claims[:160], "dev": claims[160:]})


def test_it_reads_the_passage_that_the_first_network_is_spared(tmp_path):
    data = settled_by_the_weaker_passage()
    checker = FactChecker(tiny(**SECOND, ranker__kind="none", verdict__min_count=9)).fit(data)
    dev = data.split("dev")
    predictions = checker.predict(dev)
    assert [p.label for p in predictions] == [claim.label for claim in dev]
    of_first, *of_second = checker.attention(dev[0].text)
    assert "confirm" not in of_first.stems
    assert ["confirm" in one.stems for one in of_second] == [False, True]

    checker.save(tmp_path / "run")
    loaded = FactChecker.load(tmp_path / "run")
    assert loaded.predict(dev) == predictions
    told = [loaded.explain("topic0", [f"topic0 {word}"]) for word in ("confirmed", "denied")]
    assert told[0].prediction.probabilities["REFUTES"] < told[1].prediction.probabilities["REFUTES"]
    [bare] = loaded.predict(dev[:1], evidence="none")
    [of_first] = loaded._judge.ensemble.learners[0].part.ensemble.judge([Case(dev[0].text)])[0]
    assert list(bare.probabilities.values()) == of_first.tolist()


def test_a_third_network_reads_all_passages_at_once(tmp_path):
    data = settled_by_the_weaker_passage()
    config = tiny(**SECOND, verdict__third_opinion=True, ranker__kind="none", verdict__min_count=9)
    checker, dev = FactChecker(config).fit(data), data.split("dev")
    predictions = checker.predict(dev)
    cases = [Case(claim.text, p.evidence) for claim, p in zip(dev, predictions, strict=True)]
    of_third = checker._judge.ensemble.learners[2].part.outputs(cases).rows.argmax(axis=1)
    assert [checker.labels[n] for n in of_third] == [claim.label for claim in dev]
    assert checker.attention(dev[0].text)[-1].stems.count("<separator>") == 2
    checker.save(tmp_path / "run")
    assert FactChecker.load(tmp_path / "run").predict(dev) == predictions


def test_gold_does_not_reach_the_held_out_score():
    config = tiny(**SECOND | {"training__held_out": 0.5}, verdict__third_opinion=True)
    checker = FactChecker(config).fit(unlearnable(200))
    assert checker.held_out["claims"] == 100
    assert checker.held_out["accuracy"] < 0.65


@pytest.mark.parametrize(
    ("scores", "kept"),
    [((0.8, 0.2, 0.19), 2), ((None, None), 2), ((-1.0, -9.0), 2), ((None, 4.0, 0.5), 2), ((), 0)],
)
def test_a_strong_passage_has_a_quarter_of_the_best_score(scores, kept):
    passages = tuple(Evidence(str(n), "ice", score) for n, score in enumerate(scores))
    assert strong_passages(Case("ice", passages)).evidence == passages[:kept]


def test_without_held_out_claims_it_names_the_remedy():
    checker = FactChecker(tiny(**SECOND | {"training__held_out": 0}, ranker__kind="none"))
    with pytest.raises(ScratchnetError, match=r"Raise training\.held_out"):
        checker.fit(settled_by_the_weaker_passage())


@pytest.mark.parametrize(("saves", "epochs_left"), [(4, 3), (6, 1)], ids=["second", "third"])
def test_it_resumes_in_a_further_network_to_the_same_bytes(cli, tmp_path, saves, epochs_left):
    train = ["train", "--data", SAMPLES / "course", *QUICK, "--verdict.second_opinion", "true"]
    train += ["--verdict.combine", "probabilities", "--training.held_out", 0.4]
    train += ["--training.epochs", 2, "--verdict.third_opinion", "true"]
    cli(*train, "--out", tmp_path / "whole")
    kill = signal_at("scratchnet.nn.epochs.save_checkpoint", saves)
    finish(start(*train, "--out", tmp_path / "run", before=kill), -signal.SIGKILL)
    resumed = cli(*train, "--out", tmp_path / "run", "--resume")
    assert resumed.err.count("training loss") == epochs_left
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
