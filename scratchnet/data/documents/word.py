"""A Word file as it reads with all changes accepted, by way of mammoth's HTML."""

import html
import io
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import mammoth

from scratchnet.data.documents.blocks import UNREADABLE, Document
from scratchnet.data.documents.html import from_html
from scratchnet.data.files.reading import binary_format

# mammoth would drop the first kinds without their text, and show the last as plain text.
_KNOWN_AS = {
    rb"w:(?:fldSimple|dir|bdo)": b"w:smartTag",
    rb"w:(?:cr|ptab)": b"w:tab",
    rb"w:(?:dstrike|vanish)": b"w:strike",
}
_TURNED_OFF = re.compile(rb'<w:(?:d?strike|vanish) w:val="(?:0|false|off)"\s*/>')
_FORMULA = re.compile(rb"<(m:oMath(?:Para)?)[ >].*?</\1>", re.DOTALL)
_AS_FORMULA = b'<w:r><w:rPr><w:rStyle w:val="formula"/></w:rPr><w:t>x</w:t></w:r>'
_STYLES = """
p[style-name='Title'] => h1:fresh
r.formula => math
p[style-name^='toc '] => nav:fresh
"""
_DELETION = re.compile(rb"<w:del [^>]*[^/]>")
_LOST = re.compile(r"element was ignored: w:(?:altChunk|ruby|subDoc)|w:sym element")
_IN_SYMBOL_FONT = re.compile(
    rb'(w:ascii="Symbol"[^<]*(?:<(?!/w:rPr>)[^<]*){0,20}</w:rPr>(?:<w:\w+/>)*)<w:t\b[^>]*>([^<]*)</w:t>'
)


def read_word(path: Path, encoding: str, language: str) -> Document:
    binary_format(path)  # refuses an archive that unpacks past the limit
    prepared, deletions, title = io.BytesIO(), 0, ""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(prepared, "w") as copy:
        for name in filter(lambda name: name.endswith((".xml", ".rels")), archive.namelist()):
            xml = _FORMULA.sub(_AS_FORMULA, _TURNED_OFF.sub(b"", archive.read(name)))
            for tags, known in _KNOWN_AS.items():
                xml = re.sub(rb"(</?)" + tags + rb"(?=[\s/>])", rb"\1" + known, xml)
            copy.writestr(name, _IN_SYMBOL_FONT.sub(_as_symbols, xml))
            deletions += len(_DELETION.findall(xml))
            if name == "docProps/core.xml":
                title = ElementTree.fromstring(xml).findtext("{*}title") or ""
    converted = mammoth.convert_to_html(
        prepared, style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
    )
    document = from_html(converted.value)
    lost = sum(bool(_LOST.search(message.message)) for message in converted.messages)
    document.left_out.update({"tracked deletions": deletions, UNREADABLE: lost})
    document.title = title
    return document


def _as_symbols(run: re.Match[bytes]) -> bytes:
    """In that font an "m" shows as a mu, and micrograms would be read as milligrams."""
    parts = (
        f'<w:sym w:font="Symbol" w:char="{ord(one):04X}"/>'
        if (one.isascii() and one.isalpha()) or "\uf020" <= one <= "\uf0ff"
        else f"<w:t>{html.escape(one)}</w:t>"
        for one in html.unescape(run[2].decode())
    )
    return run[1] + "".join(parts).encode()
