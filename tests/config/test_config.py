import re
import runpy
import tomllib

import numpy as np
import pytest
from helpers import ROOT
from packaging.requirements import Requirement

from scratchnet import Config, ScratchnetError, load_config
from scratchnet.config.common import COMMON_KEYS
from scratchnet.config.section import describe
from scratchnet.study.plan import load_plan


@pytest.mark.parametrize("preset", sorted(path.stem for path in ROOT.glob("configs/*.toml")))
def test_every_preset_loads_and_survives_being_saved(tmp_path, preset):
    (tmp_path / "saved.toml").write_text(load_config(preset).to_toml())
    assert load_config(tmp_path / "saved.toml") == load_config(preset)


@pytest.mark.parametrize(
    ("preset", "trainings"), [("system-b", 20), ("system-a", 25), ("networks", 6)]
)
def test_study_presets(preset, trainings):
    plan = load_plan(preset)
    networks = {config for config in plan.variants.values() if config.model.is_network}
    assert len(networks) * len(plan.seeds) == trainings


def test_the_default_preset_is_the_default_config():
    assert load_config("default") == Config()


def test_values_may_come_as_text():
    config = Config().override(
        {"model.kind": "LSTM", "model": {"bidirectional": "True"}, "training.learning-rate": "1e-2"}
    )
    assert (config.model.kind, config.model.bidirectional, config.training.learning_rate) == (
        "lstm",
        True,
        0.01,
    )


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[model]\nwidht = 8", "model.widht is not a config key. Did you mean model.width"),
        ("epochs = 8", "Did you mean ranker.epochs or training.epochs"),
        ("model.dropout = 1.5", "model.dropout must be between 0 and 0.95"),
        ("training.epochs = 2.5", "training.epochs must be a whole number"),
        ("training.epochs = true", "training.epochs must be a whole number"),
        ("training.learning_rate = nan", "must be a number"),
        ("model.kind = 'lsmt'", "Did you mean lstm"),
        ("model.heads = 7", "multiple of heads"),
        (
            "ranker = { kind = 'pair', select = 'expected-f' }",
            "ranker.select can be expected-f only",
        ),
        ("model.segments = false", "need model.segments"),
        ("seed = 1\nmodel.kind = lstm", "line 2"),
    ],
)
def test_a_wrong_config_names_the_file_the_key_and_the_remedy(tmp_path, toml, message):
    (tmp_path / "mine.toml").write_text(toml)
    with pytest.raises(ScratchnetError, match=f"mine.toml.*{message}"):
        load_config(tmp_path / "mine.toml")


def test_the_manual_lists_every_key_with_its_default():
    written = runpy.run_path(ROOT / "docs" / "config.py")["page"]()
    assert (ROOT / "docs" / "config.md").read_text() == written, "Run python docs/config.py"
    assert all(f"| `{key}` |" in written for key, _, _ in describe(Config()))


def test_help_leads_with_the_common_keys(cli):
    def keys(flag):
        return set(re.findall(r"^  --(\S+) ", cli("train", flag).out, re.MULTILINE))

    every_key = {key for key, _, _ in describe(Config())}
    assert keys("--help") & every_key == set(COMMON_KEYS)
    assert keys("--help-all") >= every_key


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("model.dropout", ".5", 0.5),
        ("model.dropout", np.float32(0.5), 0.5),
        ("training.masked_tokens", "1_000", 1000),
        ("training.masked_tokens", " +7 ", 7),
        ("training.masked_tokens", np.int64(7), 7),
        ("training.clip", 2, 2.0),
        ("model.marks", "YES", True),
        ("ranker.memory", np.False_, False),
    ],
)
def test_a_value_becomes_a_plain_one_of_its_keys_type(key, text, value):
    assert repr(Config().override({key: text}).flat()[key]) == repr(value)


@pytest.mark.parametrize("key", ["model.size", "rate", "training.lr", "zzzzzz", "referee.wdth"])
def test_an_unknown_key_names_at_most_three_others(key):
    with pytest.raises(ScratchnetError, match="is not a config key") as error:
        Config().override({key: 1})
    assert len(re.findall(r"\w\.\w", str(error.value).partition("config key")[2])) <= 3


def test_a_config_prints_as_its_preset_and_its_changes():
    assert repr(load_config("reader")) == "<Config: the preset reader>"
    changed = load_config("default", {"seed": 3, "referee.layers": 1})
    assert repr(changed) == "<Config: the preset default, with seed=3, referee.layers=1>"


@pytest.mark.parametrize(("name", "broken"), [("nltk", "3.9"), ("simplemma", "1.1.0")])
def test_versions_that_fail_on_import_are_not_allowed(name, broken):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [allowed] = [r.specifier for r in map(Requirement, project["dependencies"]) if r.name == name]
    assert broken not in allowed
