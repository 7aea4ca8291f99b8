"""The whole configuration of a run, and the TOML files and presets that it comes from."""

import functools
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from scratchnet.config.data import DataConfig
from scratchnet.config.own import IN_NETWORK, OwnKeys, OwnParts
from scratchnet.config.parts import (
    ModelConfig,
    RankerConfig,
    RefereeConfig,
    RetrievalConfig,
    TextConfig,
    TrainingConfig,
    VectorsConfig,
    VerdictConfig,
)
from scratchnet.config.section import Section, config_key, flatten, shown_name, stored_name
from scratchnet.config.shipped import shipped
from scratchnet.config.streams import LAST_SEED, RandomConfig, Streams
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.reading import read_text
from scratchnet.messages import ScratchnetError, some, suggest

S = TypeVar("S", bound=Section)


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
    reader: RefereeConfig = field(default_factory=RefereeConfig)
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
        if self.model.is_network and self.model.pooling == "sides" and not self.verdict.pair:
            raise ScratchnetError("model.pooling can be sides only with verdict.pair. Turn it on.")

    def __repr__(self) -> str:
        preset, changed = changed_keys(self)
        changes = [f"{shown_name(key)}={value!r}" for key, value in changed.items()]
        return f"<Config: the preset {preset}{', with ' if changes else ''}{some(changes)}>"

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose keys are dotted (`"model.kind"`) or nested."""
        changes = {stored_name(key): value for key, value in flatten(changes).items()}
        ours = {key: value for key, value in changes.items() if not key.startswith("own.")}
        theirs = {key.removeprefix("own."): changes[key] for key in changes if key not in ours}
        return replace(super().override(ours), own=self.own.updated(theirs))

    def with_parts(self, parts: OwnParts) -> Self:
        """A copy that has the parts' hyper-parameters, after a check that each part has a place."""
        for name in IN_NETWORK:
            if name in parts.given and not self.model.is_network:
                raise ScratchnetError(f"model.kind {self.model.kind} has no {name} to replace.")
        if parts.features and parts.ranker:
            raise ScratchnetError("Features are for our ranker, which yours replaces. Give one.")
        if parts.features and self.ranker.kind != "features":
            raise ScratchnetError("Features are for our ranker. Set ranker.kind to features.")
        if parts.loss is not None and (self.training.label_smoothing or self.training.focal):
            raise ScratchnetError("Your loss replaces training.label_smoothing and training.focal.")
        config = replace(self, own=parts.settled(self.own))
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
        return self.random.sample or (
            self.data.split_seed if self.verdict.version > 1 else self.seed
        )

    @property
    def referee(self) -> RefereeConfig:
        """The section that runs store as `reader`."""
        return self.reader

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
        return self.is_stacked and self.referee.contrasts > 0

    has_reader = has_referee  # as released

    @property
    def is_stacked(self) -> bool:
        return self.model.is_network and self.verdict.combine == "learned"


def load_config(
    source: str | os.PathLike[str] = "default", overrides: Mapping[str, Any] | None = None
) -> Config:
    """A preset by name, or a TOML file, with `overrides` by dotted key on top."""
    path = find_toml(source, shipped("configs"))
    is_stored = path.name == "config.toml" and kind_of(path.parent) == "run"
    defaults = as_stored(Config(), {}) if is_stored else Config()
    return configured(defaults, path).override(overrides or {})


def preset_names() -> list[str]:
    return sorted(path.stem for path in shipped("configs").glob("*.toml"))


def changed_keys(config: Config) -> tuple[str, dict[str, Any]]:
    """The preset that the config is nearest to, and the keys in which it differs from that."""
    values = config.flat()
    differences = {
        name: {key: value for key, value in values.items() if preset.get(key) != value}
        for name, preset in _presets().items()
    }
    nearest = min(differences, key=lambda name: (len(differences[name]), name != "default"))
    return nearest, differences[nearest]


@functools.cache
def _presets() -> dict[str, dict[str, Any]]:
    return {name: load_config(name).flat() for name in preset_names()}


def as_stored(defaults: S, values: Mapping[str, Any]) -> S:
    """A stored config. What it lacks means what it did then, whatever today's presets say."""
    frozen = tomllib.loads(Path(__file__).with_name("missing_keys.toml").read_text("utf-8"))
    known = defaults.flat()
    missing = {key: value for key, value in flatten(frozen).items() if key in known}
    return defaults.override(missing | flatten(values))


def configured(defaults: S, path: Path) -> S:
    values = flatten(read_toml(path))
    try:
        return defaults.override(values)
    except ScratchnetError as error:
        raise ScratchnetError(f"{path}: {error}") from None


def find_toml(source: str | os.PathLike[str], *presets: Path) -> Path:
    if Path(source).is_file():
        return Path(source)
    names = {path.stem: path for folder in presets for path in sorted(folder.glob("*.toml"))}
    if (name := os.fspath(source)) in names:
        return names[name]
    hint = "Give a data folder with --data." if Path(name).is_dir() else suggest(name, names)
    raise ScratchnetError(f"{name} is neither a file nor a preset. {hint}")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "It is too large for a config. Give data with --data.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ScratchnetError(f"{path} is not valid TOML: {error}. Mend that line.") from None
