"""What a report says in sentences: its result, and what the baselines score."""

from collections import Counter

from scratchnet.report.scoreboard import BASELINE_NAMES, CLAIM_ALONE, Scoreboard
from scratchnet.report.tables import show

_BASELINES = {
    "linear": "is a logistic regression on the words of a claim and its passages",
    "majority": "always gives the commonest label of the training claims",
    CLAIM_ALONE: "is a logistic regression that never sees a passage",
}


def result(board: Scoreboard) -> str:
    best, measure = _best(board), board.measures[board.measure]
    _, share = _commonest(board)
    accuracy = board.estimate(best, "accuracy")
    who = best
    if len(board.rivals) > 1:
        who += f" has the highest {measure}, {board.scores[best][board.measure]:.3f}, and"
    return (
        f"{who} is right on {accuracy.value:.1%} of {len(board.claims):,} claims with "
        f"{board.evidence} evidence (95% interval: {accuracy.low:.1%} to {accuracy.high:.1%}), "
        f"where always giving one answer is right on {share:.1%}."
    )


def baselines(board: Scoreboard) -> list[str]:
    best, measure, (label, share) = _best(board), board.measures[board.measure], _commonest(board)
    lines = [
        f"A model has learned something only if it beats a baseline. {label} is the commonest "
        f"label of these claims, and always answering it scores an accuracy of {share:.3f}."
    ]
    for name in (name for name in board.scores if name in BASELINE_NAMES):
        score = show(board.estimate(name, board.measure))
        line = f'"{name}" {_BASELINES[name]}. Its {measure} is {score}.'
        for pair in board.comparisons:
            if pair.measure == board.measure and {pair.first, pair.second} == {best, name}:
                is_open = pair.conclusion == "can't be told apart"
                outcome = "is better" if pair.leader == best else "is worse"
                outcome = "can't be told from it" if is_open else outcome
                line += f" On the paired test, {best} {outcome}."
        lines.append(line)
    return lines


def _best(board: Scoreboard) -> str:
    return max(board.rivals, key=lambda system: board.scores[system.name][board.measure]).name


def _commonest(board: Scoreboard) -> tuple[str | None, float]:
    [(label, count)] = Counter(claim.label for claim in board.claims).most_common(1)
    return label, count / len(board.claims)
