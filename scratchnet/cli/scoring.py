"""eval."""

from pathlib import Path
from typing import Any

from scratchnet.cli.common import (
    NO_CHANGES,
    NO_FLAGS,
    Changes,
    EvidenceFlag,
    PartFlags,
    Parts,
    changed,
    load_checker,
    with_columns,
)
from scratchnet.cli.display import print_json, print_overlap, print_table, say
from scratchnet.config.presets import Config
from scratchnet.data.dataset import SYNTHETIC, choose_split, evidence_for, stated_by
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.loading import load_truth
from scratchnet.data.predictions import is_trec_run, read_predictions
from scratchnet.data.records import Prediction
from scratchnet.data.seen import Seen, marked_as_seen, scorable
from scratchnet.evaluation.outcomes import DIAGNOSTICS, MEASURES
from scratchnet.evaluation.probe import probe_run, probe_shipped, read_minimal_pairs
from scratchnet.evaluation.runs import (
    claims_to_score,
    learned_claims,
    own_data,
    published_training,
    run_dataset,
    score_run,
    warn_of_absent_gold,
)
from scratchnet.evaluation.scores import evaluate, ranking_scores, search_further, with_warnings
from scratchnet.evaluation.statistics import PValue
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.store.corpus import RunCorpus
from scratchnet.store.indexes import load_index
from scratchnet.store.run import load_run, run_evidence


def eval(
    run: Path | None = None,
    /,
    *,
    split: str | None = None,
    data: str | None = None,
    predictions: Path | None = None,
    groundtruth: Path | None = None,
    evidence: EvidenceFlag = None,
    corpus: Path | None = None,
    abstain: float | None = None,
    allow_missing: bool = False,
    json: bool = False,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> None:
    """Score a run or an index on a split, or any prediction file against the truth.

    Args:
        run: A trained run, or an index.
        split: Which claims. By default dev, else test; or all of a table that is new to the run.
        data: The data set. By default the one that the run was trained on.
        predictions: A file to score instead of a run.
        groundtruth: A file of labelled claims or of BEIR judgements, instead of --data.
        evidence: Retrieve passages, or judge those given with each claim, as is the default for
            a folder of split tables.
        corpus: Other documents to search, or the run's corpus if it has moved. --data may then be
            a plain table of claims and labels.
        abstain: For a run: also score only the claims that it answers at this risk, such as 0.05.
        allow_missing: Score the claims that have a prediction, and show the coverage.
        json: Print JSON.
    """
    if bool(run) == bool(predictions) or (data and groundtruth):
        raise ScratchnetError("Give either a RUN, or --predictions FILE --groundtruth FILE.")
    if run and kind_of(run) != "index":
        scores = _score_run(
            run, split, data, groundtruth, evidence, corpus, abstain, parts, changes
        )
    elif parts != NO_FLAGS:
        raise ScratchnetError("Parts of your own are for a run. Leave them out.")
    elif abstain is not None:
        raise ScratchnetError("--abstain needs a run's held-out claims. Give a run.")
    elif not (truth := groundtruth or data):
        raise ScratchnetError("Say what to score against, with --groundtruth or --data.")
    elif run:
        scores = _score_index(run, truth, split, changes)
    else:
        scores = _score_file(Path(str(predictions)), truth, split, evidence, allow_missing, changes)
    if json:
        print_json(with_warnings(scores))
    elif "accuracy" in scores:
        _print_scores(scores)
    else:
        print_table(
            (name, f"{value:.4f}" if isinstance(value, float) else value)
            for name, value in scores.items()
            if name not in ("overlap", "warnings")
        )


def probe(
    run: Path,
    /,
    *,
    pairs: Path | None = None,
    corpus: Path | None = None,
    encoding: str = "",
    json: bool = False,
    parts: Parts = NO_FLAGS,
) -> None:
    """Give a run one passage with a true and a false claim, many times. Both must be right.

    Args:
        run: A trained run.
        pairs: A table with passage, supported, refuted and perhaps kind. By default the
            model-written pairs that ship with scratchnet.
        corpus: Where the run's corpus is now, if it has moved.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
        json: Print JSON.
    """
    from scratchnet.report.result_tables import everyday_table, probe_table, unsettling_table

    chosen = read_minimal_pairs(pairs, encoding) if pairs else None
    checker = load_checker(run, corpus, parts, encoding)
    found = probe_run(checker, chosen) if chosen else probe_shipped(checker)
    if json:
        print_json(found)
        return
    for table in filter(len, (probe_table(found), unsettling_table(found), everyday_table(found))):
        say(f"{table.caption}:")
        print_table(table.text_rows())
        say("")


def _score_run(
    folder: Path,
    split: str | None,
    source: str | None,
    groundtruth: Path | None,
    evidence: EvidenceFlag,
    corpus: Path | None,
    abstain: float | None,
    parts: PartFlags,
    changes: Changes,
) -> dict[str, Any]:
    run, encoding = load_run(folder), changes.get("data.encoding", "")
    asked = evidence or ("retrieved" if corpus else None)
    if groundtruth:
        passages = RunCorpus(run)
        truth = with_columns(
            lambda data: load_truth(groundtruth, split, data, passages), run.config, changes
        )
        checker = load_checker(folder, corpus, parts, encoding)
        evidence = checker.evidence_for(truth.claims, asked, stated_by(truth.data))
        published = published_training(truth.data or own_data(run))
        claims = scorable(truth.claims, run.seen, published)
        scores = score_run(checker, claims, learned_claims(run, truth.data), evidence, abstain)
        return scores | {"split": str(groundtruth)}
    data = run_dataset(run, source, changed(run.config, changes, "data").data, corpus)
    split = choose_split(data, split)
    claims = claims_to_score(run, data, split)
    evidence = run_evidence(run, claims, asked, data.stated_evidence)
    searched = data.corpus if source and evidence == "retrieved" else None
    checker = load_checker(folder, corpus or searched, parts, encoding)
    scores = score_run(checker, claims, learned_claims(run, data), evidence, abstain)
    return scores | {"split": split, "synthetic": data.source == SYNTHETIC}


def _score_index(
    folder: Path, source: Path | str, split: str | None, changes: Changes
) -> dict[str, Any]:
    config = changed(Config().override({"retrieval.top_k": 100}), changes, "data", "retrieval")
    truth, index = load_truth(source, split, config.data), load_index(folder)
    warn_of_absent_gold(index, truth.claims)
    found = search_further(index, config.retrieval, truth.claims)
    scores: dict[str, Any] = {"claims": len(found), "coverage": 1.0}
    scores |= ranking_scores(found, truth.claims, config.retrieval.top_k)
    keys = {key: getattr(config.retrieval, key) for key in ("method", "engine", "k1", "b", "top_k")}
    return scores | {"split": truth.name, **keys, "stemmer": index.tokenizer.identity()}


def _score_file(
    path: Path,
    source: Path | str,
    split: str | None,
    evidence: EvidenceFlag,
    allow_missing: bool,
    changes: Changes,
) -> dict[str, Any]:
    config = changed(Config(), changes, "data").data
    truth = load_truth(source, split, config)
    evidence = evidence_for(truth.claims, evidence, stated_by(truth.data))
    found = read_predictions(path, config, evidence)
    found = marked_as_seen(found, truth.claims, Seen.of(published_training(truth.data)))
    answered = {prediction.id for prediction in found}
    absent = [claim.id for claim in truth.claims if claim.id not in answered]
    if is_trec_run(path) and 0 < len(absent) < len(truth.claims):  # it has no line for "no hits"
        warn(f"{path} has no hits for {some(absent)}. As with trec_eval -c, they score zero.")
        found += [Prediction(id, "", None) for id in absent]
    try:
        scores = evaluate(found, truth.claims, allow_missing=allow_missing)
    except ScratchnetError as error:
        raise ScratchnetError(f"{path}: {error}") from None
    if "accuracy" not in scores:
        return scores | {"split": truth.name}
    return scores | {"split": truth.name, "evidence": evidence}


def _print_scores(scores: dict[str, Any]) -> None:
    say(
        f"Evidence Retrieval F-score (F)    = {scores['evidence_f']}",
        f"Claim Classification Accuracy (A) = {scores['accuracy']}",
        f"Harmonic Mean of F and A          = {scores['harmonic_mean']}",
        f"Macro-F1                          = {scores['macro_f1']}",
        "",
    )
    if official := [key for key in scores if key.startswith(("fever_", "abstract_", "sentence_"))]:
        print_table([("Official score", ""), *((key, f"{scores[key]:.6f}") for key in official)])
        say("")
    kind = "synthetic " if scores.get("synthetic") else ""
    where = "the whole table" if scores["split"] == "all" else scores["split"]
    say(
        f"{scores['claims']:,} claims of {kind}{where}, with {scores['evidence']} evidence; "
        f"coverage {scores['coverage']:.1%}."
    )
    if scores.get("evidence") == "given":
        say("The evidence was given, so F and H do not measure retrieval.")
    elif not scores["claims_with_evidence"]:
        say("These claims have no gold passages, so F and H mean nothing.")
    print_table(
        [("", "Score", "95% interval")]
        + [
            (title, scores[m], "{:.3f} to {:.3f}".format(*scores["intervals"][m]))
            for m, title in MEASURES.items()
        ]
    )
    if (unseen := scores.get("without_repeats")) and unseen["claims"]:
        figures = ", ".join(f"{title} {unseen[m]:.3f}" for m, title in MEASURES.items())
        say(f"On the {unseen['claims']:,} claims that repeat no training claim: {figures}.")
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
        f"macro-F1 {majority['macro_f1']:.3f}; McNemar's p against it is {PValue(majority['p'])}",
    )
    if "by_coverage" in scores:
        _print_selective(scores)
    if "overlap" in scores:
        print_overlap(scores["overlap"])
    if diagnostics := scores.get("diagnostics"):
        parts = [f"{DIAGNOSTICS[kind].lower()} {value:.3f}" for kind, value in diagnostics.items()]
        say(f"Diagnostics, not results. Accuracy from: {', '.join(parts)}")


def _print_selective(scores: dict[str, Any]) -> None:
    groups = [("The surest", group) for group in scores["by_coverage"]]
    if "settled" in scores:
        groups.append(("Settled by a passage", scores["settled"]))
    if "abstain" in scores:
        groups.append((f"Answered at a risk of {scores['abstain']['risk']:g}", scores["abstain"]))
    rows = [["Verdicts", "Coverage", "Accuracy", "95% interval", "Mean probability"]]
    for title, group in groups:
        figures = ["", "", ""]
        if group["claims"]:
            interval = "{:.3f} to {:.3f}".format(*group["interval"])
            figures = [group["accuracy"], interval, group["probability"]]
        rows.append([title, f"{group['coverage']:.0%}", *figures])
    say("")
    print_table(rows)
    say(*([scores["abstain"]["note"]] if "abstain" in scores else []), "")
