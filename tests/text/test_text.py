import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scratchnet.config.retrieval import TextConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.sentences import document_sentences
from scratchnet.nn.vocabulary import SPECIAL, UNKNOWN, Vocabulary
from scratchnet.retrieval.index import cached_index
from scratchnet.text.chunks import ChunkIds, ChunkTable
from scratchnet.text.layout import Layout
from scratchnet.text.marks import (
    AKIN,
    CAPITAL,
    LARGER,
    OPPOSITE,
    SMALLER,
)
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import TokenStore
from scratchnet.text.tokens import normalise, split_sentences, split_words, tokenize

texts = st.text() | st.text("aeéN nt'’.,-10\u0301\u00a0CO2[]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It isn't 1.5 °C.", "it is not 1.5 c"),
        ("We can’t, won't and cannot", "we can not will not and can not"),
        ("1,000,000 or 1,2 or 3.14.", "1000000 or 1 2 or 3.14"),
        ("Earth's man-made v2.5", "earth man made v2.5"),
        ("CO 2, CO₂, CO\u00a02 and N 2O", "co2 co2 co2 and n2o"),
        ("Hot[citation needed] and [very] dry", "hot and very dry"),
        ("El Niño, Nin\u0303o, ﬁre, gla\u00adcier", "el nino nino fire glacier"),
        ("Климат йод 北京 हिन्दी", "климат йод 北京 हिन्दी"),
    ],
)
def test_tokens(text, expected):
    assert tokenize(text) == expected.split()


@given(texts)
def test_unicode_forms_and_curly_apostrophes_give_the_same_tokens(text):
    expected = tokenize(unicodedata.normalize("NFC", text))
    assert tokenize(unicodedata.normalize("NFD", text)) == expected
    assert tokenize(text.replace("'", "’")) == tokenize(text)


@given(texts)
def test_no_token_spans_white_space_so_the_indexer_may_split_there_first(text):
    tokens = tokenize(text)
    assert tokens == [word for chunk in normalise(text).split() for word in split_words(chunk)]
    assert all(token and token.split() == [token] for token in tokens)


@pytest.mark.parametrize(
    ("stemmer", "expected"),
    [
        ("pystemmer", "mice generous melt"),
        ("snowball", "mice generous melt"),
        ("porter", "mice gener melt"),
        ("lemma", "mouse generously melt"),
        ("none", "mice generously melted"),
    ],
)
def test_stemmers(stemmer, expected):
    assert Tokenizer(stemmer=stemmer).keywords("The mice generously melted") == expected.split()


def test_the_classifier_keeps_what_retrieval_drops():
    tokenizer, text = Tokenizer(), "The fire isn't more or less than 2.5"
    assert tokenizer.keywords(text) == ["fire", "2.5"]
    assert tokenizer.stems(text, "content") == ["fire", "not", "more", "less", "than", "2.5"]
    assert tokenizer.stems(text, "alphabetic") == ["fire"]


def test_sentences_end_at_stops_but_not_inside_numbers_or_abbreviations():
    text = "Title\nIt rose 1.5 cm, e.g. here. Why? Nobody knows."
    assert split_sentences(text) == ["Title", "It rose 1.5 cm, e.g. here.", "Why?", "Nobody knows."]


CHUNKS = ["ice", "ice,", "1,000.5", "isn't", "-", "\0", "é", "a" * 15, "a" * 16, "a" * 16 + "b"]
CHUNKS += ["a" * 8, "a" * 8 + "b", "x—y", ".", ", ", " ", "\n"]


MARKUP = ["CO", "CH", "SF", "N", "H", "2", "6", "2O", "[update]", "-LRB-", "-RSB-", "-COLON-", "Ié"]
SPACES = [chr(code) for code in range(128) if chr(code).isspace()]


@pytest.mark.parametrize("language", ["english", "turkish"])
@given(st.lists(st.text() | st.lists(st.sampled_from(MARKUP + SPACES)).map("".join)))
@example([f"{name}{space}2O" for name in ("CO", "CH", "SF", "N") for space in SPACES] + MARKUP)
def test_a_batch_is_normalised_as_its_texts_are_alone(language, texts):
    tokenizer = TextConfig(language=language).tokenizer
    assert tokenizer.normalise_all(texts) == list(map(tokenizer.normalise, texts))


@pytest.mark.parametrize("slots", [3, 1000], ids=["colliding", "roomy"])
@given(st.lists(st.lists(st.text() | st.lists(st.sampled_from(CHUNKS)).map("".join)), max_size=6))
def test_the_chunk_table_gives_each_texts_words_whatever_it_saw_before(slots, batches):
    tokenizer = Tokenizer(stemmer="none")
    chunks, words = ChunkIds(tokenizer), sorted(tokenizer.stop_words)
    table = ChunkTable(chunks, slots)
    for batch in batches * 2:
        ids, counts = table(batch)
        words += chunks.take_new_keywords()
        expected = list(map(split_words, batch))
        assert [words[id] for id in ids] == [word for own in expected for word in own]
        assert counts.tolist() == list(map(len, expected))


def test_vocabulary_keeps_the_commonest_stems():
    vocabulary = Vocabulary.empty().extended(
        Counter("cbaazbcadd"), min_count=2, size=len(SPECIAL) + 3
    )
    assert vocabulary.stems == [*SPECIAL, "a", "b", "c"]
    assert vocabulary.ids("adz") == [len(SPECIAL), UNKNOWN, UNKNOWN]


def test_unknown_stems_share_the_hashed_ids_and_no_others():
    vocabulary = Vocabulary.empty(8).extended({"ice": 2}, min_count=1, size=10)
    ice, *unknown = Vocabulary(vocabulary.stems).ids(["ice", *map(str, range(200))])
    assert (ice, set(unknown)) == (len(SPECIAL) + 8, set(range(len(SPECIAL), ice)))


@pytest.mark.parametrize(("marks", "expected"), [(False, "ice lrb film rrb"), (True, "ice film")])
def test_fevers_bracket_marks_are_words_only_to_the_first_analyser(marks, expected):
    tokenizer, text = Tokenizer(bracket_marks=marks), "Ice -LRB-film-RRB-"
    assert tokenizer.keywords(text) == expected.split()
    terms = cached_index(Corpus({"p": text}), tokenizer).terms
    assert [terms[n] for n in range(len(terms))] == expected.split()


@pytest.mark.parametrize(
    ("claim", "passage", "expected"),
    [
        ("over 50 looms", "it had 62 looms in 1950", {"50": SMALLER, "62": LARGER}),
        ("after 1960", "it had 62 looms in 1950", {"1960": LARGER, "1950": SMALLER}),
        ("2 million owls", "900,000 owls", {"2": LARGER, "900000": SMALLER}),
        ("three owls", "3 owls", {"three": AKIN, "3": AKIN}),
        ("prices rose", "prices fell", {"rose": OPPOSITE, "fell": OPPOSITE}),
        ("prices rose", "prices grew", {"rose": AKIN, "grew": AKIN}),
        ("a ripe pear", "an unripe pear", {"ripe": OPPOSITE, "unripe": OPPOSITE}),
        ("The mill of Hesk", "a mill", {"hesk": CAPITAL}),
    ],
)
def test_marks(claim, passage, expected):
    tokenizer = Tokenizer(stemmer="none")
    stems, segments = Layout(tokenizer, words="all", marks=True).input(claim, [passage])
    plain = Layout(tokenizer, words="all").input(claim, [passage])
    marks = np.subtract(segments, plain.segments).tolist()
    assert {stem: mark for stem, mark in zip(stems, marks, strict=True) if mark} == expected


@pytest.mark.parametrize(
    "sentences",
    [
        ["In the '90s prices rose.", "Then the farmers' union met.", "It ended."],
        ["In the ‘90s prices rose.", "Then the farmers’ union met."],
        ["He gave 'em hay.", "They ate.", "The cows' shed fell."],
        ['A 5" nail broke.', 'A 7" one held.'],
        ["He said 'It is so. Go home.'", "Then he left.", "'Why?' she asked."],
        ['He said "Go. Now."', "Then he left."],
    ],
)
def test_an_apostrophe_or_an_inch_mark_opens_no_quotation(sentences):
    assert document_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-5 degrees", ["\u22125", "degrees"]),
        ("at \u22121,000.5 (\u2013.5), -$3", ["at", "\u22121000.5", "\u22120.5", "\u22123"]),
        ("5 to .5", ["5", "to", "0.5"]),
        ("COVID-19, 1990-95, 3 -5, 4 - 2, 9\u22128", ["covid", "19", "1990", "95", *"354298"]),
        ("It ended.5 came --7", ["it", "ended", "5", "came", "7"]),
    ],
)
def test_a_number_keeps_its_sign_and_its_point_in_a_claim_and_in_an_index(text, words):
    tokenizer = Tokenizer(stemmer="none")
    assert list(tokenizer.words(text)) == words
    store = TokenStore.of(["1", text, "2"], tokenizer)
    assert [store.stem(id, tokenizer) for id in store.take(np.array([1])).ids] == words
