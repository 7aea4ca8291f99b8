"""Systems scored on the same claims: their scores, their paired tests and the recommendation."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Bool

from scratchnet.data.records import Claim, Prediction
from scratchnet.evaluation import statistics
from scratchnet.evaluation.outcomes import MEASURES, Outcomes, outcomes
from scratchnet.messages import ScratchnetError, suggest

Conclusion = Literal["better", "worse", "can't be told apart"]
Pair = tuple[str, str]
Scores = Mapping[str, float]  # of one run, by measure
CLAIM_ALONE = "claim alone"
BASELINE_NAMES = ("linear", "majority", CLAIM_ALONE)


class Trial(NamedTuple):
    """One draw of a random search, scored on held-out training claims."""

    number: int
    settings: Mapping[str, Any]
    scores: Scores | None  # there are none if its training diverged
    seconds: float
    chosen: bool = False


@dataclass(frozen=True)
class System:
    name: str
    runs: Mapping[int, Sequence[Prediction]]  # by seed, in the order of the claims
    network: bool = False
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    histories: Sequence[Sequence[Mapping[str, float]]] = ()
    cost: Mapping[str, float] = field(default_factory=dict)
    # For each source of chance, the scores of the runs in which only that source changed.
    variations: Mapping[str, Sequence[Scores]] = field(default_factory=dict)
    searches: Sequence[Sequence[Trial]] = ()  # one for each fold
    series: str = ""  # shared by the systems that differ only in their training size
    training_claims: int = 0


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    measure: str
    difference: statistics.Difference
    adjusted_p: float
    exploratory: bool = False
    adjusted_equivalence_p: float | None = None

    @property
    def conclusion(self) -> Conclusion:
        if self.adjusted_p >= statistics.ALPHA:
            return "can't be told apart"
        return "better" if self.difference.value > 0 else "worse"

    @property
    def is_lost_to_correction(self) -> bool:
        """Whether it would be told apart if it were the only pair."""
        return self.difference.p < statistics.ALPHA <= self.adjusted_p

    @property
    def leader(self) -> str:
        return self.first if self.difference.value > 0 else self.second

    @property
    def equivalent(self) -> bool | None:
        """Whether the difference is shown to lie within the margin; None without a margin."""
        p = self.adjusted_equivalence_p
        return None if p is None else p < statistics.ALPHA


@dataclass(frozen=True, repr=False)
class Scoreboard:
    title: str
    claims: Sequence[Claim]
    systems: Sequence[System]
    notes: Sequence[str]  # which claims chose the models, which scored them, and any caveats
    measure: str = "macro_f1"
    failed: Sequence[str] = ()
    pending: int = 0
    evidence: str = "retrieved"
    probe: Mapping[str, Any] | None = None  # of a run, on the shipped minimal pairs
    statement: Sequence[str] = ()  # what the weights were learned from
    named_pairs: Sequence[Pair] = ()  # the comparisons that it is about; without any, all are
    margin: float = 0.0  # of equivalence; 0 tests none
    power_at: float = 0.0  # the difference that power is computed for; 0 takes a few usual ones
    procedure: Sequence[str] = ()  # of a study: sentences that say what was trained
    checklist: Sequence[tuple[str, str]] = ()  # of a study: what a reproducibility checklist asks
    warnings: Sequence[str] = ()  # about the scores; every table carries them

    def asking(
        self,
        *,
        measure: str | None = None,
        comparisons: Sequence[Sequence[str]] | None = None,
        margin: float | None = None,
        difference: float | None = None,
    ) -> Self:
        """The same results, with other questions. The notes say what was chosen afterwards."""
        changes: dict[str, Any] = {}
        if measure and measure != self.measure:
            if measure not in self.measures:
                raise ScratchnetError(
                    f"With {self.evidence} evidence, there is no measure {measure}. "
                    f"{suggest(measure, self.measures)}"
                )
            changes["measure"] = measure
        if comparisons:
            names = [system.name for system in self.systems]
            changes["named_pairs"] = checked_pairs(comparisons, names)
        if margin is not None:
            changes["margin"] = _share("margin", margin)
        notes = list(self.notes)
        if changes and self.procedure:
            chosen = " and ".join(key.replace("named_pairs", "comparisons") for key in changes)
            notes.append(f"Chosen for this report, and not by the study's plan: the {chosen}.")
        if difference is not None:
            changes["power_at"] = _share("difference", difference)
        return replace(self, notes=notes, **changes) if changes else self

    def require_evidence(self, evidence: str) -> None:
        if evidence != self.evidence:
            raise ScratchnetError(
                f"{self.title} was scored with {self.evidence} evidence, so it has no results "
                f"with {evidence} evidence."
            )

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
    def is_repeat(self) -> Bool[np.ndarray, " claims"]:
        """Which claims repeat a training claim of any run."""
        runs = (run for system in self.systems for run in system.runs.values())
        marks = [[prediction.seen for prediction in run] for run in runs]
        return np.array(marks, bool).reshape(-1, len(self.claims)).sum(axis=0) > 0

    @functools.cached_property
    def tested(self) -> dict[str, Outcomes]:
        """The outcomes that comparisons count: those of claims that no run learned from."""
        if not self.is_repeat.any():
            return self.outcomes
        if self.is_repeat.all():
            return {}
        return {name: system.of(~self.is_repeat) for name, system in self.outcomes.items()}

    @functools.cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """For each system: each measure's mean over seeds, `intervals`, and `by_seed`."""
        scores = {}
        for name, system in self.outcomes.items():
            by_seed = system.measures()
            scores[name] = {
                **{measure: float(values.mean()) for measure, values in by_seed.items()},
                "intervals": statistics.intervals(system),
                "by_seed": {measure: values.tolist() for measure, values in by_seed.items()},
            }
        return scores

    def estimate(self, system: str, measure: str) -> statistics.Estimate:
        scores = self.scores[system]
        return statistics.Estimate(scores[measure], *scores["intervals"][measure])

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Every pair in every measure; first the measure that decides, and the named pairs.

        Holm's correction of a named pair covers the named ones, and that of any other covers all.
        """
        named = [pair for pair in self.named_pairs if set(pair) <= self.tested.keys()]
        every_pair = itertools.combinations(self.tested, 2)
        others = [pair for pair in every_pair if pair not in named and pair[::-1] not in named]
        by_pair = {
            (a, b): statistics.differences(self.tested[a], self.tested[b], margin=self.margin)
            for a, b in named + others
        }
        found = []
        for measure in sorted(self.measures, key=lambda name: name != self.measure):
            differences = {pair: by_measure[measure] for pair, by_measure in by_pair.items()}
            of_named = {pair: differences[pair] for pair in named}
            found += _corrected(of_named, measure, len(self.named_pairs))
            of_others = _corrected(differences, measure, len(differences))[len(named) :]
            found += [replace(pair, exploratory=bool(self.named_pairs)) for pair in of_others]
        return found

    @property
    def rivals(self) -> Sequence[System]:
        """The systems that are no baselines; if all are, the first."""
        return [one for one in self.systems if one.name not in BASELINE_NAMES] or self.systems[:1]

    @property
    def main_pairs(self) -> list[Pair]:
        """The named pairs; else those without a baseline; else each system against a baseline."""
        names = list(self.tested)
        if self.named_pairs:
            return [pair for pair in self.named_pairs if set(pair) <= set(names)]
        rivals = [name for name in names if name not in BASELINE_NAMES]
        return list(itertools.combinations(rivals if len(rivals) > 1 else names[:2], 2))

    @property
    def size_series(self) -> dict[str, list[System]]:
        """The systems that were trained at several sizes, each from its smallest size on."""
        series: dict[str, list[System]] = {s.series: [] for s in self.systems if s.series}
        for system in sorted(self.systems, key=lambda system: system.training_claims):
            if system.series:
                series[system.series].append(system)
        return {name: systems for name, systems in series.items() if len(systems) > 1}

    @property
    def recommended(self) -> str | None:
        """The best network that beats the linear baseline; if none does, that baseline.

        None where only Holm's correction keeps a network from beating it.
        """
        if self.pending or "linear" not in self.scores or not any(s.network for s in self.systems):
            return None
        leads = self._leads_over_linear
        won = [pair.leader for pair in leads if pair.adjusted_p < statistics.ALPHA]
        if not won and any(pair.is_lost_to_correction for pair in leads):
            return None
        return max(won, key=lambda name: self.scores[name][self.measure], default="linear")

    @property
    def _leads_over_linear(self) -> list[Comparison]:
        networks = {system.name for system in self.systems if system.network} - {"linear"}
        return [
            pair
            for pair in self.comparisons
            if pair.measure == self.measure
            and "linear" in (pair.first, pair.second)
            and pair.leader in networks
        ]

    @property
    def recommendation(self) -> str:
        measure, name, advice = MEASURES[self.measure], self.recommended, ""
        if name == "linear":
            advice = f"Use linear: no network beats it in {measure} on the paired test."
        elif name:
            advice = f"Use {name}: it beats linear in {measure} on the paired test."
        return f"{advice} {self._note_on_correction}".strip()

    @property
    def _note_on_correction(self) -> str:
        tested = [pair for pair in self.comparisons if pair.measure == self.measure]
        asked = [
            pair
            for pair in tested
            if not pair.exploratory and "majority" not in (pair.first, pair.second)
        ]
        lost = [pair for pair in self._leads_over_linear if pair.is_lost_to_correction]
        if self.recommended or not lost:
            lost = [pair for pair in asked if pair.is_lost_to_correction]
        if self.pending or not lost:
            return ""
        pair = max(lost, key=lambda pair: abs(pair.difference.value))
        other = pair.second if pair.leader == pair.first else pair.first
        count = len(tested) if pair.exploratory or not self.named_pairs else len(self.named_pairs)
        more = f", and so are {len(lost) - 1} more" if len(lost) > 1 else ""
        p, adjusted = map(statistics.PValue, (pair.difference.p, pair.adjusted_p))
        return (
            f"{pair.leader} leads {other} by {abs(pair.difference.value):.3f} in "
            f"{MEASURES[self.measure]} (p {p}). That pair is left open only because Holm's "
            f"correction covers {count} pairs (p {adjusted}){more}. Name the few pairs that matter "
            "as `comparisons`. A pair that you choose only now needs new claims to confirm it."
        )


def _corrected(
    differences: Mapping[Pair, statistics.Difference], measure: str, tests: int
) -> list[Comparison]:
    """With Holm's correction for so many `tests`, of which those without a result yet count too."""
    unfinished = [1.0] * (tests - len(differences))
    adjusted = statistics.holm([d.p for d in differences.values()] + unfinished)
    within = [d.equivalence_p for d in differences.values() if d.equivalence_p is not None]
    adjusted_within = statistics.holm(within + unfinished)
    return [
        Comparison(
            *pair,
            measure,
            difference,
            adjusted[number],
            adjusted_equivalence_p=adjusted_within[number] if within else None,
        )
        for number, (pair, difference) in enumerate(differences.items())
    ]


def checked_pairs(comparisons: Any, names: Sequence[str]) -> list[Pair]:
    """Pairs of two different, known names; each pair once."""
    pairs: list[Pair] = []
    for pair in comparisons:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ScratchnetError(
                f'comparisons must be a list of pairs, such as [["a", "b"]], but holds {pair!r}.'
            )
        first, second = map(str, pair)
        for name in (first, second):
            if name not in names:
                raise ScratchnetError(f"There is no {name} to compare. {suggest(name, names)}")
        if first == second:
            raise ScratchnetError(f"{first} can't be compared with itself. Name another.")
        if (first, second) in pairs or (second, first) in pairs:
            raise ScratchnetError(f"{first} is compared with {second} twice. Name each pair once.")
        pairs.append((first, second))
    return pairs


def _share(name: str, value: float) -> float:
    if not (isinstance(value, int | float) and 0 < value < 1):
        raise ScratchnetError(
            f"The {name} must be between 0 and 1, not {value!r}. Two points are 0.02."
        )
    return value
