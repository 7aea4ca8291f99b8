"""Measure time and memory at the size of FEVER's Wikipedia, on pages grown from a smaller corpus.

The pages repeat, so the scores mean nothing.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from scratchnet.data.corpus import Corpus

_SENTENCES_A_PAGE, _PAGES_A_FILE = 5, 50_000  # about as in FEVER
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{3,}")
_INDEX = """import sys, scratchnet
from scratchnet.retrieval.index import cached_index
cached_index(scratchnet.load_dataset(sys.argv[1]).corpus, scratchnet.Config().text)"""


def pages(texts: Sequence[str]) -> Iterator[str]:
    """Endless lines of a `wiki-pages` file. Each title has a word that only three pages share, so
    that the vocabulary keeps growing, as a real one does."""
    starts = range(0, len(texts), _SENTENCES_A_PAGE)
    bodies = [texts[start : start + _SENTENCES_A_PAGE] for start in starts]
    names = ["_".join(_NAME.findall(body[0])[:2]) for body in bodies]
    lines = [json.dumps("\n".join(f"{n}\t{text}" for n, text in enumerate(b))) for b in bodies]
    for number, (name, body) in enumerate(itertools.cycle(zip(names, lines, strict=True))):
        yield f'{{"id": "{name}_Q{number // 3}_{number % 3}", "text": "", "lines": {body}}}\n'


def grow(fever: Path, texts: Sequence[str], sentences: int, out: Path) -> None:
    """FEVER's folder, with further pages that hold so many sentences."""
    shutil.copytree(fever, out, copy_function=shutil.copyfile)
    for folder in (out, out / "wiki-pages"):
        folder.chmod(0o755)
    lines = itertools.islice(pages(texts), sentences // _SENTENCES_A_PAGE)
    files = iter(lambda: "".join(itertools.islice(lines, _PAGES_A_FILE)), "")
    for number, text in enumerate(files, len(list((out / "wiki-pages").iterdir())) + 1):
        (out / "wiki-pages" / f"wiki-{number:03}.jsonl").write_text(text)


def own_memory(process: psutil.Process) -> int:
    """Of it and its workers, without the pages of mapped files, which the system can drop."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            memory = one.memory_info()
            total += memory.rss - memory.shared
    return total


def measured(scratch: Path, *arguments: object) -> tuple[float, int]:
    """The seconds and the peak memory of Python with these arguments."""
    environment = os.environ | {"SCRATCHNET_CACHE": str(scratch / "cache")}
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, arguments)], env=environment) as process:
        while process.poll() is None:
            peak = max(peak, own_memory(process))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, str(arguments))
    return time.perf_counter() - start, peak


def main(fever: Path, corpus: Path, /, sizes: tuple[int, ...] = (2_500_000, 25_000_000)) -> None:
    """Index, train `reader-open` and score it, at each size. It needs Linux, and 13 GB of disk.

    Args:
        fever: A folder in FEVER's layout, with its claims' gold pages.
        corpus: Sentences to grow the other pages from.
        sizes: How many further sentences.
    """
    texts = [" ".join(text.split()) for _, text in Corpus(corpus)]
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            data, run = scratch / "fever", scratch / "run"
            grow(fever, texts, size, data)
            steps = {
                "index": ["-c", _INDEX, data],
                "train": ["-m", "scratchnet", "train", "reader-open", "--data", data, "--out", run],
                "eval": ["-m", "scratchnet", "eval", run],
            }
            for step, arguments in steps.items():
                seconds, peak = measured(scratch, *arguments)
                print(f"{size:,}: {step}: {seconds:.0f} s, {peak / 1e9:.2f} GB", flush=True)
