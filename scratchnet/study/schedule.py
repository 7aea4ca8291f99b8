"""The jobs of a stored plan: its trials, and then the runs of the settings that won them."""

from collections.abc import Mapping, Sequence
from typing import Any

from scratchnet.config.presets import Config
from scratchnet.data.files.manifests import value_hash
from scratchnet.messages import ScratchnetError
from scratchnet.report.scoreboard import Trial
from scratchnet.store.migrations import stored_config
from scratchnet.study.store import Job, Store

Group = Sequence[Job]  # jobs that train as one program


class Schedule:
    def __init__(self, store: Store, plan: Mapping[str, Any] | None = None) -> None:
        plan = plan or store.plan()
        if plan is None:
            raise ScratchnetError(
                f"{store.folder} has no plan. Run its `scratchnet study` command again."
            )
        self.store, self.plan = store, plan
        self.variants: Mapping[str, Mapping[str, Any]] = plan["variants"]
        self.folds = range(store.manifest["identity"]["folds"])
        self.evidence = plan["evidence"]

    def trial_jobs(self, name: str, fold: int) -> list[Job]:
        trials = self.variants[name].get("search", {}).get("trials", ())
        return [
            Job(name, trial["key"], trial["seed"], fold, tuple(trial["settings"].items()), number)
            for number, trial in enumerate(trials, 1)
        ]

    def search(self, name: str, fold: int) -> list[Trial] | None:
        """The trials, with the best one chosen; None until all are done and one has a score."""
        trials = []
        for job in self.trial_jobs(name, fold):
            if not (result := self.store.result(job)):
                return None
            seconds = result["cost"]["training_seconds"]
            trials.append(Trial(job.trial, dict(job.settings or ()), result["scores"], seconds))
        scores = {
            trial.number: trial.scores[self.plan["measure"]] for trial in trials if trial.scores
        }
        if not scores:
            return None
        best = max(scores, key=scores.__getitem__)
        return [trial._replace(chosen=trial.number == best) for trial in trials]

    def jobs(self, name: str, fold: int, varied: str = "") -> list[Job]:
        """A variant's runs under its seeds, or under as many streams of the source `varied`."""
        variant = self.variants[name]
        key, seeds = variant["key"], variant["seeds"]
        if varied:
            key, seeds = variant["variations"][varied]["key"], range(1, len(seeds) + 1)
        settings: Mapping[str, Any] | None = {}
        if "tuned_as" in variant:
            search = self.search(variant["tuned_as"], fold) or ()
            settings = next((trial.settings for trial in search if trial.chosen), None)
            key = value_hash(key, settings)[:16]
        items = None if settings is None else tuple(settings.items())
        return [Job(name, key, seed, fold, items, varied=varied) for seed in seeds]

    def trial_groups(self) -> list[Group]:
        searches = (self.trial_jobs(name, fold) for name in self.variants for fold in self.folds)
        return [[job] for jobs in searches for job in jobs]

    def run_groups(self) -> list[Group]:
        """In an order in which runs follow each other through the same compiled code."""
        groups: list[Group] = []
        for name, variant in self.variants.items():
            kinds = {"": variant, **variant.get("variations", {})}
            for fold in self.folds:
                for varied, kind in kinds.items():
                    jobs, size = self.jobs(name, fold, varied), kind["seeds_together"]
                    groups += [jobs[start : start + size] for start in range(0, len(jobs), size)]
        return groups

    def variant_config(self, name: str) -> Config:
        return stored_config(Config(), self.variants[name]["config"])

    def config(self, job: Job) -> Config:
        if job.settings is None:
            raise ScratchnetError("Its trials failed, so it has no settings to train with.")
        variant, streams = self.variants[job.variant], {"seed": job.seed}
        if job.varied:
            sources = variant["variations"][job.varied]["sources"]
            streams = {f"random.{source}": job.seed for source in sources}
            streams["seed"] = variant["seeds"][0]
        return stored_config(Config(), variant["config"] | dict(job.settings) | streams)


def counted(jobs: Sequence[Job]) -> str:
    """Such as "32 trainings (20 for tuning, 12 for the results)"."""
    trials, varied = sum(bool(job.trial) for job in jobs), sum(bool(job.varied) for job in jobs)
    total = f"{len(jobs):,} training{'s' if len(jobs) != 1 else ''}"
    if not (trials or varied):
        return total
    kinds = {
        "for tuning": trials,
        "for the results": len(jobs) - trials - varied,
        "for the sources of chance": varied,
    }
    return f"{total} ({', '.join(f'{count:,} {kind}' for kind, count in kinds.items() if count)})"
