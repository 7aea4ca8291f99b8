"""Run whatever a study still lacks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet.cores import core_count
from scratchnet.data.dataset import Dataset, evidence_for
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.writing import locked
from scratchnet.messages import ScratchnetError, noted_warnings, noting_warnings
from scratchnet.progress import log, showing_progress
from scratchnet.report.render import write_report
from scratchnet.report.sources import with_gold_texts
from scratchnet.report.summary import Summary
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.store.lineage import ancestor_of
from scratchnet.study.jobs import Done
from scratchnet.study.parts import PartsByVariant, with_named_parts, with_own_parts
from scratchnet.study.plan import Plan, for_evidence, load_plan
from scratchnet.study.pools import InProcess, Pool, pool_for
from scratchnet.study.record import record_of, store_record
from scratchnet.study.results import summarise_study
from scratchnet.study.schedule import Group, Schedule, counted
from scratchnet.study.splits import identity_of, inherited_claims, study_splits
from scratchnet.study.store import REPORTS, Store, study_output
from scratchnet.study.trainer import Trainer, tuning_split
from scratchnet.verdict.advice import check_further_data, warn_of_waste

_MOST_JOBS = 4  # for each core; more would only fill the memory


def run_study(
    plan: str | os.PathLike[str] | Mapping[str, Any] | Plan,
    data: Dataset,
    folder: str | os.PathLike[str],
    *,
    parts: Mapping[str, Mapping[str, Any]] | None = None,
    import_parts: bool = False,
    jobs: int | None = None,
    client: Any = None,
    shard: tuple[int, int] = (1, 1),
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Train and score every variant under every seed, skipping what `folder` already holds.
    The report and its tables are written into the folder.

    Args:
        plan: A study's preset or TOML file, or a dict of the same keys.
        parts: Parts of your own, by variant: `{"focal": {"loss": yours}}`. `*` is every variant.
        import_parts: Import the parts that the plan names, which runs their code.
        jobs: How many trainings run at once, each in a process with its share of the cores. By
            default one for each core, unless the study is tiny or there may be an accelerator.
        client: A Dask client, whose workers run the trainings instead.
        shard: `(i, n)` runs every n-th job or group. Shards may run at once on a shared folder.
        progress: Show it, in a terminal or a notebook.
    """
    plan = plan if isinstance(plan, Plan) else load_plan(plan)
    parts = with_named_parts(plan, parts or {}, may_import=import_parts)
    _check_shard(shard, overwrite)
    check_jobs(jobs, client)
    with showing_progress(progress):
        trainer = prepare(plan, parts, data, Path(folder), overwrite)
        _Runner(trainer, shard).run(jobs, client)
    with locked(Path(folder)):  # so the last shard to write is one that saw every result
        summary = summarise_study(Path(folder), trainer.schedule.plan)
        if summary.systems:
            write_report(summary, [Output(Path(folder, name), overwrite=True) for name in REPORTS])
    return summary


def check_jobs(jobs: int | None, client: Any) -> None:
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= _MOST_JOBS * core_count()):
        raise ScratchnetError(
            f"jobs must be from 1 to {_MOST_JOBS * core_count()}, not {jobs}. Leave it out to use "
            f"all {core_count()} cores."
        )
    if client is not None and jobs:
        raise ScratchnetError("A cluster has its own workers. Leave out --jobs.")
    if client is not None and not hasattr(client, "get_executor"):
        raise ScratchnetError(f"client must be a Dask Client, not {client!r:.60}.")


def _check_shard(shard: tuple[int, int], overwrite: bool) -> None:
    number, shards = shard
    if not 0 <= number <= shards or shards < 1:
        raise ScratchnetError(f"The shard must be I/N with I from 1 to N, not {number}/{shards}.")
    if overwrite and shards > 1:
        raise ScratchnetError(
            "With --overwrite, shards would discard each other's work. Use a new --out."
        )


def prepare(
    plan: Plan, parts: PartsByVariant, data: Dataset, folder: Path, overwrite: bool
) -> Trainer:
    """Whatever can be refused is, before the folder is touched."""
    design = plan.design
    asked = None if design.evidence == "auto" else design.evidence
    evidence = evidence_for(data.split("train"), asked, data.stated_evidence)
    plan, own = with_own_parts(for_evidence(plan, evidence), parts)
    configs = [config for name in plan.variants for config in plan.candidates(name)]
    check_further_data(configs, data)
    for name, config in plan.variants.items():
        ancestor_of(config, own[name])  # refuses one that does not fit
    inherited = inherited_claims(plan.variants.values())
    with noting_warnings():
        splits = study_splits(data, design.split, design.folds, plan.base.data, evidence, inherited)
        record = record_of(plan, own, data, splits, evidence)
        record["warnings"] = noted_warnings()
    warn_of_waste(configs, data, own.values())
    tuned = (name for name, variant in record["variants"].items() if "search" in variant)
    for config in {plan.variants[name].data: plan.variants[name] for name in tuned}.values():
        tuning_split(splits[0][0], config, inherited)
    if overwrite or kind_of(folder) != "study":
        study_output(folder, overwrite=True).check()

    searcher = Searcher(cached_index(data.corpus, plan.base.text.tokenizer), plan.base.retrieval)
    claims = with_gold_texts([claim for _, scored in splits for claim in scored], searcher)
    identity = identity_of(design.split, splits, searcher.index, data)
    store = Store.open(folder, identity, claims, source=data.source, overwrite=overwrite)
    store_record(record, store)
    return Trainer(Schedule(store, record), own, data, splits)


class _Runner:
    def __init__(self, trainer: Trainer, shard: tuple[int, int]) -> None:
        self.trainer, self.shard = trainer, shard
        self.schedule, self.store = trainer.schedule, trainer.schedule.store
        self.ended = 0

    def run(self, jobs: int | None, client: Any) -> None:
        trials = self.schedule.trial_groups()
        planned = [job for group in trials + self.schedule.run_groups() for job in group]
        stored = sum(self.store.path(job).exists() for job in planned)
        log.info("The study is %s, of which %d are stored", counted(planned), stored)
        # Every shard needs the winners, so after its share it helps with the trials that are left.
        first = {group[0] for group in self._share(trials)}
        with pool_for(self.trainer, jobs, client) as pool:
            self._run_groups(pool, sorted(trials, key=lambda group: group[0] not in first))
            self._run_groups(pool, self._share(self.schedule.run_groups()))

    def _share(self, groups: Sequence[Group]) -> Sequence[Group]:
        number, shards = self.shard
        return groups[(number - 1) % shards :: shards]

    def _run_groups(self, pool: Pool, groups: Sequence[Group]) -> None:
        """First leave alone what another process is working on, and then wait for it."""
        groups = [group for group in groups if not all(map(self.store.result, group))]
        if not isinstance(pool, InProcess):
            groups = _each_variant_first(groups)
        for wait in (False, True):
            finished, groups = pool.run(groups, wait=wait), []
            for group, done in finished:
                if done is None:
                    groups.append(group)
                else:
                    self._announce(done)

    def _announce(self, done: Done) -> None:
        for job, failure in done.failures.items():
            self.ended += 1
            if failure:
                log.warning("%s failed: %s", job, failure)
            else:
                log.info("Run %d is done: %s", self.ended, job)


def _each_variant_first(groups: Sequence[Group]) -> list[Group]:
    """So that the workers compile different programs, and then find the others' in the cache."""
    first = {group[0].variant: group[0] for group in reversed(groups)}
    return sorted(groups, key=lambda group: group[0] != first[group[0].variant])
