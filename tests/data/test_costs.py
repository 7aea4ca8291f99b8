import json

import pytest
import safetensors.numpy
from helpers import SAMPLES, edit_json

DEV = SAMPLES / "course" / "dev-claims.json"


@pytest.fixture
def theirs(tmp_path):
    (tmp_path / "theirs.json").write_bytes(DEV.read_bytes())
    return tmp_path / "theirs.json"


def test_a_comparison_shows_the_costs_that_are_recorded(cli, trained, theirs, tmp_path):
    cli("predict", trained, DEV, "--out", ours := tmp_path / "ours.json")
    compare = ["compare", *sorted(tmp_path.glob("*.json")), "--groundtruth", DEV]
    systems = cli(*compare, "--json").json["systems"]
    assert (list(systems), systems["theirs.json"]["cost"]) == (["ours.json", "theirs.json"], {})
    cost, files = systems["ours.json"]["cost"], trained.glob("*.safetensors")
    arrays = [array for file in files for array in safetensors.numpy.load_file(file).values()]
    floats = sum(array.size for array in arrays if array.dtype.kind == "f")
    assert cost["parameters"] == floats - 3  # a temperature, a mean count of gold, a repeat rate
    assert cost["disk_bytes"] == sum(len(file.read_bytes()) for file in trained.iterdir())
    assert cost["peak_memory_bytes"] > 50e6  # JAX alone takes more, so the unit is bytes

    (tmp_path / "theirs.cost.json").write_text(json.dumps({"seconds_per_claim": 0.75}))
    assert ["theirs.json", "750.000"] in map(str.split, cli(*compare).out.splitlines())
    cli("report", ours, theirs, "--groundtruth", DEV, "--out", tmp_path / "page.html")
    assert "Quality against cost" in (tmp_path / "page.html").read_text("utf-8")

    edit_json(ours, lambda claims: next(iter(claims.values())).update(evidences=[]))
    stale = cli(*compare, "--json")
    assert "for other predictions" in stale.err
    assert stale.json["systems"]["ours.json"]["cost"] == {}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"paramters": 1}', "Did you mean parameters"),
        ('{"parameters": -1}', "must be a number"),
        ('{"parameters": "110M"}', "must be a number"),
        ("[1]", "must be one object"),
        ('{"parameters": ', "line 1"),
    ],
)
def test_a_wrong_cost_record_is_named(cli, theirs, record, message):
    theirs.with_suffix(".cost.json").write_text(record)
    error = cli("compare", theirs, DEV, "--groundtruth", DEV, status=2).err
    assert "theirs.cost.json" in error
    assert message in error
