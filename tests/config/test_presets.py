"""Every preset trains; the right one is picked; and no key or data is dropped in silence."""

from dataclasses import replace
from itertools import cycle

import pytest
from helpers import SAMPLES, english_corpus, tiny, weights

from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetWarning,
    load_config,
    load_dataset,
)
from scratchnet.config.effects import unread_keys
from scratchnet.config.presets import preset_names
from scratchnet.verdict import choosing

SMALL = {
    "model.width": 8,
    "model.heads": 2,
    "model.layers": 1,
    "model.feed_forward": 8,
    "verdict.max_length": 16,
    "training.epochs": 1,
    "training.held_out": 0.3,
    "training.batch_size": 16,
    "training.buckets": 1,
    "training.devices": 1,
    "referee.width": 16,
    "referee.layers": 1,
}


def claims_about(corpus, count, *, given=False):
    claims = []
    for n, (id, text) in enumerate(list(corpus.items())[:count]):
        passages = (Passage(id, text),) if given else ()
        label = ("SUPPORTS", "REFUTES")[n % 2]
        claims.append(Claim(str(n), " ".join(text.split()[:6]), label, (id,), passages=passages))
    return claims


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_trains_and_opens_again_at_a_tiny_size(preset, tmp_path):
    values, corpus = load_config(preset).flat(), english_corpus(600)
    budgets = ("verdict.contrasts", "referee.contrasts", "training.masked_tokens")
    config = load_config(preset, SMALL | {key: min(values[key], 120) for key in budgets})
    claims = claims_about(corpus, 40)
    checker = FactChecker(config).fit(Dataset(corpus, {"train": claims}))
    stored = {name.split(".")[0] for name in checker.run.learned["verdict"].weights}
    assert ("referee" in stored, "third" in stored) == (
        load_config(preset).has_referee,
        preset == "reader-open",
    )
    checker.save(tmp_path / "run")
    assert FactChecker.load(tmp_path / "run").predict(claims[:3]) == checker.predict(claims[:3])


@pytest.mark.parametrize(
    ("count", "given", "changes", "preset"),
    [
        (300, False, {}, "default"),
        (200, True, {}, "reader-small"),
        (201, True, {}, "reader"),
        (301, True, {}, "reader"),
        (301, False, {"training.held_out": 0.5}, "reader-open"),
        (301, True, {"seed": 1, "model.kind": "lstm", "training.learning-rate": 0.1}, "reader"),
        (301, True, {"data.train_size": 100}, "reader-small"),
        (301, True, {"model.kind": "linear"}, "default"),
        (301, True, {"model.width": 34}, "default"),
        (301, True, {"referee.contrasts": 0}, "reader"),
        (301, True, {"verdict.combine": "learned"}, "default"),
        (301, True, {"verdict.repeats": 3}, "default"),
        (301, True, {"ranker.candidates": 50}, "default"),
        (301, False, {"training.held_out": 0}, "default"),
    ],
)
def test_the_preset_suits_the_data_and_the_flags(monkeypatch, count, given, changes, preset):
    monkeypatch.setattr(choosing, "MANY_CLAIMS", 300)
    monkeypatch.setattr(choosing, "FEW_PAIRS", 200)
    corpus = english_corpus(count)
    data = Dataset(corpus, {"train": claims_about(corpus, count, given=given)})
    assert choosing.choose_preset(data, changes, has_own_parts=False).preset == preset
    assert choosing.choose_preset(data, changes, has_own_parts=True).preset == "default"


@pytest.mark.parametrize(
    ("labels", "preset"),
    [
        ("SUPPORTS REFUTES", "reader-small"),
        ("SUPPORTS REFUTES NOT_ENOUGH_INFO", "reader-small"),
        ("SUPPORTS REFUTES DISPUTED", "default"),
        ("SUPPORTS NOT_ENOUGH_INFO", "default"),
        ("CALM ANGRY", "default"),
    ],
)
def test_few_pairs_get_a_reader_only_if_the_referee_knows_their_labels(labels, preset):
    corpus = english_corpus(60)
    pairs = zip(claims_about(corpus, 60, given=True), cycle(labels.split()))
    data = Dataset(corpus, {"train": [replace(claim, label=label) for claim, label in pairs]})
    assert choosing.choose_preset(data, {}, has_own_parts=False).preset == preset


def test_train_says_which_preset_it_took_unless_one_is_named(cli, tmp_path):
    train = ["--data", SAMPLES / "course", "--model.kind", "majority", "--overwrite"]
    said = cli("train", *train, "--out", tmp_path / "run").err
    assert "Using the preset default, because 12 training claims are" in said
    assert "preset" not in cli("train", "default", *train, "--out", tmp_path / "run").err


def another_value(key, value):
    words = {
        "model.positions": "none",
        "model.pooling": "max",
        "model.embeddings": "random",
        "model.dtype": "bfloat16",
        "ranker.select": "top-k",
        "ranker.networks": "pair",
        "verdict.combine": "vote",
        "verdict.passages": "joined",
        "verdict.flags": "stems",
        "verdict.words": "all",
        "verdict.warm_start": "referee",
        "verdict.long_passages": "cut",
        "training.select_by": "loss",
        "training.schedule": "constant",
        "training.optimizer": "muon",
        "training.class_weights": "none",
    }
    if key in ("model.segments", "ranker.threshold"):
        return {"model.segments": True, "ranker.threshold": 0.3}[key]
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return words[key]
    return (2 * value or 16) if isinstance(value, int) else (value / 2 or 0.1)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"model__kind": "linear"},
        {"model__kind": "majority", "ranker__kind": "none"},
        {"model__kind": "lstm", "verdict__combine": "vote", "ranker__memory": False},
    ],
    ids=["stacked", "linear", "majority", "lstm"],
)
def test_keys_that_are_said_to_have_no_effect_have_none(design, tmp_path):
    config, data = tiny(**design, referee__contrasts=0), load_dataset(SAMPLES / "course")
    values = config.flat()
    other = config.override({key: another_value(key, values[key]) for key in unread_keys(config)})
    FactChecker(config).fit(data).save(tmp_path / "one")
    with pytest.warns(ScratchnetWarning, match="will have no effect, because"):
        FactChecker(other).fit(data).save(tmp_path / "other")
    assert weights(tmp_path / "one")[1] == weights(tmp_path / "other")[1]


def test_fit_warns_of_further_data_that_it_does_not_use_and_does_not_list_it():
    data = load_dataset(SAMPLES / "course", also=[SAMPLES / "climate-fever.jsonl"])
    with pytest.warns(ScratchnetWarning, match="Only a network learns from --also"):
        checker = FactChecker(load_config("default", {"model.kind": "linear"})).fit(data)
    assert not any("climate-fever" in name for name in checker.run.manifest.data.files)
