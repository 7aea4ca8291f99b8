import json
import re
import signal

import pytest
from flax import nnx
from helpers import (
    FULL_DISK,
    SAMPLES,
    TINY,
    edit_json,
    finish,
    signal_at,
    start,
    tiny,
    unlearnable,
)

from scratchnet import (
    Claim,
    FactChecker,
    Prediction,
    ScratchnetError,
    ScratchnetWarning,
    load_dataset,
    provenance,
    run_study,
)
from scratchnet.report.scoreboard import System
from scratchnet.report.summary import Summary
from scratchnet.study.plan import load_plan

DATA = SAMPLES / "course"
PLAN = """
folds = 3
model.kind = "linear"
ranker.kind = "none"
[grid]
"verdict.linear_c" = [0.1, 10]
"""


@pytest.fixture
def study(tmp_path, course, monkeypatch):
    """The arguments of a study of 4 variants in 3 folds. Figures are slow, and tested elsewhere."""
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    (tmp_path / "plan.toml").write_text(PLAN)
    return ["study", tmp_path / "plan.toml", "--data", course, "--out", tmp_path / "study"]


def runs_in(result):
    return len(re.findall(r"^Run \d+", result.err, re.MULTILINE))


def test_a_plan_is_variants_times_grid_plus_baselines():
    plan = load_plan(
        {
            "model": {"width": 16},
            "variants": {"a": {}, "b": {"model": {"kind": "lstm"}}},
            "grid": {"model.layers": [1, 2]},
        }
    )
    assert list(plan.variants) == [
        "a layers=1",
        "a layers=2",
        "b layers=1",
        "b layers=2",
        "linear",
        "majority",
    ]
    model = plan.variants["b layers=2"].model
    assert (model.kind, model.layers, model.width) == ("lstm", 2, 16)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"seeds": [1, 1]}, "different numbers"),
        ({"seeds": 3}, "must be a list"),
        ({"grid": {"model.width": 8}}, "list of values"),
        ({"variants": {"a": {"model.widht": 8}}}, "variant a.*model.width"),
        ({"variants": {"linear": {}}}, "the baseline's"),
        ({"grid": {"data.dev_share": [0.1]}}, "same claims"),
    ],
)
def test_a_wrong_plan_is_refused(plan, message):
    with pytest.raises(ScratchnetError, match=message):
        load_plan(plan)


def test_a_flag_cannot_silently_lose_to_a_variant():
    with pytest.raises(ScratchnetError, match="varies in this study"):
        load_plan("networks", {"model.kind": "linear"})


def test_a_study_run_equals_a_training_on_its_own_and_a_new_seed_runs_alone(tmp_path, caplog):
    data, plan = load_dataset(DATA), TINY | {"split": "dev", "seeds": [3]}
    run_study(plan, data, tmp_path / "study")
    with caplog.at_level("INFO", "scratchnet"):
        summary = run_study(plan | {"seeds": [3, 4]}, data, tmp_path / "study")
    assert [m.split(": ")[1] for m in caplog.messages if m.startswith("Run ")] == [
        "model, seed 4, fold 1"
    ]
    assert summary.systems[0].runs[4] == FactChecker(tiny(seed=4)).fit(data).predict(
        data.split("dev")
    )


def test_no_fold_sees_its_own_labels_or_gold_or_those_of_a_duplicate(tmp_path, caplog):
    strong = {"training.epochs": 12, "training.learning_rate": 0.02, "verdict.folds": 2}
    plan = TINY | strong | {"folds": 2, "retrieval.top_k": 1}
    with caplog.at_level("INFO", "scratchnet"):
        summary = run_study(plan, unlearnable(150), tmp_path / "study")
    assert {"Ranker: 5 folds", "Verdict: 2 networks"} <= set(caplog.messages)
    assert len(summary.claims) == 300
    assert max(summary.scores[name]["accuracy"] for name in ("model", "linear")) < 0.62
    assert summary.scores["model"]["evidence_f"] == pytest.approx(1 / 4, abs=0.1)


def test_results_of_other_code_are_not_used(cli, study, monkeypatch):
    cli(*study)
    monkeypatch.setitem(
        provenance._SOURCE_AT_START, "verdict/baselines.py", "as it was before an edit"
    )
    again = cli(*study)
    assert runs_in(again) == 12
    assert "has results from other code" in again.err


NOTEBOOK_CELL = """
class Mine(nnx.Module):
    def __init__(self, config, vocabulary_size, *, rngs):
        self.tokens = nnx.Embed(vocabulary_size, config.width, rngs=rngs)

    def __call__(self, tokens, segments, mask, dropout):
        return helper(self.tokens(tokens)) * {scale}

def helper(x):
    return x + {shift}
"""


def test_an_encoder_is_trained_again_exactly_when_what_it_computes_has_changed(tmp_path):
    def probabilities(**edits):
        cell = {"nnx": nnx, "__name__": "__main__"}
        exec(NOTEBOOK_CELL.format(**edits), cell)  # as in IPython, the class has no source file
        plan = TINY | {"split": "dev", "verdict.combine": "probabilities", "ranker.kind": "none"}
        summary = run_study(
            plan, load_dataset(DATA), tmp_path / "s", parts={"model": {"encoder": cell["Mine"]}}
        )
        return summary.systems[0].runs[0][0].probabilities

    first = probabilities(scale=1, shift=0)
    assert probabilities(scale=1, shift=0) == first  # and no warning
    for edits in ({"scale": 3, "shift": 0}, {"scale": 1, "shift": 2}):
        with pytest.warns(ScratchnetWarning, match="its encoder"):
            assert probabilities(**edits) != first


def test_only_what_is_new_changed_or_damaged_is_run(cli, study, tmp_path):
    assert runs_in(cli(*study)) == 12
    assert runs_in(cli(*study)) == 0
    (tmp_path / "plan.toml").write_text(PLAN.replace("10]", "10, 100]"))
    assert runs_in(cli(*study)) == 3
    changed = cli(*study, "--verdict.linear-passages", 2)
    assert runs_in(changed) == 9
    assert "linear_c=0.1 has changed (verdict.linear_passages)" in changed.err
    for file in (tmp_path / "study/results").glob("*fold1.json"):
        file.write_text(file.read_text().replace("SUPPORTS", "DISPUTED"))
    assert runs_in(cli(*study)) == 5


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("train-claims.json", lambda claims: claims["claim-1"].update(claim_text="New"), "claims"),
        ("evidence.json", lambda corpus: corpus.update(new="New"), "corpus"),
    ],
)
def test_changed_data_is_never_mixed_in(cli, study, course, file, change, message):
    cli(*study)
    edit_json(course / file, change)
    assert re.search(f"{message}.* changed", cli(*study, status=2).err)
    assert runs_in(cli(*study, "--overwrite")) == 12


@pytest.mark.parametrize(
    ("name", "status", "ranker"),
    [("SIGKILL", -signal.SIGKILL, "features"), ("SIGINT", 130, "none")],
)
def test_a_stopped_study_continues_where_it_was(cli, study, tmp_path, name, status, ranker):
    study[2:2] = "--ranker.kind", ranker
    finish(start(*study, before=signal_at("scratchnet.study.store.Store.write", 6, name)), status)
    assert "study" in finish(start(*study, before=FULL_DISK), 2).err
    assert runs_in(cli(*study)) == 8
    cli(*study[:-1], tmp_path / "whole")
    assert (tmp_path / "study/results.csv").read_text() == (
        tmp_path / "whole/results.csv"
    ).read_text()


def test_shards_and_rivals_share_a_folder_and_do_each_run_once(cli, study):
    processes = [start(*study, "--shard", shard) for shard in ("1/2", "2/2", "1/1")]
    assert sum(runs_in(finish(process)) for process in processes) == 12
    assert runs_in(cli(*study)) == 0


def test_a_shard_runs_its_share_and_the_report_says_what_is_left(cli, study):
    result = cli(*study, "--shard", "0/3")
    assert runs_in(result) == 4
    assert "8 runs are still to do" in result.out


def test_one_failed_run_does_not_lose_the_others(tmp_path):
    def broken(*args, **kwargs):
        raise ZeroDivisionError("boom")

    summary = run_study(
        {"split": "dev"},
        load_dataset(DATA),
        tmp_path / "study",
        parts={"model": {"encoder": broken}},
    )
    assert summary.failed == ["model, seed 0, fold 1: ZeroDivisionError: boom"]
    assert list(summary.scores) == ["linear", "majority"]


@pytest.mark.parametrize(
    ("right", "conclusion", "recommended"),
    [(95, "better", "net"), (63, "can't be told apart", "linear"), (30, "worse", "linear")],
)
def test_a_network_is_recommended_only_if_it_beats_linear(right, conclusion, recommended):
    claims = [Claim(str(n), str(n), "ab"[n % 2]) for n in range(100)]

    def run(right):
        return {0: [Prediction(str(n), "", "ab"[(n + (n >= right)) % 2]) for n in range(100)]}

    summary = Summary(
        "",
        claims,
        [System("net", run(right), network=True), System("linear", run(60))],
        [],
        "accuracy",
    )
    assert (summary.comparisons[0].conclusion, summary.recommended) == (conclusion, recommended)


def test_compare_runs_mcnemar_on_any_prediction_files(cli, tmp_path):
    for name, wrong in (("truth", 0), ("bert", 2), ("ours", 12)):
        entries = {
            n: {
                "claim_text": str(n),
                "claim_label": "ab"[(n + (n < wrong)) % 2],
                "evidences": ["e"],
            }
            for n in range(40)
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(entries))
    command = [
        "compare",
        tmp_path / "bert.json",
        tmp_path / "ours.json",
        "--groundtruth",
        tmp_path / "truth.json",
    ]
    first = cli(*command, "--json").json["comparisons"][0]
    assert (first["measure"], first["conclusion"]) == ("accuracy", "better")
    assert (first["difference"]["value"], first["adjusted_p"]) == pytest.approx((0.25, 2 * 0.5**10))
    assert "better" in cli(*command).out
