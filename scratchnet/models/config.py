"""Settings for the networks. Importing this module does not import JAX."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.errors import ScratchnetError
from scratchnet.settings import Settings, setting

PATCH = 16  # pixels along the side of an image patch


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Settings):
    kind: Literal["transformer", "lstm", "linear", "majority"] = setting(
        "transformer", "The network or baseline."
    )
    width: int = setting(32, "Size of a token's state.", 2, 8192)
    layers: int = setting(1, "Stacked layers.", 1, 128)
    heads: int = setting(2, "Transformer: attention heads; must divide the width.", 1, 256)
    feed_forward: int = setting(64, "Transformer: width of the feed-forward layer.", 1, 65536)
    positions: Literal["sinusoidal", "none"] = setting("sinusoidal", "Transformer: word order.")
    bidirectional: bool = setting(False, "LSTM: read both ways, with half the width each way.")
    segments: bool = setting(True, "Embed the pair mark and the shared-stem flags.")
    pooling: Literal["mean", "max", "last"] = setting("mean", "How token states become one.")
    dropout: float = setting(0.1, "Share of activations zeroed in training.", 0, 0.95)
    stem_dropout: float = setting(0.3, "Share of stems hidden in training.", 0, 0.95)
    embeddings: Literal["random", "corpus"] = setting(
        "corpus", "Stems start as random vectors, or as the corpus's stem vectors."
    )
    embedding_scale: float = setting(
        0.5, "Deviation of the stems' first vectors; large ones are easy to memorise.", 0, 100
    )
    dtype: Literal["float32", "bfloat16"] = setting(
        "float32", "Precision of the computation; weights stay float32."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "transformer" and self.width % self.heads:
            raise ScratchnetError(
                f"width ({self.width}) must be a multiple of heads ({self.heads})."
            )
        if self.kind == "lstm" and self.bidirectional and self.width % 2:
            raise ScratchnetError(f"width ({self.width}) must be even for a bidirectional LSTM.")

    @property
    def is_network(self) -> bool:
        return self.kind in ("transformer", "lstm")
