"""Where the systems go wrong: by kind of claim, and claim by claim."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool

from scratchnet.data.records import Claim, Prediction
from scratchnet.evaluation.statistics import Estimate, wilson
from scratchnet.report.scoreboard import Scoreboard
from scratchnet.report.tables import Cell, Table
from scratchnet.text.english import NUMBER_WORDS
from scratchnet.text.tokens import NEGATIONS, is_number, tokenize

Group = tuple[str, str, Bool[np.ndarray, " claims"]]  # what it goes by, its name, and its claims
_NEGATIONS = NEGATIONS | {"none", "nobody", "nothing", "neither", "nowhere"}


def breakdown(board: Scoreboard) -> Table:
    rows: list[list[Cell]] = []
    of_claims = list(_by_claim(board.claims))
    for system in board.rivals:
        is_wrong = ~board.outcomes[system.name].correct[0]
        run = next(iter(system.runs.values()))
        of_run = _by_retrieval(board.claims, run) if board.evidence == "retrieved" else ()
        for by, name, is_in in [*of_claims, *of_run]:
            if count := int(is_in.sum()):
                wrong = int(is_wrong[is_in].sum())
                share = Estimate(wrong / count, *wilson(wrong, count))
                rows.append([system.name, by, name, count, wrong, share])
    return Table(
        "Mistakes by kind of claim, in each system's first run, with 95% intervals",
        ["System", "By", "Claims that have", "Claims", "Wrong", "Share wrong"],
        rows,
        "The groups overlap: negated claims, for example, are often the refuted ones. Negations "
        "and numbers in words are found only in English.",
    )


def _by_claim(claims: Sequence[Claim]) -> Iterator[Group]:
    labels = np.array([str(claim.label) for claim in claims])
    for label in np.unique(labels).tolist():
        yield "Label", label, labels == label

    texts = [tokenize(claim.text) for claim in claims]
    lengths = np.array([len(words) for words in texts])
    short, long = np.quantile(lengths, [1 / 3, 2 / 3], method="lower")
    yield "Length", f"up to {short} words", lengths <= short
    yield "Length", f"{short + 1} to {long} words", (short < lengths) & (lengths <= long)
    yield "Length", f"over {long} words", lengths > long

    is_negated = np.array([not _NEGATIONS.isdisjoint(words) for words in texts])
    yield "Negation", "a negation", is_negated
    yield "Negation", "no negation", ~is_negated

    has_number = np.array([any(is_number(w) or w in NUMBER_WORDS for w in one) for one in texts])
    yield "Numbers", "a number", has_number
    yield "Numbers", "no number", ~has_number


def _by_retrieval(claims: Sequence[Claim], run: Sequence[Prediction]) -> Iterator[Group]:
    has_gold = np.array([bool(claim.evidence) for claim in claims])
    pairs = zip(claims, run, strict=True)
    is_found = np.array([not set(c.evidence).isdisjoint(p.evidence_ids) for c, p in pairs])
    yield "Gold passage", "one that was found", is_found
    yield "Gold passage", "none that was found", has_gold & ~is_found
    yield "Gold passage", "none to find", ~has_gold


def mistakes(board: Scoreboard) -> Table:
    """Of each system's first run, the most confident first. Baselines are left out."""
    rows: list[list[Cell]] = []
    for system in board.rivals:
        run = next(iter(system.runs.values()))
        wrong = np.flatnonzero(~board.outcomes[system.name].correct[0]).tolist()
        confidence = {at: max(run[at].probabilities.values(), default=0.0) for at in wrong}
        for at in sorted(wrong, key=confidence.__getitem__, reverse=True):
            claim, prediction = board.claims[at], run[at]
            texts = dict(claim.passages)
            read = [p.cited or texts.get(p.id, p.id) for p in prediction.evidence]
            gold = [texts.get(id, id) for id in claim.evidence]
            if board.evidence == "given" and not read:  # other systems' files need not list them
                read = list(texts.values())
            verdicts = [str(claim.label), str(prediction.label), confidence[at] or ""]
            passages = ["\n".join(read), "\n".join(gold)]
            rows.append([system.name, at, claim.id, claim.text, *verdicts, *passages])
    header = ["System", "Position", "Id", "Claim", "Gold", "Verdict", "Probability"]
    caption = f"Wrong verdicts with {board.evidence} evidence, the most confident first"
    return Table(caption, [*header, "Passages", "Gold passages"], rows)
