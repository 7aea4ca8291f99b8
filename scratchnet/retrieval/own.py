"""A user's own ranker or ranker features, and the checks on what they return."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet.config.own import is_file
from scratchnet.data.predictions import read_predictions
from scratchnet.data.records import Evidence, Query
from scratchnet.messages import ScratchnetError, require_finite, some, warn
from scratchnet.progress import track
from scratchnet.retrieval.bm25 import Ranking
from scratchnet.retrieval.features import Features
from scratchnet.retrieval.searcher import Searcher


def own_features(function: Callable[..., Any], claim: str, passages: list[str]) -> Features:
    """Under names that can't be those of our own features."""
    returned = function(claim, passages)
    if not isinstance(returned, Mapping) or not returned:
        raise ScratchnetError("The features must be a dict, with a list of numbers for each name.")
    features = {}
    for name, numbers in returned.items():
        if np.asarray(numbers).dtype.kind not in "biuf":
            raise ScratchnetError(f"The feature {name} must be a list of numbers.")
        features[f"own:{name}"] = values = np.asarray(numbers, np.float32)
        if values.shape != (len(passages),):
            raise ScratchnetError(
                f"The feature {name} must have a number for each passage, of shape "
                f"({len(passages)},), but has {values.shape}."
            )
        require_finite(values, f"The feature {name}")
    return features


class OwnRanker:
    """A function of a query and the first stage's candidates; or another system's file."""

    def __init__(self, ranker: Any, searcher: Searcher) -> None:
        self._ranker, self._searcher = ranker, searcher
        found = read_predictions(Path(ranker)) if is_file(ranker) else []
        self._from_file = {prediction.id: prediction.evidence for prediction in found}

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        if not is_file(self._ranker):
            return [self._best(q, self._asked(q)) for q in track(queries, "Ranking")]
        absent = [query.id for query in queries if query.id not in self._from_file]
        if 2 * len(absent) > len(queries):  # a TREC run has no line for the few without hits
            raise ScratchnetError(
                f"{self._ranker} has no passages for {some(absent, 3)}. Give a file that has "
                "these claims' ids, or a function as the ranker."
            )
        if absent:
            warn(f"{self._ranker} has no passages for {some(absent)}.")
        return [self._best(query, self._from_file.get(query.id, ())) for query in queries]

    def _asked(self, query: Query) -> list[Evidence]:
        candidates = self._searcher.evidence(self._searcher.candidates(query.text))
        scores = self._ranker(query, candidates)
        try:
            return [Evidence(str(id), score=float(score)) for id, score in dict(scores).items()]
        except (TypeError, ValueError):
            raise ScratchnetError(
                f"The ranker must return scores by passage id, not {scores!r:.60}."
            ) from None

    def _best(self, query: Query, passages: Sequence[Evidence]) -> Ranking:
        """A file without scores gives each passage the inverse of its rank."""
        scores: dict[str, float] = {}
        for rank, passage in enumerate(passages, 1):
            scores.setdefault(passage.id, 1 / rank if passage.score is None else passage.score)
        if not all(map(math.isfinite, scores.values())):
            raise ScratchnetError(f"The ranker gave {query.id} a score that is NaN or infinite.")
        ids = sorted(scores, key=lambda id: -scores[id])[: self._searcher.config.top_k]
        rows = [self._searcher.index.ids.find(id) for id in ids]
        if unknown := [id for id, row in zip(ids, rows, strict=True) if row is None]:
            raise ScratchnetError(
                f"The ranker gave {query.id} the passages {some(unknown)}, which the corpus lacks."
            )
        return Ranking(np.array(rows, int), np.array([scores[id] for id in ids]))
