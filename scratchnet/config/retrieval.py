"""The keys of how text is cut into stems, and how passages are found and ranked."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError
from scratchnet.text.stems import LANGUAGES, Tokenizer


@dataclass(frozen=True, kw_only=True)
class TextConfig(Section):
    stemmer: Literal["pystemmer", "snowball", "porter", "lemma", "none"] = config_key(
        "pystemmer",
        "How words are cut to stems: by Snowball in C, by NLTK's Snowball or Porter, or to "
        "simplemma's lemmas.",
    )
    language: str = config_key(
        "english",
        "The language of claims and corpus, which picks the stemmer and the stop words.",
        choices=tuple(LANGUAGES),
    )

    def __post_init__(self) -> None:
        if self.language in ("chinese", "zh", "japanese", "ja", "thai", "th"):
            raise ScratchnetError(f"language {self.language} needs no setting. Leave it out.")
        by_code = {code: name for name, code in LANGUAGES.items()}
        object.__setattr__(self, "language", by_code.get(str(self.language), self.language))
        super().__post_init__()
        if self.stemmer == "porter" and self.language != "english":
            raise ScratchnetError("stemmer can be porter only for English. Use pystemmer.")

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.stemmer, self.language)


@dataclass(frozen=True, kw_only=True)
class RetrievalConfig(Section):
    method: Literal["bm25", "prematch", "prematch-bm25"] = config_key(
        "bm25",
        "How candidate passages are found. `prematch-bm25` orders prematch's passages by BM25.",
    )
    engine: Literal["lucene", "okapi", "rank-bm25"] = config_key(
        "lucene",
        "The kind of BM25: with Lucene's idf, with Okapi's, or the slow reference that `okapi` "
        "equals.",
    )
    k1: float = config_key(0.5, "How much a repeated word adds to a passage's BM25 score.", 0, 100)
    b: float = config_key(0.75, "How much a long passage loses of its BM25 score.", 0, 1)
    candidates: int = config_key(
        100, "How many passages the first stage of retrieval keeps.", 1, 100_000
    )
    top_k: int = config_key(
        5, "The most passages that are returned as a claim's evidence.", 1, 100_000
    )


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(Section):
    stems: int = config_key(
        20_000, "How many of the corpus's commonest stems get a stem vector.", 2, 10**6
    )
    size: int = config_key(128, "How many numbers a stem vector has.", 1, 4096)
    nearby: int = config_key(
        0,
        "A second set of stem vectors is learned from this many best matches of each training "
        "claim. With 0 there is none.",
        0,
    )


@dataclass(frozen=True, kw_only=True)
class RankerConfig(Section):
    kind: Literal["features", "siamese", "pair", "none"] = config_key(
        "features", "The ranker that learns from gold passages to order the candidates."
    )
    select: Literal["auto", "top-k", "cascade", "expected-f"] = config_key(
        "auto",
        "How many of the best `retrieval.top_k` passages are returned. `auto` is `expected-f` for "
        "the feature ranker, and `cascade` for a network.",
    )
    threshold: float = config_key(
        0.0,
        "The score that a passage needs under `cascade`. With 0 it is 0.7 for the siamese ranker, "
        "and otherwise 0.8.",
        0,
        1,
    )
    second_threshold: float = config_key(
        0.5,
        "The score that a passage needs under `cascade` if none reaches `ranker.threshold`.",
        0,
        1,
    )
    folds: int = config_key(
        5,
        "Training claims are dealt into this many folds, and each fold is ranked by what the "
        "others taught.",
        2,
        100,
    )
    candidates: int = config_key(
        400, "How many of BM25's best passages the feature ranker orders.", 1, 100_000
    )
    memory: bool = config_key(
        True,
        "The feature ranker remembers the training claims' gold passages. Turn this off if new "
        "claims are about other pages.",
    )
    openings: bool = config_key(
        False,
        "The feature ranker also compares how claim and passage open, where both name their "
        "subject.",
    )
    names: bool = config_key(
        False,
        "The feature ranker also matches the claim's subject, its other names and its numbers "
        "apart from its other words.",
    )
    hidden: int = config_key(
        0,
        "The feature ranker has a hidden layer of this many units before its regression. With 0 "
        "it has none.",
        0,
        4096,
    )
    neighbours: int = config_key(
        20,
        "The gold passages of this many similar training claims join the feature ranker's "
        "candidates.",
        0,
    )
    sample: int = config_key(
        5000,
        "The feature ranker learns from at most this many claims, and compares a new claim with "
        "at most as many. With 0 it takes all.",
        0,
    )
    networks: Literal["none", "siamese", "pair", "both"] = config_key(
        "none", "The ranking networks whose scores the feature ranker takes as further features."
    )
    width: int = config_key(
        64, "The size of a token's state in a ranking network. It must be even.", 2, 8192
    )
    layers: int = config_key(1, "How many Transformer layers a ranking network has.", 1, 128)
    epochs: int = config_key(2, "How often a ranking network passes over the gold pairs.", 1)
    negatives: int = config_key(
        4, "How many other passages a ranking network sees for each gold one.", 1, 1000
    )
    masked_tokens: int = config_key(
        0, "A ranking network first predicts masked stems in this many tokens of the corpus.", 0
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
        if self.select != "auto":
            return self.select
        return {"features": "expected-f", "none": "top-k"}.get(self.kind, "cascade")

    @property
    def thresholds(self) -> tuple[float, float]:
        usual = 0.7 if self.kind == "siamese" else 0.8
        return self.threshold or usual, self.second_threshold

    @property
    def is_seeded(self) -> bool:
        return bool(self.network_names) or (self.kind == "features" and self.hidden > 0)

    @property
    def network_names(self) -> tuple[str, ...]:
        chosen = self.networks if self.kind == "features" else self.kind
        return tuple(name for name in ("siamese", "pair") if chosen in (name, "both"))
