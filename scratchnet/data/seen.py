"""The claims that a model learned from, which never count towards its held-out scores."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from scratchnet.data.records import Claim, Prediction
from scratchnet.data.splits import claim_hash
from scratchnet.messages import ScratchnetError, some, warn

COARSE = "~"  # before a hash that was taken of a claim's letters and digits alone


class Seen(frozenset[str]):
    """The hashes of claims, so that a run can know them again without holding their text."""

    @classmethod
    def of(cls, claims: Iterable[Claim], *others: Iterable[str]) -> "Seen":
        return cls(set(map(claim_hash, claims)).union(*others))

    def among(self, claims: Sequence[Claim]) -> Bool[np.ndarray, " claims"]:
        if not self:
            return np.zeros(len(claims), bool)
        return np.array([claim_hash(c) in self or _coarse_hash(c) in self for c in claims], bool)


def coarse_key(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold())) or text


def _coarse_hash(claim: Claim) -> str:
    return COARSE + hashlib.sha256(coarse_key(claim.text).encode()).hexdigest()[:16]


def scorable(claims: Sequence[Claim], seen: Seen, published: Sequence[Claim] = ()) -> list[Claim]:
    """The claims that may count towards a score of a model that has learned `seen`.

    Args:
        published: The training claims that were published together with `claims`. Where those two
            repeat each other, the official score has to stay whole.
    """
    is_learned = seen.among(claims)
    if is_learned.any():
        is_learned &= ~Seen.of(published).among(claims)
    learned = [claim.id for claim, is_out in zip(claims, is_learned, strict=True) if is_out]
    if learned and len(learned) == len(claims):
        raise ScratchnetError(
            f"The model, or a run that it started from, learned from all {len(claims):,} of these "
            "claims, so they can't score it. Give claims that are new to it."
        )
    if learned:
        warn(
            f"{len(learned):,} of the {len(claims):,} claims are not scored, because the model or "
            f"a run that it started from learned from them: {some(learned, 5)}."
        )
    return [claim for claim, is_out in zip(claims, is_learned, strict=True) if not is_out]


def warn_of_repeats(claims: Sequence[Claim], is_seen: Iterable[bool]) -> list[str]:
    """Returns the warning, if there is one."""
    if not (again := [claim.id for claim, seen in zip(claims, is_seen, strict=True) if seen]):
        return []
    message = (
        f"{len(again):,} of the {len(claims):,} scored claims repeat training claims, which "
        f"flatters the scores: {some(again, 5)}."
    )
    warn(message)
    return [message]


def marked_as_seen(
    predictions: Sequence[Prediction], claims: Sequence[Claim], seen: Seen
) -> list[Prediction]:
    """Any system's predictions, with `seen` set where their claim is among the training claims."""
    ids = {claim.id for claim, is_seen in zip(claims, seen.among(claims), strict=True) if is_seen}
    return [replace(p, seen=True) if p.id in ids else p for p in predictions]
