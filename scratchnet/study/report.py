"""The one report renderer: a summary as a self-contained page, or as tables."""

import base64
from pathlib import Path
from typing import Any

from scratchnet import storage
from scratchnet.errors import ScratchnetError, some, suggest
from scratchnet.study import tables
from scratchnet.study.summary import Summary

SUFFIXES = (".html", ".csv", ".md", ".tex")


def check_output(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ScratchnetError(f"{path} has an unknown extension. Use one of {some(SUFFIXES)}.")
    storage.check_target(path, overwrite=overwrite)


def write_report(summary: Summary, path: Path, table: str | None = None) -> None:
    """Write in the format that the extension names. A CSV file holds one table."""
    found = tables.tables(summary)
    if not found:
        raise ScratchnetError(f"{summary.title} has no finished runs yet. Run the study first.")
    if table and table not in found:
        raise ScratchnetError(f"There is no table {table}. {suggest(table, found)}")
    chosen = {table: found[table]} if table else found
    notes = [*summary.notes, *filter(None, [summary.recommendation])]
    match path.suffix.lower():
        case ".csv":
            text = tables.to_csv(found[table or "results"])
        case ".md":
            text = "\n".join(
                [
                    *(f"{tables.escape_markdown(n)}\n" for n in notes),
                    *map(tables.to_markdown, chosen.values()),
                ]
            )
        case ".tex":
            text = "\n".join(
                [
                    *(f"{tables.escape_latex(n)}\n" for n in notes),
                    *map(tables.to_latex, chosen.values()),
                ]
            )
        case _:
            text = _page(summary, chosen)
    storage.write_text(path, text)


def _page(summary: Summary, chosen: dict[str, tables.Table]) -> str:
    import jinja2

    from scratchnet.study.figures import figures

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    images = {caption: base64.b64encode(svg).decode() for caption, svg in figures(summary).items()}
    template = environment.get_template("report.html")
    return template.render(summary=summary, tables=chosen, images=images, data=_claim_list(summary))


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
