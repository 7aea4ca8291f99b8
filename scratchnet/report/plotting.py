"""The figure of whatever a user hands to `plot`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet.checker import FactChecker
from scratchnet.messages import ScratchnetError
from scratchnet.report import system_figures
from scratchnet.report.canvas import PAGE, styled
from scratchnet.report.figures import draw_one
from scratchnet.report.scoreboard import Scoreboard, System
from scratchnet.verdict.learner import AttentionMap

_TAKES = (
    "plot takes a trained network's FactChecker, evaluate's scores or an attention map, or several "
    "of one sort; or one summary, perhaps with the kind of figure."
)


def figure_of(result: Any, kind: str | None, measure: str | None) -> Figure:
    named = _by_name(result)
    items = list(named.values())
    if len(items) == 1 and isinstance(items[0], Scoreboard):
        return draw_one(items[0], kind or "spread", PAGE, measure)
    if kind or not items:
        raise ScratchnetError(_TAKES)
    with styled():
        if all(isinstance(item, FactChecker) for item in items):
            systems = [_with_history(name, checker) for name, checker in named.items()]
            return system_figures.learning_curves(systems, PAGE, measure)
        if all(map(_are_scores, items)):
            matrices = {
                name: (list(scores["labels"]), np.array(scores["confusion"]))
                for name, scores in named.items()
            }
            return system_figures.confusion_matrices(matrices)
        if all(isinstance(item, AttentionMap) for item in items):
            return system_figures.attention_maps([(item.stems, item.weights) for item in items])
    raise ScratchnetError(_TAKES)


def _are_scores(result: Any) -> bool:
    return isinstance(result, Mapping) and "confusion" in result and "labels" in result


def _by_name(result: Any) -> dict[str, Any]:
    if isinstance(result, Mapping) and not _are_scores(result):
        return {str(name): item for name, item in result.items()}
    items = result if type(result) in (list, tuple) else [result]
    names = [
        item.name if isinstance(item, FactChecker) else "Gold down, predicted across"
        for item in items
    ]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, items, strict=True))


def _with_history(name: str, checker: FactChecker) -> System:
    if not checker.config.model.is_network:
        raise ScratchnetError(f"A {checker.config.model.kind} model has no epochs. {_TAKES}")
    return System(name, {}, histories=[checker.history])
