"""A model's parameters as named arrays, and back."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx

from scratchnet.messages import ScratchnetError, some

Module = TypeVar("Module", bound=nnx.Module)


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(tree)}


def from_arrays(like: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """A tree with the structure of `like` and the values of `arrays`."""
    wanted = {_name(path): x.shape for path, x in jax.tree.leaves_with_path(like)}
    given = {name: array.shape for name, array in arrays.items()}
    if wrong := [
        f"{name} (needs {wanted.get(name)}, has {given.get(name)})"
        for name in wanted | given
        if wanted.get(name) != given.get(name)
    ]:
        raise ScratchnetError(f"The stored weights don't fit the model: {some(wrong, 3)}.")
    return jax.tree.map_with_path(lambda path, _: arrays[_name(path)], like)


def with_params(model: Module, params: Any) -> Module:
    """A copy of the model that has these parameters."""
    graph, variables = nnx.split(model)
    _, rest = nnx.split_state(variables, nnx.Param, ...)
    return nnx.merge(graph, params, rest, copy=True)


def weights_of(model: nnx.Module) -> dict[str, np.ndarray]:
    return to_arrays(nnx.state(model, nnx.Param))


def with_weights(model: Module, weights: Mapping[str, np.ndarray]) -> Module:
    return with_params(model, from_arrays(nnx.state(model, nnx.Param), weights))


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")
