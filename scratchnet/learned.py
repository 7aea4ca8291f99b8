"""What a model learned, in forms that are stored without pickle."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scratchnet.data.files.manifests import Arrays
from scratchnet.messages import ScratchnetError

History = list[dict[str, float]]  # each epoch's loss and held-out scores; one is `chosen`
# A run's networks as they were at their best epoch, and how they got there; or why they failed.
Outcome = tuple[list[Any], History] | ScratchnetError


@dataclass(frozen=True)
class Learned:
    weights: Arrays = field(default_factory=dict)
    vocabulary: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Mapping[str, "Learned"]) -> "Learned":
        """Several parts as one, with each part's name before its keys."""
        return cls(
            {f"{name}.{k}": v for name, part in parts.items() for k, v in part.weights.items()},
            {f"{name}.{k}": v for name, part in parts.items() for k, v in part.vocabulary.items()},
        )

    @property
    def parameters(self) -> int:
        """Without lone numbers such as a temperature, so that a network has its usual count."""
        return sum(a.size for a in self.weights.values() if a.dtype.kind == "f" and a.size > 1)

    def under(self, name: str) -> "Learned":
        """As the part `name` of a whole. The part without a name is the whole."""
        return Learned.of({name: self}) if name else self

    def part(self, name: str) -> "Learned":
        if not name:
            return self
        prefix = f"{name}."
        start = len(prefix)
        return Learned(
            {k[start:]: v for k, v in self.weights.items() if k.startswith(prefix)},
            {k[start:]: v for k, v in self.vocabulary.items() if k.startswith(prefix)},
        )

    def without(self, name: str) -> "Learned":
        prefix = f"{name}."
        return Learned(
            {k: v for k, v in self.weights.items() if not k.startswith(prefix)},
            {k: v for k, v in self.vocabulary.items() if not k.startswith(prefix)},
        )

    def numbered(self, name: str) -> list["Learned"]:
        """The parts `name1`, `name2` and so on."""
        parts = (self.part(f"{name}{number}") for number in itertools.count(1))
        return list(itertools.takewhile(lambda part: part.weights, parts))

    def __or__(self, other: "Learned") -> "Learned":
        return Learned(self.weights | other.weights, {**self.vocabulary, **other.vocabulary})
