"""The whole configuration of a run, and the presets."""

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from scratchnet.config.data import DataConfig
from scratchnet.config.networks import ModelConfig, TrainingConfig
from scratchnet.config.own import IN_NETWORK, OwnKeys, OwnParts
from scratchnet.config.retrieval import RankerConfig, RetrievalConfig, TextConfig, VectorsConfig
from scratchnet.config.section import Section, config_key, flatten
from scratchnet.config.shipped import shipped
from scratchnet.config.streams import LAST_SEED, RandomConfig, Streams
from scratchnet.config.verdict import RefereeConfig, VerdictConfig
from scratchnet.messages import ScratchnetError, some


@dataclass(frozen=True, kw_only=True, repr=False)
class Config(Section):
    """Every key of a run. Change it with `override({"model.kind": "lstm"})`."""

    seed: int = config_key(
        0, "The seed of the first weights, the order of the batches and dropout.", 0, LAST_SEED
    )
    data: DataConfig = field(default_factory=DataConfig)
    text: TextConfig = field(default_factory=TextConfig)
    retrieval: RetrievalConfig = field(default_factory=RetrievalConfig)
    vectors: VectorsConfig = field(default_factory=VectorsConfig)
    ranker: RankerConfig = field(default_factory=RankerConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    verdict: VerdictConfig = field(default_factory=VerdictConfig)
    referee: RefereeConfig = field(default_factory=RefereeConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    random: RandomConfig = field(default_factory=RandomConfig)
    own: OwnKeys = field(default_factory=OwnKeys)

    def __post_init__(self) -> None:
        super().__post_init__()
        marked = self.verdict.pair or self.verdict.flags != "none"
        if marked and self.model.is_network and not self.model.segments:
            raise ScratchnetError(
                "verdict.pair and verdict.flags need model.segments. Turn it on, or turn them off."
            )
        if self.verdict.warm_start == "both" and self.model.is_network and not self.is_stacked:
            raise ScratchnetError(
                "verdict.warm_start can be both only if verdict.combine is learned."
            )
        if self.model.is_network and self.model.pooling == "sides" and not self.verdict.pair:
            raise ScratchnetError("model.pooling can be sides only with verdict.pair. Turn it on.")

    def __repr__(self) -> str:
        nearest, changed = changed_keys(self)
        changes = [f"{key}={value!r}" for key, value in changed.items()]
        return f"<Config: the preset {nearest}{', with ' if changes else ''}{some(changes)}>"

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose keys are dotted (`"model.kind"`) or nested."""
        changes = flatten(changes)
        ours = {key: value for key, value in changes.items() if not key.startswith("own.")}
        theirs = {key.removeprefix("own."): changes[key] for key in changes if key not in ours}
        return replace(super().override(ours), own=self.own.updated(theirs))

    def with_parts(self, parts: OwnParts) -> Self:
        """A copy that has the parts' hyper-parameters, after a check that each part has a place."""
        for name in IN_NETWORK:
            if name in parts.given and not self.model.is_network:
                raise ScratchnetError(f"model.kind {self.model.kind} has no {name} to replace.")
        if parts.model and (parts.encoder or parts.head):
            raise ScratchnetError("Your model replaces the encoder and the head. Give only it.")
        if parts.model and (self.training.masked_tokens or self.training.start_from):
            raise ScratchnetError(
                "Your model has no encoder that masked stems or an earlier run could teach. "
                "Set training.masked_tokens to 0, and start from no run."
            )
        if parts.features and parts.ranker:
            raise ScratchnetError("Features are for our ranker, which yours replaces. Give one.")
        if parts.features and self.ranker.kind != "features":
            raise ScratchnetError("Features are for our ranker. Set ranker.kind to features.")
        if parts.loss is not None and (self.training.label_smoothing or self.training.focal):
            raise ScratchnetError("Your loss replaces training.label_smoothing and training.focal.")
        config = replace(self, own=parts.with_defaults(self.own))
        return config.override(
            {"ranker.kind": "none", "ranker.select": "auto"} if parts.ranker else {}
        )

    @property
    def streams(self) -> Streams:
        """The seed of each source of randomness."""
        random, seed = self.random, self.seed
        return Streams(
            random.init or seed, random.order or seed, random.dropout or seed, random.sample
        )

    @property
    def sampling(self) -> DataConfig:
        """The keys by which training claims are sampled, held out and dealt into folds."""
        return replace(self.data, split_seed=self.random.sample or self.data.split_seed)

    @property
    def contrast_seed(self) -> int:
        """Seeds share their contrasts, as they share their claims, and so can train together."""
        return self.sampling.split_seed

    @property
    def has_network(self) -> bool:
        """Whether it needs JAX."""
        return self.model.is_network or bool(self.ranker.network_names)

    @property
    def is_seeded(self) -> bool:
        """Whether another seed gives another model."""
        return self.model.is_network or self.ranker.is_seeded

    @property
    def has_referee(self) -> bool:
        return self.model.is_network and self.referee.contrasts > 0

    @property
    def is_stacked(self) -> bool:
        return self.model.is_network and self.verdict.combine == "learned"


def preset(name: str) -> Config:
    return Config().override(tomllib.loads(shipped(f"configs/{name}.toml").read_text("utf-8")))


def preset_names() -> list[str]:
    return sorted(path.stem for path in shipped("configs").glob("*.toml"))


def changed_keys(config: Config) -> tuple[str, dict[str, Any]]:
    """The preset that the config is nearest to, and the keys in which it differs from that."""
    values = config.flat()
    differences = {
        name: {key: value for key, value in values.items() if theirs.get(key) != value}
        for name, theirs in _presets().items()
    }
    nearest = min(differences, key=lambda name: (len(differences[name]), name != "default"))
    return nearest, differences[nearest]


@functools.cache
def _presets() -> dict[str, dict[str, Any]]:
    return {name: preset(name).flat() for name in preset_names()}
