"""The keys of a network: its shape, its input and its training."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError
from scratchnet.text.layout import Layout, shared_layout
from scratchnet.text.stems import Tokenizer

PATCH = 16  # pixels along the side of an image patch
NETWORKS = ("lstm", "modern", "transformer")
BASELINES = ("linear", "majority")
# The keys of `model` that two networks must share, for one to start from the other's weights.
MODEL_SHAPE = (
    *("kind", "width", "layers", "heads", "feed_forward", "positions", "bidirectional"),
    *("segments", "marks", "twins", "hashed_stems", "pooling"),
)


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
    optimizer: Literal["adamw", "muon"] = config_key(
        "adamw",
        "The optimiser. `muon` is Muon for the matrices in the encoder's layers, and AdamW for "
        "all other weights.",
    )
    learning_rate: float = config_key(1e-3, "The optimiser's step size.", 1e-12)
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
