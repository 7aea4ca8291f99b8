"""Each system's F1, average precision and ROC AUC, with intervals and paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scratchnet.evaluation import statistics
from scratchnet.evaluation.binary import Answers, Curve, Margins, Value
from scratchnet.worthiness.ensemble import ENSEMBLE

BINARY_MEASURES = {
    "f1_default": "F1, default",
    "f1_tuned": "F1, tuned",
    "f1_best": "F1, best possible (unattainable)",
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
}
FEWEST = 10  # texts of each kind; a bootstrap of fewer is sure of itself for no reason


class Scorer(NamedTuple):
    scores: Margins
    tuned: float = 0.0  # the threshold that held-out data chose
    external: bool = False


def answering(answers: Answers, *, external: bool) -> Scorer:
    return Scorer(np.where(answers, 1.0, -1.0), external=external)


def measure(curve: Curve, tuned: float) -> dict[str, Value]:
    f1 = curve.f1
    return {
        "f1_default": f1[..., curve.point(0)],
        "f1_tuned": f1[..., curve.point(tuned)],
        "f1_best": f1.max(axis=-1),
        "average_precision": curve.average_precision,
        "roc_auc": curve.roc_auc,
    }


def score_systems(
    systems: Mapping[str, Scorer], gold: Answers, keys: Sequence[str], threshold: str
) -> dict[str, Any]:
    """What `eval --json` prints. Rows with equal `keys` are resampled as one."""
    drawn: dict[str, list[dict[str, Value]]] = {name: [] for name in systems}
    groups = np.unique(keys, return_inverse=True)[1]
    enough = min(len(set(groups[gold])), len(set(groups[~gold]))) >= FEWEST
    for counts in statistics.resamples(groups):
        counts = counts[(counts @ gold > 0) & (counts @ ~gold > 0)]  # else no measure is defined
        for name, system in systems.items():
            drawn[name].append(measure(Curve.of(system.scores, gold, counts), system.tuned))
    samples = {
        name: {m: np.concatenate([part[m] for part in parts]) for m in BINARY_MEASURES}
        for name, parts in drawn.items()
    }
    results: dict[str, dict[str, Any]] = {}
    for name, system in systems.items():
        values = measure(Curve.of(system.scores, gold), system.tuned)
        results[name] = {m: float(value) for m, value in values.items()} | {
            "intervals": {
                m: statistics.percentiles(own) if enough else (0.0, 1.0)
                for m, own in samples[name].items()
            },
            "tuned_threshold": system.tuned,
            "external": system.external,
        }
    f1 = f"f1_{threshold}"
    said = {n: s.scores > (s.tuned if threshold == "tuned" else 0) for n, s in systems.items()}
    others, comparisons = [name for name in systems if name != ENSEMBLE], []
    for m in (f1, "average_precision"):
        tests = []
        for name in others:
            value = results[ENSEMBLE][m] - results[name][m]
            differing = groups[said[name] != said[ENSEMBLE]] if m == f1 else groups
            gaps = samples[ENSEMBLE][m] - samples[name][m]
            test = statistics.paired(value, gaps, groups, len(set(differing)))
            tests.append(test if enough else replace(test, interval=(-1.0, 1.0), p=1.0))
        adjusted = statistics.holm([test.p for test in tests])
        for name, test, p in zip(others, tests, adjusted, strict=True):
            pair = {"measure": m, "first": ENSEMBLE, "second": name}
            comparisons.append(
                pair | {"difference": test.value, "interval": test.interval, "adjusted_p": p}
            )
    return {
        "rows": len(gold),
        "check_worthy_rows": int(gold.sum()),
        "enough_rows": enough,
        "threshold": threshold,
        "f1": results[ENSEMBLE][f1],
        **{m: results[ENSEMBLE][m] for m in ("average_precision", "roc_auc")},
        "systems": results,
        "comparisons": comparisons,
    }
