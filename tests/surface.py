"""Everything that a program can be written against, gathered through the public doors alone.

`python tests/surface.py > tests/fixtures/release-X.json` records it when a release is made.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import tempfile
import tomllib
from pathlib import Path

import scratchnet
from scratchnet.cli.main import main

ROOT = Path(__file__).parent.parent
SAMPLES, FIXTURES = ROOT / "data" / "samples", ROOT / "tests" / "fixtures" / "format-1"


def output_of(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([str(argument) for argument in arguments]) == 0
    return out.getvalue()


def flags():
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", output_of("--help"), re.MULTILINE)
    helps = {command: output_of(*command.split(), "--help-all") for command in commands}
    return {name: sorted(set(re.findall(r"--\w[\w.-]*\w", text))) for name, text in helps.items()}


def choices():
    """The values that each config key takes, where they are a fixed few."""
    found = {}
    for command in ("train", "worthiness train"):
        text = output_of(*command.split(), "--help-all")
        for key, values in re.findall(r"  --(\S+) .*\n.*One of: (.*)\.", text):
            found[f"{command} {key}"] = values.split(", ")
    return found


def arguments_of(function):
    return [
        {"name": p.name, "kind": p.kind.name, "required": p.default is p.empty}
        for p in inspect.signature(function).parameters.values()
    ]


def api():
    """The arguments of every public function, class and method; None for a plain attribute."""
    found = {}
    for name in scratchnet.__all__:
        value = getattr(scratchnet, name)
        if inspect.isclass(value) and issubclass(value, Exception):
            found[name] = None
            continue
        found[name] = arguments_of(value)
        if not inspect.isclass(value):
            continue
        if dataclasses.is_dataclass(value):
            found |= {f"{name}.{field.name}": None for field in dataclasses.fields(value)}
        for member, part in inspect.getmembers(value):
            is_ours = inspect.isfunction(part) or inspect.ismethod(part)
            if not member.startswith("_"):
                found[f"{name}.{member}"] = arguments_of(part) if is_ours else None
    return found


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    inner = {path for key, item in value.items() for path in key_paths(item, f"{prefix}{key}/")}
    return inner | {f"{prefix}{key}" for key in value}


def json_keys(scratch):
    course, run = SAMPLES / "course", FIXTURES / "default"
    dev, debate = course / "dev-claims.json", SAMPLES / "debate.txt"
    worth, index, ours = scratch / "worth", scratch / "index", scratch / "ours.json"
    output_of(
        "worthiness", "train", SAMPLES / "checkthat.tsv", "--out", worth, "--members", "words"
    )
    output_of("index", SAMPLES / "beir", "--out", index)
    output_of("predict", run, dev, "--out", ours)
    commands = {
        "check": ["check", run, "The harbour of Avrel freezes"],
        "check a document": ["check", run, "--document", debate, "--worthiness", worth],
        "eval a run": ["eval", run, "--data", course],
        "eval a file": ["eval", "--predictions", ours, "--groundtruth", dev],
        "eval an index": ["eval", index, "--data", SAMPLES / "beir"],
        "compare": ["compare", ours, dev, "--groundtruth", dev],
        "inspect": ["inspect", course],
        "search": ["search", index, "harbour"],
        "bench": ["bench", "plain", "--steps", 1, "--devices", 1, "--verdict.max-length", 8],
        "worthiness eval": ["worthiness", "eval", worth],
    }
    printed = {name: json.loads(output_of(*line, "--json")) for name, line in commands.items()}
    return {name: sorted(key_paths(value)) for name, value in printed.items()}


def presets():
    return {
        "train": sorted(path.stem for path in ROOT.glob("configs/*.toml")),
        "study": sorted(path.stem for path in ROOT.glob("configs/studies/*.toml")),
        "data": sorted(tomllib.loads((ROOT / "data" / "catalogue.toml").read_text())),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        parts = {"flags": flags(), "choices": choices(), "presets": presets(), "api": api()}
        parts |= {"config": scratchnet.Config().flat(), "json": json_keys(Path(folder))}
    print(json.dumps(parts, indent=1))
