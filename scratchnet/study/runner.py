"""Run whatever a study still lacks."""

import itertools
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from scratchnet.checker import FactChecker
from scratchnet.config.own import OwnParts
from scratchnet.data.checks import check_given, training_labels
from scratchnet.data.dataset import Dataset
from scratchnet.data.further import without_repeats
from scratchnet.data.records import claim_fields
from scratchnet.data.splits import Split, claim_hash, deal, partition, warn_if_seen
from scratchnet.files.manifests import kind_of, value_hash
from scratchnet.files.outputs import Output
from scratchnet.files.writing import locked, write_text
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log, showing_progress
from scratchnet.provenance import other_code, versions
from scratchnet.report.render import write_report
from scratchnet.report.sources import with_gold_texts
from scratchnet.report.summary import Summary
from scratchnet.runs.score import diagnose
from scratchnet.runs.train import parts_hash
from scratchnet.search.index import cached_index
from scratchnet.search.searcher import Searcher
from scratchnet.store.manifest import further_hash
from scratchnet.study.plan import (
    Plan,
    for_given_evidence,
    group_size,
    load_plan,
    seeds_of,
    with_own_parts,
)
from scratchnet.study.store import REPORTS, Job, Store, study_output, summarise_study
from scratchnet.training.groups import SeedGroup
from scratchnet.verdict.advice import check_further_data, warn_of_waste


def run_study(
    plan: str | os.PathLike[str] | Mapping[str, Any] | Plan,
    data: Dataset,
    folder: str | os.PathLike[str],
    *,
    encoders: Mapping[str, Any] | None = None,
    parts: Mapping[str, Mapping[str, Any]] | None = None,
    shard: tuple[int, int] = (1, 1),
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Train and score every variant under every seed, skipping what `folder` already holds.
    The report and its tables are written into the folder.

    Args:
        plan: A study's preset or TOML file, or a dict of the same keys.
        encoders: Flax module classes of your own, by the name of the variant that uses each.
        parts: Any parts of your own, likewise: `{"focal": {"loss": yours}}`. `*` is every variant.
        shard: `(i, n)` runs every n-th job or group. Shards may run at once on a shared folder.
        progress: Show it, in a terminal or a notebook.
    """
    plan, parts = plan if isinstance(plan, Plan) else load_plan(plan), dict(parts or {})
    if not all(isinstance(own, Mapping) for own in parts.values()):
        raise ScratchnetError('Give the parts by variant and by kind: {"mine": {"loss": yours}}.')
    for name, encoder in (encoders or {}).items():
        parts[name] = {**parts.get(name, {}), "encoder": encoder}
    with showing_progress(progress):
        summary = _run_jobs(plan, parts, data, Path(folder), shard, overwrite)
    with locked(Path(folder)):  # so the last shard to write is one that saw every result
        latest = summarise_study(Path(folder)) if summary.pending else summary
        for name in REPORTS if latest.systems else ():
            write_report(latest, Output(Path(folder, name), overwrite=True))
    return latest


def _run_jobs(
    plan: Plan,
    parts: Mapping[str, Mapping[str, Any]],
    data: Dataset,
    folder: Path,
    shard: tuple[int, int],
    overwrite: bool,
) -> Summary:
    if not 0 <= shard[0] <= shard[1] or shard[1] < 1:
        raise ScratchnetError(
            f"The shard must be I/N with I from 1 to N, not {shard[0]}/{shard[1]}."
        )
    if overwrite and shard[1] > 1:
        raise ScratchnetError(
            "With --overwrite, shards would discard each other's work. Use a new --out."
        )
    evidence = data.evidence if plan.design.evidence == "auto" else plan.design.evidence
    plan = for_given_evidence(plan) if evidence == "given" else plan
    plan, own = with_own_parts(plan, parts)
    check_further_data(plan.variants.values(), data)
    warn_of_waste(plan.variants.values(), data, own.values())
    splits = _splits(plan, data, evidence)
    store = _open_store(plan, data, splits, folder, overwrite)
    recorded = _record_plan(plan, own, data, evidence, store)
    own_number, shards = shard
    groups = _job_groups(recorded["variants"], len(splits))[(own_number - 1) % shards :: shards]
    train, scored = splits[0]  # together, they are all the claims of any fold
    also = [without_repeats(other, [*train, *scored]) for other in data.also]
    worker = _Worker(plan, own, evidence, data, also, splits, store)
    jobs = {job: group for group in groups for job in group}
    for wait in (False, True):  # first leave alone what another process is working on
        for number, job in enumerate(list(jobs), 1):
            with locked(store.path(job, ".job"), wait=wait) as hold:
                if hold == "taken":
                    continue
                if not store.read(store.path(job)):
                    log.info("Run %d: %s", number, job)
                    worker.run(job, jobs[job])
                del jobs[job]
    return summarise_study(folder, recorded)


def _job_groups(variants: Mapping[str, Any], folds: int) -> list[list[Job]]:
    """The jobs that train together. Seeds follow each other through the same compiled code."""
    groups = []
    for (name, variant), fold in itertools.product(variants.items(), range(folds)):
        jobs = [Job(name, variant["key"], seed, fold) for seed in variant["seeds"]]
        size = variant["seeds_together"]
        groups += [jobs[start : start + size] for start in range(0, len(jobs), size)]
    return groups


def _splits(plan: Plan, data: Dataset, evidence: str) -> list[Split]:
    train, name, count = data.split("train"), plan.design.split, plan.design.folds
    training_labels(train, data.source or "The training claims")
    if name != "cv" and (data.evidence, evidence) == ("given", "retrieved"):
        raise ScratchnetError(
            f"The corpus holds only the training table's passages, so those of {name} can't be "
            "retrieved. Use --evidence given, or --split cv."
        )
    if name == "train":
        raise ScratchnetError('A study can\'t score the claims it trains on. Use split = "cv".')
    if name == "cv":
        splits = [partition(train, held_out) for held_out in deal(train, count, plan.base.data)]
        if len(splits) < count:
            raise ScratchnetError(f"{count} folds need {count} distinct claims. Use fewer folds.")
    else:
        splits = [(train, data.split(name))]
    for number, (rest, scored) in enumerate(splits, 1):
        training_labels(rest, f"Without fold {number}")
        warn_if_seen(scored, map(claim_hash, rest))
        if not scored or not all(claim.label for claim in scored):
            raise ScratchnetError(f"The {name} split has no labels to score with. Choose another.")
        if evidence == "given":
            check_given(scored)
    return splits


def _open_store(
    plan: Plan, data: Dataset, splits: Sequence[Split], folder: Path, overwrite: bool
) -> Store:
    if overwrite or kind_of(folder) != "study":
        study_output(folder, overwrite=True).check()
    searcher = Searcher(cached_index(data.corpus, plan.base.text), plan.base.retrieval)
    claims = with_gold_texts([claim for _, scored in splits for claim in scored], searcher)
    sides = [[list(map(claim_fields, side)) for side in split] for split in splits]
    identity = {
        "split": plan.design.split,
        "folds": len(splits),
        "the claims or their split": value_hash(sides),
        "the corpus": searcher.index.content_hash,
        "the further data": further_hash(data),
    }
    return Store.open(folder, identity, claims, source=data.source, overwrite=overwrite)


def _record_plan(
    plan: Plan, own: Mapping[str, OwnParts], data: Dataset, evidence: str, store: Store
) -> dict[str, Any]:
    """Store the plan, with the key under which each variant's results are kept."""
    recorded: dict[str, Any] = {"measure": plan.design.measure, "evidence": evidence}
    recorded |= {"versions": versions(), "variants": {}}
    for name, config in plan.variants.items():
        parts = parts_hash(config, own[name], data)
        size = group_size(config, plan.design)
        if config.model.is_network and size < plan.design.seeds_together:
            log.info("Each seed of %s has examples of its own, so they train one at a time", name)
        recorded["variants"][name] = {
            "key": value_hash(config, parts, evidence, size, recorded["versions"]["code"])[:16],
            "seeds_together": size,
            "config": config.flat(),
            "own_parts": own[name].names,
            "network": config.model.is_network,
            "seeds": seeds_of(config, plan.seeds),
        }
    with locked(store.folder):
        before = store.read(store.plan_path)
        if before and (other := other_code(before.get("versions", {}))):
            kept = store.folder / "results" / f"plan-{value_hash(before)[:16]}.json"
            store.write(kept, before)
            warn(
                f"{store.folder} has results from {other}. They are kept but not used, so every "
                f"run is done again. To report them, copy {kept} over plan.json."
            )
        elif before:
            _warn_of_changes(before, recorded)
        store.write(store.plan_path, recorded)
    return recorded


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
            parts = " or ".join(variant["own_parts"] or was.get("own_parts", ["encoder"]))
            cause = (
                f"has changed ({', '.join(changed)})" if changed else f"may differ in its {parts}"
            )
            warn(f"{name} {cause}, so its earlier results are not used.")
    if dropped:
        warn(f"This plan leaves out runs of {some(dropped)}. They are kept, but not reported.")


@dataclass
class _Worker:
    plan: Plan
    own: Mapping[str, OwnParts]
    evidence: Literal["retrieved", "given"]
    data: Dataset
    also: Sequence[Dataset]
    splits: Sequence[Split]
    store: Store
    shared: dict[Any, Any] = field(default_factory=dict)
    group: Sequence[Job] = ()

    def run(self, job: Job, group: Sequence[Job]) -> None:
        """Store the job's result, or why it failed."""
        if group != self.group:
            config = self.plan.variants[job.variant]
            self.group = group
            seeds = [config.override({"seed": one.seed}).streams for one in group]
            self.shared[SeedGroup] = SeedGroup(seeds) if len(seeds) > 1 else None
        checkpoints, failure = (
            self.store.path(job, ".checkpoints"),
            self.store.path(job, ".failed.txt"),
        )
        try:
            self.store.write(self.store.path(job), self._result(job, checkpoints))
            failure.unlink(missing_ok=True)
        except OSError:  # a full disk would fail every other run too
            raise
        except Exception as error:
            kind = "" if isinstance(error, ScratchnetError) else f"{type(error).__name__}: "
            log.warning("%s failed: %s%s", job, kind, error)
            write_text(failure, f"{kind}{error}")
        shutil.rmtree(checkpoints, ignore_errors=True)

    def _result(self, job: Job, checkpoints: Path) -> dict[str, Any]:
        train, scored = self.splits[job.fold]
        config = self.plan.variants[job.variant].override({"seed": job.seed})
        data = Dataset(
            self.data.corpus, {"train": train}, also=self.also, unlabelled=self.data.unlabelled
        )
        checker = FactChecker(config, **self.own[job.variant].given)
        checker.fit(data, checkpoints=checkpoints, shared=self.shared, progress=False)
        kept = ("held_out", "seed_batching", "versions", "hardware", "cost")
        facts = {key: checker.run.facts[key] for key in kept}
        return {
            "predictions": checker.predict(scored, evidence=self.evidence),
            "diagnostics": diagnose(checker, scored, train) if self.evidence == "retrieved" else {},
            "history": checker.history,
            **facts,
        }
