"""Everything that `eval` reports about one set of predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.data.claims import as_claims
from scratchnet.data.hooks import hooks
from scratchnet.data.labels import identity
from scratchnet.data.records import Claim, Prediction, Predictions
from scratchnet.data.seen import warn_of_repeats
from scratchnet.evaluation import metrics
from scratchnet.evaluation.outcomes import MEASURES, match, outcomes
from scratchnet.messages import ScratchnetError, noted_warnings, noting_warnings, some, warn
from scratchnet.nn.metrics import confusion, macro_f1
from scratchnet.notebook import html_table
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.searcher import Searcher


class Evaluation(dict[str, Any]):
    """A dict that a notebook shows as tables."""

    def _repr_html_(self) -> str:
        said = [[message] for message in self["warnings"]]
        return self._tables() + (html_table("Warnings", [], said) if said else "")

    def _tables(self) -> str:
        if "accuracy" not in self:
            scores = [item for item in self.items() if item[0] != "warnings"]
            return html_table("Rankings", ["Measure", "Score"], scores)
        majority = self["majority"]
        rows = [
            [
                title,
                self[name],
                "{:.3f} to {:.3f}".format(*self["intervals"][name]),
                majority.get(name, ""),
            ]
            for name, title in MEASURES.items()
        ]
        header = ["Measure", "Score", "95% interval", f"Always {majority['label']}"]
        by_label = [[label, *row.values()] for label, row in self["labels"].items()]
        columns = ["Label", "Precision", "Recall", "F1", "Gold", "Predicted"]
        overall = html_table(f"{self['claims']:,} claims", header, rows)
        return overall + html_table("By label", columns, by_label)


def with_warnings(scores: Mapping[str, Any]) -> Evaluation:
    """The scores, with what was warned of on the way to them."""
    return Evaluation({**scores, "warnings": noted_warnings()})


@noting_warnings()
def evaluate(
    predictions: Sequence[Prediction], claims: Sequence[Claim], *, allow_missing: bool = False
) -> dict[str, Any]:
    """Score predictions against labelled claims. The result is plain JSON; see docs/scoring.md."""
    from scratchnet.evaluation import statistics  # SciPy's statistics take a second to import

    claims = as_claims(claims, "any")
    found, scored = match(predictions, claims, allow_missing=allow_missing)
    coverage = {"claims": len(scored), "coverage": len(scored) / len(claims)}
    if not any(p.label for p in found) or not any(claim.label for claim in scored):
        return with_warnings(coverage | ranking_scores(found, scored))
    result = outcomes([found], scored)
    warn_of_spellings(found, scored)
    matrix = result.confusions()[0]
    gold, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    if never := [label for label, n in zip(result.labels, predicted, strict=True) if n == 0]:
        warn(f"Never predicted: {some(never)}.")
    precision, recall, f1 = metrics.precision_recall_f1(matrix)
    constant = confusion(result.gold, np.full_like(result.gold, gold.argmax()), len(gold))
    recalls = [
        metrics.recall_at(p.evidence_ids, c.evidence, None)
        for p, c in zip(found, scored, strict=True)
        if c.evidence
    ]
    scores: dict[str, Any] = {
        **{name: float(values[0]) for name, values in result.measures().items()},
        **official_scores(found, scored),
        "intervals": statistics.intervals(result),
        **coverage,
        "claims_with_evidence": len(recalls),
        "evidence_recall": float(np.mean(recalls or [0])),
        "labels": {
            label: {"precision": precision[i], "recall": recall[i], "f1": f1[i]}
            | {"gold": int(gold[i]), "predicted": int(predicted[i])}
            for i, label in enumerate(result.labels)
        },
        "confusion": matrix.tolist(),
        "majority": {
            "label": result.labels[gold.argmax()],
            "accuracy": float(gold.max() / gold.sum()),
            "macro_f1": float(macro_f1(constant)),
            "p": statistics.mcnemar(result.correct[0], result.gold == gold.argmax(), result.groups),
        },
    }
    if (is_seen := np.array([prediction.seen for prediction in found])).any():
        warn_of_repeats(scored, is_seen)
        scores["without_repeats"] = {"claims": int((~is_seen).sum())}
        if not is_seen.all():
            new = result.of(~is_seen)
            scores["without_repeats"] |= {
                **{name: float(values[0]) for name, values in new.measures().items()},
                "intervals": statistics.intervals(new),
            }
    return with_warnings(scores)


def official_scores(predictions: Sequence[Prediction], claims: Sequence[Claim]) -> dict[str, float]:
    """Those of the benchmark that the claims are from, if it has any."""
    by_format = (score(predictions, claims) for score in hooks("official_scores"))
    return next(filter(None, by_format), {})


def warn_of_spellings(predictions: Sequence[Prediction], claims: Sequence[Claim]) -> None:
    if any(claim.rationales for claim in claims):  # those benchmarks have other scorers
        return
    differing = [
        (prediction.label, claim.spelling or claim.label)
        for prediction, claim in zip(predictions, claims, strict=True)
        if identity(str(prediction.label)) == identity(str(claim.label))
        and prediction.label != (claim.spelling or claim.label)
        and not prediction.probabilities  # a model's answer, which no file has spelled yet
    ]
    if differing:
        predicted, gold = differing[0]
        warn(
            f"{len(differing):,} right labels are spelled otherwise than in the ground truth, such "
            f"as {predicted!r} for {gold!r}. The course's scorer would count them as wrong."
        )


def search_results(index: Index, config: RetrievalConfig, claims: Sequence[Claim]) -> Predictions:
    """The first stage's best `top_k` passages."""
    kept = without_query_ids(search_further(index, config, claims), claims)
    return Predictions(replace(p, evidence=p.evidence[: config.top_k]) for p in kept)


def search_further(
    index: Index, config: RetrievalConfig, claims: Sequence[Claim]
) -> list[Prediction]:
    """A judged query may find itself, so it gets one passage more than `top_k`."""
    depth = config.top_k + 1 if any(claim.grades for claim in claims) else config.top_k
    searcher = Searcher(index, config.override({"top_k": min(depth, 100_000)}))
    rankings = searcher.best_for_all([claim.text for claim in claims])
    found = [
        Prediction(claim.id, claim.text, None, searcher.evidence(ranking))
        for claim, ranking in zip(claims, rankings, strict=True)
    ]
    if empty := [result.id for result in found if not result.evidence]:
        warn(f"No word is in the corpus for {some(empty)}.")
    return found


def without_query_ids(
    predictions: Sequence[Prediction], claims: Sequence[Claim]
) -> list[Prediction]:
    """BEIR drops the passage that has the query's id: in some of its sets, that is the query."""
    kept, changed = [], []
    for prediction, claim in zip(predictions, claims, strict=True):
        if claim.grades and claim.id in prediction.evidence_ids and claim.id not in claim.evidence:
            others = tuple(passage for passage in prediction.evidence if passage.id != claim.id)
            prediction = replace(prediction, evidence=others)
            changed.append(claim.id)
        kept.append(prediction)
    if changed:
        warn(f"As in BEIR, the passage with the query's own id is dropped for {some(changed, 3)}.")
    return kept


def ranking_scores(
    predictions: Sequence[Prediction], claims: Sequence[Claim], top_k: int | None = None
) -> dict[str, float]:
    """Means over the claims that have gold passages. Recall is given only as deep as was ranked."""
    rankings = [p.evidence_ids[:top_k] for p in without_query_ids(predictions, claims)]
    judged = [
        (ranking, dict(zip(claim.evidence, claim.grades or [1] * len(claim.evidence), strict=True)))
        for ranking, claim in zip(rankings, claims, strict=True)
        if claim.evidence
    ]
    if not judged:
        raise ScratchnetError(
            "The ground truth has neither labels nor gold passages to score with."
        )
    depth = max(len(prediction.evidence[:top_k]) for prediction in predictions)
    scores = {
        "evidence_f": [metrics.evidence_f(*pair) for pair in judged],
        "ndcg@10": [metrics.ndcg_at(*pair, 10) for pair in judged],
        "mrr": [metrics.reciprocal_rank(*pair) for pair in judged],
    }
    for k in sorted({max(depth, 1), *(k for k in (1, 5, 10, 100, 1000) if k <= depth)}):
        scores[f"recall@{k}"] = [metrics.recall_at(*pair, k) for pair in judged]
    return {name: float(np.mean(values)) for name, values in scores.items()}
