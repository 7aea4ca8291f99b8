"""The public functions that do in Python what a command does, on objects instead of files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from scratchnet.checker import FactChecker
from scratchnet.config.own import is_file
from scratchnet.config.presets import Config
from scratchnet.data.claims import as_claims, as_listed
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset, choose_split
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.outputs import Output
from scratchnet.data.files.records import as_frame
from scratchnet.data.loading import load_corpus
from scratchnet.data.predictions import prediction_output, write_predictions
from scratchnet.data.records import Claim, Prediction, Predictions
from scratchnet.evaluation.probe import probe_run, probe_shipped, read_minimal_pairs
from scratchnet.evaluation.runs import run_dataset
from scratchnet.evaluation.scores import search_results
from scratchnet.messages import ScratchnetError, noting_warnings, suggest
from scratchnet.progress import Callback, showing_progress, watched_by
from scratchnet.report.export import Export
from scratchnet.report.sources import summarise_run
from scratchnet.report.summary import Summary
from scratchnet.retrieval.indexing import build_index
from scratchnet.store.configs import configured
from scratchnet.store.indexes import load_index
from scratchnet.study.comparing import Entry, Truth, check_enough, compared
from scratchnet.study.reproduce import Reproduction, reproduce_folder
from scratchnet.study.results import summarise_study
from scratchnet.worthiness.config import WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE
from scratchnet.worthiness.items import Items, Names, read_items
from scratchnet.worthiness.report import assess
from scratchnet.worthiness.run import WORTHINESS_RUN, WorthinessRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AnyPath = str | os.PathLike[str]
EvidenceSource = Literal["retrieved", "given"]


@noting_warnings()
def summarise(
    source: FactChecker | AnyPath,
    data: Dataset | AnyPath | None = None,
    *,
    split: str | None = None,
    evidence: EvidenceSource | None = None,
    **parts: Any,
) -> Summary:
    """What `scratchnet report` says of a checker, a run's folder or a study's folder.

    Args:
        data: For a checker or a run; by default the data that it was trained on.
        parts: For a run's folder: any parts of your own, as for `FactChecker.load`.
    """
    if not isinstance(source, FactChecker) and kind_of(Path(source)) == "study":
        return summarise_study(Path(source), evidence=evidence)
    checker = source if isinstance(source, FactChecker) else FactChecker.load(source, **parts)
    name = checker.name if checker is source else Path(str(source)).resolve().name
    if not isinstance(data, Dataset):
        data = run_dataset(checker.run, os.fspath(data) if data else None, checker.config.data)
    return summarise_run(name, checker, data, choose_split(data, split), evidence)


def compare(
    systems: Mapping[str, Any] | Sequence[Any],
    claims: Sequence[Claim] | Dataset | None = None,
    *,
    evidence: EvidenceSource | None = None,
    allow_missing: bool = False,
    measure: str | None = None,
    comparisons: Sequence[Sequence[str]] | None = None,
    margin: float | None = None,
) -> Summary:
    """Paired tests of systems, by name or in a list.

    Args:
        systems: Each is predictions, a file or a checker; a list of those, which are its seeds; or
            a study, as its folder or its summary.
        claims: What to score against. By default the claims of the first study.
        evidence: By default `given` for claims whose rows hold their evidence.
        comparisons: The pairs of names that Holm's correction covers. By default all.
        margin: Also test whether the systems are within this of each other.
    """
    if isinstance(systems, Mapping):
        entries = [Entry(str(name), source) for name, source in systems.items()]
    else:
        sources = [systems] if is_file(systems) or isinstance(systems, Summary) else systems
        entries = [Entry(None, source) for source in sources]
    if isinstance(claims, Dataset):
        truth = Truth(claims=claims.split(), data=claims, evidence=evidence)
    else:
        listed = None if claims is None else as_claims(claims, "any")
        truth = Truth(claims=listed, evidence=evidence)
    check_enough(entries)
    summary = compared(entries, truth, allow_missing=allow_missing)
    return summary.asking(measure=measure, comparisons=comparisons, margin=margin)


def reproduce(
    folder: AnyPath,
    data: Dataset | AnyPath | None = None,
    *,
    runs: int | None = None,
    parts: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Reproduction:
    """Train a stored run or study again. The result says whether it `matches`, and if not, how.

    Args:
        data: By default the data that the folder names. A study also takes a `Dataset`.
        runs: For a study: train only a sample of so many of its runs.
        parts: Any parts of your own: by kind for a run, and as in `run_study` for a study.
    """
    source = data if data is None or isinstance(data, Dataset) else os.fspath(data)
    with showing_progress(progress):
        return reproduce_folder(Path(folder), source, parts or {}, runs)


def probe(checker: FactChecker | AnyPath, pairs: AnyPath | None = None) -> dict[str, Any]:
    """The share of minimal pairs that it gets right, by kind: the shipped ones, or a table's."""
    checker = checker if isinstance(checker, FactChecker) else FactChecker.load(checker)
    return probe_run(checker, read_minimal_pairs(Path(pairs))) if pairs else probe_shipped(checker)


def write(
    result: Sequence[Prediction] | Summary,
    path: AnyPath,
    *,
    format: Literal["fever", "scifact"] | None = None,
    table: str | None = None,
    figure: str | None = None,
    predictions: str | None = None,
    measure: str | None = None,
    precision_recall: bool = False,
    overwrite: bool = False,
) -> None:
    """Write predictions as `predict` does, or a summary as `report` does. The extension decides.

    Args:
        format: For predictions: a benchmark's own JSON Lines.
        table: For a summary: only this table.
        figure: For a summary: only this figure, at the width of a paper's column.
        predictions: For a summary: a file of this type for each run, in the folder `path`.
        measure: For a summary: the measure of its figures and one-measure tables.
        precision_recall: For a summary: add macro precision and recall.
    """
    if isinstance(result, Summary) and not format:
        export = Export(
            path=Path(path),
            table=table,
            figure=figure,
            predictions=predictions,
            precision_recall=precision_recall,
            overwrite=overwrite,
        )
        export.write(result, measure)
        return
    are_predictions = isinstance(result, Sequence) and result and isinstance(result[0], Prediction)
    is_for_summary = table or figure or predictions or measure or precision_recall
    if not are_predictions or is_for_summary or format not in (None, "fever", "scifact"):
        raise ScratchnetError(
            "write takes predictions, perhaps with the format fever or scifact; or a summary, "
            "perhaps with a table, a figure or precision_recall."
        )
    output = prediction_output(Path(path), overwrite=overwrite, format=format)
    write_predictions(output, result, format)  # type: ignore[arg-type]


def plot(result: Any, kind: str | None = None, *, measure: str | None = None) -> "Figure":
    """A summary's figure, a checker's learning curves, `evaluate`'s confusion matrix or an
    attention map. Several of the last three, in a list or by name, go in one figure.

    Args:
        kind: For a summary: any figure of its report, such as variance. By default spread.
    """
    from scratchnet.report.plotting import figure_of  # Matplotlib is slow to import

    return figure_of(result, kind, measure)


class SearchIndex:
    """An index on disk, as `scratchnet index` makes it. It learns nothing."""

    def __init__(self, folder: AnyPath) -> None:
        self._index = load_index(Path(folder))

    @classmethod
    def build(
        cls,
        corpus: Any,
        folder: AnyPath,
        config: Config | None = None,
        *,
        overwrite: bool = False,
    ) -> Self:
        """From a file, a data set's folder, or texts. `config` has the `text` keys."""
        config, output = config or Config(), Output(Path(folder), overwrite, "index")
        output.check()
        if isinstance(corpus, list | tuple):
            corpus = {f"passage-{number}": text for number, text in enumerate(corpus, 1)}
        if is_file(corpus):
            corpus = load_corpus(Path(corpus), config.data)
        passages = corpus if isinstance(corpus, Corpus) else Corpus(corpus, config.data)
        with output.draft() as draft:
            build_index(passages, config.text.tokenizer, draft)
        return cls(folder)

    def search(
        self, claims: str | Iterable[Claim | str], top_k: int = 5, **retrieval: Any
    ) -> Predictions:
        """A prediction without a label for each claim. Takes the `retrieval` keys, such as `k1`."""
        config = Config().retrieval.override({"top_k": top_k, **retrieval})
        return search_results(self._index, config, as_listed(claims, "text"))


class Decision(NamedTuple):
    id: str
    text: str
    score: float
    check_worthy: bool


class Worthiness:
    """Learns which texts are worth checking, as `scratchnet worthiness` does.

    A table is a file or a DataFrame. The methods take the names of its columns as the command
    does: `id`, `text`, `label`, `image`, and the `positive` label.

    Args:
        config: A TOML file, or a dict of keys such as `{"members": "words"}`.
    """

    def __init__(self, config: AnyPath | Mapping[str, Any] | None = None) -> None:
        if isinstance(config, str | os.PathLike):
            self.config = configured(WorthinessConfig(), Path(config))
        else:
            self.config = WorthinessConfig().override(config or {})
        self._run: WorthinessRun | None = None

    def fit(
        self,
        table: Any,
        *,
        extra_text: Sequence[str] = (),
        features: Sequence[AnyPath] = (),
        callback: Callback | None = None,
        progress: bool = True,
        **columns: str,
    ) -> Self:
        source, names = as_frame(table) or Path(table), _names(columns)
        arrays = list(map(Path, features))
        items = read_items(source, names, labelled=True, extra_texts=extra_text, features=arrays)
        files = [source, *arrays] if isinstance(source, Path) else arrays
        with showing_progress(progress), watched_by(callback):
            self._run = WorthinessRun.train(self.config, items, names, files)
        return self

    def predict(
        self, texts: Any, *, features: Sequence[AnyPath] = (), **columns: str
    ) -> list[Decision]:
        """For a list of texts, or for a table's rows. A lone string is a file's name."""
        if not (is_file(texts) or as_frame(texts)):
            texts = [getattr(text, "text", text) for text in texts]  # a `Claim` has one
            if not all(isinstance(text, str) for text in texts):
                raise ScratchnetError("Give a list of texts, a file or a DataFrame.")
            items = Items([str(number + 1) for number in range(len(texts))], texts)
            scores = self.run.score_texts(items.texts) if texts else np.empty(0)
        else:
            items = self._read(texts, features, columns, labelled=False)
            scores = self.run.scores(items)[ENSEMBLE]
        rows, least = (
            zip(items.ids, items.texts, scores.tolist(), strict=True),
            self.run.threshold(ENSEMBLE),
        )
        return [Decision(id, text, score, score > least) for id, text, score in rows]

    def evaluate(
        self, table: Any = None, *, features: Sequence[AnyPath] = (), **columns: str
    ) -> dict[str, Any]:
        """What `worthiness eval --json` prints. Without a table, for the held-out training rows."""
        items = None if table is None else self._read(table, features, columns, labelled=True)
        return assess(self.run, items, "Check-worthiness")[0]

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> None:
        output = Output(Path(folder), overwrite, WORTHINESS_RUN)
        output.check()
        self.run.save(output)

    @classmethod
    def load(cls, folder: AnyPath) -> Self:
        model = cls()
        model._run = WorthinessRun.load(Path(folder))
        model.config = model._run.config
        return model

    @property
    def run(self) -> WorthinessRun:
        """All that `save` stores. What it holds may change between releases."""
        if self._run is None:
            raise ScratchnetError("This Worthiness has not learned yet. Call fit, or use load.")
        return self._run

    def _read(
        self, table: Any, features: Sequence[AnyPath], columns: dict[str, str], *, labelled: bool
    ) -> Items:
        source, arrays = as_frame(table) or Path(table), list(map(Path, features))
        return self.run.read(source, _names(columns), labelled=labelled, features=arrays)


def _names(columns: Mapping[str, str]) -> Names:
    for key in columns.keys() - Names._fields:
        raise ScratchnetError(f"There is no argument {key}. {suggest(key, Names._fields)}")
    return Names(**columns)
