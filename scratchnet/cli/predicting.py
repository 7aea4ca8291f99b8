"""predict."""

import time
from pathlib import Path
from typing import Literal

from scratchnet import runs, storage, workflows
from scratchnet.cli.common import NO_CHANGES, Changes, load_checker, with_columns
from scratchnet.cli.display import say
from scratchnet.data.claims import read_claims
from scratchnet.data.costs import cost_path, write_cost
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
