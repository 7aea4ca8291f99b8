"""What a model learned, in forms that are stored without pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scratchnet.storage import Arrays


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

    def part(self, name: str) -> "Learned":
        start = len(prefix := f"{name}.")
        return Learned(
            {k[start:]: v for k, v in self.weights.items() if k.startswith(prefix)},
            {k[start:]: v for k, v in self.vocabulary.items() if k.startswith(prefix)},
        )

    def __or__(self, other: "Learned") -> "Learned":
        return Learned(self.weights | other.weights, {**self.vocabulary, **other.vocabulary})
