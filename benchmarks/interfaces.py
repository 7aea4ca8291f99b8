"""Time every feature through every interface, on a small and a large input."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from flax import nnx

import scratchnet as sn
from scratchnet import nn
from scratchnet.devices import tune_process
from scratchnet.server.app import LIMITS, create_app

Step = tuple[str, str, Callable[[], object]]  # the feature, the interface and the work


def steps(claims: Sequence[sn.Claim], folder: Path) -> Iterator[Step]:
    """Each trains `plain`, or a network of its size, for two epochs."""
    texts, passages = [c.text for c in claims], [c.passages[0].text for c in claims]
    labels, pairs = [str(c.label) for c in claims], list(zip(texts, passages, strict=True))
    rows = ({"claim": c.text, "evidence": c.passages[0].text, "label": c.label} for c in claims)
    folder.mkdir()
    (file := folder / "train.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    run, index = folder / "run", folder / "index"

    def command(*arguments: object) -> Callable[[], object]:
        whole = [sys.executable, "-m", "scratchnet", *map(str, arguments)]
        return lambda: subprocess.run(whole, check=True, capture_output=True)

    yield (
        "Train",
        "Command",
        command("train", "plain", "--data", folder, "--training.epochs", 2, "--out", run),
    )
    checker = sn.FactChecker(sn.load_config("plain", {"training.epochs": 2}))
    yield "Train", "FactChecker", lambda: checker.fit(sn.load_dataset(folder), progress=False)
    estimator = sn.ClaimClassifier("plain", epochs=2)
    yield "Train", "Estimator", lambda: estimator.fit(pairs, labels)
    core = {}

    def fit_core() -> None:
        vocabulary, rngs = nn.Vocabulary.fit(texts + passages), nnx.Rngs(0)
        encoder, names = (
            nn.Transformer(len(vocabulary), width=32, layers=1, rngs=rngs),
            sorted({*labels}),
        )
        model = nn.Classifier(encoder, classes=len(names), rngs=rngs)
        nn.fit(model, vocabulary.encode(texts, passages), list(map(names.index, labels)), epochs=2)
        core.update(model=model, encode=vocabulary.encode)

    yield "Train", "nn", fit_core

    yield "Judge every pair", "Command", command("predict", run, file, "--out", folder / "out.csv")
    yield "Judge every pair", "FactChecker", lambda: checker.predict(claims)
    yield "Judge every pair", "Estimator", lambda: estimator.predict_proba(pairs)
    yield (
        "Judge every pair",
        "nn",
        lambda: nn.predict(core["model"], core["encode"](texts, passages)),
    )
    yield "Retrieve and judge", "FactChecker", lambda: checker.predict(texts)
    yield (
        "Score",
        "Command",
        command("eval", "--predictions", folder / "out.csv", "--groundtruth", file),
    )
    yield (
        "Report",
        "Command",
        command("report", folder / "out.csv", "--groundtruth", file, "--out", folder / "r.html"),
    )

    yield "Index", "Command", command("index", run / "corpus.json", "--out", index)
    yield "Search for one claim", "Command", command("search", index, texts[0])
    yield "Search for every claim", "SearchIndex", lambda: sn.SearchIndex(index).search(texts)

    yield "Check one claim", "Command", command("check", run, texts[0])
    yield "Check one claim", "FactChecker", lambda: checker.check(texts[1])
    yield "Explain one claim", "FactChecker", lambda: checker.explain(texts[2])
    server = {}

    def start() -> None:
        server["client"] = create_app(checker, None, "run", "127.0.0.1").test_client()

    def post(route: str, body: dict[str, str]) -> None:
        assert server["client"].post(f"/api/{route}", json=body).status_code == 200

    yield "Start", "Server", start
    yield "Explain one claim", "Server", lambda: post("check", {"claim": texts[3]})
    yield (
        "Check an article",
        "Server",
        lambda: post("article", {"text": " ".join(texts)[: LIMITS["article"]]}),
    )


def main(pairs: Path, /, sizes: tuple[int, ...] = (200, 20_000)) -> None:
    """Print seconds. A command is a whole process, and the others share this one and its cache.

    Args:
        pairs: A data set whose claims bring their evidence.
    """
    tune_process()
    warnings.simplefilter("ignore", sn.ScratchnetWarning)
    claims, taken = sn.load_dataset(pairs).split("train"), {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in sizes:
            for feature, interface, work in steps(claims[:size], Path(scratch, str(size))):
                start = time.perf_counter()
                work()
                taken.setdefault((feature, interface), []).append(time.perf_counter() - start)
    print("| Feature | Interface |", *(f"{size:,} pairs |" for size in sizes))
    print("|---" * (2 + len(sizes)) + "|")
    for (feature, interface), times in taken.items():
        print(f"| {feature} | {interface} |", *(f"{seconds:.2f} |" for seconds in times))
