"""The plan as a study stores it: every run that it calls for, and the key of each one's result.

A key is the hash of all that produces the result, so that results of another config, of other
parts or of other code are never mixed in.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.files.writing import locked
from scratchnet.data.splits import Split, nested_sample
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log
from scratchnet.provenance import other_code, versions
from scratchnet.runs import parts_hash
from scratchnet.store.lineage import ancestor_hash
from scratchnet.study.plan import Plan
from scratchnet.study.store import Store

Record = dict[str, Any]


def record_of(
    plan: Plan, own: Mapping[str, OwnParts], data: Dataset, splits: Sequence[Split], evidence: str
) -> Record:
    @functools.cache
    def training_claims(size: int, seed: int) -> int:
        return round(
            sum(len(nested_sample(train, size, seed)) for train, _ in splits) / len(splits)
        )

    code, variants = versions(), {}
    for name, config in plan.variants.items():
        parts, ancestor = parts_hash(config, own[name], data), ancestor_hash(config)
        variants[name] = _variant(plan, name, (parts, ancestor, evidence, code["code"]))
        claims = training_claims(config.data.train_size, config.data.split_seed)
        variants[name] |= {"own_parts": own[name].names, "training_claims": claims}
    _check_sizes(variants)
    return {
        "measure": plan.design.measure,
        "evidence": evidence,
        "versions": code,
        "comparisons": plan.comparisons,
        "margin": plan.design.margin,
        "base": plan.base.flat(),
        "named_corpus": data.corpus.source if data.has_named_corpus else None,
        "also": [other.source for other in data.also],
        "unlabelled": [corpus.source for corpus in data.unlabelled],
        "variants": variants,
    }


def _variant(plan: Plan, name: str, conditions: Sequence[Any]) -> Record:
    config, point, candidates = plan.variants[name], plan.point(name), plan.candidates(name)
    size = min(group_size(candidate, plan.design.seeds_together) for candidate in candidates)
    if config.model.is_network and size < plan.design.seeds_together:
        log.info("Each seed of %s has its own examples, so they train one at a time", name)
    has_chance = any(candidate.is_seeded for candidate in candidates)
    variant = {
        "key": value_hash(config, conditions, size)[:16],
        "seeds_together": size,
        "config": config.flat(),
        "network": any(candidate.model.is_network for candidate in candidates),
        "seeds": plan.seeds if has_chance else (0,),  # a model without randomness is run once
        "title": point.title,
        "series": point.series,
    }
    if name in plan.spaces:
        variant["tuned_as"] = point.full_size or name
    if point.full_size:  # tuning and the sources of chance are for the largest size alone
        return variant
    if name in plan.spaces:
        variant["search"] = _search(plan, name, conditions)
    if plan.vary and has_chance:
        variant["variations"] = _variations(plan, name, conditions)
    return variant


def _search(plan: Plan, name: str, conditions: Sequence[Any]) -> Record:
    """No trial has a seed of the plan, so the winner's runs don't repeat its luck."""
    fresh_seeds = (seed for seed in itertools.count(1_000_001) if seed not in plan.seeds)
    trials = []
    for settings, seed in zip(plan.trials_of(name), fresh_seeds, strict=False):
        key = value_hash(plan.variants[name].override(settings), conditions, "trial")[:16]
        trials.append({"key": key, "seed": seed, "settings": settings})
    space = {key: str(axis) for key, axis in plan.spaces[name].items()}
    return {"space": space, "seed": plan.design.search_seed, "trials": trials}


def _variations(plan: Plan, name: str, conditions: Sequence[Any]) -> Record:
    """One source of chance at a time, and then all of them. The others follow the first seed."""
    kinds: dict[str, Sequence[str]] = {source: (source,) for source in plan.vary}
    if len(plan.vary) > 1:
        kinds["all"] = plan.vary
    variations = {}
    for kind, sources in kinds.items():
        together = plan.design.seeds_together
        size = min(group_size(config, together, sources) for config in plan.candidates(name))
        key = value_hash(plan.variants[name], conditions, size, sources, plan.seeds[0])[:16]
        variations[kind] = {"key": key, "sources": sources, "seeds_together": size}
    return variations


def group_size(config: Config, wanted: int, varied: Sequence[str] = ("seed",)) -> int:
    """Runs can train together only where they learn from the same examples."""
    examples_differ = "sample" in varied or config.ranker.is_seeded
    return wanted if config.model.is_network and not examples_differ else 1


def _check_sizes(variants: Mapping[str, Record]) -> None:
    seen: dict[tuple[str, int], str] = {}
    for name, variant in variants.items():
        claims = variant["training_claims"]
        same = seen.setdefault((variant["series"], claims), name)
        if variant["series"] and same != name:
            raise ScratchnetError(
                f"{same} and {name} would train on the same {claims:,} claims. "
                "Give data.train_size sizes that the training claims can fill."
            )


def store_record(record: Record, store: Store) -> None:
    """In place of the folder's last plan, with a warning about results that stop counting."""
    with locked(store.folder):
        before = store.plan()
        if before and (other := other_code(before["versions"])):
            kept = store.folder / "results" / f"plan-{value_hash(before)[:16]}.json"
            store.write(kept, before)
            warn(
                f"{store.folder} has results from {other}. They are kept but not used, so every "
                f"run is done again. To report them, copy {kept} over plan.json."
            )
        elif before:
            _warn_of_changes(before, record)
        store.write(store.plan_path, record)


def _warn_of_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    dropped = []
    for name, was in before["variants"].items():
        variant = now["variants"].get(name)
        if not variant or not set(was["seeds"]) <= set(variant["seeds"]):
            dropped.append(name)
        if variant and variant["key"] != was["key"]:
            changed = [k for k, v in variant["config"].items() if was["config"].get(k) != v]
            changed += [key for key in ("evidence",) if before.get(key) != now[key]]
            changed += [key for key in ("seeds_together",) if was.get(key) != variant[key]]
            parts = " or ".join(variant["own_parts"] or was["own_parts"])
            cause = (
                f"has changed ({', '.join(changed)})" if changed else f"may differ in its {parts}"
            )
            warn(f"{name} {cause}, so its earlier results are not used.")
    if dropped:
        warn(f"This plan leaves out runs of {some(dropped)}. They are kept, but not reported.")
