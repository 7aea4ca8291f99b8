"""check, serve and predict: verdicts on a claim, a document, a page or a file of claims."""

import time
from pathlib import Path
from typing import Any, Literal

from scratchnet.checker import FactChecker
from scratchnet.cli.common import (
    NO_CHANGES,
    NO_FLAGS,
    Changes,
    EvidenceFlag,
    Parts,
    Repeated,
    load_checker,
    with_columns,
)
from scratchnet.cli.display import print_json, print_passages, print_table, safe, say
from scratchnet.config.data import DataConfig
from scratchnet.data.claims import read_claims
from scratchnet.data.corpus import documents_in
from scratchnet.data.documents.formats import read_document
from scratchnet.data.files.manifests import kind_of
from scratchnet.data.files.reading import read_text
from scratchnet.data.predictions import prediction_output, write_predictions
from scratchnet.data.records import Claim, Prediction, Predictions
from scratchnet.data.sentences import document_sentences
from scratchnet.evaluation.costs import cost_output, write_cost
from scratchnet.evaluation.record import track_record
from scratchnet.evaluation.runs import run_cost
from scratchnet.messages import ScratchnetError, some
from scratchnet.store.corpus import RunCorpus
from scratchnet.store.run import load_run, run_evidence
from scratchnet.verdict.explanation import Explanation


def check(
    run: Path,
    claim: str | None = None,
    /,
    *,
    passage: Repeated[str] = (),
    document: Path | None = None,
    worthiness: Path | None = None,
    top: int | None = None,
    corpus: Path | None = None,
    abstain: float | None = None,
    explain: bool = False,
    encoding: str = "",
    json: bool = False,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> None:
    """Show the verdict, the probabilities and the passages for one claim, or for a document's.

    Args:
        run: A trained run.
        claim: The claim, in quotes.
        passage: A text to judge the claim by, in place of retrieved ones. Repeatable.
        document: An article or transcript, in place of a claim. It is cut into
            sentences by the run's language, or by --text.language.
        worthiness: A check-worthiness run, to choose sentences. Without it, all are checked.
        top: With --worthiness: check at most this many sentences.
        corpus: Other documents to search, or the run's corpus if it has moved.
        abstain: Answer only where held-out claims show an error under this risk, such as 0.05.
        explain: Show how much of the verdict came from each passage, and from the wording.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
        json: Print JSON.
    """
    if (claim is None) == (document is None):
        raise ScratchnetError("Give either a claim, in quotes, or --document FILE.")
    if passage and (document or corpus):
        raise ScratchnetError(
            "--passage is one claim's evidence. Leave out --document and --corpus."
        )
    if worthiness and not document:
        raise ScratchnetError("--worthiness chooses among sentences. Give --document FILE.")
    if top is not None and not (worthiness and top > 0):
        raise ScratchnetError("--top takes a number above 0, and needs --worthiness RUN.")
    if changes.keys() - {"text.language"} or (changes and not document):
        raise ScratchnetError(f"--{some(list(changes))} has no effect here. See --help.")
    if document:
        sentences = _sentences(run, document, changes, DataConfig(encoding=encoding).encoding)
        rows = _ranked(sentences, worthiness)
        checker = load_checker(run, corpus, parts, encoding)
        _check_document(checker, document, rows, top, abstain, explain=explain, json=json)
        return
    if not (claim and claim.strip()):
        raise ScratchnetError("The claim is empty. Give its text, in quotes.")
    checker = load_checker(run, corpus, parts, encoding)
    passages, evidence = passage or None, "given" if passage else "retrieved"
    why = checker.explain(claim, passages, abstain=abstain) if explain else None
    result = why.prediction if why else checker.check(claim, passages, abstain=abstain)
    if json:
        record = track_record(checker, abstain, evidence)
        print_json({"claim": claim} | _verdict(result, why) | record)
    else:
        _print_verdict(result, why, checker)
        _print_record(checker, abstain, evidence)


def serve(
    run: Path,
    /,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    worthiness: Path | None = None,
    corpus: Path | None = None,
    abstain: float | None = None,
    encoding: str = "",
    parts: Parts = NO_FLAGS,
) -> None:
    """Serve a page on which to try a run, and the same as JSON. Stop it with Ctrl-C.

    Args:
        run: A trained run.
        port: The port; 0 takes a free one.
        host: The address to listen on. Any other than loopback lets in whoever can reach it.
        worthiness: A check-worthiness run, to choose among an article's sentences.
        corpus: Other documents to search, or the run's corpus if it has moved.
        abstain: Answer only where held-out claims show an error under this risk, such as 0.05.
        encoding: That of files that are not Unicode, such as cp1250; the same as --data.encoding.
    """
    try:
        from scratchnet.server import app as server
    except ModuleNotFoundError as error:
        raise ScratchnetError(
            f'serve needs {error.name}. In a clone: pip install ".[serve]"'
        ) from None
    from scratchnet.cli.worthiness import load_worthiness

    listener = server.listen(host, port)  # before the long wait, in case the port is taken
    with listener:
        checker = load_checker(run, corpus, parts, encoding)
        chooser = load_worthiness(worthiness) if worthiness else None
        app = server.create_app(checker, chooser, run.resolve().name, host, abstain)
        print(f"Serving {safe(str(run))} at {server.address(listener)}", flush=True)
        server.run(app, listener)


def predict(
    run: Path,
    claims: Path,
    /,
    *,
    out: Path,
    format: Literal["fever", "scifact"] | None = None,
    evidence: EvidenceFlag = None,
    corpus: Path | None = None,
    abstain: float | None = None,
    overwrite: bool = False,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> None:
    """Write a verdict and evidence for each claim. --data.claim-column and the like name columns.

    Args:
        run: A trained run.
        claims: JSON, JSONL, a table, or one claim a line.
        out: A .json (the course's format), .jsonl, .csv, .tsv or .trec file. A cost record is
            written beside it.
        format: Write that benchmark's own JSON Lines, for its official scorer.
        evidence: Retrieve passages, or judge those given with each claim. By default, claims whose
            rows hold their evidence are judged by it.
        corpus: Other documents to search, or the run's corpus if it has moved.
        abstain: Answer only where held-out claims show an error under this risk, such as 0.05.
        overwrite: Replace the output file.
    """
    output, cost = (
        prediction_output(out, overwrite=overwrite, format=format),
        cost_output(out, overwrite=overwrite),
    )
    evidence = evidence or ("retrieved" if corpus else None)
    fields: Literal["evidence", "text"] = "text" if evidence == "retrieved" else "evidence"
    if format and abstain is not None:
        raise ScratchnetError("That format needs a label for every claim. Leave out --abstain.")
    stored = load_run(run)
    passages = RunCorpus(stored)
    read = with_columns(
        lambda data: read_claims(claims, data, fields=fields, corpus=passages),
        stored.config,
        changes,
    )
    evidence = run_evidence(stored, read, evidence)
    checker = load_checker(run, corpus, parts, changes.get("data.encoding", ""))
    if evidence == "retrieved":
        _ = checker.searcher  # opened before the clock starts
    abstention = None if abstain is None else checker.abstention(abstain, evidence)
    start = time.perf_counter()
    predictions = checker.predict(read, evidence=evidence)
    if abstention:
        predictions = Predictions(map(abstention, predictions))
    write_predictions(output, predictions, format)
    per_claim = {"seconds_per_claim": (time.perf_counter() - start) / len(read)}
    write_cost(cost, out, run_cost(run, checker) | per_claim)
    say(f"Wrote {len(read):,} predictions to {out}, with {evidence} evidence.")
    if seen := sum(prediction.seen for prediction in predictions):
        say(f"The model learned from {seen:,} of these claims, so those would flatter a score.")
    if abstention:
        say(f"{sum(p.abstained for p in predictions):,} have no label. {abstention.note}")


def _sentences(run: Path, document: Path, changes: Changes, encoding: str) -> list[str]:
    is_run = changes or kind_of(run) == "run"
    language = load_run(run).config.override(changes).text.language if is_run else "english"
    if documents_in(document) == [document]:
        blocks = read_document(document, encoding, language).blocks
        # A headline is often an article's main claim, so headings are checked too.
        text = "\n\n".join(" ".join(one.text.split()) for one in blocks if one.kind != "columns")
    else:
        text = read_text(document, "Split it.", encoding=encoding)
    if not (texts := document_sentences(text, language)):
        raise ScratchnetError(f"{document} has no sentences. Give a file of plain text.")
    return texts


def _ranked(sentences: list[str], worthiness: Path | None) -> list[dict[str, Any]]:
    from scratchnet.cli.worthiness import load_worthiness  # one claim needs neither
    from scratchnet.worthiness.run import ranked_sentences

    return ranked_sentences(sentences, load_worthiness(worthiness) if worthiness else None)


def _check_document(
    checker: FactChecker,
    document: Path,
    rows: list[dict[str, Any]],
    top: int | None,
    abstain: float | None,
    *,
    explain: bool,
    json: bool,
) -> None:
    worthy, has_scores = [row for row in rows if row["check_worthy"]], rows[0]["score"] is not None
    claims = [Claim(f"sentence {row['number']}", row["text"]) for row in worthy[:top]]
    results = checker.predict(claims, abstain=abstain)
    whys = [checker.explain(one.text, one.evidence) if explain else None for one in results]
    checked = list(zip(worthy, results, whys, strict=False))
    if json:
        for row, result, why in checked:
            row |= _verdict(result, why)
        print_json({"sentences": rows} | track_record(checker, abstain))
        return
    chosen = f", {len(worthy):,} worth checking" if has_scores else ""
    say(f"{document}: {len(rows):,} sentences{chosen}, {len(checked):,} checked.")
    for row, result, why in checked:
        worth = f", check-worthiness {row['score']:.2f}" if has_scores else ""
        say("", f"Sentence {row['number']}{worth}")
        _print_verdict(result, why, checker)
    if checked:
        _print_record(checker, abstain)


def _verdict(result: Prediction, why: Explanation | None) -> dict[str, Any]:
    fields = {
        key: getattr(result, key) for key in ("label", "settled", "probabilities", "evidence")
    }
    return fields | ({"explanation": why.shares()} if why else {})


def _print_verdict(result: Prediction, why: Explanation | None, checker: FactChecker) -> None:
    ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
    chances = ", ".join(f"{label} {p:.2f}" for label, p in ranked)
    say(f"Claim: {result.text}", f"Verdict: {result.verdict}", chances, "")
    print_passages(result.evidence, result.text, checker.run.manifest.tokenizer)
    if why:
        say("", f"Where the probability of {ranked[0][0]} comes from:")
        print_table((source, f"{share:+.2f}") for source, share in why.rows())
        if why.note:
            say(why.note)


def _print_record(checker: FactChecker, abstain: float | None, evidence: str = "retrieved") -> None:
    say(
        "",
        "{record} {language_note} Read the passages.".format(
            **track_record(checker, abstain, evidence)
        ),
    )
