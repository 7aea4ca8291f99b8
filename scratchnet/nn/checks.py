"""Check what a user hands to `fit`, `predict` or a step, so that a mistake is named."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from flax import nnx

from scratchnet.messages import ScratchnetError, require_choice
from scratchnet.nn.layers import Embedding
from scratchnet.nn.vocabulary import Inputs

_KEYS = ("tokens", "segments", "labels", "weights")


def checked_inputs(inputs: Any, model: nnx.Module) -> Inputs:
    """`tokens` and `segments` as arrays that this classifier can read."""
    if not hasattr(model, "classes"):
        raise ScratchnetError(
            "The model must be an nn.Classifier, or another module that says how many `classes` "
            f"it has. A {type(model).__name__} does not."
        )
    is_dict = isinstance(inputs, Mapping) and {"tokens", "segments"} <= inputs.keys()
    tokens, segments = (np.asarray(inputs[name] if is_dict else 0) for name in _KEYS[:2])
    if tokens.ndim != 2 or tokens.shape != segments.shape or not len(tokens):
        raise ScratchnetError(
            "The inputs must be as Vocabulary.encode gives them: a dict of tokens and segments, "
            "each of shape (rows, length), with at least one row."
        )
    for _, module in nnx.iter_modules(model):
        if isinstance(module, Embedding) and tokens.max() >= (size := module.tokens.num_embeddings):
            raise ScratchnetError(
                f"The inputs have the token {tokens.max()}, but the model knows only {size}. "
                "Encode them with the vocabulary that it was made for."
            )
    return {"tokens": tokens, "segments": segments}


def checked_batch(batch: Any, model: Any) -> Inputs:
    """Labelled inputs as arrays, with a weight for each."""
    inputs = checked_inputs(batch, model)
    for key in batch:
        require_choice("A batch's key", key, _KEYS)
    count, labels = len(inputs["tokens"]), np.asarray(batch.get("labels"))
    weights = np.asarray(batch.get("weights", np.ones(count)), np.float32)
    for name, array in (("labels", labels), ("weights", weights)):
        if array.shape != (count,):
            raise ScratchnetError(f"There are {count} inputs, but {name} of shape {array.shape}.")
    if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() >= model.classes:
        raise ScratchnetError(
            f"labels must be integers from 0 to {model.classes - 1}, but include "
            f"{list(dict.fromkeys(labels.tolist()))[:6]}. Number them with np.unique."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ScratchnetError("weights must be finite, and not negative.")
    return inputs | {"labels": labels.astype(np.int32), "weights": weights}
