"""eval."""

from pathlib import Path
from typing import Any, Literal

from scratchnet import runs, storage, workflows
from scratchnet.cli.common import NO_CHANGES, Changes, changed, load_checker, with_columns
from scratchnet.cli.display import print_json, print_table, say
from scratchnet.cli.searching import rank
from scratchnet.config import Config
from scratchnet.data.dataset import SYNTHETIC, load_truth
from scratchnet.data.predictions import read_predictions
from scratchnet.errors import ScratchnetError
from scratchnet.evaluation.outcomes import DIAGNOSTICS, MEASURES
from scratchnet.evaluation.scores import evaluate
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.retriever import Retriever
from scratchnet.retrieval.search import Searcher


def eval(
    run: Path | None = None,
    /,
    *,
    split: str | None = None,
    data: str | None = None,
    predictions: Path | None = None,
    groundtruth: Path | None = None,
    evidence: Literal["retrieved", "given"] = "retrieved",
    corpus: Path | None = None,
    allow_missing: bool = False,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Score a run or an index on a split, or any prediction file against the truth.

    Args:
        run: A trained run, or an index.
        split: Which claims. By default dev, else test.
        data: The data set. By default the one that the run was trained on.
        predictions: A file to score instead of a run.
        groundtruth: A file of labelled claims or of BEIR judgements, instead of --data.
        evidence: Retrieve passages, or judge those given with each claim.
        corpus: Where the run's corpus is now, if it has moved.
        allow_missing: Score the claims that have a prediction, and show the coverage.
        json: Print JSON.
    """
    if bool(run) == bool(predictions) or (data and groundtruth):
        raise ScratchnetError("Give either a RUN, or --predictions FILE --groundtruth FILE.")
    if run and storage.kind_of(run) != "index":
        scores = _score_run(run, split, data, groundtruth, evidence, corpus, changes)
    else:
        if not (groundtruth or data):
            raise ScratchnetError("Say what to score against, with --groundtruth or --data.")
        sections = ("data", "retrieval") if run else ("data",)
        config = changed(Config().override({"retrieval.top_k": 100}), changes, *sections)
        claims = load_truth(groundtruth or str(data), split, config.data)
        found = (
            rank(Retriever(Searcher(Index(run), config.retrieval)), claims)
            if run
            else read_predictions(Path(str(predictions)))
        )
        try:
            scores = evaluate(found, claims, allow_missing=allow_missing)
        except ScratchnetError as error:
            raise ScratchnetError(f"{run or predictions}: {error}") from None
    if json:
        print_json(scores)
    elif "accuracy" in scores:
        _print_scores(scores)
    else:
        print_table(
            (name, f"{value:.4f}" if isinstance(value, float) else value)
            for name, value in scores.items()
        )


def _score_run(
    folder: Path,
    split: str | None,
    source: str | None,
    groundtruth: Path | None,
    evidence: Literal["retrieved", "given"],
    corpus: Path | None,
    changes: Changes,
) -> dict[str, Any]:
    run = runs.load_run(folder)
    if groundtruth:
        claims = with_columns(
            lambda data: load_truth(groundtruth, split, data), run.config, changes
        )
        scores = workflows.score_run(load_checker(folder, corpus), claims, [], evidence)
        return scores | {"split": str(groundtruth)}
    data = workflows.run_dataset(run, source, changed(run.config, changes, "data").data)
    split = split or data.default_split
    claims, training = data.split(split), workflows.training_claims(data)
    checker = load_checker(folder, corpus or (data.corpus if source else None))
    scores = workflows.score_run(checker, claims, training, evidence)
    return scores | {"split": split, "synthetic": data.source == SYNTHETIC}


def _print_scores(scores: dict[str, Any]) -> None:
    say(
        f"Evidence Retrieval F-score (F)    = {scores['evidence_f']}",
        f"Claim Classification Accuracy (A) = {scores['accuracy']}",
        f"Harmonic Mean of F and A          = {scores['harmonic_mean']}",
        f"Macro-F1                          = {scores['macro_f1']}",
        "",
    )
    where = (
        f" of {'synthetic ' * scores.get('synthetic', False)}{scores['split']}"
        if "split" in scores
        else ""
    )
    how = f", with {scores['evidence']} evidence" if "evidence" in scores else ""
    say(f"{scores['claims']:,} claims{where}{how}; coverage {scores['coverage']:.1%}.")
    if scores.get("evidence") == "given":
        say("The evidence was given, so F and H do not measure retrieval.")
    print_table(
        [("", "Score", "95% interval")]
        + [
            (title, scores[m], "{:.3f} to {:.3f}".format(*scores["intervals"][m]))
            for m, title in MEASURES.items()
        ]
    )
    labels = scores["labels"]
    say("")
    print_table(
        [
            ("Label", "Precision", "Recall", "F1", "Gold", "Predicted"),
            *((k, *v.values()) for k, v in labels.items()),
        ]
    )
    say("")
    print_table(
        [
            ("Gold \\ predicted", *labels),
            *((k, *row) for k, row in zip(labels, scores["confusion"], strict=True)),
        ]
    )
    recalls = [f"{key} {value:.3f}" for key, value in scores.items() if key.startswith("recall@")]
    majority = scores["majority"]
    say(
        "",
        f"Retrieval recall, over the {scores['claims_with_evidence']:,} claims with gold passages: "
        + ", ".join([f"returned evidence {scores['evidence_recall']:.3f}", *recalls]),
        f"Majority baseline (always {majority['label']}): accuracy {majority['accuracy']:.3f}, "
        f"macro-F1 {majority['macro_f1']:.3f}; McNemar's p against it is {majority['p']:.3f}",
    )
    if diagnostics := scores.get("diagnostics"):
        parts = [f"{DIAGNOSTICS[kind].lower()} {value:.3f}" for kind, value in diagnostics.items()]
        say(f"Diagnostics, not results. Accuracy from: {', '.join(parts)}")
