"""What a study is to run: variants, times a grid, times seeds, and the baselines."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scratchnet.config.networks import BASELINES, ModelConfig, TrainingConfig
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.section import Section, config_key, flatten
from scratchnet.config.shipped import shipped
from scratchnet.config.verdict import VerdictConfig
from scratchnet.messages import ScratchnetError, require_choice, suggest
from scratchnet.report.scoreboard import BASELINE_NAMES, CLAIM_ALONE, Pair, checked_pairs
from scratchnet.report.sources import CLAIM_ALONE_KEYS
from scratchnet.store.configs import find_toml, load_config, read_toml
from scratchnet.store.lineage import starting_config
from scratchnet.study.space import Space, draw, read_space

SOURCES_OF_CHANCE = ("init", "order", "dropout", "sample")
SIZE = "data.train_size"


@dataclass(frozen=True, kw_only=True)
class Design(Section):
    split: str = config_key(
        "cv", "`cv` cross-validates on the training claims; else a split's name."
    )
    folds: int = config_key(5, "Folds of the cross-validation.", 2, 100)
    evidence: Literal["auto", "retrieved", "given"] = config_key(
        "auto", "What is scored. `auto` is `given` for a folder of split tables."
    )
    measure: Literal["macro_f1", "accuracy", "harmonic_mean", "evidence_f"] = config_key(
        "macro_f1", "The measure that the recommendation rests on. Choose it before you look."
    )
    seeds_together: int = config_key(1, "Seeds that train as members of one program.", 1)
    margin: float = config_key(0.0, "Test whether systems are within this of each other.", 0, 0.5)
    trials: int = config_key(0, "Settings that each variant tries from its space.", 0, 1000)
    search_seed: int = config_key(0, "Seed of the random search.", 0)


class Point(NamedTuple):
    """Where a variant stands in the grid."""

    title: str  # as the plan names the variant
    cell: Mapping[str, Any]  # the grid's values here
    series: str = ""  # its name without its training size, if the grid has sizes
    full_size: str = ""  # if this is a smaller size: the variant at the largest


@dataclass(frozen=True)
class Plan:
    design: Design
    base: Config
    variants: dict[str, Config]
    seeds: tuple[int, ...]
    points: dict[str, Point] = field(default_factory=dict)
    spaces: dict[str, Space] = field(default_factory=dict)  # of the variants that are tuned
    comparisons: tuple[Pair, ...] = ()
    vary: tuple[str, ...] = ()
    parts: dict[str, dict[str, str]] = field(default_factory=dict)  # named, and not yet imported

    def point(self, name: str) -> Point:
        return self.points.get(name, Point(name, {}))

    def trials_of(self, name: str) -> list[dict[str, Any]]:
        """The settings that tuning chooses from for this variant."""
        if name not in self.spaces:
            return []
        return draw(self.spaces[name], self.design.trials, self.design.search_seed)

    def candidates(self, name: str) -> list[Config]:
        """Every config that the variant may come to be trained with."""
        config = self.variants[name]
        return [config.override(settings) for settings in self.trials_of(name)] or [config]


def for_evidence(plan: Plan, evidence: str) -> Plan:
    """For given evidence, with a baseline that shows how much the claims alone give away."""
    if evidence == "given":
        if (measure := plan.design.measure) in ("evidence_f", "harmonic_mean"):
            raise ScratchnetError(f"With given evidence, the measure can't be {measure}.")
        alone = plan.variants["linear"].override(CLAIM_ALONE_KEYS)
        variants = plan.variants | {CLAIM_ALONE: plan.variants.get(CLAIM_ALONE, alone)}
        plan = replace(plan, variants=variants)
    checked_pairs(plan.comparisons, list(plan.variants))
    return plan


def load_plan(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    preset: str = "default",
) -> Plan:
    """From a study's file or preset, a plain config, or a dict of the same keys."""
    if isinstance(source, Mapping):
        return _Reader(dict(source), dict(overrides or {}), preset, Path(), "model").plan()
    presets = shipped("configs")
    path = find_toml(source, presets / "studies", presets)
    values = read_toml(path)
    try:
        return _Reader(values, dict(overrides or {}), preset, path.parent, path.stem).plan()
    except ScratchnetError as error:
        raise ScratchnetError(f"{path}: {error}") from None


class _Reader:
    """Takes the study's keys out of a plan. What is left are config keys for every variant."""

    def __init__(
        self, values: dict[str, Any], flags: dict[str, Any], preset: str, folder: Path, name: str
    ) -> None:
        self.values, self.flags, self.folder, self.name = values, flags, folder, name
        self.known: list[str] = []
        self.design = Design(
            **{key: self.take(key, value) for key, value in Design().flat().items()}
        )
        seeds = self.take("seeds", [values.pop("seed", 0)])
        self.seeds = tuple(Config(seed=seed).seed for seed in seeds)
        self.default_preset, self.preset = preset, self.take("preset", "")
        self.start_from, self.variants = self.take("start_from", ""), self.take("variants", {})
        self.grid, self.space = flatten(self.take("grid", {})), read_space(self.take("space", {}))
        self.comparisons, self.vary = self.take("comparisons", []), self.take("vary", [])
        self.parts = self.take("parts", {})
        self.shared = flatten(values) | flatten(flags)

    def take(self, key: str, default: Any) -> Any:
        self.known.append(key)
        value = self.values.pop(key, default)
        value = self.flags.pop(key, self.flags.pop(key.replace("_", "-"), value))
        if isinstance(default, dict) and not isinstance(value, Mapping):
            raise ScratchnetError(f"{key} must be a table, not {value!r}.")
        if isinstance(default, list) and not isinstance(value, list | tuple):
            raise ScratchnetError(f"{key} must be a list in the plan, not {value!r}.")
        return value

    def plan(self) -> Plan:
        self._check_keys()
        plan = Plan(self.design, self._config(self.preset, self.start_from, {}), {}, self.seeds)
        plan.parts["*"] = self._part_names(self.parts)
        for title, keys in (self.variants or {"": {}}).items():
            self._add_variant(plan, title, keys)
        _add_baselines(plan, self.grid.get(SIZE, ()))
        if self.design.trials and not plan.spaces:
            raise ScratchnetError("trials are drawn from a [space] of settings. Add one.")
        if plan.spaces and not self.design.trials:
            raise ScratchnetError("a space needs a budget. Add one at the top: trials = 20.")
        comparisons = _expanded(self.comparisons, plan)
        return replace(plan, comparisons=comparisons, vary=_sources(self.vary, plan))

    def _check_keys(self) -> None:
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ScratchnetError(
                f"seeds must be one or more different numbers, not {list(self.seeds)}."
            )
        for key, choices in self.grid.items():
            if not isinstance(choices, list | tuple) or not choices:
                raise ScratchnetError(f"grid.{key} must be a list of values, not {choices!r}.")
        for key in self.shared:
            hint = suggest(key.partition(".")[0], self.known)
            if key not in Config().flat() and hint.startswith("Did you mean"):
                raise ScratchnetError(f"{key} is not a key of a study. {hint}")
        for key in self.space.keys() & flatten(self.values).keys():
            raise ScratchnetError(f"{key} has both a value and a space. Keep one.")
        if SIZE in self.grid:
            self.grid[SIZE] = [
                Config().override({SIZE: n}).data.train_size for n in self.grid[SIZE]
            ]

    def _config(self, preset: Any, start_from: Any, changes: Mapping[str, Any]) -> Config:
        """Without a preset, the run that it starts from gives the settings."""
        changes = self.shared | dict(changes)
        if start_from:
            beside = self.folder / str(start_from)
            run = (beside if beside.is_dir() else Path(str(start_from))).resolve()
            if not preset:
                return starting_config(run, changes)
            changes["training.start_from"] = str(run)
        name = str(preset or self.default_preset)
        beside = self.folder / name
        return load_config(beside if beside.is_file() else name, changes)

    def _add_variant(self, plan: Plan, title: str, keys: Any) -> None:
        """At every point of the grid."""
        if not isinstance(keys, Mapping):
            raise ScratchnetError(f"variants.{title} must be a table of config keys.")
        changes = flatten(keys)
        start_from = changes.get("start_from", self.start_from)
        preset = changes.pop("preset", "" if changes.pop("start_from", "") else self.preset)
        space, parts = self._space_of(title, changes), _taken_out(changes, "parts")
        plan.parts[title or self.name] = self._part_names(parts)
        for key in flatten(self.flags).keys() & {*changes, *self.grid, *space}:
            raise ScratchnetError(f"{key} varies in this study, so a flag can't set it.")
        for values in itertools.product(*self.grid.values()):
            cell = dict(zip(self.grid, values, strict=True))
            name = self._label(title, cell)
            plan.points[name] = self._point(title, cell)
            try:
                config = self._config(preset, start_from, changes | cell)
                plan.variants[name] = _checked(config, plan.base, changes | cell)
                if space:
                    plan.spaces[name] = space
                    _check_space(plan, name)
            except ScratchnetError as error:
                raise ScratchnetError(f"in the variant {name}, {error}") from None

    def _part_names(self, parts: Mapping[str, Any]) -> dict[str, str]:
        """A file is looked for beside the plan first."""
        names = {}
        for part, name in parts.items():
            require_choice("A key of parts", part, OwnParts._fields)
            if not isinstance(name, str):
                raise ScratchnetError(f"parts.{part} must be text: MODULE:NAME, or FILE.py:NAME.")
            is_beside = (self.folder / (name.rpartition(":")[0] or name)).is_file()
            names[part] = str(self.folder / name) if is_beside else name
        return names

    def _space_of(self, title: str, changes: dict[str, Any]) -> Space:
        """The variant's space (taken out of `changes`) over what it leaves of the plan's."""
        space = read_space(_taken_out(changes, "space"))
        for key in space.keys() & changes.keys():
            raise ScratchnetError(
                f"in the variant {title}, {key} has a value and a space. Keep one."
            )
        space = {key: axis for key, axis in self.space.items() if key not in changes} | space
        for key in space.keys() & self.grid.keys():
            raise ScratchnetError(f"{key} is both in the grid and in a space. Keep one.")
        return space

    def _label(self, title: str, cell: Mapping[str, Any]) -> str:
        values = [f"{_short(key, self.grid)}={value}" for key, value in cell.items()]
        return " ".join([title, *values]).strip() or self.name

    def _point(self, title: str, cell: dict[str, Any]) -> Point:
        if SIZE not in cell:
            return Point(title or self.name, cell)
        series = self._label(title, {key: value for key, value in cell.items() if key != SIZE})
        at_largest = cell | {SIZE: _largest(self.grid[SIZE])}
        full_size = "" if cell == at_largest else self._label(title, at_largest)
        return Point(title or self.name, cell, series, full_size)


def _taken_out(changes: dict[str, Any], table: str) -> dict[str, Any]:
    keys = [key for key in changes if key.partition(".")[0] == table]
    return {key.removeprefix(f"{table}."): changes.pop(key) for key in keys}


def _short(key: str, grid: Mapping[str, Any]) -> str:
    last = key.rpartition(".")[2]
    return last if sum(other.endswith(last) for other in grid) == 1 else key


def _largest(sizes: Sequence[int]) -> int:
    return max(sizes, key=lambda size: size or math.inf)  # 0 takes all claims


def _checked(config: Config, base: Config, changes: Mapping[str, Any]) -> Config:
    if "seed" in changes:
        raise ScratchnetError("seed can't be set. List the seeds at the top: seeds = [1, 2, 3].")
    may_differ = {"split_seed": 0, "train_size": 0}
    if config.data.override(may_differ) != base.data.override(may_differ):
        raise ScratchnetError("the data is read differently. Paired tests need the same claims.")
    return config.override({"seed": 0})


def _check_space(plan: Plan, name: str) -> None:
    """Each trial must be a valid config, and so must each end or choice beside the first trial."""
    for config in plan.candidates(name)[:1]:
        for key, axis in plan.spaces[name].items():
            for value in axis.values:
                config.override({key: value})


def _add_baselines(plan: Plan, sizes: Sequence[int]) -> None:
    """They get the same passages and training sizes, but none of a network's settings."""
    plain = replace(
        plan.base, model=ModelConfig(), verdict=VerdictConfig(), training=TrainingConfig(), seed=0
    )
    plain = plain.override({SIZE: _largest(sizes)} if sizes else {})
    linear = plain.override({"model.kind": "linear"})
    if sizes and all(point.title != "linear" for point in plan.points.values()):
        plan.points["linear"] = Point("linear", {SIZE: _largest(sizes)}, "linear")
        for size in sizes:
            if size != _largest(sizes):
                name = f"linear train_size={size}"
                plan.variants[name] = linear.override({SIZE: size})
                plan.points[name] = Point("linear", {SIZE: size}, "linear", "linear")
    for kind in BASELINES:
        if plan.variants.setdefault(kind, plain.override({"model.kind": kind})).model.kind != kind:
            raise ScratchnetError(f"the name {kind} is the baseline's. Rename that variant.")


def _expanded(comparisons: Any, plan: Plan) -> tuple[Pair, ...]:
    """A variant's title stands for each of its grid points, against the other at the same point."""
    every = list(dict.fromkeys([*plan.variants, *BASELINE_NAMES]))
    titles = [point.title for point in plan.points.values()]

    def meant(word: str) -> list[str]:
        return [name for name in every if word in (name, plan.point(name).title)]

    def stand_together(first: str, second: str) -> bool:
        here, there = plan.point(first).cell, plan.point(second).cell
        return all(here[key] == there[key] for key in here.keys() & there.keys())

    pairs = []
    for first, second in checked_pairs(comparisons, list(dict.fromkeys([*titles, *every]))):
        candidates = list(itertools.product(meant(first), meant(second)))
        matching = [pair for pair in candidates if stand_together(*pair)]
        pairs += matching or candidates
    return tuple(checked_pairs(pairs, every))


def _sources(vary: Sequence[Any], plan: Plan) -> tuple[str, ...]:
    for source in vary:
        if source not in SOURCES_OF_CHANCE:
            raise ScratchnetError(
                f"vary can't hold {source!r}. {suggest(str(source), SOURCES_OF_CHANCE)}"
            )
    if vary and len(plan.seeds) < 2:
        raise ScratchnetError("vary makes a run of each source for each seed. List two or more.")
    if vary and not any(config.is_seeded for config in plan.variants.values()):
        raise ScratchnetError("vary is for networks, and no variant has one. Leave it out.")
    return tuple(source for source in SOURCES_OF_CHANCE if source in vary)
