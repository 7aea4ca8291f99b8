"""Each part's own keys. They stand together so that reading a config never imports JAX."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError

PATCH = 16  # pixels along the side of an image patch
_LANGUAGES = """arabic:ar armenian:hy basque:eu catalan:ca czech:cs danish:da dutch:nl english:en
esperanto:eo estonian:et finnish:fi french:fr german:de greek:el hindi:hi hungarian:hu
indonesian:id irish:ga italian:it lithuanian:lt nepali:ne norwegian:nb persian:fa polish:pl
portuguese:pt romanian:ro russian:ru serbian:sr sesotho:st spanish:es swedish:sv tamil:ta
turkish:tr yiddish:yi"""
LANGUAGES = dict(entry.split(":") for entry in _LANGUAGES.split())  # Snowball's, with their codes
BASELINES = ("linear", "majority")


def encoder_kinds() -> list[str]:
    """An encoder's kind is the name of its file."""
    folder = Path(__file__).parent.parent / "models" / "encoders"
    return [module.name for module in pkgutil.iter_modules([str(folder)])]


@dataclass(frozen=True, kw_only=True)
class TextConfig(Section):
    stemmer: Literal["pystemmer", "snowball", "porter", "lemma", "none"] = config_key(
        "pystemmer", "Snowball in C, NLTK's Snowball or Porter, or simplemma's lemmas."
    )
    language: str = config_key(
        "english", "Picks the stemmer and the stop words.", choices=tuple(LANGUAGES)
    )
    version: int = config_key(
        2, "Of the analyser. 1 reads `-LRB-` as a word, and Chinese without cutting it up.", 1, 2
    )

    def __post_init__(self) -> None:
        if self.language in ("chinese", "zh", "japanese", "ja", "thai", "th"):
            raise ScratchnetError(f"language {self.language} needs no setting. Leave it out.")
        by_code = {code: name for name, code in LANGUAGES.items()}
        object.__setattr__(self, "language", by_code.get(str(self.language), self.language))
        super().__post_init__()
        if self.stemmer == "porter" and self.language != "english":
            raise ScratchnetError("stemmer can be porter only for English. Use pystemmer.")


@dataclass(frozen=True, kw_only=True)
class RetrievalConfig(Section):
    method: Literal["bm25", "prematch", "prematch-bm25"] = config_key(
        "bm25", "Where candidates come from; `prematch-bm25` ranks prematch's passages by BM25."
    )
    engine: Literal["lucene", "okapi", "rank-bm25"] = config_key(
        "lucene", "BM25 with Lucene's idf, with Okapi's, or the slow reference that `okapi` equals."
    )
    k1: float = config_key(0.5, "BM25: how much a repeated word adds.", 0, 100)
    b: float = config_key(0.75, "BM25: how much a long passage loses.", 0, 1)
    candidates: int = config_key(100, "Passages that the first stage keeps.", 1, 100_000)
    top_k: int = config_key(5, "Most passages returned as evidence.", 1, 100_000)


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(Section):
    stems: int = config_key(20_000, "The corpus's commonest stems, which get a vector.", 2, 10**6)
    size: int = config_key(128, "Numbers in a stem's vector.", 1, 4096)
    nearby: int = config_key(
        0, "Learn as many numbers again from each training claim's best matches: so many.", 0
    )


@dataclass(frozen=True, kw_only=True)
class RankerConfig(Section):
    kind: Literal["features", "siamese", "pair", "none"] = config_key(
        "features", "What learns from gold passages to rank the candidates."
    )
    select: Literal["auto", "top-k", "cascade", "expected-f"] = config_key(
        "auto",
        "How many of the best `top_k` to return. `auto` is `expected-f` for `features`, and "
        "`cascade` for a network.",
    )
    threshold: float = config_key(
        0.0, "`cascade`: the first threshold; 0 takes 0.7 for `siamese`, otherwise 0.8.", 0, 1
    )
    second_threshold: float = config_key(0.5, "`cascade`: the one used if none passes that.", 0, 1)
    folds: int = config_key(5, "Folds in which training claims are ranked by the others.", 2, 100)
    candidates: int = config_key(400, "`features`: candidates by BM25.", 1, 100_000)
    memory: bool = config_key(
        True,
        "`features`: remember the training claims' gold passages. Turn it off if new claims are "
        "about other pages.",
    )
    openings: bool = config_key(
        False, "`features`: also compare how claim and passage open, where both name a subject."
    )
    names: bool = config_key(
        False, "`features`: also match the claim's subject, other names, numbers and words apart."
    )
    hidden: int = config_key(
        0, "`features`: units of a hidden layer before the regression; 0 has none.", 0, 4096
    )
    neighbours: int = config_key(
        20, "`features`: similar training claims whose gold passages are candidates.", 0
    )
    sample: int = config_key(
        5000,
        "`features`: most claims that the regression learns from, or that a claim is compared "
        "with; 0 is all.",
        0,
    )
    networks: Literal["none", "siamese", "pair", "both"] = config_key(
        "none", "`features`: networks whose scores are features too."
    )
    width: int = config_key(64, "Networks: size of a token's state; an even number.", 2, 8192)
    layers: int = config_key(1, "Networks: Transformer layers.", 1, 128)
    epochs: int = config_key(2, "Networks: passes over the gold pairs.", 1)
    negatives: int = config_key(4, "Networks: prematched passages for each gold one.", 1, 1000)
    self_supervised_steps: int = config_key(
        0, "Networks: masked-stem training first, in steps of 2,048 tokens.", 0, 100_000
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
    def network_names(self) -> tuple[str, ...]:
        chosen = self.networks if self.kind == "features" else self.kind
        return tuple(name for name in ("siamese", "pair") if chosen in (name, "both"))


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Section):
    kind: str = config_key(
        "transformer", "The network or baseline.", choices=(*encoder_kinds(), *BASELINES)
    )
    width: int = config_key(32, "Size of a token's state.", 2, 8192)
    layers: int = config_key(1, "Stacked layers.", 1, 128)
    heads: int = config_key(2, "Transformer: attention heads; must divide the width.", 1, 256)
    feed_forward: int = config_key(64, "Transformer: width of the feed-forward layer.", 1, 65536)
    positions: Literal["sinusoidal", "none"] = config_key(
        "sinusoidal", "Transformer: word order; `modern` rotates by these angles."
    )
    bidirectional: bool = config_key(False, "LSTM: read both ways, with half the width each way.")
    segments: bool = config_key(True, "Embed the pair mark and the shared-stem flags.")
    marks: bool = config_key(False, "Also embed marks for names, numbers and opposite words.")
    twins: bool = config_key(False, "`modern`: let each head favour the tokens of the same stem.")
    hashed_stems: int = config_key(
        0, "Vectors that stems outside the vocabulary share by hash; 0 gives all one.", 0, 10**6
    )
    pooling: Literal["mean", "max", "last", "sides"] = config_key(
        "mean",
        "How token states become one. `sides` takes the claim's and the passage's maxima apart.",
    )
    dropout: float = config_key(0.1, "Share of activations zeroed in training.", 0, 0.95)
    stem_dropout: float = config_key(0.3, "Share of stems hidden in training.", 0, 0.95)
    aliases: float = config_key(
        0.0, "Share of names that get a random hashed stem in training; needs `hashed_stems`.", 0, 1
    )
    embeddings: Literal["random", "corpus"] = config_key(
        "corpus", "Stems start as random vectors, or as the corpus's stem vectors."
    )
    embedding_scale: float = config_key(
        0.5, "Deviation of the stems' first vectors; large ones are easy to memorise.", 0, 100
    )
    dtype: Literal["float32", "tensorfloat32", "bfloat16"] = config_key(
        "float32",
        "Precision of the computation; weights stay float32. `tensorfloat32` lets an accelerator "
        "multiply float32 faster and less exactly.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind in ("transformer", "modern") and self.width % self.heads:
            raise ScratchnetError(
                f"width ({self.width}) must be a multiple of heads ({self.heads})."
            )
        if self.kind == "modern" and self.width // self.heads % 2:
            raise ScratchnetError("width over heads must be even: positions rotate pairs.")
        if self.kind == "lstm" and self.bidirectional and self.width % 2:
            raise ScratchnetError(f"width ({self.width}) must be even for a bidirectional LSTM.")
        if self.aliases and not self.hashed_stems:
            raise ScratchnetError("aliases are drawn from the hashed stems, so set hashed_stems.")

    @property
    def is_network(self) -> bool:
        return self.kind not in BASELINES

    @property
    def pooled_width(self) -> int:
        return 2 * self.width if self.pooling == "sides" else self.width

    @property
    def state_dtype(self) -> str:
        return "bfloat16" if self.dtype == "bfloat16" else "float32"

    @property
    def precision(self) -> str:
        """JAX's name for it. Left to themselves, GPUs and TPUs multiply float32 coarsely."""
        return "highest" if self.dtype == "float32" else "tensorfloat32"


@dataclass(frozen=True, kw_only=True)
class LayoutConfig(Section):
    passages: Literal["separate", "joined"] = config_key(
        "separate", "Read each passage with the claim, or all in one input."
    )
    pair: bool = config_key(True, "Mark which tokens are the claim's and which the passage's.")
    flags: Literal["none", "stems", "bigrams", "both"] = config_key(
        "both", "Mark the stems and bigrams that claim and passage share."
    )
    words: Literal["content", "linked", "alphabetic", "all"] = config_key(
        "content",
        "`content` drops fillers but keeps negations and numbers; `alphabetic` drops those too; "
        "`linked` keeps by, from, to and the like as well.",
    )
    max_length: int = config_key(96, "Most tokens in one input.", 8, 8192)
    long_passages: Literal["sentences", "cut"] = config_key(
        "sentences", "Keep the best-matching sentences of what is too long, or its start."
    )
    min_count: int = config_key(2, "Texts that a stem must occur in to enter the vocabulary.", 1)
    vocabulary_size: int = config_key(20_000, "Most stems in the vocabulary.", 5)


@dataclass(frozen=True, kw_only=True)
class VerdictConfig(LayoutConfig):
    evidence: Literal["auto", "retrieved", "gold", "mixed"] = config_key(
        "auto",
        "Passages to train on. `mixed` is gold, filled up with retrieved ones to the same count; "
        "`auto` is `retrieved`, or `gold` for a table whose rows bring their own evidence.",
    )
    combine: Literal["learned", "probabilities", "vote"] = config_key(
        "learned", "Learn how passages' stances make a verdict; or average them, or count votes."
    )
    folds: int = config_key(
        5, "`learned`: networks, each trained without one fold of claims.", 2, 100
    )
    repeats: int = config_key(1, "`learned`: networks for each fold, with different seeds.", 1, 100)
    ngrams: bool = config_key(True, "`learned`: also weigh the n-grams of claim and passages.")
    features: bool = config_key(
        True, "`learned`: also weigh the passages' scores, overlap and negations."
    )
    stances: bool = config_key(
        True, "`learned`: use the passages' own labels, if the data has any."
    )
    contrasts: int = config_key(0, "Generated pairs that the verdict's own networks learn too.", 0)
    rationales: bool = config_key(
        True, "Learn each passage's label and sentences, where the data marks them."
    )
    second_opinion: bool = config_key(
        False, "Unless `learned`: add a network that reads each passage alone, and learns gold."
    )
    third_opinion: bool = config_key(
        False, "With a second opinion: add a network that reads the weak passages too, all at once."
    )
    linear_c: float = config_key(1.0, "`linear`: inverse strength of the L2 penalty.", 1e-6, 1e6)
    linear_passages: float = config_key(
        0.5, "`linear`: weight of the passages; 0 ignores them.", 0, 100
    )


@dataclass(frozen=True, kw_only=True)
class RefereeConfig(Section):
    contrasts: int = config_key(
        330_000, "`learned`: generated pairs that teach a reader of passages; 0 leaves it out.", 0
    )
    width: int = config_key(64, "Size of a token's state; 16 divides it.", 16, 8192)
    layers: int = config_key(3, "Stacked layers.", 1, 128)
    learning_rate: float = config_key(3e-3, "Adam's step size.", 1e-12)
    masked_tokens: int = config_key(0, "Tokens of masked-stem training before the pairs.", 0)
    threshold: float = config_key(
        0.95, "How sure it must be of a passage's side, for the verdict to follow.", 0, 1
    )
    given_threshold: float = config_key(0.1, "The same, for one passage that was given.", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 16:
            raise ScratchnetError(f"width ({self.width}) must be a multiple of 16.")


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Section):
    epochs: int = config_key(
        0, "Most passes over the examples; 0 takes about 450 steps, in 3 to 100.", 0
    )
    patience: int = config_key(10, "Stop after this many epochs without a gain; 0 never stops.", 0)
    held_out: float = config_key(
        0.1, "Share of training examples kept to choose the epoch or threshold.", 0, 0.9
    )
    select_by: Literal["macro_f1", "accuracy", "loss", "last"] = config_key(
        "macro_f1", "The held-out measure that chooses the epoch."
    )
    masked_tokens: int = config_key(0, "Tokens of masked-stem training before labels.", 0)
    self_supervised_steps: int = config_key(
        0, "More of that training, in steps of 2,048 tokens.", 0, 100_000
    )
    batch_size: int = config_key(32, "Examples in a step, over all devices together.", 1, 2**20)
    learning_rate: float = config_key(1e-3, "Adam's step size.", 1e-12)
    schedule: Literal["constant", "linear"] = config_key(
        "linear", "`linear` rises over the first tenth of the steps, then falls to zero."
    )
    weight_decay: float = config_key(0.0, "Decoupled weight decay, as in AdamW.", 0)
    clip: float = config_key(1.0, "Largest gradient norm; 0 does not clip.", 0)
    class_weights: Literal["none", "sqrt", "inverse"] = config_key(
        "sqrt", "A label's weight: 1, or its inverse frequency or the square root of that."
    )
    label_smoothing: float = config_key(
        0.0, "Networks: share of a target that is spread evenly over all labels.", 0, 0.9
    )
    focal: float = config_key(0.0, "Networks: focal loss's gamma; 0 is plain cross-entropy.", 0, 10)
    balanced_sampling: bool = config_key(False, "Draw labels equally often, instead of weighting.")
    buckets: int = config_key(3, "Padded lengths; each is compiled once. 1 pads all alike.", 1, 64)
    devices: int = config_key(
        0, "Devices to use on each host; 0 takes all that are found.", 0, 1024
    )

    @property
    def masked_budget(self) -> int:
        return self.masked_tokens + 2048 * self.self_supervised_steps

    @property
    def weighting(self) -> str:
        """The class weights, or those that balanced sampling amounts to."""
        return "inverse" if self.balanced_sampling else self.class_weights
