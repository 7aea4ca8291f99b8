"""worthiness train, predict and eval."""

from pathlib import Path
from typing import Literal

from scratchnet.cli.common import NO_CHANGES, Changes, measures_to, start_devices
from scratchnet.cli.display import print_json, print_keys, print_table, say
from scratchnet.config.section import describe
from scratchnet.data.files.outputs import Output
from scratchnet.evaluation.metrics import Curve
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log, watched_by
from scratchnet.store.configs import configured
from scratchnet.worthiness.config import FIXED, WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE, choose_members
from scratchnet.worthiness.items import Names, decision_output, read_items, write_decisions
from scratchnet.worthiness.run import WORTHINESS_RUN, WorthinessRun, has_network, train_worthiness


def train(
    file: Path,
    /,
    *,
    out: Path,
    text: str = "",
    label: str = "",
    positive: str = "",
    id: str = "",
    image: str = "",
    image_folder: Path | None = None,
    encoding: str = "",
    extra_text: tuple[str, ...] = (),
    features: tuple[Path, ...] = (),
    config: Path | None = None,
    devices: int | None = None,
    resume: bool = False,
    tensorboard: Path | None = None,
    overwrite: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Learn which texts are worth checking.

    Args:
        file: CheckThat!'s TSV or JSONL, ClaimBuster's CSV, or any table.
        out: The run's folder.
        text: The column of the texts, if its name is unusual.
        label: The column of the labels.
        positive: The label that means check-worthy, if it is not yes, true or 1.
        id: The column of the ids.
        image: The column of the pictures' paths.
        image_folder: The folder that those paths start from. By default the file's.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
        extra_text: Further columns of text, such as ocr_text; each becomes a member.
        features: .npy files with a row for each of the table's; each becomes a member.
        config: A TOML file of config keys, such as a run's config.toml.
        devices: Devices to train on; simulated if there are no accelerators. By default all.
        resume: Continue a training that was stopped.
        tensorboard: A folder to write each step's loss to, for TensorBoard.
        overwrite: Replace a finished run.
    """
    chosen = configured(WorthinessConfig(), config) if config else WorthinessConfig()
    flags = {} if devices is None else {"training.devices": devices}
    chosen = chosen.override({**changes, **flags})
    names, output = Names(id, text, label, image, positive), Output(out, overwrite, WORTHINESS_RUN)
    if not resume:
        output.check()
    items = read_items(
        file,
        names,
        labelled=True,
        images=image_folder,
        encoding=encoding,
        extra_texts=extra_text,
        features=features,
    )
    log.info("Training on %d rows, of which %d are check-worthy", len(items.ids), items.gold.sum())
    if has_network(choose_members(chosen, items)):
        start_devices(chosen.training.devices)
    with measures_to(tensorboard) as callback, watched_by(callback):
        run = train_worthiness(chosen, items, names, [file, *features], output, resume=resume)
    curve = Curve.of(run.held_out[ENSEMBLE], run.labels)
    say(
        f"{out}: {', '.join(run.manifest.members)}; {run.learned.parameters:,} parameters.",
        f"On {len(run.rows):,} held-out rows: F1 {curve.f1[curve.point(0)]:.3f}, average precision "
        f"{curve.average_precision:.3f}. For intervals: scratchnet worthiness eval {out}",
    )


def print_config_keys(everything: bool) -> None:
    """They are few enough to list in any case."""
    print_keys(row for row in describe(WorthinessConfig()) if row.key not in FIXED)


def predict(
    run: Path,
    file: Path,
    /,
    *,
    out: Path,
    run_id: str | None = None,
    member: str = ENSEMBLE,
    threshold: Literal["default", "tuned"] | None = None,
    text: str = "",
    id: str = "",
    image: str = "",
    image_folder: Path | None = None,
    encoding: str = "",
    features: tuple[Path, ...] = (),
    overwrite: bool = False,
) -> None:
    """Write each row's id, text, score, and check_worthy as 0 or 1.

    Args:
        run: A check-worthiness run.
        file: A table, or one text a line.
        out: A .csv or .tsv file.
        run_id: Write CheckThat!'s submission form instead, with this run id.
        member: Use this member alone, by its name in `eval`.
        threshold: Say yes above 0, or above what training tuned. By default as the run says.
        text: The column of the texts, if its name is neither usual nor that of training.
        id: The column of the ids.
        image: The column of the pictures' paths.
        image_folder: The folder that those paths start from. By default the file's.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
        features: .npy files for these rows, in the order of training.
        overwrite: Replace the output file.
    """
    output = decision_output(out, run_id, overwrite=overwrite)
    trained = load_worthiness(run)
    above = trained.threshold(member, threshold)
    names = Names(id, text, "", image)
    items = trained.read(
        file,
        names,
        member,
        labelled=False,
        images=image_folder,
        encoding=encoding,
        features=features,
    )
    scores = trained.scores(items, member)[member]
    write_decisions(output, items, scores, above, run_id)
    say(f"Wrote {len(scores):,} rows to {out}; {(scores > above).sum():,} are worth checking.")


def eval(
    run: Path,
    file: Path | None = None,
    /,
    *,
    out: Path | None = None,
    json: bool = False,
    comparator: tuple[str, ...] = (),
    text: str = "",
    label: str = "",
    positive: str = "",
    id: str = "",
    image: str = "",
    image_folder: Path | None = None,
    encoding: str = "",
    features: tuple[Path, ...] = (),
    overwrite: bool = False,
) -> None:
    """Score the ensemble and each of its members.

    Args:
        run: A check-worthiness run.
        file: A labelled table. Without it, the run's held-out training rows are scored.
        out: Also write a report: .html with the curves, or .md, .csv or .tex.
        json: Print JSON.
        comparator: Columns of yes or no from other systems, to score beside the members.
        text: The column of the texts, if its name is neither usual nor that of training.
        label: The column of the labels.
        positive: The label that means check-worthy.
        id: The column of the ids.
        image: The column of the pictures' paths.
        image_folder: The folder that those paths start from. By default the file's.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
        features: .npy files for these rows, in the order of training.
        overwrite: Replace the report.
    """
    from scratchnet.report.render import render, report_output
    from scratchnet.worthiness.report import assess

    names, items = Names(id, text, label, image, positive), None
    if not file and any((*names, image_folder, comparator, features)):
        raise ScratchnetError("Those flags describe a file to score. Give it after the run.")
    output = report_output(out, overwrite=overwrite) if out else None
    trained = load_worthiness(run) if file else WorthinessRun.load(run)
    if file:
        items = trained.read(
            file,
            names,
            labelled=True,
            images=image_folder,
            encoding=encoding,
            comparators=comparator,
            features=features,
        )
    result, report = assess(trained, items, f"Check-worthiness: {run.resolve().name}")
    if output:
        render(report, output)
        log.info("Wrote %s", out)
    if json:
        print_json(result)
        return
    say(*report.notes)
    for table in report.tables.values():
        say("", f"{table.caption}:")
        print_table(table.text_rows())


def load_worthiness(folder: Path) -> WorthinessRun:
    run = WorthinessRun.load(folder)
    if has_network(run.manifest.members):
        start_devices(0)
    return run
