"""The one report renderer: a self-contained page, or tables."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scratchnet import storage
from scratchnet.errors import ScratchnetError, some, suggest
from scratchnet.study import tables
from scratchnet.study.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".html", ".csv", ".md", ".tex")


class Report(NamedTuple):
    title: str
    notes: Sequence[str]
    tables: Mapping[str, tables.Table]
    figures: Iterable[tuple[str, "Figure"]]  # with their captions; drawn only for a page
    recommendation: str | None = None
    claims: Callable[[], dict[str, Any]] | None = None  # for a page's list of claims


def check_output(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ScratchnetError(f"{path} has an unknown extension. Use one of {some(SUFFIXES)}.")
    storage.check_target(path, overwrite=overwrite)


def write_report(summary: Summary, path: Path, table: str | None = None) -> None:
    found = tables.tables(summary)
    if not found:
        raise ScratchnetError(f"{summary.title} has no finished runs yet. Run the study first.")
    if table and table not in found:
        raise ScratchnetError(f"There is no table {table}. {suggest(table, found)}")

    def figures() -> Iterator[tuple[str, "Figure"]]:
        from scratchnet.study.figures import draw  # Matplotlib is slow to import

        yield from draw(summary)

    chosen, claims = {table: found[table]} if table else found, lambda: _claim_list(summary)
    render(
        Report(summary.title, summary.notes, chosen, figures(), summary.recommendation, claims),
        path,
    )


def render(report: Report, path: Path) -> None:
    """Write in the format that the extension names. A CSV file holds the first table."""
    notes, chosen = [*report.notes, *filter(None, [report.recommendation])], report.tables.values()
    match path.suffix.lower():
        case ".csv":
            parts = [tables.to_csv(next(iter(chosen)))]
        case ".md":
            parts = [f"{tables.escape_markdown(note)}\n" for note in notes]
            parts += map(tables.to_markdown, chosen)
        case ".tex":
            parts = [f"{tables.escape_latex(note)}\n" for note in notes]
            parts += map(tables.to_latex, chosen)
        case _:
            parts = [_page(report)]
    storage.write_text(path, "\n".join(parts))


def _page(report: Report) -> str:
    import jinja2

    from scratchnet.study.figures import as_svg

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    images = {name: base64.b64encode(svg).decode() for name, svg in as_svg(report.figures).items()}
    return environment.get_template("report.html").render(report=report, images=images)


def _claim_list(summary: Summary) -> dict[str, Any]:
    """Each system's first run, claim by claim. A passage's text is stored once."""
    texts = {passage.id: passage.text for claim in summary.claims for passage in claim.passages}
    systems = []
    for system in summary.systems:
        run, correct = next(iter(system.runs.values())), summary.outcomes[system.name].correct[0]
        texts |= {p.id: p.text for prediction in run for p in prediction.evidence if p.text}
        rows = [
            [p.label, bool(right), p.evidence_ids] for p, right in zip(run, correct, strict=True)
        ]
        systems.append({"name": system.name, "rows": rows})
    claims = [[claim.id, claim.text, claim.label, claim.evidence] for claim in summary.claims]
    return {"claims": claims, "systems": systems, "texts": list(texts.items())}
