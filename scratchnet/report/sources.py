"""The summary of a run, with its statement; and the notes and baseline that others share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from scratchnet.checker import FactChecker
from scratchnet.config.presets import Config
from scratchnet.data.dataset import SYNTHETIC, Dataset
from scratchnet.data.records import Claim
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.evaluation.probe import can_probe, probe_shipped
from scratchnet.evaluation.runs import claims_to_score, diagnose, training_claims
from scratchnet.messages import noted_warnings, noting_warnings
from scratchnet.report.scoreboard import CLAIM_ALONE, System
from scratchnet.report.statement import statement
from scratchnet.report.summary import Summary
from scratchnet.retrieval.searcher import Searcher
from scratchnet.runs import NO_LABELS

CLAIM_ALONE_KEYS: dict[str, Any] = {"model.kind": "linear", "verdict.linear_passages": 0}


def choice_note(config: Config, held_out: Mapping[str, Any]) -> str:
    if config.is_stacked:
        return (
            "The combination and its calibration were learned out of fold on the training claims, "
            f"with {held_out['evidence']} evidence."
        )
    if config.model.is_network and config.verdict.second_opinion:
        return (
            "The networks were weighed on held-out training claims, "
            f"with {held_out['evidence']} evidence."
        )
    select_by = config.training.select_by if config.model.is_network else "last"
    if select_by == "last" or not held_out["claims"]:
        return "The last epoch was kept, so no claims chose the model."
    return (
        f"The epoch was chosen by {select_by} on held-out training claims, "
        f"with {held_out['evidence']} evidence."
    )


def source_notes(source: str) -> list[str]:
    if source == SYNTHETIC:
        return ["The data is synthetic: its scores say nothing about real claims."]
    return []


def claim_alone_baseline(training: Sequence[Claim], claims: Sequence[Claim]) -> System:
    """What the wording of the claims gives away: a linear model that never sees a passage."""
    bare = [Claim(claim.id, claim.text, claim.label) for claim in training]
    config = Config().override(
        CLAIM_ALONE_KEYS | {"ranker.kind": "none", "verdict.evidence": "gold"}
    )
    checker = FactChecker(config).fit(Dataset({"none": "none"}, {"train": bare}))
    return System(CLAIM_ALONE, {0: checker.predict(claims, evidence="none")})


def with_gold_texts(claims: Sequence[Claim], searcher: Searcher) -> list[Claim]:
    """The claims, each carrying its gold passages, for a report that must stand alone."""
    pairs = zip(claims, searcher.gold(claims), strict=True)
    return [replace(claim, passages=gold) for claim, gold in pairs]


def majority_note(claims: Sequence[Claim]) -> str:
    label, count = Counter(claim.label for claim in claims).most_common(1)[0]
    return f"Always answering {label} scores an accuracy of {count / len(claims):.3f}."


@noting_warnings()
def summarise_run(
    name: str,
    checker: FactChecker,
    data: Dataset,
    split: str,
    asked_evidence: str | None,
) -> Summary:
    claims, training = claims_to_score(checker.run, data, split), training_claims(data)
    config, evidence = (
        checker.config,
        checker.evidence_for(claims, asked_evidence, data.stated_evidence),
    )
    predictions, diagnostics, baselines = checker.predict(claims, evidence=evidence), {}, []
    if evidence == "retrieved":
        diagnosed = diagnose(checker, claims, training)
        diagnostics = {kind: accuracy(labels, claims) for kind, labels in diagnosed.items()}
    elif training:
        baselines = [claim_alone_baseline(training, claims)]
    histories = [checker.history] if config.model.is_network else []
    system = System(
        name, {config.seed: predictions}, config.model.is_network, diagnostics, histories
    )
    notes = [
        f"Scored by the {len(claims):,} claims of the {split} split, with {evidence} evidence.",
        choice_note(config, checker.held_out) if checker.run.manifest.learns_labels else NO_LABELS,
        majority_note(claims),
        *source_notes(data.source),
        *(
            f"Its {part} is the user's own: {called}."
            for part, called in checker.run.manifest.own_parts.items()
        ),
    ]
    shown = with_gold_texts(claims, checker.searcher) if evidence == "retrieved" else claims
    probe = probe_shipped(checker) if can_probe(checker) else None
    return Summary(
        f"Run {name}",
        shown,
        [system, *baselines],
        notes,
        evidence=evidence,
        probe=probe,
        statement=statement(checker.run),
    ).with_warnings(noted_warnings())
