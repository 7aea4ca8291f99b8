"""Time reading each format of document at a usual size, and at ten times that."""

import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from scratchnet.data.loading import load_corpus

sys.path.append(str(Path(__file__).parent.parent / "tests" / "data"))
import writers


def paragraphs(count: int) -> list[str]:
    return [
        f"The mill number {n} was built by masons who came from the coast. It ground barley until "
        f"the flood of {1700 + n % 300}, and its wheel has not turned since."
        for n in range(count)
    ]


def text(before: str, after: str) -> Callable[[Path, int], object]:
    return lambda file, count: file.write_text(
        "".join(before + p + after for p in paragraphs(count))
    )


def table(file: Path, count: int) -> None:
    rows = "".join(f"|{n}|{one}|\n" for n, one in enumerate(paragraphs(count)))
    file.write_text(f"|Number|About|\n|-|-|\n{rows}")


def word(file: Path, count: int) -> None:
    writers.write_word(file, "".join(map(writers.paragraph, paragraphs(count))))


def pdf(file: Path, count: int) -> None:
    lines = [line for one in paragraphs(count) for line in textwrap.wrap(one, 90)]
    writers.write_pdf(file, [writers.column(lines[n : n + 45]) for n in range(0, len(lines), 45)])


def unclosed(tag: str) -> Callable[[Path, int], object]:
    return lambda file, count: file.write_text(
        "".join(f"{tag}Mill {n}. " for n in range(8 * count))
    )


WRITERS = {
    "plain.txt": text("", "\n\n"),
    "one-paragraph.txt": text("", " "),
    "prose.md": text("## Mill\n\n", "\n\n"),
    "table.md": table,
    "prose.html": text("<p>", "</p>\n"),
    "unclosed-font.html": unclosed("<font>"),
    "unclosed-div.html": unclosed("<div>"),
    "prose.docx": word,
    "prose.pdf": pdf,
}


def seconds(name: str, count: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](file := Path(folder, name), count)
        start = time.process_time()
        assert len(list(load_corpus(Path(folder)))) >= count
        return time.process_time() - start, file.stat().st_size


def main(count: int = 1000) -> None:
    """Print CPU seconds for `count` paragraphs, about 40 pages, and for ten times that."""
    print("| Document | Kilobytes | Seconds | At ten times the size |\n|---|---|---|---|")
    for name in WRITERS:
        seconds(name, 3)  # imports its library
        (usual, size), (large, _) = seconds(name, count), seconds(name, 10 * count)
        print(f"| {name} | {size / 1000:,.0f} | {usual:.2f} | {large:.2f} |", flush=True)
