"""Settings for finding evidence."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class RetrievalConfig(Settings):
    method: Literal["bm25", "prematch", "prematch-bm25"] = setting(
        "bm25", "Where candidates come from; `prematch-bm25` ranks prematch's passages by BM25."
    )
    engine: Literal["lucene", "okapi", "rank-bm25"] = setting(
        "lucene", "BM25 with Lucene's idf, with Okapi's, or the slow reference that `okapi` equals."
    )
    k1: float = setting(0.5, "BM25: how much a repeated word adds.", 0, 100)
    b: float = setting(0.75, "BM25: how much a long passage loses.", 0, 1)
    candidates: int = setting(100, "Passages that the first stage keeps.", 1, 100_000)
    top_k: int = setting(5, "Most passages returned as evidence.", 1, 100_000)
