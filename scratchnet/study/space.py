"""The settings that tuning may choose from, and the seeded random search that draws them."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scratchnet.config.presets import Config
from scratchnet.config.section import flatten
from scratchnet.messages import ScratchnetError

_FORMS = "a list of values, { uniform = [LOW, HIGH] } or { log = [LOW, HIGH] }"


class Choice(NamedTuple):
    values: Sequence[Any]

    def at(self, share: float) -> Any:
        return self.values[int(share * len(self.values))]

    def __str__(self) -> str:
        return f"one of {', '.join(map(str, self.values))}"


class Range(NamedTuple):
    """Its `values` are its two ends. If they are of a key for whole numbers, so are the draws."""

    values: Sequence[Any]
    is_log: bool
    is_whole: bool

    def at(self, share: float) -> float:
        low, high = self.values
        top = high + 1 if self.is_whole else high  # so that the highest is as likely as the others
        value = low * (top / low) ** share if self.is_log else low + (top - low) * share
        # With three digits, the value that a paper prints is the one that was used.
        value = math.floor(value) if self.is_whole else float(f"{value:.3g}")
        return min(max(value, low), high)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return "{} from {:g} to {:g}".format(
            "log-uniform" if self.is_log else "uniform", *self.values
        )


Space = Mapping[str, Choice | Range]


def read_space(table: Any) -> dict[str, Choice | Range]:
    if not isinstance(table, Mapping):
        raise ScratchnetError(f"space must be a table of config keys, not {table!r}.")
    space: dict[str, Choice | Range] = {}
    for name, values in flatten(table).items():
        key, _, scale = name.rpartition(".")
        if not isinstance(values, list | tuple) or not values:
            raise ScratchnetError(f"space.{name} can't be {values!r}. Give each key {_FORMS}.")
        if key in space or name in space:
            raise ScratchnetError(f"space.{key} is given twice. Give each key {_FORMS}.")
        if scale in ("log", "uniform"):
            space[key] = _range(key, values, is_log=scale == "log")
        else:
            space[name] = Choice(tuple(values))
    for key in space:
        if key == "seed" or key.startswith(("data.", "random.")):
            raise ScratchnetError(f"{key} can't be tuned: a lucky draw is not a better model.")
    return space


def _range(key: str, ends: Sequence[Any], *, is_log: bool) -> Range:
    are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in ends)
    if len(ends) != 2 or not are_numbers or ends[0] >= ends[1]:
        raise ScratchnetError(f"space.{key} needs two numbers, the lower first, not {list(ends)}.")
    if is_log and ends[0] <= 0:
        raise ScratchnetError(f"space.{key} is logarithmic, so it must start above 0.")
    is_whole = all(type(end) is int for end in ends)
    return Range(tuple(ends), is_log, is_whole and not isinstance(Config().flat().get(key), float))


def draw(space: Space, trials: int, seed: int) -> list[dict[str, Any]]:
    """Each trial's settings. A value depends only on the seed, the trial and the key, so more
    trials keep the first ones, and variants that share a key try the same values of it."""
    return [
        {
            key: axis.at(random.Random(f"{seed} {trial} {key}").random())
            for key, axis in space.items()
        }
        for trial in range(1, trials + 1)
    ]
