"""The summary of a run, with its statement; and the notes and baseline that others share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scratchnet.checker import FactChecker
from scratchnet.config.presets import Config
from scratchnet.data.dataset import SYNTHETIC, Dataset, evidence_for
from scratchnet.data.records import Claim
from scratchnet.data.splits import warn_if_seen
from scratchnet.evaluation.outcomes import accuracy
from scratchnet.report.scoreboard import CLAIM_ALONE, System
from scratchnet.report.summary import Summary
from scratchnet.runs.probe import can_probe, probe_run, read_minimal_pairs
from scratchnet.runs.score import diagnose, training_claims
from scratchnet.search.searcher import Searcher
from scratchnet.store.run import Run
from scratchnet.verdict.plan import REFEREE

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


def summarise_run(
    name: str,
    checker: FactChecker,
    data: Dataset,
    split: str,
    asked_evidence: str | None,
) -> Summary:
    claims, training, config = data.split(split), training_claims(data), checker.config
    evidence = evidence_for(claims, data, asked_evidence)
    warn_if_seen(claims, checker.run.seen)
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
        choice_note(config, checker.held_out),
        majority_note(claims),
        *source_notes(data.source),
        *(
            f"Its {part} is the user's own: {called}."
            for part, called in checker.run.facts["own_parts"].items()
        ),
    ]
    shown = with_gold_texts(claims, checker.searcher)
    probe = probe_run(checker, read_minimal_pairs()) if can_probe(checker) else None
    return Summary(
        f"Run {name}",
        shown,
        [system, *baselines],
        notes,
        evidence=evidence,
        probe=probe,
        statement=statement(checker.run),
    )


def statement(run: Run) -> list[str]:
    """To hand in where pretrained models are forbidden. It says only what the run records."""
    data, own = run.facts["data"], run.facts["own_parts"]
    lines = [
        f"This model was trained by scratchnet {run.facts['versions']['scratchnet']} with the seed "
        f"{run.config.seed}. Its weights started at random, or were computed from the data below."
    ]
    files = data.get("files", {})
    lines += [
        f"It was given the file {Path(p).name} to learn from (SHA-256 {h})."
        for p, h in files.items()
    ]
    if data["source"] == SYNTHETIC:
        lines.append("It learned from scratchnet's synthetic data.")
    elif not (data["source"] and files) or "" in (
        *data.get("also", ()),
        *data.get("unlabelled", ()),
    ):
        lines.append(
            "It also learned from data that a program gave it, whose files it was not told."
        )
    lines += _dev_passages(data)
    lines.append(f"Its built-in word lists: {'; '.join(_word_lists(run))}.")
    if not own:
        return [*lines, "No weight came from anywhere else, and no pretrained model was used."]
    named = ", ".join(f"the {part} {name}" for part, name in own.items())
    return [
        *lines,
        f"No weight came from anywhere else, unless the user's own parts brought it: {named}. "
        "scratchnet can't see what those were made from.",
    ]


def _dev_passages(data: dict[str, Any]) -> list[str]:
    """A single table's corpus has every row's passages, so that dev claims can find theirs."""
    fact = (
        "the corpus holds the passages of the dev rows too. Whatever is learned from the corpus "
        "(stem vectors, contrasts, masked stems) may have read them, but no dev claim or label."
    )
    if data.get("dev_rows_in_corpus"):
        return [f"Its data was a single table, so {fact}"]
    not_recorded = "dev_rows_in_corpus" not in data  # before release 0.3.0
    if not_recorded and not data["corpus"] and data["source"] != SYNTHETIC:
        return [f"If its data was a single table, {fact}"]
    return []


def _word_lists(run: Run) -> list[str]:
    config = run.config
    lists = [f"stop words for {config.text.language.title()}", "English negations"]
    if config.text.stemmer != "none":
        what = "dictionary" if config.text.stemmer == "lemma" else "rules"
        lists.append(f"the {what} of the stemmer {run.facts['stemmer']}")
    has_referee = bool(run.learned["verdict"].part(REFEREE).weights)
    if has_referee or (
        config.model.is_network and (config.model.marks or config.verdict.contrasts)
    ):
        lists.append("model-written lists of English opposites, synonyms, numbers and verb forms")
    return lists
