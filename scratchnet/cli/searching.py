"""index, search and inspect: the commands that learn nothing."""

from pathlib import Path
from typing import Any

from scratchnet.cli.common import NO_CHANGES, Changes, changed, note_synthetic, preset_for
from scratchnet.cli.display import print_json, print_overlap, print_passages, print_table, say
from scratchnet.config.presets import Config
from scratchnet.data.catalogue import catalogue, download_size
from scratchnet.data.claims import read_claims
from scratchnet.data.files.outputs import Output
from scratchnet.data.loading import load_corpus, load_truth
from scratchnet.data.predictions import prediction_output, write_predictions
from scratchnet.data.records import Claim
from scratchnet.evaluation.scores import search_results
from scratchnet.messages import ScratchnetError, some
from scratchnet.retrieval.indexing import build_index
from scratchnet.store.configs import load_config
from scratchnet.store.indexes import load_index


def index(
    corpus: Path, /, *, out: Path, overwrite: bool = False, changes: Changes = NO_CHANGES
) -> None:
    """Index a corpus. Takes --text.stemmer, --text.language, and --data.corpus-*-column.

    Args:
        corpus: A folder of documents; JSON, JSONL, a table or one passage a line; or a data set.
        out: The index's folder.
        overwrite: Replace an existing index.
    """
    config = changed(Config(), changes, "text", "data")
    output = Output(out, overwrite, "index")
    output.check()
    with output.draft() as draft:
        passages = build_index(load_corpus(corpus, config.data), config.text.tokenizer, draft)
    say(f"Indexed {passages:,} passages into {out}.")


def search(
    index: Path,
    text: str | None = None,
    /,
    *,
    claims: Path | None = None,
    split: str | None = None,
    out: Path | None = None,
    top_k: int = 5,
    json: bool = False,
    overwrite: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Find the best passages for a text or a file of claims. Takes any --retrieval.KEY VALUE.

    Args:
        index: From `scratchnet index`.
        text: What to search for.
        claims: A file of claims, or a data set's folder, to search for instead.
        split: With a folder: which claims. By default dev, else test.
        out: With --claims: a .json, .jsonl, .csv, .tsv or .trec file.
        top_k: Passages for each claim.
        json: Print JSON.
        overwrite: Replace the output file.
    """
    config = changed(Config(), {"retrieval.top_k": str(top_k), **changes}, "retrieval", "data")
    if bool(text and text.strip()) == bool(claims) or (claims and not out):
        raise ScratchnetError(
            'Give either a "text" that is not empty, or --claims FILE --out FILE.'
        )
    output = prediction_output(out, overwrite=overwrite) if out else None
    if claims is None:
        queries = [Claim("query", str(text))]
    elif claims.is_dir():
        queries = load_truth(claims, split, config.data).claims
    else:
        queries = read_claims(claims, config.data, fields="text")
    opened = load_index(index)
    results = search_results(opened, config.retrieval, queries)
    if output:
        write_predictions(output, results)
        say(f"Wrote the passages of {len(results):,} claims to {out}.")
    elif json:
        print_json(results[0].evidence)
    else:
        print_passages(results[0].evidence, str(text), opened.tokenizer)


def inspect(
    data: str | None = None,
    /,
    *,
    config: str | None = None,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Describe a data set: sizes, labels, lengths, duplicates and leaks.

    Args:
        data: A folder, one file or a name. Without it, the names are listed.
        config: The preset or TOML file whose input length and stemmer apply.
        json: Print JSON.
    """
    from scratchnet.report.inspection import (  # `index` and `search` need none of it
        inspect_data,
        open_to_inspect,
    )

    if data is None:
        _list_names(json)
        return
    chosen = load_config(config or preset_for(data), changes)
    note_synthetic(data)
    found = inspect_data(open_to_inspect(data, chosen.data), chosen)
    if json:
        print_json(found)
        return
    say(f"{found['claims']:,} claims; labels: {_show(found['labels'])}")
    if passages := found["passages"]:
        say(
            f"{passages:,} passages; {found['passages_without_keywords']:,} have no keyword",
            f"Keywords in a passage: {_show(found['passage_keywords'])}",
        )
        if found["claims"]:
            say(f"A result on this data is scored on {found['evidence']} evidence.")
    else:
        say("There is no corpus here, so gold ids are not checked.")
    for name, split in found["splits"].items():
        if not passages:
            del split["gold_ids_missing_from_corpus"]
        say("", f"{name}:")
        print_table((f"  {key.replace('_', ' ')}", _show(value)) for key, value in split.items())
        if name in found["overlap"]:
            print_overlap(found["overlap"][name])
    say("")
    for where, ids in found["duplicates_across_splits"].items():
        say(f"Duplicate claims of {where}: {_show(ids)}")
    if count := found["passage_count"]:
        verb = "predicts" if count["predicts_label"] else "is not shown to predict"
        say(
            f"The number of gold passages {verb} the label: accuracy {count['accuracy']:.3f} "
            f"out of fold, against {count['majority_accuracy']:.3f} for the majority."
        )
        if count["predicts_label"]:
            say("A model trained on joined gold passages learns that, and fails on retrieved ones.")


def _list_names(json: bool) -> None:
    rows = [
        {"name": name, "download": download_size(name)}
        | {key: entry[key] for key in ("about", "licence", "paper")}
        for name, entry in catalogue().items()
    ]
    if json:
        print_json(rows)
    else:
        print_table([[key.title() for key in rows[0]], *(list(row.values()) for row in rows)])


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {count:,}" for key, count in value.items()) or "none"
    if isinstance(value, list):
        return f"{len(value)} ({some(value, 5)})" if value else "none"
    return f"{value:.1%}" if isinstance(value, float) else f"{value:,}"
