"""Which of a user's own parts each variant of a study gets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scratchnet.config.own import IN_NETWORK, OwnKeys, OwnParts
from scratchnet.config.presets import Config
from scratchnet.importing import imported_part
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.study.plan import Plan

EVERY_VARIANT = "*"
PartsByVariant = Mapping[str, Mapping[str, Any]]


def with_named_parts(plan: Plan, given: PartsByVariant, *, may_import: bool) -> PartsByVariant:
    """`given`, and the other parts that the plan names. To import one runs its code, and a plan
    may come from anybody, so the user has to allow it."""
    parts = dict(given)
    for variant, names in plan.parts.items():
        for part, name in names.items():
            if part in given.get(variant, {}) or part in given.get(EVERY_VARIANT, {}):
                continue
            if not may_import:
                raise ScratchnetError(
                    f"The plan names the {part} {name}, and to import it runs its code. If you "
                    "trust it, pass --import-parts, or import_parts=True in Python."
                )
            parts[variant] = {**parts.get(variant, {}), part: imported_part(part, name)}
    return parts


def assign_parts(
    parts: PartsByVariant, configs: Mapping[str, Config], titles: Mapping[str, str]
) -> dict[str, OwnParts]:
    """Parts are given for a variant's title, which means all its grid points; for one grid point;
    or for `EVERY_VARIANT`, which means those that have a place for them."""
    if not all(isinstance(given, Mapping) for given in parts.values()):
        raise ScratchnetError('Give the parts by variant and by kind: {"mine": {"loss": yours}}.')
    known = [*dict.fromkeys([*titles.values(), *configs]), EVERY_VARIANT]
    for name in parts.keys() - known:
        raise ScratchnetError(f"There is no variant {name} for its parts. {suggest(name, known)}")
    assigned, shared = {}, parts.get(EVERY_VARIANT, {}).items()
    for name, config in configs.items():
        given = {k: part for k, part in shared if config.model.is_network or k not in IN_NETWORK}
        given |= {**parts.get(titles[name], {}), **parts.get(name, {})}
        assigned[name] = OwnParts.of(given)
    return assigned


def with_own_parts(plan: Plan, parts: PartsByVariant) -> tuple[Plan, dict[str, OwnParts]]:
    """The plan with the parts' hyper-parameters, and the parts of each of its variants."""
    titles = {name: plan.point(name).title for name in plan.variants}
    own = assign_parts(parts, plan.variants, titles)
    settled, wanted, used = replace(plan, variants={}, spaces={}), set[str](), set[str]()
    for name, config in plan.variants.items():
        space = plan.spaces.get(name, {})
        keys = {key for key in (*config.flat(), *space) if key.startswith("own.")}
        lacking = {key for key in keys if key.split(".")[1] not in own[name].given}
        wanted, used = wanted | keys, used | (keys - lacking)
        kept = OwnKeys({k: v for k, v in config.own.items() if f"own.{k}" not in lacking})
        if space.keys() - lacking:
            settled.spaces[name] = {key: axis for key, axis in space.items() if key not in lacking}
        try:
            settled.variants[name] = replace(config, own=kept).with_parts(own[name])
            for candidate in settled.candidates(name):
                candidate.with_parts(own[name])
        except ScratchnetError as error:
            raise ScratchnetError(f"In the variant {name}: {error}") from None
    if unused := wanted - used:
        raise ScratchnetError(f"No variant has the part that {min(unused)} is for. Give it.")
    return settled, own
