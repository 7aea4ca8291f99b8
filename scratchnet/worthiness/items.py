"""Read the texts to judge, with their labels, pictures and features; and write the decisions."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scratchnet.config.data import DataConfig
from scratchnet.data.files.cells import as_id, as_text
from scratchnet.data.files.columns import Column
from scratchnet.data.files.csv_text import csv_text
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.reading import require_file
from scratchnet.data.files.records import Source
from scratchnet.data.files.tables import read_rows
from scratchnet.data.labels import identity
from scratchnet.data.records import Claim
from scratchnet.evaluation.metrics import Answers, Margins
from scratchnet.messages import ScratchnetError, some, spelled_out, warn
from scratchnet.text.tweets import with_placeholders
from scratchnet.worthiness.pictures import Pictures

_COLUMNS = {
    "id": Column(("tweet_id", "sentence_id", "id", "claim_id", "post_id", "uid"), flag="--id"),
    "text": Column(
        ("text", "tweet_text", "sentence", "tweet", "claim_text", "claim", "statement"),
        required=True,
        flag="--text",
    ),
    "label": Column(
        ("class_label", "verdict", "label", "check_worthy", "check_worthiness", "class"),
        required=True,
        flag="--label",
    ),
    "image": Column(("image_path", "image", "picture", "image_file"), flag="--image"),
}
# ClaimBuster has two kinds of no: unimportant facts (0, UFS), and no facts at all (-1, NFS).
_YES = {"yes", "y", "true", "1", "checkworthy", "cfs"}
_NO = {"no", "n", "false", "0", "-1", "notcheckworthy", "noncheckworthy", "ufs", "nfs"}


class Names(NamedTuple):
    """What a file calls its columns and its positive label, where that is unusual."""

    id: str = ""
    text: str = ""
    label: str = ""
    image: str = ""
    positive: str = ""


USUAL = Names()


@dataclass(frozen=True)
class Items:
    ids: list[str]
    texts: list[str]
    labels: Answers | None = None
    images: Sequence[Path | None] = ()
    pictures: Pictures | None = None  # the images, once they are read
    extra_texts: Mapping[str, list[str]] = field(default_factory=dict)
    features: Sequence[Float[np.ndarray, "rows width"]] = ()
    comparators: Mapping[str, Answers] = field(default_factory=dict)

    @property
    def gold(self) -> Answers:
        assert self.labels is not None
        return self.labels

    def as_claims(self) -> list[Claim]:
        """For the splits, which keep together texts that are equal but for links and handles.
        Without a text, the image counts."""
        rows = zip(map(with_placeholders, self.texts), self.gold, strict=True)
        return [
            Claim(str(n), text or str(self.images[n]), str(y)) for n, (text, y) in enumerate(rows)
        ]


def read_items(
    path: Source,
    names: Names = USUAL,
    *,
    labelled: bool,
    trained: Names = USUAL,
    images: Path | None = None,
    extra_texts: Sequence[str] = (),
    comparators: Sequence[str] = (),
    features: Sequence[Path] = (),
    encoding: str = "",
) -> Items:
    """The rows of a table, in order.

    Args:
        labelled: Require both kinds of label. Otherwise labels are never looked at.
        trained: Names to try before the usual ones, where `names` gives none.
        images: The folder that image paths start from; by default the file's.
    """
    columns = {
        role: _column(column, getattr(names, role), getattr(trained, role))
        for role, column in _COLUMNS.items()
        if labelled or role != "label"
    }
    columns |= {f"column {name}": Column((name,), True) for name in (*extra_texts, *comparators)}
    if not (read := list(read_rows(path, columns, DataConfig(encoding=encoding).dialect))):
        raise ScratchnetError(f"{path} holds no rows. Add at least one.")
    places, rows = zip(*read, strict=True)
    if absent := [r for r, c in columns.items() if c.required and r not in rows[0]]:
        raise ScratchnetError(f"{path} has only texts, and no {absent[0]}. Give a table.")

    def cells(role: str) -> list[str]:
        return [as_text(r.get(role), path, p, role) for p, r in zip(places, rows, strict=True)]

    def answers(role: str, positive: str) -> Answers:
        return _answers(cells(role), [f"{path}, {place}" for place in places], role, positive)

    texts, ids = cells("text"), []
    images = images or (path.parent if isinstance(path, Path) else Path())
    paths = [images / p.replace("\\", "/") if p else None for p in cells("image")]
    for n, (place, row) in enumerate(zip(places, rows, strict=True)):
        ids.append(as_id(row["id"], path, place) if "id" in row else str(n + 1))
        if not ids[n] or not (texts[n] or paths[n]):
            what = "text" if ids[n] else "id"
            raise ScratchnetError(f"{path}, {place}: the {what} is empty. Fill it in or remove it.")
    if twice := [id for id, count in Counter(ids).items() if count > 1]:
        warn(f"{path} has several rows with the id {some(twice, 5)}. Each is kept.")
    labels = None
    if labelled:
        found = {_plain(label): label for label in cells("label")}
        as_trained = trained.positive if _plain(trained.positive) in found else ""
        labels = answers("label", names.positive or as_trained)
        if labels.all() or not labels.any():
            raise ScratchnetError(
                f"{path}: {'every' if labels.any() else 'no'} row is check-worthy, by the labels "
                f"{some(list(found.values()))}. Give rows of both kinds, or name the check-worthy "
                "label with --positive."
            )
    return Items(
        ids,
        texts,
        labels,
        paths,
        extra_texts={name: cells(f"column {name}") for name in extra_texts},
        features=[read_features(file, len(ids)) for file in features],
        comparators={name: answers(f"column {name}", "") for name in comparators},
    )


def _column(usual: Column, given: str, trained: str) -> Column:
    names = tuple(filter(None, (trained, *usual.names)))
    return Column(names, usual.required, usual.flag).named(given)


def _plain(label: str) -> str:
    with contextlib.suppress(ValueError):
        return format(float(label.replace("\u2212", "-")), "g")
    return identity(label)


def _answers(values: Sequence[str], places: Sequence[str], what: str, positive: str) -> Answers:
    plain = {value: _plain(value) for value in set(values)}
    for value, place in zip(values, places, strict=True):
        if not value:
            raise ScratchnetError(f"{place}: the {what} is empty. Fill it in or remove the row.")
        if not positive and plain[value] not in _YES | _NO:
            remedy = ", or name the check-worthy label with --positive" * (what == "label")
            raise ScratchnetError(
                f"{place}: the {what} has {value[:40]!r}, not yes or no. Correct it{remedy}."
            )
    yes = {_plain(positive)} if positive else _YES
    return np.array([plain[value] in yes for value in values])


def read_features(path: Path, rows: int) -> Float[np.ndarray, "rows width"]:
    require_file(path)
    try:  # mapped, so that a header that promises too much can't exhaust the memory
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError) as error:
        raise ScratchnetError(
            f"{path} is not a .npy file of numbers ({error}). Write it with numpy.save."
        ) from None
    if array.dtype.kind not in "biuf" or array.ndim != 2 or len(array) != rows or not array.size:
        raise ScratchnetError(
            f"{path} must hold numbers of shape ({rows}, width), a row for each of the table's, "
            f"but holds {array.dtype} of shape {array.shape}."
        )
    if len(bad := np.flatnonzero(~np.isfinite(array).all(axis=1))):
        raise ScratchnetError(f"{path}: row {bad[0]}, from 0, has NaN or infinity. Replace it.")
    return np.array(array, np.float64)


def decision_output(path: Path, run_id: str | None, *, overwrite: bool) -> Output:
    if run_id is None and path.suffix.lower() not in (".csv", ".tsv"):
        raise ScratchnetError(f"{path} has an unknown extension. Use .csv or .tsv.")
    if run_id is not None and (
        path.suffix.lower() == ".csv" or spelled_out(run_id).split() != [run_id]
    ):
        raise ScratchnetError("A submission has tabs. Give a .tsv file and a --run-id of one word.")
    output = Output(path, overwrite)
    output.check()
    return output


def write_decisions(
    output: Output, items: Items, scores: Margins, threshold: float, run_id: str | None
) -> None:
    rows = list(zip(items.ids, items.texts, scores.tolist(), strict=True))
    if run_id is None:
        cells: list[tuple[Any, ...]] = [("id", "text", "score", "check_worthy")]
        cells += [(id, text, score, int(score > threshold)) for id, text, score in rows]
        text = csv_text(cells, "\t" if output.path.suffix.lower() == ".tsv" else ",")
    else:
        if spaced := [id for id in items.ids if not id.isprintable()]:
            raise ScratchnetError(f"A submission can't hold the id {spaced[0]!r}. Correct it.")
        lines = (f"{id}\t{'Yes' if s > threshold else 'No'}\t{run_id}\n" for id, _, s in rows)
        text = "id\tclass_label\trun_id\n" + "".join(lines)
    output.write_text(text)
