"""Claim verification without pretrained weights. The names in `__all__` are the public API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scratchnet import nn
    from scratchnet.api import (
        SearchIndex,
        Worthiness,
        compare,
        plot,
        probe,
        reproduce,
        summarise,
        write,
    )
    from scratchnet.checker import FactChecker
    from scratchnet.config.presets import Config
    from scratchnet.data.claims import read_claims
    from scratchnet.data.dataset import Dataset
    from scratchnet.data.loading import load_dataset
    from scratchnet.data.records import Claim, Evidence, Passage, Prediction, Predictions
    from scratchnet.estimator import ClaimClassifier
    from scratchnet.evaluation.scores import evaluate
    from scratchnet.messages import ScratchnetError, ScratchnetWarning
    from scratchnet.store.configs import load_config
    from scratchnet.study.runner import run_study

__all__ = [
    "Claim",
    "ClaimClassifier",
    "Config",
    "Dataset",
    "Evidence",
    "FactChecker",
    "Passage",
    "Prediction",
    "Predictions",
    "ScratchnetError",
    "ScratchnetWarning",
    "SearchIndex",
    "Worthiness",
    "compare",
    "evaluate",
    "load_config",
    "load_dataset",
    "nn",
    "plot",
    "probe",
    "read_claims",
    "reproduce",
    "run_study",
    "summarise",
    "write",
]

# Names are imported on first use, lightest module first, so that commands start quickly.
_MODULES = (
    "messages",
    "data.records",
    "config.presets",
    "data.loading",
    "store.configs",
    "evaluation.scores",
    "checker",
    "api",
    "study.runner",
    "estimator",
)


def __getattr__(name: str) -> Any:
    if name == "nn":
        return importlib.import_module("scratchnet.nn")
    for module in _MODULES if name in __all__ else ():
        found = importlib.import_module(f"scratchnet.{module}")
        if hasattr(found, name):
            return getattr(found, name)
    raise AttributeError(f"module 'scratchnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
