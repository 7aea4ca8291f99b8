"""Prepare HTML for Lexbor, which keeps no line numbers and slows down as open tags pile up."""

import re
from collections import Counter

LINE = "data-line"
BLOCKS = frozenset(
    """
    address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section
    summary table td th tr ul
    """.split()  # noqa: SIM905
)
_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/<>]*)(?P<attributes>[^<>]*)")
_CLOSE_THEMSELVES = frozenset(
    """
    area base body br col dd dt embed hr html img input li link meta option p source table tbody td
    tfoot th thead tr track wbr
    """.split()  # noqa: SIM905
)
# If these stay open, HTML opens them again in every later paragraph, unless they are alike.
_FORMATTING = {"b", "big", "code", "em", "font", "i", "nobr", "small", "strong", "tt", "u"}
_HIDES = re.compile("hidden|none|line-through", re.IGNORECASE)
_MOST_OPEN = 256  # of one name. Like a browser, we set any further ones side by side


def with_lines(html: str, *, numbered: bool) -> str:
    """The same page, in which no tags pile up. If `numbered`, each block says its line."""
    open_tags, line, counted = Counter[str](), 1, 0

    def prepared(tag: re.Match[str]) -> str:
        nonlocal line, counted
        name, attributes = tag["name"].lower(), tag["attributes"]
        if tag["slash"]:
            open_tags[name] = max(open_tags[name] - 1, 0)
            return tag[0]
        is_whole = html.startswith(">", tag.end()) and not attributes.count('"') % 2
        if name in _FORMATTING and is_whole and not _HIDES.search(attributes):
            attributes = ""
        if numbered and name in BLOCKS:
            line, counted = line + html.count("\n", counted, tag.start()), tag.start()
            attributes = f" {LINE}={line} {attributes}"
        if name not in _CLOSE_THEMSELVES and not attributes.endswith("/"):
            if open_tags[name] == _MOST_OPEN:
                return f"</{name}><{name}{attributes}"
            open_tags[name] += 1
        return f"<{tag['name']}{attributes}"

    return _TAG.sub(prepared, html)
