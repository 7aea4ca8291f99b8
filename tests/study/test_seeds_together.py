"""Seeds that train as one program give what each gives alone."""

import json
import shutil

import jax
import numpy as np
import pytest
from flax import nnx
from helpers import QUICK, SAMPLES, TINY, english_corpus

from scratchnet import ScratchnetWarning, load_dataset, run_study, training
from scratchnet.data.corpus import Corpus
from scratchnet.study.plan import load_plan
from scratchnet.study.record import group_size

DATA = SAMPLES / "course"
PLAN = TINY | {"split": "dev", "seeds": [1, 2, 3]}


def results(folder):
    """The networks' results, by seed."""
    key = json.loads((folder / "plan.json").read_text())["variants"]["model"]["key"]
    files = {seed: folder / "results" / f"{key}-seed{seed}-fold1.json" for seed in PLAN["seeds"]}
    return {seed: json.loads(file.read_text()) for seed, file in files.items() if file.exists()}


def chances(result):
    return np.array([list(own["probabilities"].values()) for own in result["predictions"]])


def studied(folder, **changes):
    run_study(PLAN | changes, load_dataset(DATA), folder)
    return results(folder)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return studied(tmp_path_factory.mktemp("alone") / "study")


def test_each_seed_gets_its_own_result_and_the_same_again_after_a_stop(alone, tmp_path):
    together = studied(tmp_path / "study", seeds_together=2)
    assert [own["seed_batching"] for own in together.values()] == [2, 2, 1]
    assert not np.allclose(chances(together[1]), chances(together[2]), atol=1e-3)
    for seed, own in together.items():
        np.testing.assert_allclose(chances(own), chances(alone[seed]), atol=1e-3)
    shutil.copytree(tmp_path / "study", stopped := tmp_path / "stopped")
    for file in stopped.glob("results/*-seed2-*.json"):
        file.unlink()
    assert studied(stopped, seeds_together=2)[2]["predictions"] == together[2]["predictions"]


def test_each_seed_keeps_its_own_best_epoch_and_stops_by_itself(tmp_path):
    changes = {"verdict.combine": "probabilities", "training.epochs": 20, "training.patience": 1}
    changes |= {"training.held_out": 0.4, "training.select_by": "loss"}
    changes |= {"training.learning_rate": 0.05, "ranker.kind": "none"}
    apart = studied(tmp_path / "apart", **changes)
    assert len({len(own["history"]) for own in apart.values()}) > 1
    for seed, own in studied(tmp_path / "together", **changes, seeds_together=3).items():
        assert len(own["history"]) == len(apart[seed]["history"])
        np.testing.assert_allclose(chances(own), chances(apart[seed]), atol=1e-3)


def test_a_diverging_seed_fails_alone(alone, monkeypatch, tmp_path):
    fit = training.train_ensembles

    def with_a_broken_team(teams, *rest, **options):
        network = teams[1].members[0]
        nnx.update(network, jax.tree.map(lambda x: x * np.nan, nnx.state(network, nnx.Param)))
        return fit(teams, *rest, **options)

    monkeypatch.setattr(training, "train_ensembles", with_a_broken_team)
    summary = run_study(PLAN | {"seeds_together": 3}, load_dataset(DATA), tmp_path)
    [failure] = summary.failed
    assert "seed 2" in failure and "not finite" in failure
    for seed in (1, 3):
        np.testing.assert_allclose(
            chances(results(tmp_path)[seed]), chances(alone[seed]), atol=1e-3
        )


def test_a_group_shrinks_until_it_fits(alone, cli, monkeypatch, tmp_path):
    fit = training.train_ensembles

    def with_room_for_two(teams, *rest, **options):
        if len(teams) > 2:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return fit(teams, *rest, **options)

    monkeypatch.setattr(training, "train_ensembles", with_room_for_two)
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    (plan := tmp_path / "model.toml").write_text('split = "dev"\nseeds = [1, 2, 3]')
    out = tmp_path / "study"
    cli("study", plan, "--data", DATA, "--out", out, "--seeds-together", 3, *QUICK)
    assert "Up to 2 seeds were trained together" in (out / "report.html").read_text()
    assert [own["seed_batching"] for own in results(out).values()] == [1, 2, 2]
    for seed, own in results(out).items():
        np.testing.assert_allclose(chances(own), chances(alone[seed]), atol=1e-3)


def test_a_group_that_cannot_fit_the_device_is_halved_before_it_is_tried(monkeypatch, tmp_path):
    fit, tried = training.train_ensembles, []

    def watched(teams, *rest, **options):
        tried.append(len(teams))
        return fit(teams, *rest, **options)

    monkeypatch.setattr(training, "train_ensembles", watched)
    monkeypatch.setattr("scratchnet.devices.device_memory", lambda: 1.0)
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    assert not run_study(PLAN | {"seeds_together": 3}, load_dataset(DATA), tmp_path).failed
    assert tried == [1, 1, 1]


def test_results_of_another_group_size_are_not_reused(tmp_path):
    studied(tmp_path, seeds_together=2)
    with pytest.warns(ScratchnetWarning, match="seeds_together"):
        assert [own["seed_batching"] for own in studied(tmp_path).values()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("changes", "programs"),
    [
        (
            {"verdict.contrasts": 120, "referee.contrasts": 0, "verdict.combine": "probabilities"},
            ["verdict"],
        ),
        (
            {"referee.contrasts": 120, "referee.width": 16, "referee.layers": 1},
            ["referee", "verdict"],
        ),
        (
            {"verdict.second_opinion": True, "verdict.combine": "probabilities"},
            ["verdict", "second opinion"],
        ),
    ],
    ids=["contrasts", "referee", "opinions"],
)
def test_contrasts_and_further_networks_train_together(changes, programs, monkeypatch, tmp_path):
    fit, trained = training.train_ensembles, []

    def noting(teams, *rest, name, **options):
        trained.append((name, len(teams)))
        return fit(teams, *rest, name=name, **options)

    monkeypatch.setattr(training, "train_ensembles", noting)
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    data = load_dataset(DATA)
    data.unlabelled = (Corpus(english_corpus()),) if "opinion" not in programs[-1] else ()
    plan = PLAN | changes | {"ranker.kind": "none", "training.held_out": 0.4}
    run_study(plan | {"seeds": [1, 2], "seeds_together": 2}, data, tmp_path / "together")
    assert trained == [(name, 1 if name == "referee" else 2) for name in programs]  # seeds share it
    run_study(plan | {"seeds": [2]}, data, tmp_path / "alone")
    together, alone = (results(tmp_path / name)[2] for name in ("together", "alone"))
    np.testing.assert_allclose(chances(together), chances(alone), atol=1e-3)


def test_seeds_with_examples_of_their_own_train_one_at_a_time():
    plan = load_plan(
        {"seeds_together": 4, "variants": {"own": {"ranker.kind": "pair"}, "shared": {}}}
    )
    sizes = [group_size(config, plan.design.seeds_together) for config in plan.variants.values()]
    assert sizes[:2] == [1, 4]
