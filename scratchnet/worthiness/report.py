"""A run's F1, average precision and ROC AUC, with intervals and paired tests, as a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from scratchnet.data.seen import Seen, warn_of_repeats
from scratchnet.data.splits import claim_hash
from scratchnet.evaluation import statistics
from scratchnet.evaluation.metrics import Answers, Curve, Margins, Value
from scratchnet.evaluation.statistics import Estimate
from scratchnet.messages import noted_warnings, noting_warnings
from scratchnet.report.render import Report
from scratchnet.report.tables import Table
from scratchnet.worthiness.ensemble import ENSEMBLE
from scratchnet.worthiness.items import Items
from scratchnet.worthiness.run import WorthinessRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BASELINE = "always yes"
_MARKERS = {"default": "o", "tuned": "s", "best possible (unattainable)": "*"}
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
                m: statistics.percentiles(drawn) if enough else (0.0, 1.0)
                for m, drawn in samples[name].items()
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


@noting_warnings()
def assess(run: WorthinessRun, items: Items | None, title: str) -> tuple[dict[str, Any], Report]:
    """The figures and their report. Without `items`, those of the run's held-out rows."""
    scores, gold, keys = run.held_out, run.labels, [run.seen[row] for row in run.rows]
    note = "These rows also tuned the threshold, so here tuned is the best possible."
    if items:
        scores, gold, keys = run.scores(items), items.gold, [*map(claim_hash, items.as_claims())]
        note = "The default threshold is 0; the tuned one was chosen on held-out training rows."
        is_seen = Seen(run.seen).among(items.as_claims())
        warn_of_repeats(items.as_claims(), is_seen)
    external = {name for name in scores if ":" in name}
    external |= {ENSEMBLE} if external else set()
    systems = {n: Scorer(s, run.threshold(n, "tuned"), n in external) for n, s in scores.items()}
    for column, answers in items.comparators.items() if items else ():
        systems[f"comparator:{column}"] = answering(answers, external=True)
    systems[_BASELINE] = answering(np.ones_like(gold), external=False)
    result = score_systems(systems, gold, keys, run.config.threshold)
    if items and is_seen.any() and gold[~is_seen].any():
        new = Curve.of(scores[ENSEMBLE][~is_seen], gold[~is_seen])
        f1 = float(new.f1[new.point(run.threshold(ENSEMBLE))])
        result["without_repeats"] = {"rows": int((~is_seen).sum()), "f1": f1}
        note += f" Without the rows that repeat training texts, the ensemble's F1 is {f1:.3f}."
    result["warnings"] = noted_warnings()
    rows = "rows" if items else "held-out training rows"
    notes = [f"Scored on {len(gold):,} {rows}; {gold.sum():,} are check-worthy.", note]
    notes += [f"Warning: {message}" for message in result["warnings"]]
    if not result["enough_rows"]:
        notes.append(f"With fewer than {FEWEST} texts of one kind, no figure here can be trusted.")
    if any(system.external for system in systems.values()):
        notes.append(
            "External: it uses what was computed elsewhere, perhaps by a pretrained model."
        )
    drawn = {_shown(n, s.external): s for n, s in systems.items() if n != _BASELINE}
    return result, Report(title, notes, _tables(result), _curves(drawn, gold))


def _shown(name: str, external: bool) -> str:
    return f"{name} (external)" if external else name


def _tables(result: Mapping[str, Any]) -> dict[str, Table]:
    systems = result["systems"]
    return {
        "results": Table(
            "Results, with 95% intervals",
            ["Scorer", *BINARY_MEASURES.values()],
            [
                [
                    _shown(n, s["external"]),
                    *(Estimate(s[m], *s["intervals"][m]) for m in BINARY_MEASURES),
                ]
                for n, s in systems.items()
            ],
        ),
        "tests": Table(
            "Paired tests, ensemble minus other, with Holm's correction within each measure",
            ["Measure", "Other", "Difference", "Holm p"],
            [
                [
                    BINARY_MEASURES[c["measure"]],
                    _shown(c["second"], systems[c["second"]]["external"]),
                    Estimate(c["difference"], *c["interval"]),
                    c["adjusted_p"],
                ]
                for c in result["comparisons"]
            ],
        ),
    }


def _curves(systems: Mapping[str, Scorer], gold: Answers) -> Iterator[tuple[str, "Figure"]]:
    from matplotlib.figure import Figure

    from scratchnet.report.canvas import short_name

    figures = [Figure((9, 5), layout="constrained") for _ in range(2)]
    precision_recall, roc = (figure.subplots() for figure in figures)
    for f1 in np.arange(2, 10) / 10:
        recall = np.linspace(f1 / (2 - f1), 1)
        precision = f1 * recall / (2 * recall - f1)
        precision_recall.plot(recall, precision, color="0.8", linewidth=0.7)
        precision_recall.text(1.015, precision[-1], f"F1 {f1}", color="0.45", va="center")
    roc.plot([0, 1], [0, 1], color="0.8", linewidth=0.7)
    for number, (name, system) in enumerate(systems.items()):
        curve = Curve.of(system.scores, gold)
        points = map(curve.point, (0, system.tuned, curve.best_threshold()))
        line: dict[str, Any] = {"color": f"C{number}", "zorder": 3 + (number == 0)}
        line |= {"linewidth": 1 + (number == 0), "linestyle": "--" if number > 9 else "-"}
        precision_recall.plot(curve.recall[1:], curve.precision[1:], label=short_name(name), **line)
        roc.plot(curve.false_positive_rate, curve.recall, label=short_name(name), **line)
        for point, marker in zip(points, _MARKERS.values(), strict=True):
            x, y = curve.recall[point], curve.precision[point]
            precision_recall.plot(x, y, marker=marker, markeredgecolor="black", **line)
    for label, marker in _MARKERS.items():
        precision_recall.plot([], [], marker, color="white", markeredgecolor="black", label=label)
    precision_recall.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.1), ylim=(0, 1.02))
    roc.set(xlabel="False positive rate", ylabel="Recall", xlim=(-0.01, 1), ylim=(0, 1.02))
    for figure in figures:
        figure.legend(loc="outside right upper", frameon=False)
    yield "Precision and recall, with lines of equal F1 and the operating points", figures[0]
    yield "ROC curves", figures[1]
