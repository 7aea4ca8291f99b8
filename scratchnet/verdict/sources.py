"""From claims to cases, with passages from the source that was asked for.

Labels and gold ids end here. Only the `gold` diagnostic looks the ids up.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, get_args

from scratchnet.data.checks import check_given
from scratchnet.data.claims import as_claims
from scratchnet.data.records import Claim, Query
from scratchnet.messages import ScratchnetError, some, suggest, warn
from scratchnet.retrieval.retriever import Retriever
from scratchnet.verdict.cases import Case, as_evidence

Source = Literal["retrieved", "given", "gold", "none"]


def cases_for(
    listed: Sequence[Claim], source: Source, get_retriever: Callable[[], Retriever]
) -> dict[str, Case]:
    """A case for each claim, by the claim's id. Given evidence needs no retriever."""
    if source not in get_args(Source):
        raise ScratchnetError(f"evidence can't be {source!r}. {suggest(source, get_args(Source))}")
    if source == "retrieved":
        found = get_retriever().evidence([Query(claim.id, claim.text) for claim in listed])
    elif source == "given":
        check_given(listed)
        found = [as_evidence(claim.passages) for claim in listed]
    elif source == "gold":
        found = [as_evidence(passages) for passages in get_retriever().searcher.gold(listed)]
    else:
        found = [()] * len(listed)
    cases = {c.id: Case(c.text, passages) for c, passages in zip(listed, found, strict=True)}

    bare = [id for id, case in cases.items() if not case.evidence]
    if bare and source in ("retrieved", "given"):
        cause = "No evidence is given" if source == "given" else _why_not_found(get_retriever())
        warn(f"{cause} for {some(bare)}, so the verdict rests on the claim alone.")
    return cases


def _why_not_found(retriever: Retriever) -> str:
    return "The ranker gave no passage" if retriever.own.ranker else "No word is in the corpus"


def with_ids(claims: Iterable[Claim | str], ranker: Path) -> list[Claim | str]:
    """A text gets an id such as `claim-1`, which the file may well have for another claim."""
    items = [claims] if isinstance(claims, str | Claim) else list(as_claims(claims, "text"))
    if any(isinstance(claim, str) for claim in items):
        raise ScratchnetError(
            f"{ranker} knows claims by their ids, so it can't rank for a text alone. "
            "Give a file of claims, or a function as the ranker."
        )
    return items
