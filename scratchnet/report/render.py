"""The one report renderer: a self-contained page, or tables."""

import base64
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scratchnet.data.files.outputs import Output
from scratchnet.messages import ScratchnetError, some, spelled_out
from scratchnet.report import findings, latex, tables
from scratchnet.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".html", ".csv", ".md", ".tex")
_SECTIONS = {  # with their tables; any other is a result
    "Results": "",
    "Baseline": "diagnostics",
    "Comparisons": "comparisons wins equivalence exploratory power",
    "Mistakes": "breakdown mistakes",
    "Runs": "seeds variance flips unstable tuning trials runs",
    "Probe": "probe everyday unsettling",
    "Figures": "",
    "Methods": "checklist",
    "Statement": "",
}


class Report(NamedTuple):
    title: str
    notes: Sequence[str]
    tables: Mapping[str, tables.Table]
    figures: Iterable[tuple[str, "Figure"]]  # with their captions; drawn only for a page
    recommendation: str | None = None
    claims: Callable[[], dict[str, Any]] | None = None  # for a page's list of claims
    statement: Sequence[str] = ()
    methods: str = ""
    result: str = ""  # in one sentence
    baselines: Sequence[str] = ()


def report_output(path: Path, *, overwrite: bool) -> Output:
    if path.suffix.lower() not in SUFFIXES:
        raise ScratchnetError(
            f"{path} has an unknown extension. Use one of {some(SUFFIXES)}, "
            "or name a figure for an image."
        )
    output = Output(path, overwrite)
    output.check()
    return output


def write_report(
    summary: Summary,
    outputs: Sequence[Output],
    table: str | None = None,
    *,
    precision_recall: bool = False,
) -> None:
    """All tables, or only one. A page has the figures too."""
    if not summary.systems:
        raise ScratchnetError(f"{summary.title} has no finished runs yet. Run the study first.")
    if table:
        chosen = {table: summary.table(table, precision_recall=precision_recall)}
    elif all(output.path.suffix.lower() == ".csv" for output in outputs):
        chosen = summary.tables(["results"], precision_recall=precision_recall)
    else:
        chosen = summary.tables(precision_recall=precision_recall)

    def figures() -> Iterator[tuple[str, "Figure"]]:
        from scratchnet.report.figures import draw

        yield from draw(summary)

    for output in outputs:
        report = Report(
            summary.title,
            [*summary.notes, *(f"Warning: {message}" for message in summary.warnings)],
            chosen,
            figures(),
            summary.recommendation,
            functools.partial(_claim_list, summary),
            () if table else summary.statement,
            "" if table else summary.methods,
            "" if table else findings.result(summary),
            () if table else findings.baselines(summary),
        )
        render(report, output)


def render(report: Report, output: Output) -> None:
    """Write in the format that the extension names. A CSV file holds the first table."""
    notes = list(filter(None, [report.result, *report.notes, report.recommendation]))
    chosen = report.tables.values()
    methods = [f"Methods: {report.methods}"] if report.methods else []
    match output.path.suffix.lower():
        case ".csv":
            text = tables.to_csv(next(iter(chosen)))
        case ".md":
            parts = [f"{tables.escape_markdown(note)}\n" for note in notes]
            parts += map(tables.to_markdown, chosen)
            parts += [f"{tables.escape_markdown(line)}\n" for line in (*methods, *report.statement)]
            text = "\n".join(parts)
        case ".tex":
            parts = [latex.to_latex(table, name) for name, table in report.tables.items()]
            parts += [f"{latex.escape_latex(line)}\n" for line in report.statement]
            text = latex.latex_file([*notes, *methods], parts)
        case _:
            text = _page(report)
    output.write_text(text)


def _page(report: Report) -> str:
    import jinja2

    from scratchnet.report.canvas import as_svg

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    images = {name: base64.b64encode(svg).decode() for name, svg in as_svg(report.figures).items()}
    claims = _harmless(report.claims()) if report.claims else None
    sections = _sections(report, has_figures=bool(images))
    shown = {"report": report, "sections": sections, "images": images, "claims": claims}
    return spelled_out(environment.get_template("page.html").render(shown))


def _sections(report: Report, *, has_figures: bool) -> dict[str, list[str]]:
    """The page's headings in order, each with the names of its tables."""
    of_table = {name: title for title, names in _SECTIONS.items() for name in names.split()}
    has_more = {
        "Baseline": report.baselines,
        "Mistakes": report.claims,
        "Figures": has_figures,
        "Methods": report.methods,
        "Statement": report.statement,
    }
    sections: dict[str, list[str]] = {title: [] for title in _SECTIONS}
    for name in report.tables:
        sections[of_table.get(name, "Results")].append(name)
    return {title: names for title, names in sections.items() if names or has_more.get(title)}


def _harmless(value: Any) -> Any:
    """JSON would carry an escape code into the page as a number, past `spelled_out`."""
    if isinstance(value, dict):
        return {key: _harmless(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_harmless(item) for item in value]
    return spelled_out(value) if isinstance(value, str) else value


def _claim_list(summary: Summary) -> dict[str, Any]:
    """Each system's first run, claim by claim. A passage's text is stored once."""
    texts = {passage.id: passage.text for claim in summary.claims for passage in claim.passages}
    systems = []
    for system in summary.systems:
        run, correct = next(iter(system.runs.values())), summary.outcomes[system.name].correct[0]
        texts |= {p.id: p.cited for prediction in run for p in prediction.evidence if p.text}
        rows = [
            [p.label, bool(right), p.evidence_ids] for p, right in zip(run, correct, strict=True)
        ]
        systems.append({"name": system.name, "rows": rows})
    claims = [[claim.id, claim.text, claim.label, claim.evidence] for claim in summary.claims]
    return {"claims": claims, "systems": systems, "texts": list(texts.items())}
