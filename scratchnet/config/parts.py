"""Each part's own keys. They stand together so that reading a config never imports JAX."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError
from scratchnet.text.layout import Layout, shared_layout
from scratchnet.text.stems import LANGUAGES, Tokenizer

PATCH = 16  # pixels along the side of an image patch
NETWORKS = ("lstm", "modern", "transformer")
BASELINES = ("linear", "majority")
# The keys of `model` that two networks must share, for one to start from the other's weights.
MODEL_SHAPE = (
    *("kind", "width", "layers", "heads", "feed_forward", "positions", "bidirectional"),
    *("segments", "marks", "twins", "hashed_stems", "pooling"),
)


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


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Section):
    kind: str = config_key(
        "transformer",
        "The network, or the baseline, that gives the verdict.",
        choices=(*NETWORKS, *BASELINES),
    )
    width: int = config_key(32, "The size of a token's state in the network.", 2, 8192)
    layers: int = config_key(1, "How many layers the network has.", 1, 128)
    heads: int = config_key(
        2, "How many attention heads a layer has. They must divide `model.width`.", 1, 256
    )
    feed_forward: int = config_key(64, "The width of a Transformer's feed-forward layer.", 1, 65536)
    positions: Literal["sinusoidal", "none"] = config_key(
        "sinusoidal", "Whether a Transformer sees the order of the words."
    )
    bidirectional: bool = config_key(
        False, "An LSTM reads both ways, with half the width each way."
    )
    segments: bool = config_key(
        True,
        "The network sees the marks that `verdict.pair` and `verdict.flags` put on each token.",
    )
    marks: bool = config_key(
        False, "The network also sees marks for names, numbers, opposites and negations."
    )
    twins: bool = config_key(
        False, "Each head of a `modern` network can favour the other tokens of the same stem."
    )
    hashed_stems: int = config_key(
        0,
        "Stems outside the vocabulary share this many vectors, by their hash. With 0 they all "
        "share one.",
        0,
        10**6,
    )
    pooling: Literal["mean", "max", "last", "sides"] = config_key(
        "mean",
        "How the tokens' states become one. `sides` takes the maxima of claim and passage apart.",
    )
    dropout: float = config_key(
        0.1, "The share of the activations that are zeroed in training.", 0, 0.95
    )
    stem_dropout: float = config_key(
        0.3, "The share of the stems that are hidden in training.", 0, 0.95
    )
    aliases: float = config_key(
        0.0,
        "The share of the names that a random stem replaces in training, so that they can't be "
        "learned by heart. It needs `model.hashed_stems`.",
        0,
        1,
    )
    embeddings: Literal["random", "corpus"] = config_key(
        "corpus", "Stems start as random vectors, or as the corpus's stem vectors."
    )
    embedding_scale: float = config_key(
        0.5,
        "The standard deviation of the stems' first vectors. Large ones are easy to memorise.",
        0,
        100,
    )
    dtype: Literal["float32", "tensorfloat32", "bfloat16"] = config_key(
        "float32",
        "The precision of the computation; weights stay float32. `tensorfloat32` lets an "
        "accelerator multiply faster and less exactly.",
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
    def state_dtype(self) -> str:
        return "bfloat16" if self.dtype == "bfloat16" else "float32"

    @property
    def precision(self) -> str:
        """JAX's name for it. Left to themselves, GPUs and TPUs multiply float32 coarsely."""
        return "highest" if self.dtype == "float32" else "tensorfloat32"


@dataclass(frozen=True, kw_only=True)
class LayoutConfig(Section):
    passages: Literal["separate", "joined"] = config_key(
        "separate",
        "The network reads the claim with each passage in turn, or with all of them in one input.",
    )
    pair: bool = config_key(True, "Each token is marked as the claim's or the passage's.")
    flags: Literal["none", "stems", "bigrams", "both"] = config_key(
        "both",
        "Each token is marked if the other side has its stem, or a pair of stems that it is in.",
    )
    words: Literal["content", "linked", "alphabetic", "all"] = config_key(
        "content",
        "The words that the network reads. `content` drops fillers but keeps negations and "
        "numbers, `alphabetic` drops those too, and `linked` keeps by, from, to and the like as "
        "well.",
    )
    max_length: int = config_key(96, "The most tokens in one input of the network.", 8, 8192)
    long_passages: Literal["sentences", "cut"] = config_key(
        "sentences",
        "Of an input that is too long, the network reads the sentences that match the claim best, "
        "or the start.",
    )
    min_count: int = config_key(
        2, "A stem must occur in this many texts to enter the network's vocabulary.", 1
    )
    vocabulary_size: int = config_key(20_000, "The most stems in the network's vocabulary.", 5)

    def layout(self, tokenizer: Tokenizer, *, marks: bool = False) -> Layout:
        return shared_layout(
            tokenizer=tokenizer,
            words=self.words,
            max_length=self.max_length,
            long_passages=self.long_passages,
            pair=self.pair,
            flags=self.flags,
            marks=marks,
        )


@dataclass(frozen=True, kw_only=True)
class VerdictConfig(LayoutConfig):
    evidence: Literal["auto", "retrieved", "gold", "mixed"] = config_key(
        "auto",
        "The passages that the verdict is trained on. `mixed` is gold ones, filled up with "
        "retrieved ones. `auto` is `retrieved`, or `gold` for a table whose rows bring their "
        "evidence.",
    )
    combine: Literal["learned", "probabilities", "vote"] = config_key(
        "learned",
        "How the passages' stances make a verdict: by a learned regression, by their mean, or by "
        "a vote.",
    )
    folds: int = config_key(
        5,
        "A learned combination trains this many networks, each without one fold of the claims.",
        2,
        100,
    )
    repeats: int = config_key(
        1,
        "A learned combination trains this many networks for each fold, from different seeds.",
        1,
        100,
    )
    ngrams: bool = config_key(
        True, "A learned combination also weighs the n-grams of claim and passages."
    )
    features: bool = config_key(
        True, "A learned combination also weighs the passages' scores, shared words and negations."
    )
    stances: bool = config_key(
        True,
        "The networks of a learned combination learn from each passage's label, if the data has "
        "such labels.",
    )
    contrasts: int = config_key(
        0, "How many generated contrasts are mixed into the training of the verdict's networks.", 0
    )
    warm_start: Literal["none", "referee", "both"] = config_key(
        "none",
        "The networks start at random, or from the referee if they have its shape. With `both`, a "
        "learned combination weighs networks of each kind.",
    )
    rationales: bool = config_key(
        True,
        "The run learns which sentences settle a claim, if the data marks them as SciFact does.",
    )
    second_opinion: bool = config_key(
        False,
        "A second network reads each passage alone, and learns which are gold. A learned "
        "combination has no second opinion.",
    )
    third_opinion: bool = config_key(
        False,
        "Beside a second opinion, a third network reads all passages at once, the weak ones too.",
    )
    linear_c: float = config_key(
        1.0, "The inverse strength of the `linear` baseline's L2 penalty.", 1e-6, 1e6
    )
    linear_passages: float = config_key(
        0.5,
        "The weight of the passages' words in the `linear` baseline. With 0 it reads the claim "
        "alone.",
        0,
        100,
    )


@dataclass(frozen=True, kw_only=True)
class RefereeConfig(Section):
    contrasts: int = config_key(
        80_000,
        "How many generated contrasts teach the referee. With 0 there is none, and no verdict is "
        "called settled.",
        0,
    )
    width: int = config_key(
        64, "The size of a token's state in the referee. It must be a multiple of 16.", 16, 8192
    )
    layers: int = config_key(3, "How many layers the referee has.", 1, 128)
    learning_rate: float = config_key(3e-3, "The referee's step size.", 1e-12)
    masked_tokens: int = config_key(
        0, "The referee first predicts masked stems in this many tokens of the corpus.", 0
    )
    threshold: float = config_key(
        0.95,
        "How sure the referee must be of a retrieved passage's side, for it to count.",
        0,
        1,
    )
    given_threshold: float = config_key(
        0.7,
        "How sure the referee must be of a given passage's side, for it to count.",
        0,
        1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 16:
            raise ScratchnetError(f"width ({self.width}) must be a multiple of 16.")


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Section):
    epochs: int = config_key(
        0,
        "The most passes over the training examples. With 0 it takes about 450 steps, in 3 to 100 "
        "passes.",
        0,
    )
    patience: int = config_key(
        10,
        "Training stops after this many epochs without a gain on held-out claims. With 0 it never "
        "stops early.",
        0,
    )
    held_out: float = config_key(
        0.1,
        "The share of the training claims that is kept back. Half of it chooses the epoch and "
        "calibrates, and half scores the model and bounds its error.",
        0,
        0.9,
    )
    select_by: Literal["macro_f1", "accuracy", "loss", "last"] = config_key(
        "macro_f1", "The measure on held-out claims that chooses the epoch."
    )
    masked_tokens: int = config_key(
        0, "The network first predicts masked stems in this many tokens of the corpus.", 0
    )
    batch_size: int = config_key(
        32, "How many examples one step takes, over all devices together.", 1, 2**20
    )
    start_from: str = config_key(
        "", "The folder of a run, whose vocabulary and networks this one starts from."
    )
    learning_rate: float = config_key(1e-3, "Adam's step size.", 1e-12)
    schedule: Literal["constant", "linear"] = config_key(
        "linear",
        "The course of the step size. `linear` rises over the first tenth of the steps, and then "
        "falls to zero.",
    )
    weight_decay: float = config_key(0.0, "The strength of decoupled weight decay, as in AdamW.", 0)
    clip: float = config_key(
        1.0, "Gradients are scaled down to this norm. With 0 they are left alone.", 0
    )
    class_weights: Literal["none", "sqrt", "inverse"] = config_key(
        "sqrt",
        "A label's weight in the loss is 1, the square root of its inverse frequency, or its "
        "inverse frequency.",
    )
    label_smoothing: float = config_key(
        0.0, "The share of a network's target that is spread evenly over all labels.", 0, 0.9
    )
    focal: float = config_key(
        0.0, "The gamma of the focal loss. With 0 the loss is plain cross-entropy.", 0, 10
    )
    balanced_sampling: bool = config_key(
        False, "Batches draw all labels equally often, in place of class weights."
    )
    buckets: int = config_key(
        3,
        "Examples are padded to one of this many lengths, and each length is compiled once.",
        1,
        64,
    )
    devices: int = config_key(
        0, "How many devices to use on each host. With 0 it takes all that are found.", 0, 1024
    )

    @property
    def weighting(self) -> str:
        """The class weights, or those that balanced sampling amounts to."""
        return "inverse" if self.balanced_sampling else self.class_weights
