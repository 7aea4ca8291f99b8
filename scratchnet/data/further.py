"""The pairs that `--also` adds to training."""

from collections.abc import Iterator, Sequence

from scratchnet.data.dataset import Dataset
from scratchnet.data.labels import LABELS, identity, ordered, translation
from scratchnet.data.records import Claim, Pair
from scratchnet.data.splits import duplicate_key
from scratchnet.messages import ScratchnetError, some, warn
from scratchnet.progress import log


def all_training_claims(data: Dataset) -> list[Claim]:
    return [claim for one in (data, *data.also) for claim in one.split("train")]


def without_repeats(data: Dataset, of: Sequence[Claim]) -> Dataset:
    """The training split alone, less the claims that repeat one of `of`."""
    taken, train = {duplicate_key(claim.text) for claim in of}, data.split("train")
    new = [claim for claim in train if duplicate_key(claim.text) not in taken]
    if len(new) < len(train):
        log.info("%s: %d repeated claims are left out", data.source, len(train) - len(new))
    return Dataset(data.corpus, {"train": new}, source=data.source, files=data.files)


def further_pairs(data: Dataset, labels: Sequence[str]) -> list[Pair]:
    """The training pairs of `data.also`, with their labels spelled as `labels` spells them.

    One that repeats a training claim is left out, since that claim may be held out.
    """
    taken = {duplicate_key(claim.text) for claim in data.split("train")} if data.also else set()
    spelled, pairs = {identity(label): label for label in labels}, []
    for other in data.also:
        found = list(_labelled_passages(other))
        names = translation({label for _, _, label in found}, labels)
        found = [(claim, texts, names.get(label, label)) for claim, texts, label in found]
        if bare := sum(not claim.evidence for claim in other.split("train")):
            warn(f"{other.source}: {bare:,} claims have no gold passage, and give no further pair.")
        for _, _, label in found:
            spelled.setdefault(
                identity(label), identity(label) if identity(label) in LABELS else label
            )
        among = ordered(spelled[identity(label)] for _, _, label in found)
        if len(among) < 2 or set(among).isdisjoint(labels):
            raise ScratchnetError(
                f"{other.source or 'A further data set'} needs passages with two or more labels, "
                f"and one of {some(labels)}, but has {some(among) or 'none'}. Leave it out."
            )
        new = [
            Pair(claim, texts, spelled[identity(label)], among)
            for claim, texts, label in found
            if duplicate_key(claim) not in taken
        ]
        log.info(
            "%s: %d further pairs, after %d that repeat a training claim",
            other.source,
            len(new),
            len(found) - len(new),
        )
        pairs += new
    return pairs


def _labelled_passages(data: Dataset) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """A claim with its gold passages, or with each passage that has a label."""
    claims = data.split("train")
    wanted = {id for claim in claims if not claim.passages for id in claim.evidence}
    corpus = {id: text for id, text in data.corpus if id in wanted} if wanted else {}
    for claim in claims:
        texts = dict(claim.passages) or corpus
        gold = tuple(texts[id] for id in claim.evidence if id in texts)
        for passage, stance in zip(claim.passages, claim.stances, strict=False):
            yield claim.text, (passage.text,), stance
        if gold and claim.label and not claim.stances:
            yield claim.text, gold, claim.label
