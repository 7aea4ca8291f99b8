"""The four labels, their other spellings, and users' label sets."""

import difflib
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.messages import ScratchnetError

SUPPORTS, REFUTES, NOT_ENOUGH_INFO, DISPUTED = LABELS = (
    "SUPPORTS",
    "REFUTES",
    "NOT_ENOUGH_INFO",
    "DISPUTED",
)
STANCES = (SUPPORTS, REFUTES, NOT_ENOUGH_INFO)  # what one passage can say of a claim
_SPELLINGS = {
    SUPPORTS: "supports support supported supporting entailment entails",
    REFUTES: "refutes refute refuted refuting contradict contradicts contradicted contradiction "
    "contradictory",
    NOT_ENOUGH_INFO: "notenoughinfo notenoughinformation notenoughevidence nei noinfo neutral",
    DISPUTED: "disputed dispute disputes conflicting "
    "conflictingevidence conflictingevidence/cherrypicking",
}
_INITIALS = {"e": SUPPORTS, "c": REFUTES, "n": NOT_ENOUGH_INFO}  # as ANLI writes them
# What two-way sets call every label but SUPPORTS.
_NOT_SUPPORTS = {
    f"{no}{word}"
    for no in ("not", "non", "no", "un")
    for word in (*_SPELLINGS[SUPPORTS].split(), "entailed")
}
_KNOWN = {word: label for label, words in _SPELLINGS.items() for word in words.split()}
# Spaces, underscores and stops after anything but a digit; a hyphen only between two letters.
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_.-]+(?=[^\W\d_])|(?<=[^\d+-])[\s_.]+")
_NUMBER_OR_SIGN = re.compile(r"[\d.+-]")
_COMPARED = 30  # the commonest labels that a typo is looked for among, which keeps it linear


@functools.lru_cache(2**12)
def identity(label: str) -> str:
    """What all spellings of one label have in common. A sign is no spelling: `A-` is not `A`."""
    plain = unicodedata.normalize("NFKC", label).casefold().strip().replace("\u2212", "-")
    plain = _SEPARATOR.sub("", plain).removesuffix(".0")
    return _KNOWN.get(plain, plain)


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Map each spelling to its label: one of the four if all are known, else the commonest."""
    counts = Counter(labels)
    if all(identity(label) in LABELS for label in counts):
        return {label: identity(label) for label in counts}
    commonest = {identity(label): label for label, _ in reversed(counts.most_common())}
    return {label: commonest[identity(label)] for label in counts}


def renaming(config: DataConfig) -> dict[str, str]:
    """The new names that `data.labels` gives, by the identity of the old ones."""
    names: dict[str, str] = {}
    for old, new in config.new_labels():
        if names.setdefault(identity(old), new) != new:
            raise ScratchnetError(f"data.labels gives {old} two new names. Keep one.")
    return names


def with_labels(config: DataConfig, labels: Mapping[Any, str] | str | None) -> DataConfig:
    """The config with `data.labels` set, if a program gave any."""
    if isinstance(labels, Mapping):
        labels = ",".join(f"{old}={new}" for old, new in labels.items())
    return config.override({"labels": labels}) if labels else config


def translation(labels: Collection[str], others: Collection[str]) -> dict[str, str]:
    """What `labels` are called among `others`, if one side has NLI's initials and the other words.

    On their own, `e`, `n` and `c` could mean anything, so reading a file leaves them as they are.
    """
    ours, theirs = set(map(identity, labels)), set(map(identity, others))
    if ours <= _INITIALS.keys() and theirs <= set(LABELS):
        return {label: _INITIALS[identity(label)] for label in labels}
    if theirs <= _INITIALS.keys() and ours <= set(LABELS):
        initials = {word: initial for initial, word in _INITIALS.items()}
        return {label: initials.get(identity(label), label) for label in labels}
    return {}


def is_not_supports(label: str) -> bool:
    """Whether it is `not_entailment` or the like, which covers REFUTES and NOT_ENOUGH_INFO."""
    return identity(label) in _NOT_SUPPORTS


def is_finer(label: str) -> bool:
    """Whether it is one of the labels that `not_entailment` covers, or NLI's initial for one."""
    return _INITIALS.get(identity(label), identity(label)) in LABELS[1:]


def folding(labels: Collection[str], others: Collection[str]) -> dict[str, str]:
    """What `labels` are called among `others`, if those are SUPPORTS and one label for all else."""
    rest = [label for label in others if identity(label) != SUPPORTS]
    if len(rest) != 1 or not is_not_supports(rest[0]):
        return {}
    names = {label: rest[0] for label in labels if is_finer(label) or is_not_supports(label)}
    if set(map(identity, labels)) <= _INITIALS.keys():
        names |= {label: SUPPORTS for label in labels if label not in names}
    return {label: name for label, name in names.items() if identity(label) != identity(name)}


def check_typos(places: Mapping[str, str], counts: Mapping[str, int]) -> None:
    """Refuse a label that is nearly a known one, or nearly a much commoner one."""
    totals: Counter[str] = Counter()
    for label, count in counts.items():
        totals[identity(label)] += count
    written = {identity(label): label for label in counts}
    commonest = totals.most_common(_COMPARED)
    known = _KNOWN if any(name in LABELS for name in totals) else {}
    for label, place in places.items():
        name = identity(label)
        if name in LABELS:
            continue
        others = {other: written[other] for other, n in commonest if n > 10 * totals[name]} | known
        for close in difflib.get_close_matches(name, others, n=1, cutoff=0.8):
            negated = re.sub("^(un|not|non|in)", "", name) in others
            numbered = _NUMBER_OR_SIGN.sub("", name) == _NUMBER_OR_SIGN.sub("", close)
            if not (negated or numbered):
                raise ScratchnetError(
                    f"{place}: the label {label!r} looks like a mistyped {others[close]}. "
                    "Correct it, or give it a clearly different name."
                )


def ordered(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels: the four in their usual order, then others alphabetically."""
    distinct = set(labels)
    return (*(label for label in LABELS if label in distinct), *sorted(distinct - set(LABELS)))


def overall(stances: Iterable[str]) -> str:
    """The label of a claim whose passages take these sides."""
    sides = set(stances) - {NOT_ENOUGH_INFO}
    return DISPUTED if len(sides) > 1 else next(iter(sides), NOT_ENOUGH_INFO)
