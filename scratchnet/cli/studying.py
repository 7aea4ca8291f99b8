"""study, compare and report."""

import datetime
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scratchnet.cli.common import (
    NO_CHANGES,
    NO_FLAGS,
    Changes,
    EvidenceFlag,
    Parts,
    Repeated,
    changed,
    load_checker,
    preset_for,
    start_jax,
)
from scratchnet.cli.display import print_json, print_table, say
from scratchnet.config.presets import Config
from scratchnet.data.dataset import SYNTHETIC, choose_split, evidence_for, stated_by
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.reading import note_input
from scratchnet.data.loading import load_dataset, load_truth
from scratchnet.evaluation.runs import run_dataset, training_claims
from scratchnet.messages import ScratchnetError
from scratchnet.report.export import Export
from scratchnet.report.sources import summarise_run
from scratchnet.report.summary import Summary
from scratchnet.report.tables import Table
from scratchnet.store.run import load_run, run_evidence
from scratchnet.study.comparing import Entry, Truth, check_enough, compared
from scratchnet.study.dry_run import Forecast, forecast
from scratchnet.study.parts import with_named_parts
from scratchnet.study.plan import load_plan
from scratchnet.study.pools import client_at
from scratchnet.study.results import summarise_study
from scratchnet.study.runner import check_jobs, run_study
from scratchnet.study.schedule import counted


def study(
    config: str,
    /,
    *,
    out: Path,
    data: str = SYNTHETIC,
    corpus: Path | None = None,
    start_from: Path | None = None,
    also: Repeated[str] = (),
    unlabelled: Repeated[str] = (),
    seeds: list[int] | None = None,
    seeds_together: int | None = None,
    split: str | None = None,
    evidence: EvidenceFlag = None,
    import_parts: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    shard: str = "1/1",
    devices: int | None = None,
    overwrite: bool = False,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> int:
    """Run a study, or the rest of one. Takes any --section.key VALUE. Exits with 1 if a run fails.

    Args:
        config: A study's preset or TOML file; or a plain config, to cross-validate it.
        out: The study's folder.
        data: A folder, one file, `synthetic`, or a name that `scratchnet inspect` lists.
        corpus: Documents or passages to search, in place of the data's.
        start_from: A run for every variant to start from, unless it says otherwise.
        also: A further data set, whose training pairs teach the stances too. Repeatable.
        unlabelled: A further corpus, for masked stems and contrasts. Repeatable.
        seeds: Seeds, in place of the file's.
        seeds_together: Train so many seeds as one program, which is meant for an accelerator.
        split: `cv` or a split's name, in place of the file's.
        evidence: Score retrieved evidence, or each claim's given passages.
        import_parts: Import the parts that the plan names, which runs their code.
        jobs: Trainings at once, which share the cores. By default one for each core.
        scheduler: The address of a Dask scheduler, whose workers run the trainings instead.
        dry_run: Only list the trainings, and estimate their time from one of them.
        shard: I/N runs the I-th of N shares; I counts from 1 or from 0.
        devices: Devices for each run. By default all.
        overwrite: Discard the folder's results and start again.
    """
    if not (share := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise ScratchnetError(f"--shard must look like 2/8, not {shard}.")
    flags: dict[str, Any] = {
        "seeds": seeds,
        "split": split,
        "evidence": evidence,
        "training.devices": devices,
    }
    flags |= {
        "seeds_together": seeds_together,
        "start_from": start_from and str(start_from.resolve()),
    }
    overrides = {**changes, **{key: value for key, value in flags.items() if value is not None}}
    plan = load_plan(config, overrides, preset=preset_for(data))
    dataset = load_dataset(data, plan.base.data, corpus=corpus, also=also, unlabelled=unlabelled)
    start_jax(*plan.variants.values())
    own, numbers = parts.by_variant(), (int(share[1]), int(share[2]))
    if dry_run:
        check_jobs(jobs, None)
        named = with_named_parts(plan, own, may_import=import_parts)
        _print_forecast(forecast(plan, named, dataset, None if overwrite else out, jobs))
        return 0
    with client_at(scheduler) as client:
        summary = run_study(
            plan,
            dataset,
            out,
            parts=own,
            import_parts=import_parts,
            jobs=jobs,
            client=client,
            shard=numbers,
            overwrite=overwrite,
        )
    _print_summary(summary.at_a_glance(["diagnostics", "tuning", "sizes"]), summary)
    if summary.systems:
        say(f"The report is {out / 'report.html'}.")
    return 1 if summary.failed else 0


def _print_forecast(found: Forecast) -> None:
    jobs, stored = list(found.is_stored), sum(found.is_stored.values())
    print_table([str(job), "stored" if found.is_stored[job] else "to do"] for job in jobs)
    say("", f"The study is {counted(jobs)}, of which {stored:,} are stored.")
    if found.timed:
        say(
            f"{found.timed} takes {found.seconds_each:,.1f} s. If the others are like it, the rest "
            f"takes about {datetime.timedelta(seconds=round(found.seconds))} (h:mm:ss) on this "
            f"machine, {found.workers} at a time."
        )


def compare(
    files: list[str],
    /,
    *,
    groundtruth: Path | None = None,
    split: str | None = None,
    evidence: EvidenceFlag = None,
    allow_missing: bool = False,
    measure: str | None = None,
    comparisons: Repeated[tuple[str, str]] = (),
    margin: float | None = None,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Compare any systems' prediction files, and studies, on the same claims with paired tests.

    Args:
        files: Prediction files and studies. NAME=FILE,FILE gives files as one system's seeds.
        groundtruth: A file of labelled claims, or a data set's folder. A study brings its own.
        split: With a folder: which claims. By default dev, else test.
        evidence: `given` if the systems judged given passages. With a folder, a baseline is then
            trained on its claims alone.
        allow_missing: Compare on the claims that every file has.
        measure: The measure that decides: accuracy, macro_f1, harmonic_mean or evidence_f.
        comparisons: Two systems whose test Holm's correction covers. Repeatable. By default all.
        margin: Also test whether the systems are within this of each other.
        json: Print JSON.
    """
    entries = _entries(files)
    check_enough(entries)
    truth = _truth(groundtruth, split, evidence, changes)
    summary = compared(entries, truth, allow_missing=allow_missing)
    summary = summary.asking(measure=measure, comparisons=comparisons, margin=margin)
    if json:
        print_json(_as_json(summary))
    else:
        _print_summary(summary.at_a_glance(["costs"], every_measure=True), summary)


def report(
    what: list[str],
    /,
    *,
    out: Path,
    table: str | None = None,
    figure: str | None = None,
    predictions: str | None = None,
    measure: str | None = None,
    comparisons: Repeated[tuple[str, str]] = (),
    margin: float | None = None,
    difference: float | None = None,
    precision_recall: bool = False,
    split: str | None = None,
    evidence: EvidenceFlag = None,
    data: str | None = None,
    groundtruth: Path | None = None,
    corpus: Path | None = None,
    overwrite: bool = False,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> None:
    """Write one self-contained page, tables or a figure about a run, studies or prediction files.

    Args:
        what: A run; or studies and prediction files. NAME=FILE,FILE gives one system's seeds.
        out: A .html, .csv, .md or .tex file; for a figure .pdf, .svg or .png.
        table: Only this table: results, means, runs, seeds, costs, comparisons, exploratory, wins,
            equivalence, power, variance, flips, unstable, tuning, trials, sizes, diagnostics,
            coverage, probe, everyday, unsettling, checklist, breakdown or mistakes.
        figure: Only this figure: spread, variance, flips, power, tuning, sizes, costs, curves,
            confusion, calibration or coverage.
        predictions: Write each run's predictions into the folder --out: json, jsonl, csv or tsv.
        measure: The measure to show and decide by: accuracy, macro_f1, harmonic_mean or evidence_f.
        comparisons: Two systems whose test Holm's correction covers. Repeatable.
        margin: Also test whether the systems are within this of each other.
        difference: For power: the true difference that is to be shown, such as 0.02.
        precision_recall: Add macro precision and recall to the results and the means.
        split: For a run: which claims. By default dev, else test.
        evidence: For a run or files: whether the evidence is retrieved or given.
        data: For a run: its data set, if that has moved.
        groundtruth: For prediction files: the labelled claims. A study brings its own.
        corpus: For a run: its corpus, if that has moved.
        overwrite: Replace the output file.
    """
    entries = _entries(what)
    export = Export(
        path=out,
        table=table,
        figure=figure,
        predictions=predictions,
        precision_recall=precision_recall,
        overwrite=overwrite,
    )
    if not what:
        raise ScratchnetError("Give a run, a study, or prediction files with --groundtruth.")
    folder = Path(what[0])
    if groundtruth or len(entries) > 1 or entries[0].name or folder.is_file():
        truth = _truth(groundtruth, split, evidence, changes)
        summary = compared(entries, truth, allow_missing=False)
    elif kind_of(folder) == "study":
        summary = summarise_study(folder, evidence=evidence)
    else:
        run = load_run(folder)
        dataset = run_dataset(run, data, changed(run.config, changes, "data").data, corpus)
        split, asked = choose_split(dataset, split), evidence or ("retrieved" if corpus else None)
        evidence = run_evidence(run, dataset.split(split), asked, dataset.stated_evidence)
        searched = dataset.corpus if data and evidence == "retrieved" else None
        checker = load_checker(folder, corpus or searched, parts)
        summary = summarise_run(folder.resolve().name, checker, dataset, split, evidence)
    summary = summary.asking(comparisons=comparisons, margin=margin, difference=difference)
    export.write(summary, measure)
    say(f"Wrote {out}.")


def _entries(arguments: Sequence[str]) -> list[Entry]:
    """A name may be repeated, as the shell does with NAME=seed{1,2}.json."""
    entries: list[Entry] = []
    by_name: dict[str, list[Path]] = {}
    for argument in arguments:
        name, equals, listed = argument.partition("=")
        if not (name and equals) or os.path.exists(argument):  # noqa: PTH110
            entries.append(Entry(None, _noted(argument)))
            continue
        files = [listed] if os.path.exists(listed) else listed.split(",")  # noqa: PTH110
        if not all(files):
            raise ScratchnetError(f"{argument} lacks a file. Write NAME=FILE,FILE without spaces.")
        if name not in by_name:
            entries.append(Entry(name, by_name.setdefault(name, [])))
        by_name[name] += map(_noted, files)
    return entries


def _noted(name: str) -> Path:
    """So that the output can't take the place of an input."""
    if os.path.isfile(name):  # noqa: PTH113
        note_input(Path(name))
    return Path(name)


def _truth(
    source: Path | None, split: str | None, evidence: EvidenceFlag, changes: Changes
) -> Truth:
    config = changed(Config(), changes, "data").data
    if source is None:
        if split:
            raise ScratchnetError("--split chooses among the claims of --groundtruth. Give both.")
        return Truth(evidence=evidence, config=config)
    truth = load_truth(source, split, config)
    is_given = evidence_for(truth.claims, evidence, stated_by(truth.data)) == "given"
    training = training_claims(truth.data) if truth.data and is_given else []
    return Truth(
        claims=truth.claims, data=truth.data, evidence=evidence, training=training, config=config
    )


def _as_json(summary: Summary) -> dict[str, Any]:
    return {
        "claims": len(summary.claims),
        "evidence": summary.evidence,
        "systems": {s.name: summary.scores[s.name] | {"cost": s.cost} for s in summary.systems},
        "comparisons": [
            vars(pair) | {"conclusion": pair.conclusion, "equivalent": pair.equivalent}
            for pair in summary.comparisons
        ],
        "warnings": summary.warnings,
    }


def _print_summary(tables: Sequence[Table], summary: Summary) -> None:
    say(*summary.notes)
    for table in tables:
        say("", f"{table.caption}:")
        print_table(table.text_rows())
    say("", *filter(None, [summary.recommendation]))
