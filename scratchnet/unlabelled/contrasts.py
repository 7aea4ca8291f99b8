"""Labelled pairs generated from a corpus's own English sentences.

An edit gives two rival passages, and a claim is cut from each. Every claim then meets the passage
that supports it, the one that refutes it, and a related one that settles nothing. So each claim
has each label once, and a claim alone tells nothing. hard_cases.py then makes some of them harder.
"""

import functools
import json
import math
import random
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.cores import in_processes
from scratchnet.data.files.cache import Files, cached_files
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.labels import STANCES
from scratchnet.data.records import Pair
from scratchnet.progress import log
from scratchnet.provenance import versions
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.text.tokens import FILLERS, split_sentences, without_bracket_marks
from scratchnet.unlabelled.edits import Editor, Words, words_of
from scratchnet.unlabelled.hard_cases import Hardener
from scratchnet.unlabelled.wording import Writer, text_of

_PAIRS_AN_EDIT = 6
_EDITS_A_BATCH = 5000
_FEWEST_WORDS = 2000  # distinct ones; fewer would teach a network nothing about English


class _Batch(NamedTuple):
    """A share of the work, with random draws of its own, so that any core can take it."""

    sentences: slice
    edits: int
    seed: int


def cached_contrasts(indexes: Sequence[Index], count: int, seed: int) -> list[Pair]:
    """What `generate_contrasts` gives, or gave for the same corpora and code."""

    def make() -> Files:
        pairs = generate_contrasts(indexes, count, seed)
        return {"pairs.json": json.dumps([[p.claim, *p.passages, p.label] for p in pairs]).encode()}

    corpora = [(ix.content_hash, asdict(ix.tokenizer), ix.tokenizer.identity()) for ix in indexes]
    key = value_hash(corpora, count, seed, versions())
    rows = json.loads(cached_files("contrasts", key, make)["pairs.json"])
    return [Pair(claim, (passage,), label, STANCES) for claim, passage, label in rows]


def generate_contrasts(indexes: Sequence[Index], count: int, seed: int) -> list[Pair]:
    """About `count` pairs; fewer from a small corpus, and none from one that is not English."""
    edits = math.ceil(count / _PAIRS_AN_EDIT)
    sentences = _related_sentences(indexes, max(edits + edits // 10, _FEWEST_WORDS))
    is_english = indexes[0].tokenizer.language == "english"
    if not is_english or len({word for words in sentences for word in words}) < _FEWEST_WORDS:
        return []
    log.info("Generating contrasts from %s sentences", f"{len(sentences):,}")
    parts = math.ceil(edits / _EDITS_A_BATCH)
    size = math.ceil(len(sentences) / parts)
    batches = [
        _Batch(slice(n * size, (n + 1) * size), math.ceil(edits / parts), seed + n * 2**32)
        for n in range(parts)
    ]
    author = _Author(sentences, indexes[0])
    return [pair for pairs in in_processes(author, batches, least=1) for pair in pairs]


class _Author:
    """Turns a batch of the sentences into pairs."""

    def __init__(self, sentences: list[Words], index: Index) -> None:
        self.sentences, self.index = sentences, index

    @functools.cached_property
    def _writer(self) -> Writer:
        tokenizer = self.index.tokenizer
        return Writer(Editor(self.sentences, tokenizer, random.Random()))

    @functools.cached_property
    def _hardener(self) -> Hardener:
        return Hardener(
            self._writer.editor, Searcher(self.index, RetrievalConfig()), self.sentences
        )

    def __call__(self, batch: _Batch) -> list[Pair]:
        self._writer.draw.seed(batch.seed)
        trios = self._writer.trios(self.sentences[batch.sentences], batch.edits)
        return [
            Pair(text_of(claim), (text_of(passage),), label, STANCES)
            for claim, *passages, _ in map(self._hardener, trios)
            for passage, label in zip(passages, STANCES, strict=True)
        ]


def _related_sentences(indexes: Sequence[Index], count: int) -> list[Words]:
    """Sentences of a usable length, from each corpus in turn. Neighbours share a rare stem."""
    found: list[Words] = []
    for index in indexes:
        for row in index.related_order():
            if len(found) >= count:
                return found
            for sentence in split_sentences(without_bracket_marks(index.texts[row])):
                words = words_of(sentence)
                is_english = (
                    sum(word in FILLERS and len(word) > 1 for word in words) >= len(words) / 7
                )
                if 6 <= len(words) <= 32 and is_english:
                    found.append(words)
    return found
