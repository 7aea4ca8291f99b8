"""The update of each step: gradient clipping, then AdamW at the rate that the schedule gives."""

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
    optimizer: Any = None  # in place of AdamW: a function of the rate, or a transformation

    def at(self, step: Int[Array, ""], values: Hyperparameters) -> optax.GradientTransformation:
        progress = _END * (step + 0.5) / values.total_steps
        return self.with_rate(values.learning_rate * SCHEDULES[self.schedule](progress), values)

    def with_rate(self, rate: Any, values: Hyperparameters) -> optax.GradientTransformation:
        if self.optimizer is None:
            update = optax.adamw(rate, weight_decay=values.weight_decay)
        else:
            update = _renewing(self.optimizer(rate) if callable(self.optimizer) else self.optimizer)
        clip = optax.clip_by_global_norm(values.clip) if self.clips else optax.identity()
        return optax.chain(clip, update)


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
