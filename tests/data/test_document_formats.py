"""Each format gives the text that a reader sees: nothing lost, doubled, fused or reversed."""

import itertools
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from writers import cell, column, paragraph, run, table, write_pdf, write_word

from scratchnet import ScratchnetWarning
from scratchnet.data.loading import load_corpus


def read(folder):
    return [(text, source) for _, text, source in load_corpus(folder).records()]


def texts(folder):
    return [text for text, _ in read(folder)]


MARKUP = {
    "struck": ("html", "<p>It is <del>not</del> <s>so</s> <ins>cold</ins>.", ["It is cold."]),
    "struck by style": (
        "html",
        '<p>It is <font style="text-decoration: LINE-THROUGH">not</font> cold.',
        ["It is cold."],
    ),
    "struck by a style sheet": (
        "html",
        "<style>@import url(x);.old{text-decoration:line-through}/* b{line-through} */"
        "b:hover,b::after{text-decoration:line-through}"
        "@media print{b{text-decoration:line-through}}"
        "</style><p>It is <span class='c1 old'>not </span><b>so</b> cold.",
        ["It is so cold."],
    ),
    "hidden": ("html", '<p>It is <b style="display:none">not </b>cold.', ["It is cold."]),
    "struck in Markdown": ("md", "It is ~~not~~ cold.\n\n~~It snows.~~", ["It is cold."]),
    "raised": (
        "html",
        "<p>10<sup>6</sup> m<sup>2</sup> of CO<sub>2</sub> by the 3<sup>rd</sup>, 10<sup><i>4</i>"
        "</sup> later.<sup>7</sup> Then 10⁻³.",
        ["10^6 m^2 of CO2 by the 3rd, 10^4 later.", "Then 10^-3."],
    ),
    "marks of notes": (
        "html",
        '<p>In 1931<sup><a href="#n">2</a></sup> or 1932<a href="#m"><sup>3</sup></a> it fell.',
        ["In 1931 or 1932 it fell."],
    ),
    "footnotes": (
        "md",
        "It fell in 1931[^a].\n\n[^a]: Twice.\n\n[^unused]: It rose.",
        ["It fell in 1931.", "Twice.", "It rose."],
    ),
    "no end of the head": ("html", "<head><title>T</title><body><p>It is cold.", ["It is cold."]),
    "an article in an aside": (
        "html",
        "<aside>Advert</aside><aside><article><p>It is cold.<aside>It snows.",
        ["It is cold.", "It snows."],
    ),
    "an unclosed menu": ("html", "<nav><a>Home</a><main><p>It is cold.", ["It is cold."]),
    "an unclosed heading": ("html", "<h1>Ice<p>It is cold.", ["It is cold."]),
    "YAML": ("md", "--- \ntitle: x\ntags:\n  - a\n--- \nIt is cold.", ["It is cold."]),
    "TOML": ("md", "+++\ndraft = true\n+++\nIt is cold.", ["It is cold."]),
    "slides": ("md", "---\nIt is cold.\n\n---\nIt snows.", ["It is cold.", "It snows."]),
    "a deep list": (
        "md",
        "".join(f"{'  ' * n}- Ice.\n" for n in range(40)) + "\nIt snows.",
        ["Ice."] * 40 + ["It snows."],
    ),
    "numbers": ("md", "|Year|Sacks|\n|-|-|\n|1820|12,500|", ["Year: 1820; Sacks: 12,500"]),
    "two rows of names": (
        "html",
        "<table><tr><th rowspan=2>Year<th colspan=2>Sacks<tr><th>rye<th>oats<tr><td>1820<td><td>7",
        ["Year: 1820; Sacks oats: 7"],
    ),
    "no names": (
        "html",
        "<table><tr><th>Length<td>80 m<tr><th>Width<td>5 m",
        ["Length; 80 m", "Width; 5 m"],
    ),
    "sections of a table": (
        "html",
        "<table><tr><th>Name<th>Year<tr><th colspan=2>Rejected<tr><td>Dam<td>1990"
        "<tr><th>Town<th>Boats<tr><td>Hesk<td>4",
        ["Rejected", "Name: Dam; Year: 1990", "Town: Hesk; Boats: 4"],
    ),
    "a form": (
        "html",
        "<table><tr><td>Name<td>Mill<tr><td>Built<td>1820",
        ["Name; Mill", "Built; 1820"],
    ),
    "terms": ("html", "<dl><dt>Built</dt>\n<dd>1820<dt>Alone</dl>", ["Built: 1820", "Alone"]),
    "a bold statement": (
        "md",
        "**The dam was not built**\n\nIt snows.",
        ["The dam was not built", "It snows."],
    ),
    "a short statement": (
        "txt",
        "Smoking is banned\n\nIt snows.",
        ["Smoking is banned", "It snows."],
    ),
    "fractions and signs": (
        "html",
        "<p>Add <sup>1</sup>/<sub>2</sub> of <sup>14</sup>C at "
        "10<sup>-<i>n</i></sup> <button>bar</button>.",
        ["Add 1/2 of 14C at 10^-n bar."],
    ),
    "a sign at a line's start": (
        "txt",
        "The low was\n- 12 degrees.",
        ["The low was - 12 degrees."],
    ),
    "a struck cell": (
        "html",
        "<table><tr><th>Old<th>New<tr><td style=text-decoration:line-through>12<td>15",
        ["New: 15"],
    ),
    "a table for layout": (
        "html",
        "<table><tr><td>Home<td><h1>Ice</h1><p>It is cold. It snows.",
        ["Home", "It is cold.", "It snows."],
    ),
    "narrow lines": (
        "txt",
        "Nobody has ever shown\nAvrel to be flooded in\n1820, nor in any year since.",
        ["Nobody has ever shown Avrel to be flooded in 1820, nor in any year since."],
    ),
    "a list of lines": ("txt", "Otters swim\nHerons wait", ["Otters swim", "Herons wait"]),
    "a label": ("txt", "MYTH: Ice is hot.", ["MYTH: Ice is hot."]),
    "a title": (
        "txt",
        "The mill\n\nIt grinds.\n\nOpen until 5\n\nCome.",
        ["It grinds.", "Open until 5", "Come."],
    ),
    "numbers alone": ("txt", "1820  12,500\n1821  9,300", ["1820 12,500", "1821 9,300"]),
}


@pytest.mark.parametrize("name", MARKUP)
def test_markup(tmp_path, name):
    suffix, content, expected = MARKUP[name]
    (tmp_path / f"a.{suffix}").write_text(content, "utf-8")
    assert texts(tmp_path) == expected


def test_a_table_row_knows_its_line_and_the_merged_cell_above(tmp_path):
    (tmp_path / "a.html").write_text(
        "<table>\n<tr><th>Quay<th>Year\n<tr><td rowspan=2>North<td>1820\n<tr><td>1821"
    )
    assert [(text, source.heading, source.line) for text, source in read(tmp_path)] == [
        ("Quay: North; Year: 1820", "", 3),
        ("Year: 1821", "Quay: North", 4),
    ]


@pytest.mark.parametrize("unit", ["<font size={}><p>", "<div>", "<ul><li>", "<table><td>"])
def test_thousands_of_unclosed_tags_lose_no_word(tmp_path, unit):
    (tmp_path / "a.html").write_text("".join(f"{unit.format(n)}w{n}. " for n in range(3000)))
    assert re.findall(r"w\d+", " ".join(texts(tmp_path))) == [f"w{n}" for n in range(3000)]


def test_a_markdown_heading_typed_with_a_no_break_space_is_no_passage(tmp_path):
    (tmp_path / "a.md").write_text("##\u00a0The mill\n\nIt opened in 1820.", "utf-8")
    assert texts(tmp_path) == ["It opened in 1820."]


def test_markdown_that_would_be_cut_short_is_named(tmp_path):
    (tmp_path / "deep.md").write_text("Ice.\n\n" + "> " * 300 + "Snow.")
    (tmp_path / "row.md").write_text("|a|b|\n|-|-|\n|1|2|lost|")
    with pytest.warns(ScratchnetWarning) as caught:
        read(tmp_path)
    said = " ".join(str(warning.message) for warning in caught)
    assert re.search(r"deep.md can't be read \(.*nested.*can't be read in row.md \(1\)", said)


def wrapped(tag, inner):
    return f"<w:{tag}>{inner}</w:{tag}>"


WORD = {
    "tracked changes": (
        paragraph("It does ", wrapped("ins", run("not ")), wrapped("del", run("often ")), "freeze.")
        + paragraph(wrapped("moveFrom", run("It sails.")))
        + paragraph(wrapped("moveTo", run("It sails."))),
        ["It does not freeze.", "It sails."],
    ),
    "wrapped text": (
        paragraph(
            wrapped("smartTag", run("Avrel ")),
            wrapped("sdt", wrapped("sdtContent", run("fell "))),
            wrapped("fldSimple", run("in May")),
            ".",
        ),
        ["Avrel fell in May."],
    ),
    "struck and hidden": (
        paragraph(
            "It is ",
            *(
                run("not ", f'<w:{off} w:val="0"/><w:{kind}/>')
                for off, kind in itertools.permutations(("strike", "dstrike", "vanish"), 2)
            ),
            "so.",
        ),
        ["It is so."],
    ),
    "raised": (
        paragraph("It holds 10", run("4", '<w:vertAlign w:val="superscript"/>'), " litres."),
        ["It holds 10^4 litres."],
    ),
    "the Symbol font": (
        '<w:p><w:pPr><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:pPr>'
        + run("Take ")
        + run("\uf0a3 5 m", '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/><w:i/>')
        + run("g a day.")
        + "</w:p>",
        ["Take \u2264 5 \u03bcg a day."],
    ),
    "a footnote": (
        paragraph("It fell in 1931", '<w:r><w:footnoteReference w:id="1"/></w:r>', "."),
        ["It fell in 1931.", "The note."],
    ),
    "headings": (
        paragraph("Mill", style="Heading1")
        + paragraph(run("Wheel", "<w:b/>"))
        + paragraph("It turns."),
        ["It turns."],
    ),
    "tables": (
        table(
            [cell("Quays", '<w:gridSpan w:val="2"/>')],
            ["Quay", "Metres"],
            [cell("North", '<w:vMerge w:val="restart"/>'), "80"],
            [cell("", "<w:vMerge/>"), "90"],
            ["South", table(["It has 1 crane."]), "open"],
        ),
        [
            "Quays",
            "Quay: North; Metres: 80",
            "Metres: 90",
            "Quay: South; Metres: It has 1 crane.; open",
        ],
    ),
}


@pytest.mark.parametrize("name", WORD)
def test_word(tmp_path, name):
    write_word(tmp_path / "a.docx", WORD[name][0], footnote="The note.")
    assert texts(tmp_path) == WORD[name][1]


def test_a_formula_in_word_leaves_a_trace(tmp_path):
    write_word(tmp_path / "a.docx", paragraph("So ", "<m:oMath><m:r/></m:oMath>", " holds."))
    with pytest.warns(ScratchnetWarning, match="formulas in a.docx"):
        assert texts(tmp_path) == ["So [formula] holds."]


def test_a_sentence_runs_over_columns_and_pages_without_headers_and_footnotes(tmp_path):
    left = ["The surveyors never once found", "Avrel flooded. The bridge has stood since"]
    right = ["1820 without any repair. The board", "has said that the old ferry will"]
    pages = [
        column(["Floods"], top=690, size=16)
        + column(left, top=660)
        + column(right, left=330, top=660)
        + column(["A note in small print."], top=120, size=7),
        column(["not sail. The mill grinds."]),
    ]
    for number, page in enumerate(pages, 1):
        page += [(60, 760, 10, f"Town report, page {number}"), (300, 40, 10, str(number))]
    write_pdf(tmp_path / "a.pdf", pages)
    assert [(text, source.page, source.heading) for text, source in read(tmp_path)] == [
        ("The surveyors never once found Avrel flooded.", 1, "Floods"),
        ("The bridge has stood since 1820 without any repair.", 1, "Floods"),
        ("The board has said that the old ferry will not sail.", 1, "Floods"),
        ("The mill grinds.", 2, "Floods"),
        ("A note in small print.", 1, "Floods"),
    ]


def test_a_pdfs_body_keeps_what_each_page_repeats_and_its_lists(tmp_path):
    rows = column(["Year", "1820", "1821"], top=712) + column(["Sacks", "12", "9"], 200, 712)
    warning = column(["Do not drink it."], top=40)
    steps = column(["1. Open the gate", "2. Close the door"], top=400)
    write_pdf(tmp_path / "a.pdf", [rows + steps + warning, rows + warning])
    found = texts(tmp_path)
    assert [found.count(text) for text in ("Year: 1820; Sacks: 12", "Do not drink it.")] == [2, 1]
    assert {"1. Open the gate", "2. Close the door"} <= set(found)


def test_hyphens_ligatures_superscripts_and_a_table_in_a_pdf(tmp_path):
    lines = ["The mu-", "seum has an ef-", "~cient and well-", "built pump for 10^6 litres."]
    rows = column(["Year", "1820", "1821"], top=500) + column(["Sacks", "12", "9"], 200, 500)
    write_pdf(tmp_path / "a.pdf", [column(lines) + rows, []])
    with pytest.warns(ScratchnetWarning, match=r"pages without text in a.pdf \(1\)"):
        assert texts(tmp_path) == [
            "The museum has an efficient and well-built pump for 10^6 litres.",
            "Year: 1820; Sacks: 12",
            "Year: 1821; Sacks: 9",
        ]


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        ("89.5 693 m 103.4 693 l S", "It does freeze."),
        ("89.5 692.6 13.9 0.7 re f", "It does freeze."),
        ("89.5 689 m 103.4 689 l S", "It does not freeze."),  # underlined
        ("20 693 m 500 693 l S", "It does not freeze."),  # a chart's grid
        ("89.5 688 13.9 11 re f", "It does not freeze."),  # highlighted
    ],
)
def test_only_a_stroke_through_a_word_takes_it_out_of_a_pdf(tmp_path, drawing, expected):
    write_pdf(tmp_path / "a.pdf", [column(["It does not freeze."], left=57)], drawing)
    assert texts(tmp_path) == [expected]


# A generated document is a list of (kind, parts), and no two of its words are the same.
SHAPES = st.lists(
    st.tuples(
        st.sampled_from(["section", "paragraph", "list", "table"]),
        st.lists(st.integers(5, 14), min_size=2, max_size=4),
    ),
    min_size=1,
    max_size=7,
)


def generated(shapes):
    words = (f"q{''.join(letters)}" for letters in itertools.product("bcdfghjklm", repeat=3))

    def text(count):
        return " ".join(itertools.islice(words, count)).capitalize()

    for kind, sizes in shapes:
        if kind == "section":
            yield "heading", [text(2)]
        if kind == "table":
            yield kind, [[text(1) for _ in range(3)] for _ in sizes]
        else:
            yield "list" if kind == "list" else "paragraph", [f"{text(n)}." for n in sizes]


def as_html(kind, parts):
    if kind == "table":
        rows = (f"<tr><td>{'<td>'.join(row)}" for row in parts[1:])
        return f"<table><tr><th>{'<th>'.join(parts[0])}{''.join(rows)}</table>"
    if kind == "list":
        return "<ul><li>" + "<ul><li>".join(parts) + "</ul>" * len(parts)
    return f"<h2>{parts[0]}</h2>" if kind == "heading" else f"<div><font>{' <i>'.join(parts)}</div>"


def as_markdown(kind, parts):
    if kind == "table":
        return "\n".join(f"|{'|'.join(row)}|" for row in [parts[0], "---", *parts[1:]])
    if kind == "list":
        return "\n".join(f"{'  ' * n}- {part}" for n, part in enumerate(parts))
    return f"## {parts[0]}" if kind == "heading" else textwrap.fill(" ".join(parts), 30)


def as_word(kind, parts):
    if kind == "table":
        return table(*parts)
    if kind == "heading":
        return paragraph(parts[0], style="Heading2")
    return paragraph(*(wrapped("ins", run(f"{part} ")) for part in parts))


def as_pages(document):
    pages, top = [[]], 0
    for kind, parts in document:
        rows = parts if kind == "table" else [[line] for line in textwrap.wrap(" ".join(parts), 45)]
        for n, row in enumerate(rows):
            if top > 90 and not (kind == "table" and n):
                pages, top = [*pages, []], 0
            size = 14 if kind == "heading" else 10
            pages[-1] += [(60 + 120 * at, 680 - top, size, text) for at, text in enumerate(row)]
            top += 12
        top += 44
    return [[(60, 765, 9, f"Report {n}"), *page] for n, page in enumerate(pages, 1)]


@pytest.mark.parametrize("suffix", ["html", "md", "docx", "pdf", "txt"])
@given(shapes=SHAPES)
def test_every_visible_word_is_in_a_passage_once_and_in_order(tmp_path_factory, suffix, shapes):
    """Headings and columns' names are said again with each passage that they are about."""
    document, file = list(generated(shapes)), tmp_path_factory.mktemp("d") / f"a.{suffix}"
    if suffix == "docx":
        write_word(file, paragraph().join(itertools.starmap(as_word, document)))
    elif suffix == "pdf":
        write_pdf(file, as_pages(document))
    else:
        document = [part for part in document if suffix != "txt" or part[0] != "table"]
        document.append(("paragraph", ["The end."]))
        write = as_html if suffix == "html" else as_markdown
        file.write_text("\n\n".join(itertools.starmap(write, document)))

    def words(text):
        return re.findall(r"\bq[b-m]{3}\b", str(text).lower())

    found = read(file.parent)
    names = words([parts[0] for kind, parts in document if kind in ("heading", "table")])
    said = words([(source.heading, text) for text, source in found])
    assert [w for w in said if w not in names] == [w for w in words(document) if w not in names]
    assert set(names) <= set(said)
    sentences = [one for kind, parts in document if kind in ("paragraph", "list") for one in parts]
    assert set(sentences) <= {text for text, _ in found}
