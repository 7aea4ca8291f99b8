"""Train and score one job of a study."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from scratchnet.checker import FactChecker
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.further import without_repeats
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.seen import Seen
from scratchnet.data.splits import Split, among, hold_out, nested_sample, partition
from scratchnet.evaluation.outcomes import outcomes
from scratchnet.evaluation.runs import diagnose
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log
from scratchnet.study.schedule import Group, Schedule
from scratchnet.study.splits import inherited_claims
from scratchnet.study.store import Job, Result
from scratchnet.verdict.groups import SeedGroup

TUNING_SHARE = 0.2  # of the training claims, which score the trials


def tuning_split(train: Sequence[Claim], config: Config, inherited: Seen) -> Split:
    """Of the claims that the variant trains on, so that tuning sees no further labels."""
    sample = nested_sample(train, config.data.train_size, config.data.split_seed)
    is_seen = inherited.among(sample)
    folds = hold_out(partition(sample, is_seen)[0], TUNING_SHARE, config.data)
    rest, held_out = partition(sample, among(folds, ~is_seen)[0])
    if not held_out:
        raise ScratchnetError(f"{len(sample)} training claims are too few to tune on.")
    return rest, held_out


def fingerprint(predictions: Sequence[Prediction]) -> str:
    """Equal only if every verdict, passage and probability is, to the last bit."""
    return value_hash([(p.label, p.evidence_ids, p.probabilities) for p in predictions])


class Trainer:
    """Its jobs share whatever they have in common, such as the index and compiled code."""

    def __init__(
        self,
        schedule: Schedule,
        own: Mapping[str, OwnParts],
        data: Dataset,
        splits: Sequence[Split],
    ) -> None:
        self.schedule, self.own, self.data, self.splits = schedule, own, data, splits
        train, scored = splits[0]  # together, they are all the claims of any fold
        self.also = [without_repeats(other, [*train, *scored]) for other in data.also]
        self.shared: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """For a worker. It has the claims in `splits` and `also`, and reads no others."""
        data = self.data.with_splits({})
        data.training_corpus, data.also, data.single_table = self.data.training_corpus, (), ()
        return vars(self) | {"data": data, "shared": {}}

    def begin(self, group: Group, checkpoints: Path | None) -> None:
        """The first of these jobs that is run trains the networks of them all."""
        self.shared[SeedGroup] = None
        if len(group) > 1 and group[0].settings is not None:
            runs = [self.schedule.config(job).streams for job in group]
            self.shared[SeedGroup] = SeedGroup(runs, checkpoints)

    def result(self, job: Job, config: Config, checkpoints: Path | None) -> Result:
        if job.trial:
            return self._trial(job, config, checkpoints)
        train, scored = self.splits[job.fold]
        checker = self._fit(job, config, train, checkpoints)
        predictions, facts = self._predict(checker, scored)
        if job.varied:  # there are many of these, and only their scores are needed
            return facts | {"verdicts": [(p.label, p.evidence_ids) for p in predictions]}
        is_retrieved = self.schedule.evidence == "retrieved"
        return facts | {
            "predictions": predictions,
            "diagnostics": diagnose(checker, scored, train) if is_retrieved else {},
            "history": checker.history,
        }

    def _trial(self, job: Job, config: Config, checkpoints: Path | None) -> Result:
        """It never sees the claims that the study scores."""
        place = ("tuning split", job.fold, config.data)
        if place not in self.shared:
            inherited = inherited_claims(map(self.schedule.variant_config, self.schedule.variants))
            self.shared[place] = tuning_split(self.splits[job.fold][0], config, inherited)
        train, held_out = self.shared[place]
        start = time.perf_counter()
        try:
            checker = self._fit(job, config.override({"data.train_size": 0}), train, checkpoints)
            predictions, facts = self._predict(checker, held_out)
        except ScratchnetError as error:  # a search is bound to try settings that diverge
            log.info("%s has no score: %s", job, error)
            cost = {"training_seconds": time.perf_counter() - start}
            return {"scores": None, "failure": str(error), "cost": cost}
        measures = outcomes([predictions], held_out).measures()
        scores = {name: float(values[0]) for name, values in measures.items()}
        return facts | {"scores": scores, "scored_claims": len(held_out)}

    def _fit(
        self, job: Job, config: Config, train: Sequence[Claim], checkpoints: Path | None
    ) -> FactChecker:
        data = Dataset(
            self.data.corpus,
            {"train": train},
            evidence=self.schedule.evidence,
            also=self.also,
            unlabelled=self.data.unlabelled,
        )
        data.training_corpus = self.data.training_corpus
        checker = FactChecker(config, **self.own[job.variant].given)
        return checker.fit(data, checkpoints=checkpoints, shared=self.shared, progress=False)

    def _predict(
        self, checker: FactChecker, claims: Sequence[Claim]
    ) -> tuple[list[Prediction], Result]:
        """With the facts that every result records."""
        start = time.perf_counter()
        predictions = checker.predict(claims, evidence=self.schedule.evidence)
        per_claim = (time.perf_counter() - start) / len(claims)
        recorded = msgspec.to_builtins(checker.run.manifest)
        kept = ("held_out", "seed_batching", "versions", "hardware")
        return predictions, {
            **{key: recorded[key] for key in kept},
            "cost": recorded["cost"] | {"seconds_per_claim": per_claim},
            "fingerprint": fingerprint(predictions),
        }
