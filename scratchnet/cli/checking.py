"""check and predict: verdicts on one claim, on a document's sentences, or on a file of claims."""

import time
from pathlib import Path
from typing import Any, Literal

from scratchnet.checker import FactChecker
from scratchnet.cli.common import NO_CHANGES, Changes, load_checker, with_columns
from scratchnet.cli.display import print_json, print_passages, say
from scratchnet.data.claims import read_claims
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.data.predictions import (
    cost_output,
    prediction_output,
    write_cost,
    write_predictions,
)
from scratchnet.data.records import Claim, Prediction
from scratchnet.files.manifests import kind_of
from scratchnet.files.reading import read_text
from scratchnet.messages import ScratchnetError, some
from scratchnet.runs.score import run_cost
from scratchnet.runs.store import load_run
from scratchnet.text.tokens import document_sentences


def check(
    run: Path,
    claim: str | None = None,
    /,
    *,
    document: Path | None = None,
    worthiness: Path | None = None,
    top: int | None = None,
    corpus: Path | None = None,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Show the verdict, the probabilities and the passages for one claim, or for a document's.

    Args:
        run: A trained run.
        claim: The claim, in quotes.
        document: An article or transcript as plain text, in place of a claim. It is cut into
            sentences by the run's language, or by --text.language.
        worthiness: A check-worthiness run, to choose sentences. Without it, all are checked.
        top: With --worthiness: check at most this many sentences.
        corpus: Where the corpus is now, if it has moved.
        json: Print JSON.
    """
    if (claim is None) == (document is None):
        raise ScratchnetError("Give either a claim, in quotes, or --document FILE.")
    if worthiness and not document:
        raise ScratchnetError("--worthiness chooses among sentences. Give --document FILE.")
    if top is not None and not (worthiness and top > 0):
        raise ScratchnetError("--top takes a number above 0, and needs --worthiness RUN.")
    if changes.keys() - {"text.language"} or (changes and not document):
        raise ScratchnetError(f"--{some(list(changes))} has no effect here. See --help.")
    if document:
        language = load_run(run).config.override(changes).text.language if changes else None
        _check_document(run, document, language, worthiness, top, corpus, json)
        return
    if not (claim and claim.strip()):
        raise ScratchnetError("The claim is empty. Give its text, in quotes.")
    checker = load_checker(run, corpus)
    result = checker.check(claim)
    if json:
        print_json({"claim": claim} | _verdict(result) | _record(checker))
    else:
        _print_verdict(result, checker)
        _print_record(checker)


def predict(
    run: Path,
    claims: Path,
    /,
    *,
    out: Path,
    format: Literal["fever", "scifact"] | None = None,
    evidence: Literal["retrieved", "given"] = "retrieved",
    corpus: Path | None = None,
    overwrite: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Write a verdict and evidence for each claim. --data.claim-column and the like name columns.

    Args:
        run: A trained run.
        claims: JSON, JSONL, a table, or one claim a line.
        out: A .json (the course's format), .jsonl, .csv, .tsv or .trec file. A cost record is
            written beside it.
        format: Write that benchmark's own JSON Lines, for its official scorer.
        evidence: Retrieve passages, or judge those given with each claim.
        corpus: Where the corpus is now, if it has moved.
        overwrite: Replace the output file.
    """
    output, cost = (
        prediction_output(out, overwrite=overwrite, format=format),
        cost_output(out, overwrite=overwrite),
    )
    fields: Literal["evidence", "text"] = "evidence" if evidence == "given" else "text"
    read = with_columns(
        lambda data: read_claims(claims, data, fields=fields), load_run(run).config, changes
    )
    checker = load_checker(run, corpus)
    start = time.perf_counter()
    write_predictions(output, checker.predict(read, evidence=evidence), format)
    per_claim = {"seconds_per_claim": (time.perf_counter() - start) / len(read)}
    write_cost(cost, out, run_cost(run, checker) | per_claim)
    say(f"Wrote {len(read):,} predictions to {out}.")


def _check_document(
    run: Path,
    document: Path,
    language: str | None,
    worthiness: Path | None,
    top: int | None,
    corpus: Path | None,
    json: bool,
) -> None:
    text = read_text(document, "Split it.")
    if not language:
        language = load_run(run).config.text.language if kind_of(run) == "run" else "english"
    if not (texts := document_sentences(text, language)):
        raise ScratchnetError(f"{document} has no sentences. Give a file of plain text.")
    judged = _worth(texts, worthiness) if worthiness else [(None, True)] * len(texts)
    rows: list[dict[str, Any]] = [
        {"number": n, "text": text, "score": score, "check_worthy": yes}
        for n, (text, (score, yes)) in enumerate(zip(texts, judged, strict=True), 1)
    ]
    rows.sort(key=lambda row: -(row["score"] or 0))
    worthy, checker = [row for row in rows if row["check_worthy"]], load_checker(run, corpus)
    results = checker.predict(Claim(f"sentence {r['number']}", r["text"]) for r in worthy[:top])
    checked = list(zip(worthy, results, strict=False))
    if json:
        for row, result in checked:
            row |= _verdict(result)
        print_json({"sentences": rows} | _record(checker))
        return
    chosen = f", {len(worthy):,} worth checking" if worthiness else ""
    say(f"{document}: {len(rows):,} sentences{chosen}, {len(checked):,} checked.")
    for row, result in checked:
        worth = f", check-worthiness {row['score']:.2f}" if worthiness else ""
        say("", f"Sentence {row['number']}{worth}")
        _print_verdict(result, checker)
    if checked:
        _print_record(checker)


def _worth(texts: list[str], folder: Path) -> list[tuple[Any, bool]]:
    """Each text's score, and whether it is worth checking."""
    from scratchnet.cli.worthiness import load_worthiness
    from scratchnet.worthiness.ensemble import ENSEMBLE

    run = load_worthiness(folder)
    return [(score, score > run.threshold(ENSEMBLE)) for score in run.score_texts(texts).tolist()]


def _verdict(result: Prediction) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("label", "probabilities", "evidence")}


def _record(checker: FactChecker) -> dict[str, Any]:
    synthetic = checker.run.facts["data"]["source"] == SYNTHETIC
    return {"held_out": checker.held_out, "synthetic": synthetic}


def _print_verdict(result: Prediction, checker: FactChecker) -> None:
    ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
    chances = ", ".join(f"{label} {p:.2f}" for label, p in ranked)
    say(f"Claim: {result.text}", f"Verdict: {result.label}", chances, "")
    print_passages(result.evidence, result.text, checker.searcher.index.analyzer)


def _print_record(checker: FactChecker) -> None:
    held_out = checker.held_out
    kind = "synthetic claims" if _record(checker)["synthetic"] else "claims"
    if held_out["claims"]:
        say(
            "",
            f"This model was right on {held_out['accuracy']:.0%} of its {held_out['claims']} "
            f"held-out {kind}, with {held_out['evidence']} evidence. "
            "Read the passages.",
        )
