"""The two promises: programs keep working, and what users stored keeps opening.

Never regenerate a fixture: each stands for what a release left with its users.
"""

import json
import shutil

import pytest
import surface
from helpers import ROOT

from scratchnet import Config, FactChecker

FIXTURES = ROOT / "tests" / "fixtures"
RELEASE = json.loads((FIXTURES / "release-0.1.0.json").read_text())


def lost(released, present):
    missing = {name: set(items) - set(present.get(name, ())) for name, items in released.items()}
    return {name: items for name, items in missing.items() if items}


@pytest.mark.parametrize("part", ["flags", "choices", "presets"])
def test_no_released_command_flag_choice_or_preset_is_gone(part):
    assert lost(RELEASE[part], getattr(surface, part)()) == {}


def test_every_released_config_key_takes_its_released_value():
    assert Config().override(RELEASE["config"]).flat().items() >= RELEASE["config"].items()


def test_no_released_json_key_is_gone(tmp_path):
    assert lost(RELEASE["json"], surface.json_keys(tmp_path)) == {}


@pytest.mark.parametrize("name", RELEASE["api"])
def test_a_call_of_a_released_name_still_fits(name):
    now, then = surface.api()[name] or [], RELEASE["api"][name] or []
    by_name = {argument["name"]: argument for argument in now}
    for position, argument in enumerate(then):
        assert argument["name"] in by_name
        if argument["kind"] != "KEYWORD_ONLY":
            assert (now[position]["name"], now[position]["kind"]) == (
                argument["name"],
                argument["kind"],
            )
    required = {argument["name"] for argument in then if argument["required"]}
    assert {argument["name"] for argument in now if argument["required"]} <= required


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
def test_the_default_preset_of_format_1_still_gives_the_same_answers(tmp_path):
    expected = json.loads((FIXTURES / "format-1" / "expected-default.json").read_text())
    run = shutil.copytree(FIXTURES / "format-1" / "default", tmp_path / "run")
    FactChecker.load(run).save(tmp_path / "saved again")
    for checker in (FactChecker.load(run), FactChecker.load(tmp_path / "saved again")):
        for claim, answer in expected["default"].items():
            result = checker.check(claim)
            assert (result.label, result.evidence_ids) == (answer["label"], answer["evidence"])
            assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
            assert [p.score for p in result.evidence] == pytest.approx(answer["scores"], abs=1e-5)
            assert [p.stance for p in result.evidence] == answer["stances"]
