"""Run whatever a study still lacks."""

import contextlib
import inspect
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scratchnet import storage
from scratchnet.config import Config
from scratchnet.data.checks import training_labels
from scratchnet.data.dataset import Dataset
from scratchnet.data.splits import Split, claim_hash, folds, warn_if_seen
from scratchnet.errors import ScratchnetError, some, suggest, warn
from scratchnet.pipeline import FactChecker
from scratchnet.progress import log
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.retriever import Retriever
from scratchnet.retrieval.search import Searcher
from scratchnet.study.plan import Plan, load_plan, seeds_of
from scratchnet.study.sources import summarise_study
from scratchnet.study.store import Job, Store
from scratchnet.study.summary import Summary
from scratchnet.workflows import diagnose


def run_study(
    plan: str | os.PathLike[str] | Mapping[str, Any] | Plan,
    data: Dataset,
    folder: str | os.PathLike[str],
    *,
    encoders: Mapping[str, Any] | None = None,
    shard: tuple[int, int] = (1, 1),
    overwrite: bool = False,
) -> Summary:
    """Train and score every variant under every seed, skipping what `folder` already holds.

    Args:
        plan: A study's preset or TOML file, or a dict of the same keys.
        encoders: Flax module classes of your own, by the name of the variant that uses each.
        shard: `(i, n)` runs every n-th job. Shards may run at once on a shared folder.
    """
    plan, encoders = plan if isinstance(plan, Plan) else load_plan(plan), encoders or {}
    if not 0 <= shard[0] <= shard[1] or shard[1] < 1:
        raise ScratchnetError(
            f"The shard must be I/N with I from 1 to N, not {shard[0]}/{shard[1]}."
        )
    if overwrite and shard[1] > 1:
        raise ScratchnetError(
            "With --overwrite, shards would discard each other's work. Use a new --out."
        )
    for name in set(encoders) - set(plan.variants):
        raise ScratchnetError(
            f"There is no variant {name} for its encoder. {suggest(name, plan.variants)}"
        )
    splits = _splits(plan, data)
    store = _open_store(plan, data, splits, Path(folder), overwrite)
    recorded = _record_plan(plan, encoders, store)
    jobs = [  # seeds innermost, so that they follow each other through the same compiled code
        Job(name, recorded["variants"][name]["key"], seed, fold)
        for name, config in plan.variants.items()
        for fold in range(len(splits))
        for seed in seeds_of(config, plan.seeds)
    ][(shard[0] - 1) % shard[1] :: shard[1]]
    shared: dict[Any, Any] = {}
    for wait in (False, True):  # first leave alone what another process is working on
        for number, job in enumerate(list(jobs), 1):
            with storage.locked(store.path(job, ".job"), wait=wait) as ours:
                if ours and not store.read(store.path(job)):
                    log.info("Run %d: %s", number, job)
                    config = plan.variants[job.variant].override({"seed": job.seed})
                    _run(
                        job,
                        config,
                        encoders.get(job.variant),
                        data,
                        splits[job.fold],
                        store,
                        shared,
                    )
                if ours:
                    jobs.remove(job)
    return summarise_study(Path(folder), recorded)


def _splits(plan: Plan, data: Dataset) -> list[Split]:
    train, name = data.split("train"), plan.design.split
    training_labels(train, data.source or "The training claims")
    if name == "train":
        raise ScratchnetError('A study can\'t score the claims it trains on. Use split = "cv".')
    splits = (
        folds(train, plan.design.folds, plan.base.data.split_seed)
        if name == "cv"
        else [(train, data.split(name))]
    )
    for number, (rest, scored) in enumerate(splits, 1):
        training_labels(rest, f"Without fold {number}")
        warn_if_seen(scored, map(claim_hash, rest))
        if not scored or not all(claim.label for claim in scored):
            raise ScratchnetError(f"The {name} split has no labels to score with. Choose another.")
    return splits


def _open_store(
    plan: Plan, data: Dataset, splits: Sequence[Split], folder: Path, overwrite: bool
) -> Store:
    storage.check_target(folder, overwrite=True, kind="study")
    retriever = Retriever(Searcher(cached_index(data.corpus, plan.base.text), plan.base.retrieval))
    claims = retriever.with_gold_texts([claim for _, fold in splits for claim in fold])
    identity = {
        "split": plan.design.split,
        "folds": len(splits),
        "the claims or their split": storage.value_hash(splits),
        "the corpus": retriever.index.content_hash,
    }
    return Store.open(folder, identity, claims, source=data.source, overwrite=overwrite)


def _record_plan(plan: Plan, encoders: Mapping[str, Any], store: Store) -> dict[str, Any]:
    """Store the plan, with the key under which each variant's results are kept."""
    variants: dict[str, Any] = {}
    for name, config in plan.variants.items():
        encoder = encoders.get(name)
        code = encoder and getattr(encoder, "__qualname__", "encoder")
        with contextlib.suppress(OSError, TypeError):  # a class from a prompt has no source
            code = inspect.getsource(encoder) if encoder else None
        variants[name] = {
            "key": storage.value_hash(config, code)[:16],
            "config": config.flat(),
            "network": config.model.is_network,
            "seeds": seeds_of(config, plan.seeds),
        }
    with storage.locked(store.folder):
        before = (store.read(store.plan_path) or {}).get("variants", {})
        for name, now in variants.items():
            if before.get(name, now)["key"] != now["key"]:
                changed = [
                    k for k, v in now["config"].items() if before[name]["config"].get(k) != v
                ]
                warn(
                    f"{name} has changed ({', '.join(changed) or 'its encoder'}), "
                    "so its earlier results are not used."
                )
        if dropped := [
            name
            for name, was in before.items()
            if not set(was["seeds"]) <= set(variants.get(name, {}).get("seeds", ()))
        ]:
            warn(f"This plan leaves out runs of {some(dropped)}. They are kept, but not reported.")
        store.write(
            store.plan_path, recorded := {"measure": plan.design.measure, "variants": variants}
        )
    return recorded


def _run(
    job: Job,
    config: Config,
    encoder: Any,
    data: Dataset,
    split: Split,
    store: Store,
    shared: dict[Any, Any],
) -> None:
    train, scored = split
    checkpoints, failure = store.path(job, ".checkpoints"), store.path(job, ".failed.txt")
    try:
        checker = FactChecker(config, encoder=encoder)
        checker.fit(Dataset(data.corpus, {"train": train}), checkpoints=checkpoints, shared=shared)
        result = {"predictions": checker.predict(scored)}
        facts = {
            key: checker._fitted.facts[key] for key in ("held_out", "versions", "hardware", "cost")
        }
        details = {"diagnostics": diagnose(checker, scored, train), "history": checker.history}
    except OSError:  # a full disk would fail every other run too
        raise
    except Exception as error:
        message = (
            str(error) if isinstance(error, ScratchnetError) else f"{type(error).__name__}: {error}"
        )
        log.warning("%s failed: %s", job, message)
        storage.write_text(failure, message)
    else:
        store.write(store.path(job), result | details | facts)
        failure.unlink(missing_ok=True)
    shutil.rmtree(checkpoints, ignore_errors=True)
