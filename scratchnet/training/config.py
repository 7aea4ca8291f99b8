"""Settings for the training loop. Importing this module does not import JAX."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Settings):
    epochs: int = setting(
        0, "Most passes over the examples; 0 takes about 450 steps, in 3 to 100.", 0
    )
    patience: int = setting(10, "Stop after this many epochs without a gain; 0 never stops.", 0)
    held_out: float = setting(
        0.1, "Share of training examples kept to choose the epoch or threshold.", 0, 0.9
    )
    select_by: Literal["macro_f1", "accuracy", "loss", "last"] = setting(
        "macro_f1", "The held-out measure that chooses the epoch."
    )
    self_supervised_steps: int = setting(
        0, "Steps of contrastive training on passages near the claims, before labels.", 0, 100_000
    )
    batch_size: int = setting(32, "Examples in a step, over all devices together.", 1, 2**20)
    learning_rate: float = setting(1e-3, "Adam's step size.", 1e-12)
    schedule: Literal["constant", "linear"] = setting(
        "linear", "`linear` rises over the first tenth of the steps, then falls to zero."
    )
    weight_decay: float = setting(0.0, "Decoupled weight decay, as in AdamW.", 0)
    clip: float = setting(1.0, "Largest gradient norm; 0 does not clip.", 0)
    class_weights: Literal["none", "sqrt", "inverse"] = setting(
        "sqrt", "A label's weight: 1, or its inverse frequency or the square root of that."
    )
    balanced_sampling: bool = setting(False, "Draw labels equally often, instead of weighting.")
    buckets: int = setting(3, "Padded lengths; each is compiled once. 1 pads all alike.", 1, 64)
    devices: int = setting(0, "Devices to use on each host; 0 takes all that are found.", 0, 1024)

    @property
    def weighting(self) -> str:
        """The class weights, or those that balanced sampling amounts to."""
        return "inverse" if self.balanced_sampling else self.class_weights
