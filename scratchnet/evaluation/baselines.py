"""What can be predicted without reading a word."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from scratchnet.data.records import Claim


def label_by_count(training: Sequence[Claim], claims: Sequence[Claim]) -> list[str]:
    """For each claim, the commonest label of training claims with as many gold passages."""
    by_count: dict[int, Counter[str]] = defaultdict(Counter)
    for claim in training:
        by_count[len(claim.evidence)][str(claim.label)] += 1
    overall = Counter(str(claim.label) for claim in training)
    return [by_count.get(len(claim.evidence), overall).most_common(1)[0][0] for claim in claims]
