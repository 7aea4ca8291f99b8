"""Each system's F1, average precision and ROC AUC, with intervals and paired tests."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from scratchnet.evaluation import statistics
from scratchnet.evaluation.binary import Answers, Curve, Scores, Value
from scratchnet.worthiness.ensemble import ENSEMBLE

MEASURES = {
    "f1_default": "F1, default",
    "f1_tuned": "F1, tuned",
    "f1_best": "F1, best possible (unattainable)",
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
}
FEWEST = 10  # texts of each kind; a bootstrap of fewer is sure of itself for no reason


class System(NamedTuple):
    scores: Scores
    tuned: float = 0.0  # the threshold that held-out data chose
    external: bool = False


def answering(answers: Answers, *, external: bool) -> System:
    return System(np.where(answers, 1.0, -1.0), external=external)


def measure(curve: Curve, tuned: float) -> dict[str, Value]:
    f1 = curve.f1
    return {
        "f1_default": f1[..., curve.point(0)],
        "f1_tuned": f1[..., curve.point(tuned)],
        "f1_best": f1.max(axis=-1),
        "average_precision": curve.average_precision,
        "roc_auc": curve.roc_auc,
    }


def evaluate(
    systems: Mapping[str, System], gold: Answers, keys: Sequence[str], threshold: str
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
        name: {m: np.concatenate([part[m] for part in parts]) for m in MEASURES}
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
    f1, others, comparisons = f"f1_{threshold}", [name for name in systems if name != ENSEMBLE], []
    said = {n: s.scores > (s.tuned if threshold == "tuned" else 0) for n, s in systems.items()}
    for m in (f1, "average_precision"):
        gaps = [samples[ENSEMBLE][m] - samples[name][m] for name in others]
        differing = [groups[said[n] != said[ENSEMBLE]] if m == f1 else groups for n in others]
        p_values = [*map(_p, gaps, differing)] if enough else [1.0] * len(others)
        comparisons += [
            {
                "measure": m,
                "first": ENSEMBLE,
                "second": name,
                "difference": results[ENSEMBLE][m] - results[name][m],
                "interval": statistics.percentiles(own) if enough else (-1.0, 1.0),
                "adjusted_p": p,
            }
            for name, own, p in zip(others, gaps, statistics.holm(p_values), strict=True)
        ]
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


def _p(gaps: Value, differing: Int[np.ndarray, " rows"]) -> float:
    """Twice the share of resamples in which the difference is on its rarer side of 0, but no less
    than the chance that all the `differing` texts would favour one system."""
    rarer = min((gaps <= 1e-12).sum(), (gaps >= -1e-12).sum())
    return min(1.0, 2 * max(float(rarer + 1) / (len(gaps) + 1), 0.5 ** len(set(differing))))
