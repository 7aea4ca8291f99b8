"""An article or a transcript as sentences that can be checked one by one."""

import re

_ABBREVIATIONS = """mr mrs ms dr prof sen rep gov gen lt col sgt rev hon st mt jr sr vs fig approx
inc ltd corp e.g i.e u.s u.k u.n e.u d.c a.m p.m jan feb aug sept oct nov dec al"""
_STARTERS = "the we he she it they you that this there and but so"
_SPEAKER_OR_BULLET = re.compile(r"(?:[A-Z][A-Z.'-]+(?: [A-Z][A-Z.'-]*){0,3}:|[-*\u2022])(?:\s+|$)")
_FULL_LINE = 60  # a line this long was broken by wrapping, and a shorter one by its writer


def document_sentences(text: str) -> list[str]:
    """In order, without bullets and speakers' names ("HOST:"). A heading counts as a sentence."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()  # nothing is downloaded: it knows only what is set here
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    parameters.sent_starters = set(_STARTERS.split())  # these end "... in the U.S." after all
    parameters.collocations = {("no", "##number##")}
    split = PunktSentenceTokenizer(parameters).tokenize
    found = (sentence for paragraph in _paragraphs(text) for sentence in split(paragraph))
    return [sentence for sentence in found if any(map(str.isalpha, sentence))]


def _paragraphs(text: str) -> list[str]:
    lines = [" ".join(line.split()) for line in text.splitlines()]
    # Where much of the text is in lines far longer than a page is wide, nothing was wrapped.
    long = [line for line in lines if line.rfind(" ") > 2 * _FULL_LINE]
    wrapped = 4 * sum(map(len, long)) <= sum(map(len, lines))
    paragraphs: list[list[str]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        opening = _SPEAKER_OR_BULLET.match(line)
        goes_on = line[:1].islower() or (wrapped and len(before) >= _FULL_LINE)
        if opening or not before or not goes_on:
            paragraphs.append([])
        paragraphs[-1].append(line[opening.end() if opening else 0 :])
    return [" ".join(paragraph).strip() for paragraph in paragraphs]
