"""Run whatever a study still lacks."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet.data.dataset import Dataset, evidence_for
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.writing import locked, write_text
from scratchnet.messages import ScratchnetError, noted_warnings, noting_warnings
from scratchnet.progress import log, showing_progress
from scratchnet.report.render import write_report
from scratchnet.report.sources import with_gold_texts
from scratchnet.report.summary import Summary
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.store.lineage import ancestor_of
from scratchnet.study.parts import PartsByVariant, with_named_parts, with_own_parts
from scratchnet.study.plan import Plan, for_evidence, load_plan
from scratchnet.study.record import record_of, store_record
from scratchnet.study.results import summarise_study
from scratchnet.study.schedule import Group, Schedule, counted
from scratchnet.study.splits import identity_of, inherited_claims, study_splits
from scratchnet.study.store import REPORTS, Job, Store, study_output
from scratchnet.study.trainer import Trainer, tuning_split
from scratchnet.verdict.advice import check_further_data, warn_of_waste


def run_study(
    plan: str | os.PathLike[str] | Mapping[str, Any] | Plan,
    data: Dataset,
    folder: str | os.PathLike[str],
    *,
    parts: Mapping[str, Mapping[str, Any]] | None = None,
    import_parts: bool = False,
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
        shard: `(i, n)` runs every n-th job or group. Shards may run at once on a shared folder.
        progress: Show it, in a terminal or a notebook.
    """
    plan = plan if isinstance(plan, Plan) else load_plan(plan)
    parts = with_named_parts(plan, parts or {}, may_import=import_parts)
    _check_shard(shard, overwrite)
    with showing_progress(progress):
        trainer = _prepare(plan, parts, data, Path(folder), overwrite)
        _Runner(trainer, shard).run()
    with locked(Path(folder)):  # so the last shard to write is one that saw every result
        summary = summarise_study(Path(folder), trainer.schedule.plan)
        if summary.systems:
            write_report(summary, [Output(Path(folder, name), overwrite=True) for name in REPORTS])
    return summary


def _check_shard(shard: tuple[int, int], overwrite: bool) -> None:
    number, shards = shard
    if not 0 <= number <= shards or shards < 1:
        raise ScratchnetError(f"The shard must be I/N with I from 1 to N, not {number}/{shards}.")
    if overwrite and shards > 1:
        raise ScratchnetError(
            "With --overwrite, shards would discard each other's work. Use a new --out."
        )


def _prepare(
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
        self.begun = 0

    def run(self) -> None:
        trials = self.schedule.trial_groups()
        jobs = [job for group in trials + self.schedule.run_groups() for job in group]
        stored = sum(self.store.path(job).exists() for job in jobs)
        log.info("The study is %s, of which %d are stored", counted(jobs), stored)
        # Every shard needs the winners, so after its share it helps with the trials that are left.
        mine = self._share(trials)
        self._run_groups([*mine, *(group for group in trials if group not in mine)])
        self._run_groups(self._share(self.schedule.run_groups()))

    def _share(self, groups: Sequence[Group]) -> Sequence[Group]:
        number, shards = self.shard
        return groups[(number - 1) % shards :: shards]

    def _run_groups(self, groups: Sequence[Group]) -> None:
        """First leave alone what another process is working on, and then wait for it."""
        taken = [group for group in groups if not self._run_group(group, wait=False)]
        for group in taken:
            self._run_group(group, wait=True)

    def _run_group(self, group: Group, *, wait: bool) -> bool:
        with locked(self.store.path(group[0], ".job"), wait=wait) as hold:
            if hold == "taken":
                return False
            # These outlive the first job, since the others take their networks from them too.
            checkpoints = self.store.path(group[0], ".group")
            self.trainer.begin(group, checkpoints)
            for job in group:
                if not self.store.result(job):
                    self._run_job(job)
            shutil.rmtree(checkpoints, ignore_errors=True)
        return True

    def _run_job(self, job: Job) -> None:
        """Store the job's result, or why it failed."""
        self.begun += 1
        log.info("Run %d: %s", self.begun, job)
        checkpoints = self.store.path(job, ".checkpoints")
        failure = self.store.path(job, ".failed.txt")
        try:
            result = self.trainer.result(job, self.schedule.config(job), checkpoints)
            self.store.write(self.store.path(job), result)
            failure.unlink(missing_ok=True)
        except OSError:  # a full disk would fail every other run too
            raise
        except Exception as error:
            kind = "" if isinstance(error, ScratchnetError) else f"{type(error).__name__}: "
            log.warning("%s failed: %s%s", job, kind, error)
            write_text(failure, f"{kind}{error}")
        shutil.rmtree(checkpoints, ignore_errors=True)
