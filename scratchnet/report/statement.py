"""The statement of what a run learned from."""

from pathlib import Path

from scratchnet.data.dataset import SYNTHETIC
from scratchnet.store.manifest import Data
from scratchnet.store.run import Run
from scratchnet.verdict.referee import REFEREE


def statement(run: Run) -> list[str]:
    """To hand in where pretrained models are forbidden. It says only what the run records."""
    data, own = run.manifest.data, run.manifest.own_parts
    lines = [
        f"This model was trained by scratchnet {run.manifest.versions['scratchnet']} with the seed "
        f"{run.config.seed}. Its weights started at random, or were computed from the data below."
    ]
    lines += _files(data, "It")
    for ancestor in run.manifest.ancestors:
        lines.append(f"It descends from the run {ancestor.run}, whose networks it took over.")
        lines += _files(ancestor.data, "That run")
        own = ancestor.own_parts | own
    lines.append(f"Its built-in word lists: {'; '.join(_word_lists(run))}.")
    if not own:
        return [*lines, "No weight came from anywhere else, and no pretrained model was used."]
    named = ", ".join(f"the {part} {name}" for part, name in own.items())
    return [
        *lines,
        f"No weight came from anywhere else, unless the user's own parts brought it: {named}. "
        "scratchnet can't see what those were made from.",
    ]


def _files(data: Data, learner: str) -> list[str]:
    files = data.files
    lines = [
        f"{learner} was given the file {Path(path).name} to learn from (SHA-256 {sha256})."
        for path, sha256 in files.items()
    ]
    sources = [data.source or data.named_corpus, *data.also]
    if data.source == SYNTHETIC:
        lines.append(f"{learner} learned from scratchnet's synthetic data.")
    elif not (files and all(sources) and all(data.unlabelled)):
        lines.append(
            f"{learner} also learned from data that a program gave it, whose files it was not told."
        )
    return lines + _dev_passages(data)


def _dev_passages(data: Data) -> list[str]:
    """A single table's corpus has every row's passages, so that dev claims can find theirs."""
    fact = (
        "the corpus holds the passages of the dev rows too. Whatever is learned from the corpus "
        "(stem vectors, contrasts, masked stems) may have read them, but no dev claim or label."
    )
    if data.dev_rows_in_corpus:
        return [f"Its data was a single table, so {fact}"]
    if data.dev_rows_in_corpus is None:
        return [f"If its data was a single table, {fact}"]
    return []


def _word_lists(run: Run) -> list[str]:
    config = run.config
    lists = [f"stop words for {config.text.language.title()}", "English negations"]
    if config.text.stemmer != "none":
        what = "dictionary" if config.text.stemmer == "lemma" else "rules"
        lists.append(f"the {what} of the stemmer {run.manifest.stemmer}")
    has_referee = bool(run.learned["verdict"].part(REFEREE).weights)
    if has_referee or (
        config.model.is_network and (config.model.marks or config.verdict.contrasts)
    ):
        lists.append("model-written lists of English opposites, synonyms, numbers and wordings")
    return lists
