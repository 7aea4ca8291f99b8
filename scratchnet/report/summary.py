"""Systems scored on the same claims: their scores, their paired tests and the recommendation."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from scratchnet.data.records import Claim, Prediction
from scratchnet.evaluation import statistics
from scratchnet.evaluation.outcomes import MEASURES, Outcomes, outcomes

Conclusion = Literal["better", "worse", "can't be told apart"]


@dataclass(frozen=True)
class System:
    name: str
    runs: Mapping[int, Sequence[Prediction]]  # by seed, in the order of the claims
    network: bool = False
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    histories: Sequence[Sequence[Mapping[str, float]]] = ()
    cost: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    measure: str
    difference: statistics.Difference
    adjusted_p: float

    @property
    def conclusion(self) -> Conclusion:
        if self.adjusted_p >= statistics.ALPHA:
            return "can't be told apart"
        return "better" if self.difference.value > 0 else "worse"


@dataclass(frozen=True, repr=False)
class Summary:
    title: str
    claims: Sequence[Claim]
    systems: Sequence[System]
    notes: Sequence[str]  # which claims chose the models, which scored them, and any caveats
    measure: str = "macro_f1"
    failed: Sequence[str] = ()
    pending: int = 0
    evidence: str = "retrieved"
    probe: Mapping[str, Any] | None = None  # of a run, on the shipped minimal pairs
    statement: Sequence[str] = ()  # of a run: what its weights were learned from

    def __repr__(self) -> str:
        return f"<{self.title}: {', '.join(system.name for system in self.systems)}>"

    def _repr_html_(self) -> str:
        from scratchnet.report.tables import summary_html  # it imports this module

        return summary_html(self)

    @property
    def measures(self) -> dict[str, str]:
        """Those worth showing. Given evidence is always found, so F and H say nothing then."""
        if self.evidence == "given":
            return {name: MEASURES[name] for name in ("accuracy", "macro_f1")}
        return MEASURES

    @functools.cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        return {
            system.name: outcomes(list(system.runs.values()), self.claims)
            for system in self.systems
        }

    @functools.cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """For each system: each measure's mean over seeds, `intervals`, and `by_seed`."""
        return {
            name: {measure: float(values.mean()) for measure, values in own.measures().items()}
            | {"intervals": statistics.intervals(own)}
            | {"by_seed": {measure: values.tolist() for measure, values in own.measures().items()}}
            for name, own in self.outcomes.items()
        }

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Every pair in every measure, with Holm's correction over the pairs."""
        pairs = list(itertools.combinations(self.outcomes, 2))
        by_pair = [statistics.differences(self.outcomes[a], self.outcomes[b]) for a, b in pairs]
        found = []
        for measure in sorted(self.measures, key=lambda name: name != self.measure):
            differences = [own[measure] for own in by_pair]
            adjusted = statistics.holm([difference.p for difference in differences])
            for (first, second), difference, p in zip(pairs, differences, adjusted, strict=True):
                found.append(Comparison(first, second, measure, difference, p))
        return found

    @property
    def recommended(self) -> str | None:
        """The best network that beats the linear baseline; if none does, that baseline."""
        if self.pending or "linear" not in self.scores or not any(s.network for s in self.systems):
            return None
        won = {
            {"better": c.first, "worse": c.second}.get(c.conclusion)
            for c in self.comparisons
            if c.measure == self.measure and "linear" in (c.first, c.second)
        }
        networks = [system.name for system in self.systems if system.network and system.name in won]
        return max(networks, key=lambda name: self.scores[name][self.measure], default="linear")

    @property
    def recommendation(self) -> str:
        measure, name = MEASURES[self.measure], self.recommended
        if name == "linear":
            return f"Use linear: no network beats it in {measure} on the paired test."
        return f"Use {name}: it beats linear in {measure} on the paired test." if name else ""
