"""A methods paragraph for a paper, which says only what was done."""

from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.evaluation.statistics import ALPHA, SAMPLES
from scratchnet.messages import some
from scratchnet.report.scoreboard import Scoreboard

_DEFINITIONS = {
    "evidence_f": "Evidence F is the F1 between a claim's returned and gold passages, averaged "
    "over the claims.",
    "harmonic_mean": "H is the harmonic mean of evidence F and accuracy.",
    "macro_f1": "Macro-F1 is the mean of the labels' F1 scores.",
}
_EVIDENCE = {
    "given": "Each of the {:,} scored claims was judged on the passages that came with it.",
    "retrieved": "Each of the {:,} scored claims was judged on passages that the system retrieved.",
}


def methods(board: Scoreboard) -> str:
    sentences = [*board.procedure, _EVIDENCE[board.evidence].format(len(board.claims))]
    sentences += [_DEFINITIONS[name] for name in board.measures if name in _DEFINITIONS]
    bootstrap = f"{SAMPLES:,} bootstrap samples of the claims"
    if any(len(system.runs) > 1 for system in board.systems):
        sentences.append(
            f"Scores are means over seeds. Their 95% intervals add the variance over {bootstrap} "
            "to the variance over seeds, with Student's t."
        )
    if any(len(system.runs) == 1 for system in board.systems):
        sentences.append(
            "For a system with one run, the interval is Wilson's for accuracy, and otherwise holds "
            f"the middle 95% of {bootstrap}."
        )
    return " ".join([*sentences, *_tests(board)])


def _tests(board: Scoreboard) -> list[str]:
    if not board.comparisons:
        return []
    test = "Systems were compared by a paired bootstrap test"
    if any(pair.difference.test.startswith("McNemar") for pair in board.comparisons):
        test += " (McNemar's exact test for the accuracy of two single runs)"
    sentences = [f"{test}, at a level of {ALPHA}. The main measure is {MEASURES[board.measure]}."]
    if board.named_pairs:
        named = some([f"{first} against {second}" for first, second in board.named_pairs])
        sentences.append(
            f"Holm's correction covers the named comparisons ({named}); all others are exploratory."
        )
    else:
        sentences.append("Holm's correction covers all pairs, within each measure.")
    if board.margin:
        sentences.append(f"Equivalence within ±{board.margin:g} was tested by two one-sided tests.")
    return sentences
