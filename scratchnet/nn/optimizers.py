"""The update of each step: gradient clipping, then the optimiser at the schedule's rate."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Int

_END, _WARM_UP = 1000, 100  # a schedule is defined over thousandths of the training
SCHEDULES = {
    "constant": optax.constant_schedule(1.0),
    "linear": optax.join_schedules(
        [optax.linear_schedule(0, 1, _WARM_UP), optax.linear_schedule(1, 0, _END - _WARM_UP)],
        [_WARM_UP],
    ),
}


class Hyperparameters(NamedTuple):
    """These are arguments of the compiled step, so other values need no other program."""

    learning_rate: np.float32
    weight_decay: np.float32
    clip: np.float32
    total_steps: np.int32


class UpdateRule(NamedTuple):
    schedule: str
    clips: bool
    optimizer: Any = "adamw"  # one of `OPTIMIZERS`, a function of the rate, or a transformation

    def at(self, step: Int[Array, ""], values: Hyperparameters) -> optax.GradientTransformation:
        progress = _END * (step + 0.5) / values.total_steps
        return self.with_rate(values.learning_rate * SCHEDULES[self.schedule](progress), values)

    def with_rate(self, rate: Any, values: Hyperparameters) -> optax.GradientTransformation:
        if isinstance(self.optimizer, str):
            update = OPTIMIZERS[self.optimizer](rate, weight_decay=values.weight_decay)
        else:
            update = _renewing(self.optimizer(rate) if callable(self.optimizer) else self.optimizer)
        clip = optax.clip_by_global_norm(values.clip) if self.clips else optax.identity()
        return optax.chain(clip, update)


def muon(rate: Any, weight_decay: Any = 0.0) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) for the kernels of an encoder's layers, and AdamW for the rest.

    It evens out the singular values of each update, so rare patterns are learned in fewer steps.
    The updates are scaled to the size of Adam's (Liu et al., 2025), and then take twice its rate.
    """

    def axes(path: Any, weights: Array) -> Any:
        name = jax.tree_util.keystr(path)
        is_hidden = weights.ndim == 2 and "encoder" in name and "kernel" in name
        return optax.contrib.MuonDimensionNumbers() if is_hidden else None

    return optax.contrib.muon(
        2 * rate,
        adam_learning_rate=rate,
        weight_decay=weight_decay,
        adam_weight_decay=weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(axes, params),
    )


OPTIMIZERS = {"adamw": optax.adamw, "muon": muon}


def _renewing(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Pass the schedule's rate to `optax.inject_hyperparams`, which would keep its first one."""

    def is_injected(node: Any) -> bool:
        return isinstance(node, optax.InjectStatefulHyperparamsState)

    def renewed(old: Any, new: Any) -> Any:
        return old._replace(hyperparams=new.hyperparams) if is_injected(old) else old

    def update(gradients: Any, state: optax.OptState, params: Any = None) -> Any:
        state = jax.tree.map(renewed, state, optimizer.init(params), is_leaf=is_injected)
        return optimizer.update(gradients, state, params)

    return optax.GradientTransformation(optimizer.init, update)
