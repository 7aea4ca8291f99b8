"""Write small Word and PDF files by hand, to have every byte of them under control."""

import zipfile

_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*parts, style=""):
    inner = "".join(part if part.startswith("<") else run(part) for part in parts)
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{inner}</w:p>'


def cell(content, properties=""):
    inner = content if content.startswith("<") else paragraph(content)
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{inner}</w:tc>"


def table(*rows):
    cells = ("".join(c if c.startswith("<w:tc>") else cell(c) for c in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def write_word(path, body, footnote=""):
    with zipfile.ZipFile(path, "w") as archive:
        document = f"<w:document {_NAMESPACES}><w:body>{body}</w:body></w:document>"
        note = f'<w:footnote w:id="1">{paragraph(footnote)}</w:footnote>'
        archive.writestr("word/document.xml", document)
        archive.writestr("word/footnotes.xml", f"<w:footnotes {_NAMESPACES}>{note}</w:footnotes>")


def column(lines, left=60, top=690, size=10):
    """Lines under one another, as `write_pdf` takes them."""
    return [(left, top - 1.2 * size * n, size, line) for n, line in enumerate(lines)]


def write_pdf(path, pages, drawing=""):
    """A page is a list of (x, y, size, text). In a text, `^` raises one character and ~ is "fi"."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[126/fi]>>>>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        font,
    ]
    for n, page in enumerate(pages):
        stream = "".join(_shown(*line) for line in page) + drawing
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {5 + 2 * n} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    parts, offsets, size = ["%PDF-1.4\n"], [], 9
    for number, body in enumerate(objects, 1):
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        offsets.append(f"{size:010} 00000 n \n")
        size += len(parts[-1])
    count = len(objects) + 1
    parts += [f"xref\n0 {count}\n0000000000 65535 f \n", *offsets]
    parts.append(f"trailer\n<</Size {count}/Root 1 0 R>>\nstartxref\n{size}\n%%EOF\n")
    path.write_bytes("".join(parts).encode("ascii"))


def _shown(x, y, size, text):
    first, *others = text.split("^")
    raised = "".join(
        f"/F {0.6 * size} Tf {0.4 * size} Ts ({part[0]}) Tj /F {size} Tf 0 Ts ({part[1:]}) Tj "
        for part in others
    )
    return f"BT /F {size} Tf {x} {y} Td ({first}) Tj {raised}ET\n"
