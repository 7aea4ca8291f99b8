"""study, compare and report."""

import re
from pathlib import Path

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
from scratchnet.data.dataset import SYNTHETIC, choose_split
from scratchnet.data.loading import load_dataset, load_truth
from scratchnet.files.manifests import kind_of
from scratchnet.messages import ScratchnetError
from scratchnet.report.render import report_output, write_report
from scratchnet.report.sources import summarise_files, summarise_run
from scratchnet.report.summary import Summary
from scratchnet.report.tables import tables_of
from scratchnet.runs.score import run_dataset, training_claims
from scratchnet.store.run import load_run
from scratchnet.study.plan import load_plan
from scratchnet.study.runner import run_study
from scratchnet.study.store import summarise_study


def study(
    config: str,
    /,
    *,
    out: Path,
    data: str = SYNTHETIC,
    also: Repeated[str] = (),
    unlabelled: Repeated[str] = (),
    seeds: list[int] | None = None,
    seeds_together: int | None = None,
    split: str | None = None,
    evidence: EvidenceFlag = None,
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
        data: A folder, one file, `climate-fever` or `synthetic`.
        also: A further data set, whose training pairs teach the stances too. Repeatable.
        unlabelled: A further corpus, for masked stems and contrasts. Repeatable.
        seeds: Seeds, in place of the file's.
        seeds_together: Train so many seeds as one program, which is meant for an accelerator.
        split: `cv` or a split's name, in place of the file's.
        evidence: Score retrieved evidence, or each claim's given passages.
        shard: I/N runs the I-th of N shares; I counts from 1 or from 0.
        devices: Devices for each run. By default all.
        overwrite: Discard the folder's results and start again.
    """
    if not (share := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise ScratchnetError(f"--shard must look like 2/8, not {shard}.")
    flags = {"seeds": seeds, "split": split, "evidence": evidence, "training.devices": devices}
    flags["seeds_together"] = seeds_together
    overrides = {**changes, **{key: value for key, value in flags.items() if value is not None}}
    plan = load_plan(config, overrides, preset=preset_for(data))
    dataset = load_dataset(data, plan.base.data, also=also, unlabelled=unlabelled)
    start_jax(*plan.variants.values())
    own, numbers = parts.by_variant(), (int(share[1]), int(share[2]))
    summary = run_study(plan, dataset, out, parts=own, shard=numbers, overwrite=overwrite)
    _print_summary(summary, every_measure=False)
    if summary.systems:
        say(f"The report is {out / 'report.html'}.")
    return 1 if summary.failed else 0


def compare(
    files: list[Path],
    /,
    *,
    groundtruth: Path,
    split: str | None = None,
    evidence: EvidenceFlag = None,
    allow_missing: bool = False,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Compare any systems' prediction files on the same claims, with paired tests.

    Args:
        files: Two or more prediction files.
        groundtruth: A file of labelled claims, or a data set's folder.
        split: With a folder: which claims. By default dev, else test.
        evidence: `given` if the systems judged given passages. With a folder, a baseline is then
            trained on its claims alone.
        allow_missing: Compare on the claims that every file has.
        json: Print JSON.
    """
    if len(files) < 2:
        raise ScratchnetError("Give two or more files to compare. `scratchnet eval` scores one.")
    summary = _compared(files, groundtruth, split, evidence, allow_missing, changes)
    if json:
        comparisons = [vars(c) | {"conclusion": c.conclusion} for c in summary.comparisons]
        systems = {s.name: summary.scores[s.name] | {"cost": s.cost} for s in summary.systems}
        print_json({"claims": len(summary.claims), "systems": systems, "comparisons": comparisons})
    else:
        _print_summary(summary, every_measure=True)


def report(
    what: list[Path],
    /,
    *,
    out: Path,
    table: str | None = None,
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
    """Write one self-contained page, or tables, about a study, a run or prediction files.

    Args:
        what: A study, a run, or prediction files.
        out: A .html, .csv, .md or .tex file.
        table: Only this table: results, means, costs, comparisons, diagnostics, seeds or probe.
        precision_recall: Add macro precision and recall to the results and the means.
        split: For a run: which claims. By default dev, else test.
        evidence: For a run or files: whether the evidence is retrieved or given.
        data: For a run: its data set, if that has moved.
        groundtruth: For prediction files: the labelled claims.
        corpus: For a run: its corpus, if that has moved.
        overwrite: Replace the output file.
    """
    output = report_output(out, overwrite=overwrite)
    if groundtruth and what:
        summary = _compared(what, groundtruth, split, evidence, False, changes)
    elif len(what) != 1 or what[0].is_file():
        raise ScratchnetError("Give one study or run, or prediction files with --groundtruth.")
    elif kind_of(what[0]) == "study":
        summary = summarise_study(what[0])
    else:
        run = load_run(what[0])
        dataset = run_dataset(run, data, changed(run.config, changes, "data").data)
        checker = load_checker(what[0], corpus or (dataset.corpus if data else None), parts)
        summary = summarise_run(
            what[0].resolve().name,
            checker,
            dataset,
            choose_split(dataset, split),
            evidence or dataset.evidence,
        )
    write_report(summary, output, table, precision_recall=precision_recall)
    say(f"Wrote {out}.")


def _compared(
    files: list[Path],
    source: Path,
    split: str | None,
    evidence: EvidenceFlag,
    allow_missing: bool,
    changes: Changes,
) -> Summary:
    config = changed(Config(), changes, "data").data
    claims, _, data = load_truth(source, split, config)
    evidence = evidence or (data.evidence if data else "retrieved")
    training = training_claims(data) if data and evidence == "given" else []
    return summarise_files(
        files,
        claims,
        allow_missing=allow_missing,
        evidence=evidence,
        training=training,
        config=config,
    )


def _print_summary(summary: Summary, *, every_measure: bool) -> None:
    say(*summary.notes)
    for name, table in tables_of(summary).items():
        header, *rows = table.text_rows()
        if name == "comparisons" and not every_measure:
            rows = [row for row in rows if row[0] == rows[0][0]]
        if name not in ("seeds", "means"):
            say("", f"{table.caption}:")
            print_table([header, *rows])
    say("", *filter(None, [summary.recommendation]))
