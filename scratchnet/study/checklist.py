"""What a study did, in words: for a paper's methods, and for a reproducibility checklist."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scratchnet.config.presets import Config
from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.messages import some
from scratchnet.report.chance_tables import SOURCES, settings_text
from scratchnet.report.scoreboard import System
from scratchnet.study.schedule import Schedule, counted
from scratchnet.study.store import Job, Result

Row = tuple[str, str]


@dataclass(frozen=True)
class Description:
    """It leaves out what the study did not record."""

    schedule: Schedule
    claims: int
    systems: Sequence[System]
    facts: Mapping[Job, Result]  # of each finished job

    @property
    def scored_on(self) -> str:
        identity = self.schedule.store.manifest["identity"]
        if identity["split"] != "cv":
            return f"the {self.claims:,} claims of the {identity['split']} split"
        return (
            f"{identity['folds']}-fold cross-validation on {self.claims:,} training claims, "
            "duplicates in one fold"
        )

    @property
    def tuning(self) -> list[str]:
        tuned = [system for system in self.systems if system.searches]
        if not tuned:
            return []
        held_out = max(facts.get("scored_claims", 0) for facts in self.facts.values())
        each_fold = " of each fold" if len(self.schedule.folds) > 1 else ""
        sentences = [
            f"For {some([system.name for system in tuned])}, a random search tried "
            f"{len(tuned[0].searches[0])} settings each, and chose by "
            f"{MEASURES[self.schedule.plan['measure']]} on {held_out:,} held-out training "
            f"claims{each_fold}. The winners were trained again under fresh seeds."
        ]
        variants = self.schedule.variants
        if any(variant.get("tuned_as", name) != name for name, variant in variants.items()):
            sentences.append("Smaller training sizes take the settings chosen at the largest.")
        networks = [name for name, variant in variants.items() if variant["network"]]
        if untuned := [name for name in networks if "tuned_as" not in variants[name]]:
            sentences.append(f"Not tuned: {some(untuned)}.")
        return sentences

    def procedure(self, choices: Sequence[str]) -> list[str]:
        """`choices` say how each run chose its model."""
        names = dict.fromkeys(system.series or system.name for system in self.systems)
        release = self.schedule.plan["versions"]["scratchnet"]
        sentences = [f"We trained {some(list(names), 20)} with scratchnet {release}{self._data}."]
        if seeds := max((len(s.runs) for s in self.systems if s.network), default=0):
            sentences.append(f"Each network was trained under {seeds} seed{'s' * (seeds > 1)}.")
        sentences += [*self.tuning, *choices]
        varied = max((system.variations for system in self.systems), key=len, default={})
        if varied:
            sources = [SOURCES[source].lower() for source in varied]
            sentences.append(
                f"In {max(map(len, varied.values()))} further runs each, we varied one source of "
                f"chance and fixed the others: {some(sources)}."
            )
        return [*sentences, f"Scores come from {self.scored_on}."]

    @property
    def _data(self) -> str:
        sizes = sorted({system.training_claims for system in self.systems} - {0})
        source = Path(self.schedule.store.manifest["source"]).name
        if not sizes:
            return f", on {source}" if source else ""
        count = f"{sizes[0]:,} to {sizes[-1]:,}" if len(sizes) > 1 else f"{sizes[0]:,}"
        return f", on {count} training claims" + (f" of {source}" if source else "")

    def statement(self) -> list[str]:
        """Where the weights came from, as far as the study recorded it."""
        plan, variants = self.schedule.plan, self.schedule.variants
        further = [
            Path(source).name or "a program's" for source in plan["also"] + plan["unlabelled"]
        ]
        lines = [
            f"scratchnet {plan['versions']['scratchnet']} trained every system{self._data}. Their "
            "weights started at random, or were computed from those claims, their corpus and "
            "the built-in word lists."
        ]
        if further:
            lines.append(f"They were also given this data: {some(further)}.")
        configs = {name: self.schedule.variant_config(name) for name in variants}
        if started := [name for name, config in configs.items() if config.training.start_from]:
            lines.append(f"{some(started)} started from a stored run, which has its own statement.")
        if with_own := [name for name, variant in variants.items() if variant["own_parts"]]:
            return [*lines, f"scratchnet can't see what the own parts of {some(with_own)} hold."]
        return lines if started else [*lines, "No pretrained model was used."]

    def checklist(self) -> list[Row]:
        plan, identity = self.schedule.plan, self.schedule.store.manifest["identity"]
        costs = [facts["cost"] for facts in self.facts.values() if "cost" in facts]
        minutes = sum(cost["training_seconds"] for cost in costs) / 60
        rows = [
            ("Training data", self._data.removeprefix(", on ")),
            ("Scored on", f"{self.scored_on}, with {self.schedule.evidence} evidence"),
            ("Hash of the claims", identity.get("the claims or their split", "")[:16]),
            ("Main measure", MEASURES[plan["measure"]]),
            ("Trainings", counted(list(self.facts))),
            ("Time in training", f"{minutes:,.1f} minutes in all" if costs else ""),
            *(("Hardware", text) for text in self._distinct("hardware")),
            *(("Versions", text) for text in self._distinct("versions")),
        ]
        for system in self.systems:
            rows += [(f"{system.name}: {item}", value) for item, value in self._about(system)]
        return [(item, value) for item, value in rows if value]

    def _distinct(self, fact: str) -> list[str]:
        """A baseline records only a part of what a network does."""
        recorded = {str(facts[fact]): facts[fact] for facts in self.facts.values() if fact in facts}
        most = max(map(len, recorded.values()), default=0)
        return [_listed(found) for found in recorded.values() if len(found) == most]

    def _about(self, system: System) -> Iterator[Row]:
        variant, defaults = self.schedule.variants[system.name], Config().flat()
        config = self.schedule.variant_config(system.name).flat()
        tuned_as = variant.get("tuned_as")
        search = self.schedule.variants[tuned_as]["search"] if tuned_as else {"space": {}}
        changed = {
            key: value
            for key, value in config.items()
            if defaults.get(key) != value and key not in search["space"]
        }
        yield (
            "settings",
            f"the defaults, with {settings_text(changed)}" if changed else "the defaults",
        )
        yield "own parts", _listed(variant["own_parts"])
        if system.searches:
            yield (
                "search space",
                "; ".join(f"{key} {axis}" for key, axis in search["space"].items()),
            )
            yield "trials", f"{len(search['trials'])}, by random search with seed {search['seed']}"
            winners = [trial for trials in system.searches for trial in trials if trial.chosen]
            yield "chosen", "; ".join(settings_text(trial.settings) for trial in winners)
        elif tuned_as:
            yield "chosen", f"as for {tuned_as}"
        if system.network:
            yield "seeds", ", ".join(map(str, system.runs))
        if "parameters" in system.cost:
            size, seconds = system.cost["parameters"], system.cost["training_seconds"]
            yield "cost of a run", f"{size:,.0f} parameters, {seconds:,.1f} seconds of training"


def _listed(facts: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return f"({_listed(value)})" if isinstance(value, Mapping) else str(value)

    return ", ".join(f"{key} {shown(value)}" for key, value in facts.items() if value)
