"""The keys of a check-worthiness run. Importing this module does not import JAX."""

from dataclasses import dataclass, field
from typing import Literal

from scratchnet.config.networks import PATCH, ModelConfig, TrainingConfig
from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError, suggest

PICTURE_MEMBERS = ("image", "fusion")
NETWORK_MEMBERS = ("encoder", *PICTURE_MEMBERS)
TEXT_MEMBERS = ("words", "characters", "patterns", "encoder")
_MEMBERS = (*TEXT_MEMBERS, *PICTURE_MEMBERS)
_MODEL = ModelConfig(
    kind="lstm",
    width=64,
    bidirectional=True,
    pooling="max",
    stem_dropout=0.2,
    embeddings="random",
    embedding_scale=0.1,
)
_TRAINING = TrainingConfig(select_by="last", learning_rate=3e-3)
# There is no corpus to learn from, and no network chooses its epoch.
FIXED = {
    "model.embeddings": _MODEL.embeddings,
    "model.marks": _MODEL.marks,
    **{
        f"training.{key}": getattr(_TRAINING, key)
        for key in (
            "patience",
            "select_by",
            "masked_tokens",
            "balanced_sampling",
            "label_smoothing",
            "focal",
        )
    },
}


@dataclass(frozen=True, kw_only=True)
class WorthinessConfig(Section):
    seed: int = config_key(0, "Seed of the initial weights, the batches and dropout.", 0, 2**31 - 1)
    split_seed: int = config_key(0, "Seed of the held-out rows and the folds.", 0, 2**31 - 1)
    members: str = config_key(
        "auto",
        f"Some of {', '.join(_MEMBERS)}, joined by commas; `none` leaves only external ones. "
        "`auto` is all, or the first four if no row has a picture.",
    )
    folds: int = config_key(
        5, "Networks in a member, each trained without one fold of the rows.", 2, 100
    )
    svm_c: float = config_key(0.3, "Inverse strength of the SVMs' L2 penalty.", 1e-6, 1e3)
    threshold: Literal["default", "tuned"] = config_key(
        "default", "Say yes above a score of 0, or above what was best for the held-out rows."
    )
    max_length: int = config_key(64, "Most tokens that a network reads.", 8, 8192)
    image_size: int = config_key(
        64, f"Pictures are scaled to this square; {PATCH} divides it.", PATCH, 512
    )
    model: ModelConfig = field(default=_MODEL)
    training: TrainingConfig = field(default=_TRAINING)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.member_names(pictures=True):
            if name not in _MEMBERS:
                raise ScratchnetError(f"{name!r} is not a member. {suggest(name, _MEMBERS)}")
        for key, value in self.flat().items():
            if FIXED.get(key, value) != value:
                raise ScratchnetError(f"{key} has no effect on check-worthiness. Leave it out.")
        if not self.training.held_out:
            raise ScratchnetError("training.held_out must be above 0. The SVMs use those rows too.")
        if not self.model.is_network:
            raise ScratchnetError("model.kind must be transformer or lstm. Choose with --members.")
        if self.model.width % self.model.heads:  # pictures are read by Transformers in any case
            raise ScratchnetError("model.width must be a multiple of model.heads.")
        if self.model.pooling == "sides":
            raise ScratchnetError("model.pooling can't be sides: a text has only one.")
        if self.image_size % PATCH:
            raise ScratchnetError(f"image_size must be a multiple of {PATCH}.")

    def member_names(self, *, pictures: bool) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(self.members.lower().replace(",", " ").split()))
        if names == ("auto",):
            return _MEMBERS if pictures else TEXT_MEMBERS
        return () if names == ("none",) else names
