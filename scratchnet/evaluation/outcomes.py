"""Line predictions up with the truth, claim by claim."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from scratchnet.data import labels
from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import duplicate_key
from scratchnet.evaluation import metrics
from scratchnet.evaluation.alignment import aligned
from scratchnet.messages import ScratchnetError, require_finite, some, warn
from scratchnet.nn.metrics import confusion, macro_f1, mean_f1

MEASURES = {
    "evidence_f": "Evidence F",
    "accuracy": "Accuracy",
    "harmonic_mean": "H",
    "macro_f1": "Macro-F1",
}
DIAGNOSTICS = {
    "gold_evidence": "Gold evidence",
    "claim_alone": "Claim alone",
    "passage_count_alone": "Gold passage count alone",
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How one system did on each claim, under each of its seeds."""

    labels: tuple[str, ...]
    gold: Int[np.ndarray, " claims"]
    groups: Int[np.ndarray, " claims"]  # duplicate claims share a group
    predicted: Int[np.ndarray, "seeds claims"]
    evidence_f: Float[np.ndarray, "seeds claims"]
    ids: Sequence[str] = ()

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.gold

    def of(self, is_kept: Bool[np.ndarray, " claims"]) -> "Outcomes":
        """Those of some of the claims."""
        return Outcomes(
            self.labels,
            self.gold[is_kept],
            np.unique(self.groups[is_kept], return_inverse=True)[1],
            self.predicted[:, is_kept],
            self.evidence_f[:, is_kept],
            list(itertools.compress(self.ids, is_kept)),
        )

    def confusions(self) -> Float[np.ndarray, "seeds gold predicted"]:
        return np.stack([confusion(self.gold, p, len(self.labels)) for p in self.predicted])

    def measures(self) -> dict[str, Float[np.ndarray, " seeds"]]:
        # The course's scorer sums in the order of the ids, and the last digits depend on it.
        order = sorted(range(len(self.ids)), key=self.ids.__getitem__) or slice(None)
        f = np.array([np.mean(run[order]) for run in self.evidence_f])
        return _measures(f, self.correct.mean(axis=1), macro_f1(self.confusions()))

    def weighted(
        self, counts: Float[np.ndarray, "samples claims"]
    ) -> dict[str, Float[np.ndarray, "seeds samples"]]:
        """The measures of samples in which each claim occurs `counts` times."""
        shares, one_hot = counts / counts.sum(axis=1, keepdims=True), np.eye(len(self.labels))
        gold, macro_f1 = one_hot[self.gold], []
        for predicted in (one_hot[run] for run in self.predicted):
            macro_f1.append(mean_f1(counts @ (gold * predicted), counts @ (gold + predicted)))
        return _measures(self.evidence_f @ shares.T, self.correct @ shares.T, np.array(macro_f1))


def _measures(f: np.ndarray, accuracy: np.ndarray, macro_f1: np.ndarray) -> dict[str, np.ndarray]:
    values = f, accuracy, metrics.harmonic_mean(f, accuracy), macro_f1
    return dict(zip(MEASURES, values, strict=True))


def match(
    predictions: Sequence[Prediction], claims: Sequence[Claim], *, allow_missing: bool = False
) -> tuple[list[Prediction], list[Claim]]:
    """The predictions and their claims, both in the order of `claims`."""
    by_id = {prediction.id: prediction for prediction in aligned(predictions, claims)}
    if len(by_id) < len(predictions):
        raise ScratchnetError("Some claims have two predictions. Give each claim once.")
    for prediction in predictions:
        numbers = [*prediction.probabilities.values(), *(p.score or 0 for p in prediction.evidence)]
        require_finite(numbers, f"The prediction for {prediction.id}")
    if allow_missing and any(p.label for p in predictions):  # then one without has abstained
        by_id = {id: prediction for id, prediction in by_id.items() if prediction.label}
    missing = [claim.id for claim in claims if claim.id not in by_id]
    if len(missing) == len(claims):
        raise ScratchnetError(
            f"None of the claims ({some(missing, 3)}) has a prediction. Check the ids."
        )
    if missing and not allow_missing:
        raise ScratchnetError(
            f"{len(missing)} of {len(claims)} claims have no prediction: {some(missing)}. "
            "Predict them, or pass --allow-missing to score the rest."
        )
    claims = [claim for claim in claims if claim.id in by_id]
    found = [by_id.pop(claim.id) for claim in claims]
    texts = {duplicate_key(claim.text) for claim in claims}
    for prediction, claim in zip(found, claims, strict=True):
        if (text := duplicate_key(prediction.text)) != duplicate_key(claim.text) and text in texts:
            raise ScratchnetError(
                f"The prediction for {claim.id} has the text of another claim. "
                "Give both files the same ids, or if they have none, the same row order."
            )
    if by_id:
        warn(f"{len(by_id)} predictions for other claims are not scored: {some(list(by_id), 3)}.")
    return found, claims


def twin_groups(claims: Sequence[Claim]) -> Int[np.ndarray, " claims"]:
    return np.unique([duplicate_key(claim.text) for claim in claims], return_inverse=True)[1]


def accuracy(predicted: Sequence[str], claims: Sequence[Claim]) -> float:
    pairs = zip(predicted, claims, strict=True)
    return float(np.mean([labels.identity(p) == labels.identity(str(c.label)) for p, c in pairs]))


def outcomes(runs: Sequence[Sequence[Prediction]], claims: Sequence[Claim]) -> Outcomes:
    """`runs` holds, for each seed, the predictions as `match` orders them."""
    for what, records in (("gold", claims), ("predicted", [p for run in runs for p in run])):
        if unlabelled := [record.id for record in records if not record.label]:
            remedy = "Add it" if what == "gold" else "Add it, or leave it out with --allow-missing"
            raise ScratchnetError(f"{some(unlabelled)}: the {what} label is missing. {remedy}.")
    names = {labels.identity(str(claim.label)): str(claim.label) for claim in claims}
    for prediction in (prediction for run in runs for prediction in run):
        if (identity := labels.identity(str(prediction.label))) not in names:
            # A model may know a label that these claims lack, but a near miss is a slip.
            if not prediction.probabilities:
                label = str(prediction.label)
                counts = dict.fromkeys(itertools.islice(names.values(), 100), 100)
                labels.check_typos({label: prediction.id}, counts | {label: 1})
            names[identity] = identity if identity in labels.LABELS else str(prediction.label)
    ordered = labels.ordered(names.values())
    number = {labels.identity(label): i for i, label in enumerate(ordered)}

    def numbers(records: Sequence[Claim | Prediction]) -> np.ndarray:
        return np.array([number[labels.identity(str(record.label))] for record in records])

    f = [
        [metrics.evidence_f(p.evidence_ids, c.evidence) for p, c in zip(run, claims, strict=True)]
        for run in runs
    ]
    predicted, ids = np.stack([numbers(run) for run in runs]), [claim.id for claim in claims]
    return Outcomes(ordered, numbers(claims), twin_groups(claims), predicted, np.array(f), ids)
