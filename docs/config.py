"""Write the tables of config.md from the keys' own descriptions: `python docs/config.py`."""

import json
from collections.abc import Iterable
from pathlib import Path

from scratchnet.config.common import COMMON_KEYS
from scratchnet.config.presets import Config
from scratchnet.config.section import Described, describe
from scratchnet.worthiness.config import FIXED, WorthinessConfig

PAGE = Path(__file__).with_suffix(".md")
MARK = "<!-- The rest is written by docs/config.py. -->"


def table(title: str, keys: Iterable[Described]) -> str:
    rows = [f"| `{key}` | `{json.dumps(value)}` | {doc} |" for key, value, doc in keys]
    return "\n".join([f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows])


def page() -> str:
    keys, usual = describe(Config()), Config().flat()
    of_worthiness = [
        row
        for row in describe(WorthinessConfig())
        if row.key not in FIXED and usual.get(row.key) != row.value
    ]
    tables = [
        table("The keys that people change", (row for row in keys if row.key in COMMON_KEYS)),
        table("All other keys", (row for row in keys if row.key not in COMMON_KEYS)),
        table("Where check-worthiness differs", of_worthiness),
    ]
    introduction = PAGE.read_text("utf-8").partition(MARK)[0]
    return "\n\n".join([introduction + MARK, *tables]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
