"""Generate a corpus several times the size of a real one, to measure how indexing scales."""

import json
import re
from pathlib import Path

import tyro

from scratchnet.data.corpus import Corpus

# One name in each passage is changed in each copy, so that the vocabulary grows as a real one does.
NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{6,}")


def main(corpus: Path, out: Path, /, copies: int = 10) -> None:
    """Write `copies` variations of every passage to `out`, in the course's format."""
    passages = [(json.dumps(id)[:-1], json.dumps(text)) for id, text in Corpus(corpus)]
    cuts = [name.end() - 1 if (name := NAME.search(text)) else None for _, text in passages]
    with out.open("x") as file:
        separator = "{"
        for copy in range(copies):
            mark = "".join(chr(ord("a") + int(digit)) for digit in str(copy)) + "q"
            for (id, text), cut in zip(passages, cuts, strict=True):
                varied = text[:cut] + mark + text[cut:] if cut and copy else text
                file.write(f'{separator}{id}-{copy}": {varied}')
                separator = ",\n"
        file.write("}\n")


if __name__ == "__main__":
    tyro.cli(main)
