"""predict and check."""

import time
from pathlib import Path
from typing import Literal

from scratchnet import runs, storage, workflows
from scratchnet.cli.common import NO_CHANGES, Changes, load_checker, with_columns
from scratchnet.cli.display import print_json, print_passages, say
from scratchnet.data.claims import read_claims
from scratchnet.data.costs import cost_path, write_cost
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.data.predictions import check_output, write_predictions
from scratchnet.errors import ScratchnetError


def predict(
    run: Path,
    claims: Path,
    /,
    *,
    out: Path,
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
        evidence: Retrieve passages, or judge those given with each claim.
        corpus: Where the corpus is now, if it has moved.
        overwrite: Replace the output file.
    """
    check_output(out, overwrite=overwrite)
    storage.check_target(cost_path(out), overwrite=True)
    if claims.resolve() in (out.resolve(), cost_path(out).resolve()):
        raise ScratchnetError(f"{claims} is the file of claims itself. Choose another --out.")
    fields: Literal["evidence", "text"] = "evidence" if evidence == "given" else "text"
    read = with_columns(
        lambda data: read_claims(claims, data, fields=fields), runs.load_run(run).config, changes
    )
    checker = load_checker(run, corpus)
    start = time.perf_counter()
    write_predictions(out, checker.predict(read, evidence=evidence))
    per_claim = {"seconds_per_claim": (time.perf_counter() - start) / len(read)}
    write_cost(out, workflows.run_cost(run, checker) | per_claim)
    say(f"Wrote {len(read):,} predictions to {out}.")


def check(run: Path, claim: str, /, *, corpus: Path | None = None, json: bool = False) -> None:
    """Show the verdict, the probabilities and the passages for one claim.

    Args:
        run: A trained run.
        claim: The claim, in quotes.
        corpus: Where the corpus is now, if it has moved.
        json: Print JSON.
    """
    if not claim.strip():
        raise ScratchnetError("The claim is empty. Give its text, in quotes.")
    checker = load_checker(run, corpus)
    result, facts = checker.check(claim), checker._fitted.facts
    held_out = checker.held_out
    synthetic = facts["data"]["source"] == SYNTHETIC
    if json:
        verdict = {"claim": claim, "label": result.label, "probabilities": result.probabilities}
        print_json(
            verdict | {"evidence": result.evidence, "held_out": held_out, "synthetic": synthetic}
        )
        return
    ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
    say(
        f"Claim: {claim}",
        f"Verdict: {result.label}",
        ", ".join(f"{k} {p:.2f}" for k, p in ranked),
        "",
    )
    print_passages(result.evidence, claim, checker._retriever.index.analyzer)
    if held_out["claims"]:
        say(
            "",
            f"This model was right on {held_out['accuracy']:.0%} of its {held_out['claims']} "
            f"held-out {'synthetic ' * synthetic}claims, with {held_out['evidence']} evidence. "
            "Read the passages.",
        )
