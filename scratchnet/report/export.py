"""Write what was asked of a summary: its report, one figure, or its runs' predictions."""

import re
from dataclasses import dataclass
from pathlib import Path

from scratchnet.data.files.outputs import Output
from scratchnet.data.predictions import prediction_output, write_predictions
from scratchnet.evaluation.costs import cost_output, write_cost
from scratchnet.messages import ScratchnetError, some
from scratchnet.report.render import report_output, write_report
from scratchnet.report.summary import Summary

_IMAGES = (".pdf", ".svg", ".png")
_PREDICTION_FORMATS = ("json", "jsonl", "csv", "tsv")


@dataclass(frozen=True, kw_only=True)
class Export:
    """Making one checks it, so that a mistake is refused before any work."""

    path: Path
    table: str | None = None
    figure: str | None = None
    predictions: str | None = None  # the format of the files, for which `path` is a folder
    precision_recall: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if sum(map(bool, (self.table, self.figure, self.predictions))) > 1:
            raise ScratchnetError("Ask for a table, a figure or predictions: one at a time.")
        if self.predictions:
            if self.predictions not in _PREDICTION_FORMATS:
                formats = some(_PREDICTION_FORMATS)
                raise ScratchnetError(f"predictions can't be {self.predictions}. Use {formats}.")
            if self.path.is_file():
                raise ScratchnetError(f"{self.path} is a file. Give a folder for the predictions.")
        elif self.figure:
            if self.path.suffix.lower() not in _IMAGES:
                raise ScratchnetError(f"{self.path} can't hold a figure. Use {some(_IMAGES)}.")
            Output(self.path, self.overwrite).check()
        else:
            report_output(self.path, overwrite=self.overwrite)

    def write(self, summary: Summary, measure: str | None = None) -> None:
        output = Output(self.path, self.overwrite)
        if self.predictions:
            self._write_predictions(summary)
        elif self.figure:
            from scratchnet.report import canvas, figures  # Matplotlib is slow to import

            drawn = figures.draw_one(summary, self.figure, canvas.COLUMN, measure)
            format = self.path.suffix.lower().removeprefix(".")
            with output.draft() as draft:
                draft.write_bytes(canvas.image(drawn, format, canvas=canvas.COLUMN))
        else:
            asked = summary.asking(measure=measure)
            write_report(asked, [output], self.table, precision_recall=self.precision_recall)

    def _write_predictions(self, summary: Summary) -> None:
        """A file for each run, with its cost record. None is written unless all may be."""
        if not summary.systems:
            raise ScratchnetError(f"{summary.title} has no finished runs yet. Run the study first.")
        files, stems = [], set()
        for number, system in enumerate(summary.systems, 1):
            stem = re.sub(r"[^\w.]+", "-", system.name).strip("-.")[:100]
            if not stem or stem.casefold() in stems:
                stem = f"{stem}@{number}"
            stems.add(stem.casefold())
            for seed, run in system.runs.items():
                path = self.path / f"{stem}-seed{seed}.{self.predictions}"
                output = prediction_output(path, overwrite=self.overwrite)
                files.append(
                    (output, run, cost_output(path, overwrite=self.overwrite), system.cost)
                )
        for output, run, record, cost in files:
            write_predictions(output, run)
            if cost:
                write_cost(record, output.path, cost)
