"""inspect."""

from typing import Any

from scratchnet import inspection
from scratchnet.cli.common import NO_CHANGES, Changes, note_synthetic, preset_for
from scratchnet.cli.display import print_json, print_table, say
from scratchnet.config import load_config
from scratchnet.data.dataset import load_dataset
from scratchnet.errors import some


def inspect(
    data: str, /, *, config: str | None = None, json: bool = False, changes: Changes = NO_CHANGES
) -> None:
    """Describe a data set: sizes, labels, lengths, duplicates and leaks.

    Args:
        data: A folder, one file, `climate-fever` or `synthetic`.
        config: The preset or TOML file whose input length and stemmer apply.
        json: Print JSON.
    """
    settings = load_config(config or preset_for(data), changes)
    note_synthetic(data)
    found = inspection.inspect(load_dataset(data, settings.data), settings)
    if json:
        print_json(found)
        return
    say(
        f"{found['passages']:,} passages; {found['passages_without_keywords']:,} have no keyword",
        f"Keywords in a passage: {_show(found['passage_keywords'])}",
    )
    for name, split in found["splits"].items():
        say("", f"{name}:")
        print_table((f"  {key.replace('_', ' ')}", _show(value)) for key, value in split.items())
    say(
        "",
        *(
            f"Duplicate claims of {where}: {_show(ids)}"
            for where, ids in found["duplicates_across_splits"].items()
        ),
    )
    if count := found["passage_count"]:
        verb = "predicts" if count["predicts_label"] else "does not predict"
        say(
            f"The number of gold passages {verb} the label: accuracy {count['accuracy']:.3f} "
            f"out of fold, against {count['majority_accuracy']:.3f} for the majority."
        )
        if count["predicts_label"]:
            say("A model trained on joined gold passages learns that, and fails on retrieved ones.")


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {count:,}" for key, count in value.items()) or "none"
    if isinstance(value, list):
        return f"{len(value)} ({some(value, 5)})" if value else "none"
    return f"{value:.1%}" if isinstance(value, float) else f"{value:,}"
