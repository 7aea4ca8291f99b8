"""The public functions that do in Python what a command does, on objects instead of files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from scratchnet.checker import FactChecker
from scratchnet.config.own import is_file
from scratchnet.config.presets import Config, configured
from scratchnet.data.claims import as_claims, as_listed
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import Dataset, choose_split
from scratchnet.data.loading import load_corpus
from scratchnet.data.predictions import prediction_output, read_predictions, write_predictions
from scratchnet.data.records import Claim, Prediction, Predictions
from scratchnet.evaluation.scores import search_results
from scratchnet.files.manifests import kind_of
from scratchnet.files.outputs import Output
from scratchnet.files.records import as_frame
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.progress import Callback, showing_progress, watched_by
from scratchnet.report.render import report_output, write_report
from scratchnet.report.sources import summarise_files, summarise_run, summarise_systems
from scratchnet.report.summary import Summary, System
from scratchnet.runs.probe import probe_run, read_minimal_pairs
from scratchnet.runs.score import run_dataset
from scratchnet.search.index import Index
from scratchnet.search.indexing import build_index
from scratchnet.study.store import summarise_study
from scratchnet.worthiness.config import WorthinessConfig
from scratchnet.worthiness.ensemble import ENSEMBLE
from scratchnet.worthiness.items import Items, Names, read_items
from scratchnet.worthiness.report import assess
from scratchnet.worthiness.run import WORTHINESS_RUN, WorthinessRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AnyPath = str | os.PathLike[str]
EvidenceSource = Literal["retrieved", "given"]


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
    _check_evidence(evidence or "retrieved")
    if not isinstance(source, FactChecker) and kind_of(Path(source)) == "study":
        return summarise_study(Path(source))
    checker = source if isinstance(source, FactChecker) else FactChecker.load(source, **parts)
    name = checker.config.model.kind if checker is source else Path(str(source)).resolve().name
    if not isinstance(data, Dataset):
        data = run_dataset(checker.run, os.fspath(data) if data else None, checker.config.data)
    return summarise_run(name, checker, data, choose_split(data, split), evidence or data.evidence)


def compare(
    systems: Mapping[str, Any] | Sequence[Any],
    claims: Sequence[Claim] | Dataset,
    *,
    evidence: EvidenceSource = "retrieved",
    allow_missing: bool = False,
) -> Summary:
    """Paired tests of systems, by name or in a list. Each is predictions, a file or a checker."""
    if isinstance(systems, str) or len(systems) < 2:
        raise ScratchnetError("Give two or more systems to compare. `evaluate` scores one.")
    _check_evidence(evidence)
    claims = claims.split() if isinstance(claims, Dataset) else as_claims(claims, "any")
    if not isinstance(systems, Mapping) and all(map(is_file, systems)):
        paths = list(map(Path, systems))
        return summarise_files(paths, claims, allow_missing=allow_missing, evidence=evidence)
    if not isinstance(systems, Mapping):
        systems = {f"system {number}": own for number, own in enumerate(systems, 1)}

    def predictions_of(system: Any) -> Sequence[Prediction]:
        if isinstance(system, FactChecker):
            return system.predict(claims, evidence=evidence)
        return read_predictions(Path(system)) if is_file(system) else list(system)

    listed = [System(name, {0: predictions_of(own)}) for name, own in systems.items()]
    return summarise_systems(listed, claims, allow_missing=allow_missing, evidence=evidence)


def _check_evidence(evidence: str) -> None:
    if evidence not in ("retrieved", "given"):
        raise ScratchnetError(f"evidence must be retrieved or given, not {evidence!r}.")


def probe(checker: FactChecker | AnyPath, pairs: AnyPath | None = None) -> dict[str, Any]:
    """The share of minimal pairs that it gets right, by kind: the shipped ones, or a table's."""
    checker = checker if isinstance(checker, FactChecker) else FactChecker.load(checker)
    return probe_run(checker, read_minimal_pairs(Path(pairs) if pairs else None))


def write(
    result: Sequence[Prediction] | Summary,
    path: AnyPath,
    *,
    format: Literal["fever", "scifact"] | None = None,
    table: str | None = None,
    precision_recall: bool = False,
    overwrite: bool = False,
) -> None:
    """Write predictions as `predict` does, or a summary as `report` does. The extension decides.

    Args:
        format: For predictions: a benchmark's own JSON Lines.
        table: For a summary: only this table.
        precision_recall: For a summary: add macro precision and recall.
    """
    if isinstance(result, Summary) and not format:
        output = report_output(Path(path), overwrite=overwrite)
        write_report(result, output, table, precision_recall=precision_recall)
        return
    are_predictions = isinstance(result, Sequence) and result and isinstance(result[0], Prediction)
    if not are_predictions or table or precision_recall or format not in (None, "fever", "scifact"):
        raise ScratchnetError(
            "write takes predictions, perhaps with the format fever or scifact; or a summary, "
            "perhaps with a table and precision_recall."
        )
    output = prediction_output(Path(path), overwrite=overwrite, format=format)
    write_predictions(output, result, format)  # type: ignore[arg-type]


def plot(result: Any, kind: str | None = None) -> "Figure":
    """A checker's learning curves, `evaluate`'s confusion matrix, or an attention map.

    Args:
        kind: For a summary: spread (the default), curves, confusion, calibration or costs.
    """
    from scratchnet.report import figures

    if isinstance(result, list) and result:  # all that `attention` returns
        result = result[0]
    with figures.styled():
        if isinstance(result, Summary) and result.systems:
            for _, figure in figures.draw(result, kind or "spread"):
                return figure
            raise ScratchnetError(f"{result.title} has nothing to show as {kind}.")
        if isinstance(result, FactChecker) and result.config.model.is_network and not kind:
            system = System(result.config.model.kind, {}, histories=[result.history])
            return figures.learning_curves([system])
        if isinstance(result, Mapping) and "confusion" in result and not kind:
            matrix = list(result["labels"]), np.array(result["confusion"])
            return figures.confusion_matrices({"Gold down, predicted across": matrix})
        if hasattr(result, "stems") and not kind:
            return figures.attention_maps(result.stems, result.weights)
    raise ScratchnetError(
        "plot takes a trained network's FactChecker, evaluate's scores or an attention map; or a "
        "summary, perhaps with the kind of figure."
    )


class SearchIndex:
    """An index on disk, as `scratchnet index` makes it. It learns nothing."""

    def __init__(self, folder: AnyPath) -> None:
        self._index = Index(Path(folder))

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
            build_index(passages, config.text, draft)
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
