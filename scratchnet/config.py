"""The whole configuration of a run, and the TOML files and presets that it comes from."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from scratchnet import storage
from scratchnet.data import files
from scratchnet.data.config import DataConfig
from scratchnet.errors import ScratchnetError, suggest
from scratchnet.models.config import ModelConfig
from scratchnet.retrieval.config import RankerConfig, RetrievalConfig, VectorsConfig
from scratchnet.settings import Settings, flatten, setting
from scratchnet.text.stems import TextConfig
from scratchnet.training.config import TrainingConfig
from scratchnet.verdict.config import VerdictConfig

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """Every setting of a run. Change it with `override({"model.kind": "lstm"})`."""

    seed: int = setting(0, "Seed of the initial weights, the batches and dropout.", 0, 2**31 - 1)
    data: DataConfig = field(default_factory=DataConfig)
    text: TextConfig = field(default_factory=TextConfig)
    retrieval: RetrievalConfig = field(default_factory=RetrievalConfig)
    vectors: VectorsConfig = field(default_factory=VectorsConfig)
    ranker: RankerConfig = field(default_factory=RankerConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    verdict: VerdictConfig = field(default_factory=VerdictConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        marked = self.verdict.pair or self.verdict.flags != "none"
        if marked and self.model.is_network and not self.model.segments:
            raise ScratchnetError(
                "verdict.pair and verdict.flags need model.segments. Turn it on, or turn them off."
            )

    @property
    def has_network(self) -> bool:
        """Whether it needs JAX, and so depends on the seed."""
        return self.model.is_network or bool(self.ranker.network_names)

    @property
    def is_stacked(self) -> bool:
        return self.model.is_network and self.verdict.combine == "learned"


def load_config(
    source: str | os.PathLike[str] = "default", overrides: Mapping[str, Any] | None = None
) -> Config:
    """A preset by name, or a TOML file, with `overrides` by dotted key on top."""
    path = find_toml(source, storage.shipped("configs"))
    return configured(Config(), path).override(overrides or {})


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
    text = files.read_text(path, "It is too large for a config. Give data with --data.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ScratchnetError(f"{path} is not valid TOML: {error}. Mend that line.") from None
