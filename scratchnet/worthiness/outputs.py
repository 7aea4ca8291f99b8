"""Write decisions as a table, or in CheckThat!'s submission form."""

from pathlib import Path

from scratchnet import storage
from scratchnet.data.predictions import csv_text
from scratchnet.errors import ScratchnetError
from scratchnet.evaluation.binary import Scores
from scratchnet.worthiness.items import Items


def check_output(path: Path, run_id: str | None, *, overwrite: bool) -> None:
    if run_id is None and path.suffix.lower() not in (".csv", ".tsv"):
        raise ScratchnetError(f"{path} has an unknown extension. Use .csv or .tsv.")
    if run_id is not None and (path.suffix.lower() == ".csv" or run_id.split() != [run_id]):
        raise ScratchnetError("A submission has tabs. Give a .tsv file and a --run-id of one word.")
    storage.check_target(path, overwrite=overwrite)


def write_decisions(
    path: Path, items: Items, scores: Scores, threshold: float, run_id: str | None
) -> None:
    rows = list(zip(items.ids, items.texts, scores.tolist(), strict=True))
    if run_id is None:
        cells = [("id", "text", "score", "check_worthy")]
        cells += [(*row, int(row[2] > threshold)) for row in rows]  # type: ignore[misc]
        text = csv_text(cells, "\t" if path.suffix.lower() == ".tsv" else ",")
    else:
        if spaced := [id for id in items.ids if "\t" in id or "\n" in id]:
            raise ScratchnetError(f"A submission can't hold the id {spaced[0]!r}. Correct it.")
        lines = (f"{id}\t{'Yes' if s > threshold else 'No'}\t{run_id}\n" for id, _, s in rows)
        text = "id\tclass_label\trun_id\n" + "".join(lines)
    storage.write_text(path, text)
