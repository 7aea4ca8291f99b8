"""Train a study's runs again, to see whether they match what it stored."""

import contextlib
import functools
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.section import flatten
from scratchnet.cores import core_count
from scratchnet.data.dataset import SYNTHETIC, Dataset
from scratchnet.data.files.manifests import kind_of, opening
from scratchnet.data.loading import load_dataset
from scratchnet.messages import ScratchnetError, some
from scratchnet.progress import log
from scratchnet.provenance import other_code
from scratchnet.retrieval.index import cached_index
from scratchnet.runs import reproduce_run
from scratchnet.store.migrations import stored_config
from scratchnet.study.parts import PartsByVariant, assign_parts
from scratchnet.study.pools import LocalWorkers
from scratchnet.study.schedule import Group, Schedule, counted
from scratchnet.study.splits import identity_of, inherited_claims, study_splits
from scratchnet.study.store import Job, Result, Store, stored_prediction
from scratchnet.study.trainer import Trainer, fingerprint


class Reproduction(NamedTuple):
    trained: int  # runs that were trained again
    planned: int  # runs that there are
    differences: list[str]  # what came out differently
    conditions: list[str]  # what was different beforehand
    other_code: str | None  # whose code trained it, if not this very code

    @property
    def matches(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.matches


def recorded_hardware(folder: Path) -> Mapping[str, Any] | None:
    """Of the study's networks, if it has any."""
    schedule = Schedule(Store(folder))
    with opening(folder):
        results = (schedule.store.result(group[0]) or {} for group in schedule.run_groups())
        recorded = (result.get("hardware", {}) for result in results)
        return next((hardware for hardware in recorded if "devices" in hardware), None)


def reproduce_folder(
    folder: Path, data: Dataset | str | None, parts: Mapping[str, Any], runs: int | None
) -> Reproduction:
    """A study, whose `parts` are by variant, or a single run."""
    if kind_of(folder) == "study":
        return _reproduce_study(folder, data, parts, runs)
    if runs is not None or isinstance(data, Dataset):
        raise ScratchnetError(f"{folder} is not a study, so it takes neither runs nor a Dataset.")
    return Reproduction(1, 1, *reproduce_run(folder, data, OwnParts.of(parts)))


def _reproduce_study(
    folder: Path, data: Dataset | str | None, parts: PartsByVariant, runs: int | None
) -> Reproduction:
    """All stored runs, or a seeded sample of so many `runs`. The folder is left as it is."""
    if runs is not None and runs < 1:
        raise ScratchnetError(f"runs must be at least 1, not {runs}.")
    schedule = Schedule(Store(folder))
    with opening(folder):
        groups = schedule.trial_groups() + schedule.run_groups()
        base = schedule.plan["base"]
    jobs = [job for group in groups for job in group]
    chosen = _sample([job for job in jobs if schedule.store.path(job).is_file()], runs, schedule)
    if not chosen:
        raise ScratchnetError(f"{folder} has no finished runs yet. Run the study first.")
    trainer, conditions = _trainer(schedule, stored_config(Config(), base), data, parts)
    log.info("Repeating %s", counted(chosen))
    differences = []
    for job, stored, again in _repeated_as_then(trainer, groups, set(chosen)):
        conditions += _changed_conditions(stored, again)
        if difference := _difference(stored, again):
            differences.append(f"{job}: {difference}")
    other = other_code(schedule.plan["versions"])
    return Reproduction(len(chosen), len(jobs), differences, list(dict.fromkeys(conditions)), other)


def _sample(jobs: list[Job], count: int | None, schedule: Schedule) -> list[Job]:
    """Networks first: a baseline that matches shows little."""
    shuffled = random.Random(0).sample(jobs, len(jobs))
    return sorted(shuffled, key=lambda job: not schedule.variants[job.variant]["network"])[:count]


def _trainer(
    schedule: Schedule, base: Config, data: Dataset | str | None, parts: PartsByVariant
) -> tuple[Trainer, list[str]]:
    """With what has changed in the data."""
    store, own = schedule.store, _own_parts(schedule, parts)
    if not isinstance(data, Dataset):
        data = _load_data(schedule, base, data)
    recorded = store.manifest["identity"]
    inherited = inherited_claims(map(schedule.variant_config, schedule.variants))
    splits = study_splits(
        data, recorded["split"], recorded["folds"], base.data, schedule.evidence, inherited
    )
    if [claim.id for _, scored in splits for claim in scored] != [c.id for c in store.claims()]:
        raise ScratchnetError(
            f"{store.folder} scored other claims than {data.source or 'this data'} has. "
            "Give the data that it was run on."
        )
    now = identity_of(
        recorded["split"], splits, cached_index(data.corpus, base.text.tokenizer), data
    )
    changed = [f"{key} changed" for key in now if recorded.get(key) != now[key]]
    return Trainer(schedule, own, data, splits), changed


def _own_parts(schedule: Schedule, parts: PartsByVariant) -> dict[str, OwnParts]:
    configs = {name: schedule.variant_config(name) for name in schedule.variants}
    titles = {name: variant["title"] for name, variant in schedule.variants.items()}
    own = assign_parts(parts, configs, titles)
    for name, variant in schedule.variants.items():
        recorded = variant["own_parts"]
        if recorded.keys() != own[name].given.keys():
            had = some([f"the {part} {called}" for part, called in recorded.items()]) or "none"
            raise ScratchnetError(
                f"Of your own parts, {name} was trained with {had}. Give the same ones again."
            )
    return own


def _load_data(schedule: Schedule, base: Config, given: str | None) -> Dataset:
    source = given or schedule.store.manifest["source"]
    also, unlabelled = (schedule.plan.get(key, []) for key in ("also", "unlabelled"))
    has_further = schedule.store.manifest["identity"].get("the further data")
    if not all([source, *also, *unlabelled]) or (has_further and not (also or unlabelled)):
        raise ScratchnetError(
            f"{schedule.store.folder} does not say which files it learned from. "
            "Give them with --data, or in Python as a Dataset."
        )
    if source != SYNTHETIC and Path(source).is_absolute() and not Path(source).exists():
        raise ScratchnetError(f"The study's data is not at {source}. Say where it is with --data.")
    corpus = schedule.plan["named_corpus"]
    return load_dataset(source, base.data, corpus=corpus, also=also, unlabelled=unlabelled)


def _repeated_as_then(
    trainer: Trainer, groups: Sequence[Group], chosen: set[Job]
) -> Iterator[tuple[Job, Result, Result]]:
    """A run that had a share of the cores is repeated in a worker with as many."""
    pools: dict[int, LocalWorkers] = {}
    with contextlib.ExitStack() as running:
        for group in groups:
            if not (jobs := [job for job in group if job in chosen]):
                continue
            stored = trainer.schedule.store.result(jobs[0]) or {}
            cores = stored.get("hardware", {}).get("cores")
            if cores in range(1, (os.cpu_count() or 1) + 1) and cores not in (core_count(), *pools):
                with contextlib.suppress(ScratchnetError):  # some parts can't be sent
                    pools[cores] = LocalWorkers(trainer, 1, cores)
                    running.callback(pools[cores].close)
            repeat = functools.partial(_repeated, group=group, chosen=jobs)
            yield from pools[cores].call(repeat) if cores in pools else repeat(trainer)


def _repeated(
    trainer: Trainer, group: Group, chosen: list[Job]
) -> list[tuple[Job, Result, Result]]:
    """The stored and the new result of each chosen job. Its whole group trains, as it did then."""
    schedule, repeated = trainer.schedule, []
    stored = {job: schedule.store.result(job) or {} for job in group if job in chosen}
    trainer.begin(group, None)
    for job, result in stored.items():
        log.info("Again: %s", job)
        devices = result.get("hardware", {}).get("devices")
        config = schedule.config(job).override({"training.devices": devices} if devices else {})
        repeated.append((job, result, trainer.result(job, config, None)))
    return repeated


def _changed_conditions(stored: Result, again: Result) -> list[str]:
    keys = [
        key for key in ("versions", "hardware", "seed_batching") if key in stored and key in again
    ]
    was, now = (flatten({key: result[key] for key in keys}) for result in (stored, again))
    return [
        f"{key} was {was.get(key, 'not recorded')}, and is {now.get(key, 'not set')}"
        for key in now | was
        if was.get(key) != now.get(key)
    ]


def _difference(stored: Result, again: Result) -> str | None:
    if not stored:
        return "its stored result is damaged"
    if "predictions" not in stored:
        is_same = stored.get("fingerprint") == again.get("fingerprint")
        return None if is_same else "its predictions differ"
    before, after = list(map(stored_prediction, stored["predictions"])), again["predictions"]
    if fingerprint(before) == fingerprint(after):
        return None
    pairs = list(zip(before, after, strict=True))
    flipped = sum(old.label != new.label for old, new in pairs)
    gap = max(
        abs(chance - old.probabilities.get(label, 0))
        for old, new in pairs
        for label, chance in new.probabilities.items()
    )
    return f"{flipped:,} of {len(pairs):,} verdicts differ, and probabilities by up to {gap:.1e}"
