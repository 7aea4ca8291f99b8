"""The neural core: from texts to arrays, networks over them, and their training.

Each part works alone and takes plain arguments. docs/networks.md shows them in use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scratchnet.nn.classifier import Classifier, PairClassifier, Pooler, Text
    from scratchnet.nn.epochs import Settings
    from scratchnet.nn.fitting import fit
    from scratchnet.nn.layers import Dropout, Embedding
    from scratchnet.nn.losses import cross_entropy
    from scratchnet.nn.lstm import LSTM
    from scratchnet.nn.modern import ModernTransformer
    from scratchnet.nn.prediction import predict
    from scratchnet.nn.step import make_step
    from scratchnet.nn.transformer import Transformer
    from scratchnet.nn.vocabulary import Vocabulary
    from scratchnet.nn.weighting import class_weights

__all__ = [
    "LSTM",
    "Classifier",
    "Dropout",
    "Embedding",
    "ModernTransformer",
    "PairClassifier",
    "Pooler",
    "Settings",
    "Text",
    "Transformer",
    "Vocabulary",
    "class_weights",
    "cross_entropy",
    "fit",
    "make_step",
    "predict",
]
# A name is imported on first use, so that a vocabulary needs no JAX, and prediction no Optax.
_MODULES = {
    "Vocabulary": "vocabulary",
    "Transformer": "transformer",
    "ModernTransformer": "modern",
    "LSTM": "lstm",
    **dict.fromkeys(("Classifier", "PairClassifier", "Pooler", "Text"), "classifier"),
    **dict.fromkeys(("Dropout", "Embedding"), "layers"),
    "class_weights": "weighting",
    "cross_entropy": "losses",
    "make_step": "step",
    "Settings": "epochs",
    "fit": "fitting",
    "predict": "prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
