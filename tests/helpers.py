import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from scratchnet import Claim, Dataset, load_config
from scratchnet.config.networks import LayoutConfig
from scratchnet.data.corpus import Corpus
from scratchnet.nn.vocabulary import Vocabulary
from scratchnet.retrieval.index import cached_index
from scratchnet.text.stems import Tokenizer

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data" / "samples"
# The default path, with its ranker and its stacking, at a size that trains at once.
TINY = {
    "model.width": 8,
    "model.heads": 2,
    "model.feed_forward": 8,
    "ranker.select": "top-k",
    "training.epochs": 2,
    "training.batch_size": 16,
    "training.buckets": 1,
    "training.devices": 1,
}
QUICK = [str(x) for key, value in TINY.items() for x in (f"--{key}", value)]
ONE_NETWORK = ["--verdict.combine", "probabilities"]
LINEAR = ["--model.kind", "linear"]
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
]
# The kernel refuses to grow any file past this size, as it would on a full disk.
FULL_DISK = """
import resource
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))
"""


class Result(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def tiny(**changes):
    """A quick config; write a dotted key with a double underscore."""
    return load_config("default", TINY | {k.replace("__", "."): v for k, v in changes.items()})


def index_of(texts, stemmer="none"):
    return cached_index(
        Corpus({f"p{i}": t for i, t in enumerate(texts)}), Tokenizer(stemmer=stemmer)
    )


def start(*arguments, before="", **environment):
    """A command as a process of its own. `before` is Python to run first, to arrange a fault."""
    code = (
        f"import os, signal, sys\n{before}\nfrom scratchnet.cli.main import main\nsys.exit(main())"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )


def finish(process, status=0):
    try:
        result = Result(*process.communicate(timeout=240))
    finally:
        process.kill()
    assert process.returncode == status, result.err
    assert "Traceback" not in result.err, result.err
    return result


def signal_at(function, call=1, name="SIGKILL"):
    """Code for `start` that sends the process a real signal on the n-th call of a function."""
    return f"""
import functools, itertools, pkgutil
owner, _, attribute = {function!r}.rpartition(".")
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, attribute)
@functools.wraps(original)
def deadly(*args, **kwargs):
    if next(calls) == {call}:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.raise_signal(signal.{name})
    return original(*args, **kwargs)
setattr(owner, attribute, deadly)
"""


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def weights(run):
    return [(run / f"{part}.safetensors").read_bytes() for part in ("ranker", "verdict")]


def edit_json(path, change):
    value = json.loads(path.read_text("utf-8"))
    change(value)
    path.write_text(json.dumps(value))


def unlearnable(topics=100):
    """Only a leak can predict these claims. Each has a duplicate, words to memorise, a random
    label, and as gold a random one of four equal matches that gives the label away."""
    draw, claims = random.Random(0), []
    corpus = {f"filler{n}": f"filler{n}" for n in range(10 * topics)}
    for n in range(topics):
        labels = draw.sample("aabb", 4)
        corpus |= {f"p{n}-{i}": f"word{n} says{label}" for i, label in enumerate(labels)}
        gold = draw.randrange(4)
        claims += [
            Claim(f"{n}{end}", f"ice word{n} other{n}{end}", labels[gold], (f"p{n}-{gold}",))
            for end in ".!"
        ]
    return Dataset(corpus, {"train": claims})


def forge(folder, change=lambda manifest: None):
    """Change a manifest and sign it again, as someone who hands over a crafted run could."""
    manifest = json.loads((folder / "manifest.json").read_text())
    files = (file for file in sorted(folder.iterdir()) if file.name in manifest["files"])
    manifest["files"] = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in files}
    del manifest["sha256"]
    change(manifest)
    signature = hashlib.sha256(json.dumps([manifest], sort_keys=True).encode()).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest | {"sha256": signature}))


def english_corpus(count=1500):
    """Invented sentences with enough different words to generate contrasts from."""
    draw = random.Random(0)

    def word():
        return "".join(draw.choice("bdfgklmprstvz") + draw.choice("aou") for _ in range(3))

    templates = (
        "In the {} of {N} the {} was {A} for the {} in {Y}.",
        "The {} from {N} {V} the {} with {D} of its {}.",
        "A {} {} at the {} is {A} than the {} to visit in {N}.",
        "The {} {} has {D} {} and was {V} by the {} of {N}.",
    )
    corpus = {}
    for n in range(count):
        slots = {"N": word().title(), "Y": draw.randrange(1900, 2020), "D": draw.randrange(2, 500)}
        slots["A"] = draw.choice(["larger", "colder", "faster", "cheaper", "older"])
        slots["V"] = draw.choice(["visited", "followed", "replaced"])
        corpus[f"s{n}"] = draw.choice(templates).format(*(word() for _ in range(4)), **slots)
    return corpus


def network_of(model, stems, classes, seed=0):
    """The classifier that a `model` section describes."""
    from scratchnet.networks import Architecture

    vocabulary = Vocabulary(list(map(str, range(stems))))
    return Architecture(model, LayoutConfig(), vocabulary, classes).new(seed)
