"""What `train` scores on two small tasks, beside `--start-from`, a fresh network and `linear`."""

import random
import statistics
import warnings
from pathlib import Path

import scratchnet as sn
from scratchnet.data.splits import nested_sample
from scratchnet.devices import tune_process
from scratchnet.store.lineage import starting_config

Row = tuple[str, str, str, str]  # what stays on one side of the split, claim, passage and label
SIDES = ("SUPPORTS", "REFUTES")
AFRESH = {
    "referee.contrasts": 0,
    "verdict.warm_start": "none",
    "training.epochs": 6,
    "training.batch_size": 16,
    "training.learning_rate": 1e-3,
    "training.buckets": 1,
}


def scifact_rows(folder: Path) -> list[Row]:
    data, rows = sn.load_dataset(folder), []
    claims = data.split("train") + data.split("dev")
    sentences = data.corpus.sentences({id for claim in claims for id in claim.evidence})
    for claim in claims:
        for abstract in claim.evidence:
            rationales = [one for one in claim.rationales if abstract in one.passages]
            numbers = sorted({number for one in rationales for number in one.sentences})
            text = " ".join(sentences[abstract][number] for number in numbers)
            rows.append((abstract, claim.text, text, rationales[0].label))
    return rows


def climate_rows(file: Path) -> list[Row]:
    return [
        (claim.text.lower().strip(' ."'), claim.text, passage.text, stance)
        for claim in sn.read_claims(file)
        for passage, stance in zip(claim.passages, claim.stances, strict=True)
        if stance in SIDES
    ]


def train_and_test(rows: list[Row]) -> tuple[list[sn.Claim], list[sn.Claim]]:
    groups = sorted({group for group, *_ in rows})
    random.Random(0).shuffle(groups)
    tested = set(groups[: int(0.3 * len(groups))])
    train, test = [], []
    for n, (group, text, passage, label) in enumerate(rows):
        claim = sn.Claim(str(n), text, label, (f"p{n}",), passages=(sn.Passage(f"p{n}", passage),))
        (test if group in tested else train).append(claim)
    return train, test


def balanced_accuracy(checker: sn.FactChecker, claims: list[sn.Claim]) -> float:
    by_label = sn.evaluate(checker.predict(claims, evidence="given"), claims)["labels"]
    return statistics.fmean(by_label[label]["recall"] for label in SIDES)


def main(reader: Path, scifact: Path, climate_fever: Path, /, seeds: int = 3) -> None:
    tune_process()
    warnings.simplefilter("ignore", sn.ScratchnetWarning)
    linear = {"model.kind": "linear", "training.class_weights": "inverse"}
    configs = {
        "linear": sn.load_config("plain", linear),
        "afresh": sn.load_config("reader", AFRESH),
        "reader-small": sn.load_config("reader-small"),
        "started from the run": starting_config(reader, {}),
    }
    tasks = {"SciFact": scifact_rows(scifact), "Climate": climate_rows(climate_fever)}
    for task, rows in tasks.items():
        train, test = train_and_test(rows)
        print(
            f"{task}, the run as it is: {balanced_accuracy(sn.FactChecker.load(reader), test):.3f}"
        )
        for size in (100, 0):
            for name, config in configs.items():
                scores = []
                for seed in range(seeds):
                    sample = nested_sample(train, size, seed)
                    corpus = dict(passage for claim in sample for passage in claim.passages)
                    checker = sn.FactChecker(config.override({"seed": seed}))
                    checker.fit(sn.Dataset(corpus, {"train": sample}), progress=False)
                    scores.append(balanced_accuracy(checker, test))
                mean = statistics.fmean(scores)
                print(f"{task}, {len(sample)} rows, {name}: {mean:.3f}", flush=True)
