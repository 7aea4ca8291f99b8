"""Settings for finding evidence."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.errors import ScratchnetError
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


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(Settings):
    stems: int = setting(20_000, "The corpus's commonest stems, which get a vector.", 2, 10**6)
    size: int = setting(128, "Numbers in a stem's vector.", 1, 4096)
    nearby: int = setting(
        0, "Learn as many numbers again from each training claim's best matches: so many.", 0
    )


@dataclass(frozen=True, kw_only=True)
class RankerConfig(Settings):
    kind: Literal["features", "siamese", "pair", "none"] = setting(
        "features", "What learns from gold passages to rank the candidates."
    )
    select: Literal["auto", "top-k", "cascade", "expected-f"] = setting(
        "auto",
        "How many of the best `top_k` to return. `auto` is `expected-f` for `features`, and "
        "`cascade` for a network.",
    )
    threshold: float = setting(
        0.0, "`cascade`: the first threshold; 0 takes 0.7 for `siamese`, otherwise 0.8.", 0, 1
    )
    second_threshold: float = setting(0.5, "`cascade`: the one used if none passes that.", 0, 1)
    folds: int = setting(5, "Folds in which training claims are ranked by the others.", 2, 100)
    candidates: int = setting(400, "`features`: candidates by BM25.", 1, 100_000)
    neighbours: int = setting(
        20, "`features`: similar training claims whose gold passages are candidates.", 0
    )
    networks: Literal["none", "siamese", "pair", "both"] = setting(
        "none", "`features`: networks whose scores are features too."
    )
    width: int = setting(64, "Networks: size of a token's state; an even number.", 2, 8192)
    layers: int = setting(1, "Networks: Transformer layers.", 1, 128)
    epochs: int = setting(2, "Networks: passes over the gold pairs.", 1)
    negatives: int = setting(4, "Networks: prematched passages for each gold one.", 1, 1000)
    self_supervised_steps: int = setting(
        0, "Networks: steps of contrastive training before the gold pairs.", 0, 100_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 2:
            raise ScratchnetError(f"width ({self.width}) must be even, for two attention heads.")
        if self.select == "expected-f" and self.kind != "features":
            raise ScratchnetError(
                "select can be expected-f only for the kind `features`: it needs probabilities."
            )
        if self.select == "cascade" and self.kind == "none":
            raise ScratchnetError("select can't be cascade without a ranker. Use top-k.")

    @property
    def selection(self) -> str:
        usual = {"features": "expected-f", "none": "top-k"}.get(self.kind, "cascade")
        return usual if self.select == "auto" else self.select

    @property
    def thresholds(self) -> tuple[float, float]:
        return self.threshold or (0.7 if self.kind == "siamese" else 0.8), self.second_threshold

    @property
    def network_names(self) -> tuple[str, ...]:
        chosen = self.networks if self.kind == "features" else self.kind
        return tuple(name for name in ("siamese", "pair") if chosen in (name, "both"))
