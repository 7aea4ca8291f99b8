"""What a study is to run: variants, times a grid, times seeds, and the two baselines."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from scratchnet.config.own import IN_NETWORK, OwnKeys, OwnParts
from scratchnet.config.parts import BASELINES, ModelConfig, TrainingConfig, VerdictConfig
from scratchnet.config.presets import Config, find_toml, load_config, read_toml
from scratchnet.config.section import Section, config_key, flatten
from scratchnet.files.cache import shipped
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.report.sources import CLAIM_ALONE, CLAIM_ALONE_KEYS

EVERY_VARIANT = "*"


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


@dataclass(frozen=True)
class Plan:
    design: Design
    base: Config
    variants: dict[str, Config]
    seeds: tuple[int, ...]
    titles: dict[str, str] = field(
        default_factory=dict
    )  # of the variant that each grid point is of


def for_given_evidence(plan: Plan) -> Plan:
    """With a baseline that shows how much the claims alone give away."""
    if plan.design.measure in ("evidence_f", "harmonic_mean"):
        raise ScratchnetError(f"With given evidence, the measure can't be {plan.design.measure}.")
    alone = plan.variants["linear"].override(CLAIM_ALONE_KEYS)
    return replace(
        plan, variants=plan.variants | {CLAIM_ALONE: plan.variants.get(CLAIM_ALONE, alone)}
    )


def with_own_parts(
    plan: Plan, parts: Mapping[str, Mapping[str, Any]]
) -> tuple[Plan, dict[str, OwnParts]]:
    """The plan with the parts' hyper-parameters, and the parts of each of its variants.

    Parts are given for a variant, which means all its grid points; for one grid point; or for
    `EVERY_VARIANT`, which means those that have a place for them.
    """
    known = [*dict.fromkeys([*plan.titles.values(), *plan.variants]), EVERY_VARIANT]
    for name in parts.keys() - known:
        raise ScratchnetError(f"There is no variant {name} for its parts. {suggest(name, known)}")
    variants, own, unused = {}, {}, {key for c in plan.variants.values() for key in c.own}
    for name, config in plan.variants.items():
        shared = parts.get(EVERY_VARIANT, {}).items()
        given = {k: part for k, part in shared if config.model.is_network or k not in IN_NETWORK}
        given |= {**parts.get(plan.titles.get(name, name), {}), **parts.get(name, {})}
        own[name] = OwnParts.of(given)
        keys = {k: v for k, v in config.own.items() if k.partition(".")[0] in own[name].given}
        unused -= keys.keys()
        try:
            variants[name] = replace(config, own=OwnKeys(keys)).with_parts(own[name])
        except ScratchnetError as error:
            raise ScratchnetError(f"In the variant {name}: {error}") from None
    if unused:
        raise ScratchnetError(f"No variant has the part that own.{min(unused)} is for. Give it.")
    return replace(plan, variants=variants), own


def seeds_of(config: Config, seeds: tuple[int, ...]) -> tuple[int, ...]:
    """A model without randomness is run once."""
    return seeds if config.has_network else (0,)


def group_size(config: Config, design: Design) -> int:
    """Seeds can train together only where they learn from the same examples."""
    has_own_examples = config.verdict.contrasts or config.ranker.network_names
    return design.seeds_together if config.model.is_network and not has_own_examples else 1


def load_plan(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    preset: str = "default",
) -> Plan:
    """From a study's file or preset, a plain config, or a dict of the same keys."""
    if isinstance(source, Mapping):
        return _plan(dict(source), dict(overrides or {}), preset, Path())
    presets = shipped("configs")
    path = find_toml(source, presets / "studies", presets)
    values = read_toml(path)
    try:
        return _plan(values, dict(overrides or {}), preset, path.parent, path.stem)
    except ScratchnetError as error:
        raise ScratchnetError(f"{path}: {error}") from None


def _plan(
    values: dict[str, Any],
    overrides: dict[str, Any],
    preset: str,
    folder: Path,
    name: str = "model",
) -> Plan:
    def take(key: str, default: Any) -> Any:
        value = overrides.pop(key, values.pop(key, default))
        if isinstance(default, dict) and not isinstance(value, Mapping):
            raise ScratchnetError(f"{key} must be a table, not {value!r}.")
        if isinstance(default, list) and not isinstance(value, list | tuple):
            raise ScratchnetError(f"{key} must be a list, not {value!r}.")
        return value

    def config(preset: Any, changes: Mapping[str, Any]) -> Config:
        beside = folder / str(preset)
        return load_config(beside if beside.is_file() else str(preset), shared | dict(changes))

    design = Design(**{key: take(key, default) for key, default in Design().flat().items()})
    seeds = tuple(Config(seed=seed).seed for seed in take("seeds", [values.pop("seed", 0)]))
    preset, named, grid = take("preset", preset), take("variants", {}), flatten(take("grid", {}))
    shared = flatten(values) | flatten(overrides)
    if not seeds or len(set(seeds)) < len(seeds):
        raise ScratchnetError(f"seeds must be one or more different numbers, not {list(seeds)}.")
    for key, choices in grid.items():
        if not isinstance(choices, list | tuple) or not choices:
            raise ScratchnetError(f"grid.{key} must be a list of values, not {choices!r}.")

    base, variants, titles = config(preset, {}), {}, {}
    for title, own in (named or {"": {}}).items():
        if not isinstance(own, Mapping):
            raise ScratchnetError(f"variants.{title} must be a table of config keys.")
        changes = flatten(own)
        if shadowed := [key for key in flatten(overrides) if key in changes or key in grid]:
            raise ScratchnetError(f"{shadowed[0]} varies in this study, so a flag can't set it.")
        own_preset = changes.pop("preset", preset)
        for point in itertools.product(*grid.values()):
            cell = dict(zip(grid, point, strict=True))
            values_here = [f"{_short(key, grid)}={value}" for key, value in cell.items()]
            label = " ".join([title, *values_here]).strip() or name
            titles[label] = title or name
            try:
                variants[label] = _checked(config(own_preset, changes | cell), base, changes | cell)
            except ScratchnetError as error:
                raise ScratchnetError(f"in the variant {label}, {error}") from None
    # The baselines get the same passages, but none of the settings that were meant for a network.
    plain = replace(
        base, model=ModelConfig(), verdict=VerdictConfig(), training=TrainingConfig(), seed=0
    )
    for kind in BASELINES:
        if variants.setdefault(kind, plain.override({"model.kind": kind})).model.kind != kind:
            raise ScratchnetError(f"the name {kind} is the baseline's. Rename that variant.")
    return Plan(design, base, variants, seeds, titles)


def _short(key: str, grid: Mapping[str, Any]) -> str:
    last = key.rpartition(".")[2]
    return last if sum(other.endswith(last) for other in grid) == 1 else key


def _checked(config: Config, base: Config, changes: Mapping[str, Any]) -> Config:
    if "seed" in changes:
        raise ScratchnetError("seed can't be set. List the seeds at the top: seeds = [1, 2, 3].")
    if config.data.override({"split_seed": 0}) != base.data.override({"split_seed": 0}):
        raise ScratchnetError("the data is read differently. Paired tests need the same claims.")
    return config.override({"seed": 0})
