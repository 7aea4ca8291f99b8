"""One plan with all that a paper needs, from its trials to its figures."""

import itertools
import shutil

import numpy as np
import pytest
from helpers import SAMPLES, TINY, contents

import scratchnet as sn
from scratchnet.nn import epochs as loop
from scratchnet.study.plan import load_plan
from scratchnet.study.store import Store
from scratchnet.study.trainer import Trainer

ONE_NETWORK = TINY | {
    "ranker.select": "auto",
    "training.select_by": "last",
    "model.dropout": 0.0,
    "model.stem_dropout": 0.0,
    "verdict.max_length": 16,
}
PLAN = ONE_NETWORK | {
    "preset": "plain",
    "split": "dev",
    "measure": "accuracy",
    "seeds": [0, 1, 2],
    "comparisons": [["quick", "slow"]],
    "margin": 0.3,
    "vary": ["init", "dropout", "sample"],
    "trials": 3,
    "space": {"training.learning_rate": {"log": [1e-3, 1e-1]}},
    "variants": {"quick": {}, "slow": {"training.learning_rate": 1e-5}},
    "grid": {"data.train_size": [40, 80]},
}
QUICK, SLOW = "quick train_size=80", "slow train_size=80"


@pytest.fixture(scope="module")
def data():
    whole = sn.load_dataset("synthetic")
    return sn.Dataset(
        whole.corpus, {"train": whole.split("train")[:120], "dev": whole.split("dev")[:60]}
    )


@pytest.fixture(scope="module")
def ran(data, tmp_path_factory):
    """The study's folder and summary, and the claims that each job scored."""
    folder, scored, result = tmp_path_factory.mktemp("paper") / "study", {}, Trainer.result
    predict = sn.FactChecker.predict

    def watched(trainer, job, *others):
        def noted(checker, claims, **options):
            scored.setdefault(job, set()).update(claim.text for claim in claims)
            return predict(checker, claims, **options)

        patch.setattr(sn.FactChecker, "predict", noted)
        return result(trainer, job, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scratchnet.report.figures.draw", lambda summary: [])
        patch.setattr(Trainer, "result", watched)
        return folder, sn.run_study(PLAN, data, folder), scored


@pytest.fixture
def summary(ran):
    return ran[1]


def rows(summary, table, **options):
    return summary.table(table, **options).to_pandas().to_dict("records")


def test_trials_score_only_training_claims_and_the_winner_gets_fresh_seeds(ran, data):
    _, summary, scored = ran
    dev, trials = {c.text for c in data.split("dev")}, [job for job in scored if job.trial]
    train = {c.text for c in data.split("train")}
    assert len(trials) == 3
    assert all(scored[job] <= train - dev for job in trials)
    best = max(rows(summary, "trials"), key=lambda row: row["Accuracy"])
    assert best["Chosen"] == "yes"
    winners = [job for job in scored if job.variant.startswith("quick") and not job.trial]
    assert {job.settings for job in winners} == {trials[best["Trial"] - 1].settings}
    assert {job.seed for job in trials}.isdisjoint(job.seed for job in winners)


def test_the_expected_best_runs_from_the_mean_trial_to_the_best(summary):
    scores = [row["Accuracy"] for row in rows(summary, "trials")]
    expected = [row["Expected best"] for row in rows(summary, "tuning")]
    of_two = np.mean(list(map(max, itertools.combinations(scores, 2))))
    assert expected == pytest.approx([np.mean(scores), of_two, max(scores)])


def test_holms_correction_covers_the_named_comparisons_alone(summary):
    from statsmodels.stats.multitest import multipletests

    pairs = [pair for pair in summary.comparisons if pair.measure == "accuracy"]
    named = [pair for pair in pairs if not pair.exploratory]
    assert [(p.first, p.second) for p in named] == [
        ("quick train_size=40", "slow train_size=40"),
        (QUICK, SLOW),
    ]
    expected = multipletests([pair.difference.p for pair in named], method="holm")[1]
    assert [pair.adjusted_p for pair in named] == pytest.approx(expected)
    assert len(pairs) == len(list(itertools.combinations(summary.systems, 2)))


def test_a_source_of_chance_that_is_switched_off_shows_exactly_none(ran):
    folder, summary, _ = ran
    deviations = {
        r["Source"]: r["Deviation"] for r in rows(summary, "variance") if r["System"] == QUICK
    }
    assert deviations["Dropout"] == 0
    assert deviations["Test sample"] > 0
    for source, distinct in {"dropout": 1, "init": 3, "sample": 3, "all": 3}.items():
        jobs = [job for job in ran[2] if (job.variant, job.varied) == (QUICK, source)]
        assert len({Store(folder).result(job)["fingerprint"] for job in jobs}) == distinct, source


def test_flips_are_counted_from_the_seeds_verdicts(summary):
    system = next(system for system in summary.systems if system.name == SLOW)
    verdicts = [np.array([p.label for p in run]) for run in system.runs.values()]
    differ = np.mean([a != b for a, b in itertools.combinations(verdicts, 2)])
    [row] = [row for row in rows(summary, "flips") if row["System"] == SLOW]
    assert row["Two seeds differ"] == pytest.approx(differ)
    assert differ > 0


def test_sizes_are_listed_for_each_variant_and_for_linear(summary):
    sizes = [(row["System"], row["Training claims"]) for row in rows(summary, "sizes")]
    assert sorted(sizes) == sorted(itertools.product(["quick", "slow", "linear"], [40, 80]))


def test_a_studys_predictions_are_files_that_join_it_as_seeds(ran, cli, tmp_path):
    folder, summary, _ = ran
    cli("report", folder, "--predictions", "jsonl", "--out", tmp_path)
    files = sorted(tmp_path.glob("quick-train_size-80-seed?.jsonl"))
    joined = cli("compare", folder, f"theirs={','.join(map(str, files))}", "--json").json
    assert joined["systems"]["theirs"]["by_seed"] == summary.scores[QUICK]["by_seed"]
    in_python = sn.compare({"study": summary, "theirs": files})
    assert in_python.scores["theirs"] == summary.scores[QUICK]
    assert "twice" in cli("compare", folder, f"a={files[0]},{files[0]}", status=2).err


@pytest.mark.parametrize(
    ("figure", "start"),
    [
        ("variance.pdf", b"%PDF"),
        ("flips.png", b"\x89PNG"),
        ("power.svg", b"<"),
        ("tuning.pdf", b"%PDF"),
        ("sizes.svg", b"<"),
    ],
)
def test_a_figure_is_written_in_the_format_of_its_name(ran, cli, tmp_path, figure, start):
    kind, out = figure.partition(".")[0], tmp_path / figure
    cli("report", ran[0], "--figure", kind, "--measure", "macro_f1", "--out", out)
    assert out.read_bytes().startswith(start)


def test_a_tex_table_holds_the_table_alone_and_the_report_has_the_methods(ran, cli, tmp_path):
    cli("report", ran[0], "--table", "power", "--out", tmp_path / "power.tex")
    lines = (tmp_path / "power.tex").read_text().splitlines()
    assert not [line for line in lines if "Use " in line and not line.startswith("%")]
    report = (ran[0] / "tables.md").read_text()
    for fact in ("H is the harmonic mean", "log-uniform from 0.001 to 0.1", "Hardware", "jax"):
        assert fact in report


def test_reproduce_notices_a_result_that_differs_and_changes_nothing(
    ran, data, tmp_path, monkeypatch
):
    folder = shutil.copytree(ran[0], tmp_path / "study")
    before = contents(folder)
    found = sn.reproduce(folder, data, runs=3)
    assert (found.matches, found.trained) == (True, 3)
    plan_epoch = loop.plan_epoch
    monkeypatch.setattr(
        loop, "plan_epoch", lambda *a, epoch, **more: plan_epoch(*a, epoch=epoch + 1, **more)
    )
    assert not sn.reproduce(folder, data, runs=3).matches
    assert contents(folder) == before


def test_a_finished_study_says_its_size_and_trains_nothing(
    ran, data, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    monkeypatch.setattr(Trainer, "result", None)
    caplog.set_level("INFO", "scratchnet")
    again = sn.run_study(PLAN, data, shutil.copytree(ran[0], tmp_path / "study"))
    # 3 trials; 2 variants, 2 sizes and 3 seeds, and 3 baselines; 2 variants, 4 sources and 3 seeds.
    assert "42 trainings" in caplog.text
    assert again.scores == ran[1].scores


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"comparisons": [["quick", "slwo"]]}, "Did you mean slow"),
        ({"comparisons": ["quick", "slow"]}, "list of pairs"),
        ({"vary": ["weights"]}, "can't hold 'weights'"),
        ({"seeds": [0]}, "two or more"),
        ({"trials": 0}, "needs a budget"),
        ({"space": {}}, "drawn from a"),
        ({"space": {"seed": [1, 2]}}, "lucky draw"),
        ({"space": {"model.heads": [2, 3]}}, "a value and a space"),
        ({"space": {"training.focal": {"uniform": [0, 11]}}}, "focal"),
        ({"space": {"training.focal": {"log": [0, 1]}}}, "above 0"),
        ({"trails": 3}, "Did you mean trials"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(change, message):
    with pytest.raises(sn.ScratchnetError, match=message):
        load_plan(PLAN | change)


def test_mistakes_are_listed_with_their_passages_and_explained_by_the_same(tmp_path):
    for split in ("train", "dev"):
        shutil.copy(SAMPLES / "table.csv", tmp_path / f"{split}.csv")
    data = sn.load_dataset(tmp_path)
    checker = sn.FactChecker(sn.load_config("plain", ONE_NETWORK)).fit(data)
    with pytest.warns(sn.ScratchnetWarning):
        mistakes = rows(sn.summarise(checker, data), "mistakes")
    assert mistakes
    for row in mistakes:
        claim = data.split("dev")[row["Position"]]
        assert row["Gold"] == claim.label != row["Verdict"]
        assert row["Passages"] == "\n".join(passage.text for passage in claim.passages)
        assert checker.explain(claim).prediction.label == row["Verdict"]
    one, two = sn.plot(checker), sn.plot([checker, checker])
    assert sum(len(axes.lines) for axes in two.axes) == 2 * sum(
        len(axes.lines) for axes in one.axes
    )


def test_a_stopped_group_of_seeds_continues_from_its_checkpoint(data, tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    plan = ONE_NETWORK | {"preset": "plain", "split": "dev", "seeds": [0, 1], "seeds_together": 2}
    plan_epoch, epochs = loop.plan_epoch, []

    def stopping_once(*arguments, epoch, **options):
        epochs.append(epoch)
        if epochs == [1, 2]:
            raise KeyboardInterrupt
        return plan_epoch(*arguments, epoch=epoch, **options)

    monkeypatch.setattr(loop, "plan_epoch", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        sn.run_study(plan, data, tmp_path / "study")
    assert not sn.run_study(plan, data, tmp_path / "study").failed
    assert epochs == [1, 2, 2]
